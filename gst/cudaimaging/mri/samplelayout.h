/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The layout of non-Cartesian data: batch axes, then `coil` unless there is only one, then
 * readout:sample. Also how its trajectory fits it. */
#pragma once

#include "common/gstimgtransform.h"
#include "gst/cudaimaging/mri/fftshape.h"
#include "kernels/num/nufft/nufft.h"

typedef struct {
  guint batch_rank;
  gsize entries, readouts;
  ImgNufftParams nufft; /* its images are the coils */
} GstImgSampleLayout;

/* Fails if `in` is an image that has a trajectory. */
gboolean gst_img_sample_layout_refuse_image (const GstImgInfo *in, GError **error);
/* For samples. `images`, a copy of `in` or NULL, becomes the layout of their coil images. */
gboolean gst_img_sample_layout_to_images (GstImgSampleLayout *layout, const GstImgInfo *in,
    const GstImgRecon *recon, GstImgInfo *images, GError **error);
/* For images that are to be sampled, the other way about. */
gboolean gst_img_sample_layout_from_images (
    GstImgSampleLayout *layout, const GstImgInfo *in, GstImgInfo *samples, GError **error);

/* Follows the trajectories of a stream. It belongs to `exec`. */
typedef struct GstImgTrajectoryUse GstImgTrajectoryUse;

GstImgTrajectoryUse *gst_img_trajectory_use_new (ImgExec *exec, const GstImgSampleLayout *layout);
const GstImgSampleLayout *gst_img_trajectory_use_layout (const GstImgTrajectoryUse *self);
/* For each input. Fails unless it has a trajectory that fits its data and the matrix. */
gboolean gst_img_trajectory_use_take (
    GstImgTrajectoryUse *self, const GstImgData *in, GError **error);
/* The positions of one of that input's entries, on the host. */
const gfloat *gst_img_trajectory_use_get (const GstImgTrajectoryUse *self, gsize entry);
/* The same, or NULL if they are those of the last such call. */
const gfloat *gst_img_trajectory_use_next (GstImgTrajectoryUse *self, gsize entry);
/* Makes the next of those calls give positions, as after work on the last ones was cut short. */
void gst_img_trajectory_use_forget (GstImgTrajectoryUse *self);
