/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Which z each level of a depth picture stands for. */
#pragma once

#include <glib.h>

#define GST_IMG_DEPTH_LEVELS 65536
#define GST_IMG_DEPTH_FRONT 0.5F /* the z of the nearest points; the farthest have its negative */

typedef struct {
  gdouble scale; /* metres per level */
  gdouble near, far; /* in metres, or 0 for automatic */
} GstImgDepthLimits;

typedef struct {
  gfloat z[GST_IMG_DEPTH_LEVELS]; /* NaN for a level whose pixels are left out */

  guint32 histogram[GST_IMG_DEPTH_LEVELS];
  gdouble front, back; /* the automatic range, as 1 / level; a front of 0 starts afresh */
} GstImgDepthRange;

/* For a sensor's frame, in which a level is a distance, and 0 is no measurement. */
void gst_img_depth_range_follow (
    GstImgDepthRange *range, const GstImgDepthLimits *limits, const guint16 *levels, gsize count);
/* For an 8-bit depth map, which runs evenly from black at the back to white at the front. */
void gst_img_depth_range_set_gray (GstImgDepthRange *range);
