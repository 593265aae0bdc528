/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The axes of a time step, from the imaging readouts that were seen. */
#pragma once

#include "gst/arrayio/mrd/geometry.h"

typedef struct {
  guint coils;
  gdouble dwell; /* of the first readout */
  guint64 readouts;
  GArray *sets, *contrasts; /* of guint: the counters in use, in rising order */
  GArray *slices; /* of GstImgMrdSlice, likewise until it is described */
} GstImgMrdLayout;

GstImgMrdLayout *gst_img_mrd_layout_new (void);
void gst_img_mrd_layout_free (GstImgMrdLayout *layout);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (GstImgMrdLayout, gst_img_mrd_layout_free)

/* All readouts of a layout have the same number of coils. */
void gst_img_mrd_layout_add (GstImgMrdLayout *layout, const GstImgMrdReadout *readout);
/* Puts the slices in their order in space, after which nothing may be added. */
GstImgInfo *gst_img_mrd_layout_describe (
    GstImgMrdLayout *layout, const GstImgMrdGrid *grid, GError **error);

gsize gst_img_mrd_layout_images (const GstImgMrdLayout *layout);
/* Which image of a step the readout belongs to, or -1 with an error. */
gssize gst_img_mrd_layout_find (
    const GstImgMrdLayout *layout, const GstImgMrdReadout *readout, GError **error);
