/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Names the axes of an image file whose header gives them only a place, such as rows or pages. */
#pragma once

#include "common/io/file.h"
#include "common/io/sidecar.h"
#include "common/io/walk.h"

/* The array that a sidecar describes, unchecked. NULL unless each axis has a name and a size. */
GstImgInfo *gst_img_naming_stated (const GstImgSidecar *sidecar);

/* Whether the sink would have written the array `stated` as this file, and if so in what order. */
typedef gboolean (*GstImgFits) (const GstImgInfo *stated, GstImgPlaces *places, gpointer data);

/* `whole` and `places` describe the file by itself. They take the axes of its sidecar, which may
 * include some of size 1, and its fields, and then the names in the axes property. */
GstImgSidecar *gst_img_naming_apply (const GstImgFile *file, GstImgInfo *whole,
    GstImgPlaces *places, GstImgFits fits, gpointer data, GError **error);

/* Puts an axis before the others. */
void gst_img_naming_prepend (
    GstImgInfo *whole, GstImgPlaces *places, const gchar *name, gsize size, guint place);
