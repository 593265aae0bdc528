/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Estimates each slice's coil maps from its calibration data, once, and keeps them. */
#pragma once

#include "common/io/array.h"
#include "gst/cudaimaging/mri/calibration.h"
#include "kernels/mri/coil/coil.h"
#include "kernels/mri/maps/maps.h"

/* It belongs to `exec`. */
typedef struct GstImgEstimatedMaps GstImgEstimatedMaps;

/* The axes of `params` are ignored. `images` gives the sizes to crop the maps to. */
GstImgEstimatedMaps *gst_img_estimated_maps_new (gpointer element, ImgExec *exec,
    const GstImgCalibration *calibration, const ImgMapsParams *params, const GstImgInfo *images,
    ImgCoilWeights *weights);

/* Makes the weights those of the slices from `first` on. Sets `estimated` if any are new. */
gboolean gst_img_estimated_maps_select (
    GstImgEstimatedMaps *self, guint first, gboolean *estimated);

/* Copies the maps S of all slices so far to the host. The weights must be selected again after. */
GstImgArray *gst_img_estimated_maps_fetch (GstImgEstimatedMaps *self, GError **error);
