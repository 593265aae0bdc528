/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The numbers of one array of a MAT v5 file, as they are stored. matio 1.5 gives wrong numbers for
 * some parts of such an array, and unpacks a compressed one from its start for each. */
#pragma once

#include "common/formats/encoding.h"
#include "gst/arrayio/formats/matstream.h"

/* The real numbers, or the imaginary ones. Any class may be stored as a narrower type. */
typedef struct {
  GstImgMatStream *stream;
  guint64 offset;
  GstImgEncoding encoding;
} GstImgMatPart;

/* `trail` leads from the variable `root` to the array: at each level, how many arrays come before
 * the one to enter, as gsize. `part` 1 is the imaginary one. */
gboolean gst_img_mat_part_open (GstImgMatPart *found, const GstImgInput *input, const gchar *root,
    const GArray *trail, guint part, gsize count, GError **error);
