/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Streams the time steps of a dense array in a file, whatever its order and encoding. */
#pragma once

#include "common/io/encoding.h"
#include "common/io/fileio.h"
#include "common/io/reader.h"
#include "common/io/walk.h"

typedef struct {
  guint64 offset; /* of the first sample; the last one ends the file */
  GstImgEncoding encoding;
  GstImgPlaces places;
  gdouble slope, intercept; /* unless slope is 0, each number stands for slope * it + intercept */
} GstImgStorage;

/* A reader that may fetch several steps at once. An implementation puts this first in its struct.
 */
typedef struct {
  GstImgReader reader;
  gboolean (*read_steps) (
      GstImgReader *reader, guint64 first, gsize count, gpointer data, GError **error);
  guint8 *block; /* steps first .. end - 1; NULL if steps are read singly */
  guint64 capacity, first, end;
} GstImgBlockReader;

/* The `read` of such a reader. */
gboolean gst_img_block_read (GstImgReader *reader, guint64 step, gpointer data, GError **error);

/* Takes `input` and `whole`, whose axes may include `time`, and checks them against each other. */
GstImgReader *gst_img_dense_open (
    GstImgInput *input, GstImgInfo *whole, const GstImgStorage *storage, GError **error);

/* Sets the `info`, `steps` and `measure` of a reader of `whole`, or says why it cannot be streamed.
 */
gboolean gst_img_dense_describe_steps (
    GstImgReader *reader, const GstImgInfo *whole, const gchar *path, GError **error);

/* Renames every axis of the array in `path`, unless `axes` is NULL. `origin` says in a message
 * where they came from. */
gboolean gst_img_dense_name_axes (
    GstImgInfo *whole, const gchar *axes, const gchar *origin, const gchar *path, GError **error);

/* The sizes of the axes with `separator` between them. */
gchar *gst_img_dense_sizes (const GstImgInfo *whole, const gchar *separator);
