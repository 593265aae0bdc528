/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A whole array in host memory, such as a set of coil maps. */
#pragma once

#include "common/gstimginfo.h"
#include "common/io/output.h"

typedef struct {
  GstImgInfo *info;
  gpointer data;
  gsize size; /* in bytes */
} GstImgArray;

/* Reads the .npy or .cfl file of one time step. A .cfl file, or a JSON file beside either, names
 * the axes; otherwise they are whichever of `layouts`, such as "coil:y:x|coil:z:y:x", has the
 * file's rank. */
GstImgArray *gst_img_array_load (const gchar *path, const gchar *layouts, GError **error);

/* Fails unless `path`, the value of `property`, ends in .npy or .cfl. */
gboolean gst_img_array_check_suffix (const gchar *property, const gchar *path, GError **error);
/* Writes such a file for a transform. It replaces an earlier one only if the run is complete.
 * `output` starts as NULL, and is closed when the element stops. */
gboolean gst_img_array_save_in_run (const GstImgArray *array, const gchar *path, gpointer transform,
    GstImgOutput **output, GError **error);

/* Copies a buffer with array caps. */
GstImgArray *gst_img_array_from_sample (GstSample *sample, GError **error);
/* Takes `array`. */
GstSample *gst_img_array_into_sample (GstImgArray *array);

static inline void
gst_img_array_free (GstImgArray *array)
{
  g_clear_pointer (&array->info, gst_img_info_free);
  g_free (array->data);
  g_free (array);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GstImgArray, gst_img_array_free)
