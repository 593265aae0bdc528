/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The readers of a MAT file that is no Verasonics recording. Their results outlive the tree. */
#pragma once

#include "gst/arrayio/mat/tree.h"

GstImgReader *gst_img_mat_read_must (GstImgMatTree *tree, GError **error);
/* Whether OpenCLIPER's variable Dims is to name the axes of what `options` asks for. */
gboolean gst_img_mat_is_opencliper (GstImgMatTree *tree, const GstImgReadOptions *options);
GstImgReader *gst_img_mat_read_opencliper (
    GstImgMatTree *tree, const GstImgReadOptions *options, GError **error);
/* The array that `options` names, or else the only one. `layouts` says what else would have done.
 */
GstImgReader *gst_img_mat_read_variable (
    GstImgMatTree *tree, const GstImgReadOptions *options, const gchar *layouts, GError **error);
