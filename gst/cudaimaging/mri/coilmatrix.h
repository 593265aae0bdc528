/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The files of cudacoilcompress: noise, and matrices. */
#pragma once

#include "common/gstimgscan.h"
#include "common/io/array.h"

/* All the samples of a file as coil:sample, whichever axes they lie along. */
GstImgLines *gst_img_noise_load (const gchar *path, gsize coils, GError **error);

/* In memory, matrices are slice:map:coil, with a virtual coil at each place along `map`. A file
 * holds their conjugates, as BART's do. */
GstImgLines *gst_img_matrices_new (gsize slices, gsize rows, gsize coils, GError **error);
GstImgLines *gst_img_matrices_load (const gchar *path, gsize coils, GError **error);
/* As gst_img_array_save_in_run(). It overwrites `saved`, which may lack the axis `slice`. */
gboolean gst_img_matrices_save (
    GstImgLines *saved, const gchar *path, gpointer element, GstImgOutput **output, GError **error);
