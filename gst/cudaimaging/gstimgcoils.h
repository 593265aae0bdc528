/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What the coil elements share: the layout of coil data, and sensitivity maps from a file. */
#pragma once

#include "common/gstimgarray.h"
#include "common/gstimgsettings.h"
#include "kernels/coil/coil.h"

G_BEGIN_DECLS

/* Batch axes, then `coil` unless there is only one, then y:x or z:y:x. */
typedef struct {
  guint batch_rank;
  gboolean has_coil_axis;
  gsize entries, coils, pixels;
} GstImgCoilLayout;

gboolean gst_img_coil_layout_init (
    GstImgCoilLayout *layout, const GstImgInfo *info, guint types, GError **error);

/* The properties maps and map-set. */
typedef struct {
  const gchar *path;
  gint set;
} GstImgMapsFile;

#define GST_IMG_PROPERTIES_MAPS(Instance) \
  GST_IMG_PROPERTY_STRING (Instance, maps.path, "maps", GST_IMG_REBUILD, NULL, \
      "A .cfl or .npy file of coil sensitivity maps, of the image's size"), \
      GST_IMG_PROPERTY_INT (Instance, maps.set, "map-set", GST_IMG_REBUILD, 0, 0, G_MAXINT, \
          "Which set to use of a file that holds several on a map axis, counting from 0")

/* How the weights W follow from the maps S. */
typedef enum {
  GST_IMG_WEIGHTS_MAPS, /* S */
  GST_IMG_WEIGHTS_CONJUGATE, /* S* */
  GST_IMG_WEIGHTS_ROEMER, /* S* / sum |S|^2, and 0 where that sum is 0 */
} GstImgWeighting;

/* Gives `images`, which have no coil axis, that of the maps. */
gboolean gst_img_maps_expand (const GstImgMapsFile *file, GstImgInfo *images, GError **error);

/* Loads the maps, checks that they fit `coil_images`, and makes weights that belong to `exec`. */
gboolean gst_img_maps_make_weights (const GstImgMapsFile *file, const GstImgInfo *coil_images,
    GstImgWeighting weighting, ImgExec *exec, ImgCoilWeights *weights, GError **error);

G_END_DECLS
