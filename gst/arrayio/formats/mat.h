/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* MATLAB files, for the readers of the layouts in which programs save their variables. */
#pragma once

#include "common/formats/fileio.h"
#include "common/gstimgreader.h"

#include <matio.h>

#define GST_IMG_MAT_HEADER_BYTES 128
#define GST_IMG_BEST_DEFLATE_RATIO 1032

typedef struct {
  gchar *path;
  guint64 size;
  mat_t *file;
} GstImgMat;

typedef struct {
  const gchar *contents; /* for messages */
  gboolean (*probe) (GstImgMat *mat);
  /* Owns `mat` from here on, whatever comes of it. */
  GstImgReader *(*open) (GstImgMat *mat, GError **error);
} GstImgMatLayout;

extern const GstImgMatLayout gst_img_mat_layout_must;

/* Fails if the file is truncated, or an array's sizes do not match its data. */
gboolean gst_img_mat_check (const GstImgInput *input, GError **error);

void gst_img_mat_free (GstImgMat *mat);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (GstImgMat, gst_img_mat_free)
void gst_img_mat_free_variable (matvar_t *variable);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (matvar_t, gst_img_mat_free_variable)

gboolean gst_img_mat_has (GstImgMat *mat, const gchar *name);
/* A whole variable, such as a struct of settings. */
matvar_t *gst_img_mat_read (GstImgMat *mat, const gchar *name, GError **error);
/* Its classes, sizes, cells and fields, without the numbers of large arrays. */
matvar_t *gst_img_mat_read_outline (GstImgMat *mat, const gchar *name, GError **error);
/* A box of such an array, in its own class. If that is complex, `data` is a mat_complex_split_t. */
gboolean gst_img_mat_read_part (
    GstImgMat *mat, matvar_t *array, int *start, int *edge, gpointer data, GError **error);
/* A struct's field, whatever the case of its name. NULL if it is missing or empty. Borrowed. */
matvar_t *gst_img_mat_field (matvar_t *structure, const gchar *name);
/* The values of a real numeric array that has been read, or NULL for anything else. */
gdouble *gst_img_mat_numbers (const matvar_t *variable, gsize *count);
/* The same for `count` numbers of a class, as they lie in memory. */
gdouble *gst_img_mat_convert (enum matio_classes type, gconstpointer data, gsize count);

/* A numeric array too large to read whole. Its pages are the matrices along its third dimension. */
typedef struct {
  GstImgMat *mat; /* borrowed */
  matvar_t *variable;
  GstImgType type;
  gsize rows, columns, pages;

  guint8 *cache; /* some pages as they are stored, and then their imaginary parts */
  gsize capacity, first, count; /* in pages */
} GstImgMatPages;

gboolean gst_img_mat_pages_open (
    GstImgMatPages *pages, GstImgMat *mat, const gchar *name, GError **error);
gboolean gst_img_mat_pages_read (GstImgMatPages *pages, gsize page, gpointer data, GError **error);
void gst_img_mat_pages_clear (GstImgMatPages *pages);
