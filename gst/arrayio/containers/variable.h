/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Streams a numeric array that is kept by name in an HDF5 or MAT file. */
#pragma once

#include "common/io/reader.h"
#include "common/io/walk.h"
#include "gst/arrayio/containers/hdf5/h5.h"

/* What arrayfilesink calls its array. */
#define GST_IMG_SAVED_VARIABLE "data"

typedef struct _GstImgVariable GstImgVariable;

/* An implementation puts this first in a struct of its own, which g_new0() allocates. */
struct _GstImgVariable {
  gchar *label; /* the file and the name, for messages */
  GstImgType type;
  gboolean is_matlab;
  gboolean is_wide; /* whether it holds real numbers more exactly than float32 does */
  gboolean as_remainder; /* if so, whether read() gives what rounding to float32 leaves out */
  guint rank;
  gsize sizes[GST_IMG_MAX_RANK]; /* as stored, slowest first */
  /* How many entries along each axis take about as long to read as one; 0 if not compressed. */
  gsize chunk[GST_IMG_MAX_RANK];

  /* Entries first .. first + count - 1 along `axis` and all along the others, in stored order. */
  gboolean (*read) (GstImgVariable *variable, guint axis, gsize first, gsize count, gpointer data,
      GError **error);
  void (*close) (GstImgVariable *variable); /* optional */
};

void gst_img_variable_free (GstImgVariable *variable);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (GstImgVariable, gst_img_variable_free)

/* A dataset, or a group of two called `real` and `imag`. With `real_only`, the second is ignored.
 */
GstImgVariable *gst_img_variable_open_h5 (
    hid_t parent, const gchar *name, gboolean real_only, GError **error);

/* Each takes `variable`. The second heeds the user's options, and the sidecar of `path`. */
GstImgReader *gst_img_variable_stream (GstImgVariable *variable, const gchar *axes, GError **error);
GstImgReader *gst_img_variable_stream_file (
    GstImgVariable *variable, const gchar *path, const GstImgReadOptions *options, GError **error);

/* The array that `options` names, or else the only one. `layouts` says what else would have done.
 */
GstImgReader *gst_img_variable_read_h5 (hid_t file, const gchar *path,
    const GstImgReadOptions *options, const gchar *layouts, GError **error);

/* The dimension of a MATLAB array, from 0, that holds each axis. */
GstImgPlaces gst_img_matlab_places (const GstImgInfo *whole);

/* The numeric arrays of a file, to choose from or to show. */
typedef struct {
  GPtrArray *names, *entries; /* of the first thousand or so; an entry is a name with its sizes */
  guint count, leading; /* in all, and of those at the front, which hold more than one number */
} GstImgCatalogue;

GstImgCatalogue *gst_img_catalogue_new (void);
void gst_img_catalogue_free (GstImgCatalogue *catalogue);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (GstImgCatalogue, gst_img_catalogue_free)
void gst_img_catalogue_add (
    GstImgCatalogue *catalogue, const gchar *name, const gsize *sizes, guint rank);
void gst_img_catalogue_add_unreadable (
    GstImgCatalogue *catalogue, const gchar *name, const gchar *fault);
/* The name of the only array, if the user asked for none. Otherwise an error that lists them. */
const gchar *gst_img_catalogue_choose (const GstImgCatalogue *catalogue, const gchar *path,
    const gchar *missing, const gchar *layouts, GError **error);

/* "4 x 64 x 64" */
gchar *gst_img_sizes_text (const gsize *sizes, guint rank);
