/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What an element has worked out from the start of a scan, such as its coil maps. `spread` collects
 * that from one element, and hands it to the same element in every part of that scan. */
#pragma once

#include <glib-object.h>

typedef struct {
  gpointer element;
  gconstpointer source; /* the data that it is found from, which identifies it */
  gsize source_bytes;
  gsize bytes; /* of the result */
} GstImgFinding;

/* The result that was handed to the element, borrowed, or else NULL. */
gconstpointer gst_img_finding_recall (const GstImgFinding *finding);
/* Whether the element's findings are being collected, and so should be kept. */
gboolean gst_img_finding_is_wanted (const GstImgFinding *finding);
void gst_img_finding_keep (const GstImgFinding *finding, gconstpointer result);

/* These are for a stopped element. The findings travel as a GVariant that maps text to bytes. */
void gst_img_findings_collect (gpointer element);
GBytes *gst_img_findings_take (gpointer element);
void gst_img_findings_hand_over (gpointer element, gconstpointer data, gsize size);
