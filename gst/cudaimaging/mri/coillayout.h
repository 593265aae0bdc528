/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The layout of coil data: batch axes, then `coil` unless there is only one, then y:x or z:y:x. */
#pragma once

#include "common/gstimginfo.h"

/* Sizes along z, y and x. */
typedef struct {
  gsize along[3];
} GstImgExtent;

static inline gsize
gst_img_extent_count (GstImgExtent extent)
{
  return extent.along[0] * extent.along[1] * extent.along[2];
}

/* A `z` among the first `batch_rank` axes is a batch axis, and counts as 1. */
GstImgExtent gst_img_extent_of (const GstImgInfo *info, guint batch_rank);

typedef struct {
  guint batch_rank;
  gboolean has_coil_axis;
  gsize entries, coils, pixels;
} GstImgCoilLayout;

gboolean gst_img_coil_layout_init (
    GstImgCoilLayout *layout, const GstImgInfo *info, guint types, GError **error);

/* The same for complex data that may also end in readout:sample, whose samples count as pixels. */
gboolean gst_img_coil_layout_init_any (
    GstImgCoilLayout *layout, const GstImgInfo *info, GError **error);

/* The entries from one index of a batch axis to the next, or 1 if there is no such axis. */
gsize gst_img_coil_layout_step (
    const GstImgCoilLayout *layout, const GstImgInfo *info, const gchar *axis);
