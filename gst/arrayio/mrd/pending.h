/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Holds the imaging readouts of a stream, image by image, and tells when an image has them all. */
#pragma once

#include "gst/arrayio/mrd/readout.h"

typedef struct {
  GPtrArray *readouts; /* of GstImgMrdReadout, as they came; at least one */
  GHashTable *lines; /* a set of gst_img_mrd_line_key() */
  gsize bytes;
  gboolean is_whole;
} GstImgMrdImage;

static inline const GstImgMrdReadout *
gst_img_mrd_image_first (const GstImgMrdImage *image)
{
  return image->readouts->pdata[0];
}

typedef struct {
  const GstImgMrdEncoding *encoding;
  /* Of GstImgMrdImage, in order of time, set, contrast and slice. */
  GPtrArray *images;
  gsize bytes;
  gboolean has_flags; /* whether the writer marks the first or last readouts of slices */
} GstImgMrdPending;

/* It borrows `encoding`. */
GstImgMrdPending *gst_img_mrd_pending_new (const GstImgMrdEncoding *encoding);
void gst_img_mrd_pending_free (GstImgMrdPending *self);

/* Keeps an imaging readout. */
void gst_img_mrd_pending_add (GstImgMrdPending *self, const GstImgMrdReadout *readout);
/* Marks as whole the images that a readout's flags say are. */
void gst_img_mrd_pending_heed_flags (GstImgMrdPending *self, const GstImgMrdReadout *readout);
void gst_img_mrd_pending_remove (GstImgMrdPending *self, guint first, guint count);

/* Whether the flags or the limits show that an image still lacks lines. */
gboolean gst_img_mrd_pending_lacks_lines (
    const GstImgMrdPending *self, const GstImgMrdImage *image);

/* How many values the limits give a counter; 1 if they are silent. */
guint64 gst_img_mrd_limit_count (const GstImgMrdEncoding *encoding, GstImgMrdCounter counter);
