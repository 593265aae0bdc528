/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The base class of the elements that use coil sensitivity maps. It has their properties, and gets
 * the maps from a file, from the application, or by estimating them from the stream. */
#pragma once

#include "common/gstimgtransform.h"
#include "gst/cudaimaging/mri/coillayout.h"
#include "gst/cudaimaging/mri/givenmaps.h"
#include "gst/cudaimaging/mri/samplelayout.h"

#define GST_IMG_TYPE_COIL_MAPS_BASE (gst_img_coil_maps_base_get_type ())
G_DECLARE_DERIVABLE_TYPE (
    GstImgCoilMapsBase, gst_img_coil_maps_base, GST_IMG, COIL_MAPS_BASE, GstImgTransform)

/* It implements take(), which a subclass leaves alone, and finish(), to which one chains up. */
struct _GstImgCoilMapsBaseClass {
  GstImgTransformClass parent_class;
};

/* Installs the properties of estimation, for a subclass that can estimate. */
void gst_img_coil_maps_base_class_add_estimation (GstImgCoilMapsBaseClass *klass);

/* For a shape rule. Which of the properties that give maps is set, as in "maps=a.cfl", or NULL. */
gchar *gst_img_coil_maps_base_describe_given (GstImgCoilMapsBase *self);

typedef enum {
  GST_IMG_MAPS_NONE,
  GST_IMG_MAPS_GIVEN,
  GST_IMG_MAPS_WALSH,
  GST_IMG_MAPS_ESPIRIT
} GstImgMapsSource;

/* For a shape rule. Fails if a property is set that has no effect with such a source of maps. */
gboolean gst_img_coil_maps_base_check (
    GstImgCoilMapsBase *self, GstImgMapsSource source, GError **error);

/* For a shape rule. The layout of the given maps, which is borrowed. */
const GstImgInfo *gst_img_coil_maps_base_get_given (
    GstImgCoilMapsBase *self, const GstImgInfo *images, GError **error);

/* For depends(). */
GstImgDependence gst_img_coil_maps_base_depends (GstImgCoilMapsBase *self, GstImgMapsSource source);

typedef struct {
  GstImgMapsSource source;
  GstImgWeighting weighting;
  const GstImgInfo *in;
  gboolean is_kspace; /* whether `in` is, rather than coil images */
  /* The coil images that the maps are for: the axes of `in`, with space cropped about its middle
   * or not. */
  const GstImgInfo *images;
  /* For non-Cartesian input, with `in` the same as `images`. See GstImgCalibration. */
  const GstImgTrajectoryUse *trajectories;
} GstImgMapsUse;

/* For prepare(), also with no maps. The pointers in `weights` stay the same until the next one, and
 * at each process() they hold what serves that input. */
gboolean gst_img_coil_maps_base_prepare (GstImgCoilMapsBase *self, ImgExec *exec,
    const GstImgMapsUse *use, ImgCoilWeights *weights, GError **error);
