/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Coil sensitivity maps that come from a file or from the application. */
#pragma once

#include "common/gstimgtransform.h"
#include "common/io/array.h"
#include "kernels/mri/coil/coil.h"

/* The properties maps, maps-sample and map-set. */
typedef struct {
  const gchar *path;
  GstSample *sample;
  gint set;
} GstImgGivenMaps;

/* For messages, as in "maps=a.cfl". NULL if none are given. */
gchar *gst_img_given_maps_describe (const GstImgGivenMaps *given);

/* How the weights W follow from the maps S. */
typedef enum {
  GST_IMG_WEIGHTS_MAPS, /* S */
  GST_IMG_WEIGHTS_CONJUGATE, /* S* */
  GST_IMG_WEIGHTS_ROEMER, /* S* / sum |S|^2, and 0 where that sum is 0 */
} GstImgWeighting;

/* The layout of the maps. A file without names for its axes takes them from the images. */
GstImgInfo *gst_img_given_maps_get_info (
    const GstImgGivenMaps *given, const GstImgInfo *images, GError **error);

/* For maps of several slices, and a stream that sends those one at a time. */
typedef struct GstImgSliceChoice GstImgSliceChoice;

/* Loads the maps, checks that they fit `coil_images`, and makes weights that belong to `exec`.
 * `choice` is left alone unless one is needed. */
gboolean gst_img_given_maps_make_weights (const GstImgGivenMaps *given,
    const GstImgInfo *coil_images, GstImgWeighting weighting, ImgExec *exec,
    ImgCoilWeights *weights, GstImgSliceChoice **choice, GError **error);

/* Points the weights at the maps of the input's slice. */
gboolean gst_img_slice_choice_follow (
    GstImgSliceChoice *choice, const GstImgJob *job, GError **error);
