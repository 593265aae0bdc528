/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A file of arrays, as the reader of a format is given it. */
#pragma once

#include "common/io/reader.h"

typedef struct {
  const gchar *path;
  const GstImgReadOptions *options;
  guint8 head[1024]; /* how it starts, and then zeros */
  gsize head_bytes;
  GData **shared; /* where a reader may leave something for the next file of a series */

  struct _GstImgMatTree *mat; /* for a format within MAT */
  gint64 h5; /* for one within HDF5, whose lock is held: the file, and the group to look at */
  const gchar *group;
} GstImgFile;

/* A file format. Its errors name the file, and its reader outlives `file`. */
typedef struct {
  gboolean (*probe) (const GstImgFile *file);
  GstImgReader *(*open) (const GstImgFile *file, GError **error);
} GstImgFormat;

gboolean gst_img_file_read_head (GstImgFile *file, GError **error);
/* Says that it is in none of the formats that `names` lists. */
gboolean gst_img_file_fail_unknown (const GstImgFile *file, const gchar *names, GError **error);

/* By its signature or its name. The reader of a DICOM folder asks this of each file, too. */
gboolean gst_img_file_is_dicom (const GstImgFile *file);

/* Whether there is anything at `path` to try, which may be the bare name of a BART pair. */
gboolean gst_img_file_exists (const gchar *path);
