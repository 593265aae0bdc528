/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What an element keeps for each slice of a scan, such as its calibration or its compression
 * matrix. It makes no difference whether the slices come in one buffer or one at a time. */
#pragma once

#include "common/gstimgscan.h"

typedef struct GstImgSlices GstImgSlices;

/* Each slice gets an item of `size` bytes, which starts as zeros and ends in `clear`. */
GstImgSlices *gst_img_slices_new (guint size, GDestroyNotify clear);
void gst_img_slices_free (GstImgSlices *self);

gboolean gst_img_slices_is_other_scan (const GstImgSlices *self, const GstImgScan *scan);
/* Makes items for a buffer's slices, which may move the others. Another scan clears them all. */
gboolean gst_img_slices_add (
    GstImgSlices *self, const GstImgInfo *in, const GstImgScan *scan, GError **error);

/* 0 for NULL. */
guint gst_img_slices_count (const GstImgSlices *self);
gpointer gst_img_slices_get (const GstImgSlices *self, guint slice);

/* For saving. Returns each slice's index in the order that a file of the scan has, to be freed.
 * If there are several, `saved` gains a first axis `slice`, with the geometry that is known. */
guint *gst_img_slices_arrange (const GstImgSlices *self, GstImgInfo *saved);

/* For loading. Finds the slice of `saved` that serves a buffer of one slice: by its position if
 * both state one, and otherwise by its number. `name` is for messages, as in "maps=a.cfl". */
gboolean gst_img_slices_locate (const GstImgInfo *saved, const gchar *name, const GstImgInfo *in,
    const GstImgScan *scan, gsize *index, GError **error);
