/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What this project's own elements do with trajectories. */
#pragma once

#include "common/gstimgtrajectory.h"

#define GST_IMG_FIELD_READOUTS "trajectory-readouts"
#define GST_IMG_FIELD_SAMPLES "trajectory-samples"

/* Whether the last axes are readout:sample. */
gboolean gst_img_info_is_non_cartesian (const GstImgInfo *info);
/* Whether a transform whose output is `out` passes `meta` on because it is a trajectory. */
gboolean gst_img_trajectory_meta_is_kept (const GstMeta *meta, const GstImgInfo *out);

/* Zeros, for `info` with its axis k. */
GstImgTrajectory *gst_img_trajectory_new_like (const GstImgInfo *info, GError **error);
/* The trajectory of a batch whose frames have those in `frames`, which are alike in layout. */
GstImgTrajectory *gst_img_trajectory_stack (const GPtrArray *frames, GError **error);

/* How far some trajectories go. It starts as zeros. */
typedef struct {
  gdouble along[3], most; /* magnitudes along x, y and z, and the largest of them */
  gdouble in_plane, in_space; /* distances from k = 0, over x and y or over all three */
  gdouble highest; /* z, with its sign */
  gsize samples; /* of an image */
} GstImgReach;

void gst_img_reach_add (GstImgReach *reach, const GstImgTrajectory *trajectory);
/* Fails if an image's `samples` reach so little that they must be in radians or in cycles a pixel.
 */
gboolean gst_img_reach_check_units (gdouble most, gsize samples, const gchar *name, GError **error);
/* The pixels along x, y and z of the image that they stand for. An error begins with `name`. */
gboolean gst_img_reach_choose_matrix (
    const GstImgReach *reach, const gchar *name, gint matrix[3], GError **error);

/* For an element that sends `buffer`: posts an error and returns FALSE if that has a trajectory,
 * and goes to gdppay. */
gboolean gst_img_trajectory_check_route (GstBuffer *buffer, GstElement *sender);
