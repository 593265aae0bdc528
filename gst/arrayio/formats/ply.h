/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The PLY parser, apart from any file. */
#pragma once

#include "common/gstimgarray.h"

/* The vertices as point:field, with point=0. The fields are x y z, then r g b if the file has
 * colours or phases, then the phase. Vertices that are not finite are left out, and counted in
 * `dropped`. Errors are phrases to follow a file's name. */
GstImgArray *gst_img_ply_parse (const gchar *bytes, gsize size, gsize *dropped, GError **error);
