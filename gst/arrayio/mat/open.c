/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Recognises MAT files, v5 to v7.3, and hands each to its reader. */
#include "gst/arrayio/mat/format.h"

#include "common/formats/dense.h"
#include "gst/arrayio/formats/formats.h"
#include "gst/arrayio/mat/readers.h"

#include <string.h>

/* Any text may open the header; it ends with a version, and "MI" in the file's byte order. */
static gboolean
probe (const gchar *path, const guint8 *head, gsize size)
{
  static const gchar endings[][4] = { "\0\1IM", "\1\0MI", "\0\2IM", "\2\0MI" };

  for (gsize i = 0; size >= GST_IMG_MAT_HEADER_BYTES && i < G_N_ELEMENTS (endings); i++)
    if (memcmp (head + GST_IMG_MAT_HEADER_BYTES - sizeof endings[i], endings[i],
            sizeof endings[i]) == 0)
      return TRUE;
  return size >= strlen ("MATLAB ") && memcmp (head, "MATLAB ", strlen ("MATLAB ")) == 0;
}

static GstImgReader *
open_reader (const gchar *path, const GstImgReadOptions *options, GError **error)
{
  g_autoptr (GstImgMatTree) tree = gst_img_mat_tree_open (path, error);
  if (!tree)
    return NULL;

  if (gst_img_mat_is_opencliper (tree, options))
    return gst_img_mat_read_opencliper (tree, options, error);
  if (options->variable || !gst_img_mat_tree_has (tree, "RF") ||
      !gst_img_mat_tree_has (tree, "param"))
    return gst_img_mat_read_variable (tree, options,
        "MUST's variables RF and param, OpenCLIPER's Dims and KData, or a Verasonics workspace",
        error);
  return gst_img_dense_check_no_axes (path, options, error) ? gst_img_mat_read_must (tree, error)
                                                            : NULL;
}

const GstImgFormat gst_img_format_mat = { "MAT", probe, open_reader };
