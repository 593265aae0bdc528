/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Keeps the estimated coil maps of each slice, and those of the input in hand where kernels look.
 */
#pragma once

#include "gst/cudaimaging/gstimgcalibration.h"
#include "kernels/maps/maps.h"

G_BEGIN_DECLS

/* It belongs to `exec`. */
typedef struct GstImgEstimator GstImgEstimator;

/* The axes of `params` are ignored. `images` gives the sizes to crop the maps to. */
GstImgEstimator *gst_img_estimator_new (ImgExec *exec, const GstImgCalibration *calibration,
    const ImgMapsParams *params, const GstImgInfo *images, ImgCoilWeights *weights);

/* Makes the weights those of the slices from `first` on, and says whether any had to be estimated.
 */
gboolean gst_img_estimator_select (GstImgEstimator *self, guint first, gboolean *estimated);

/* The maps S of all slices so far, which upsets the selection. */
GstImgArray *gst_img_estimator_fetch (GstImgEstimator *self, GError **error);

G_END_DECLS
