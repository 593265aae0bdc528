/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Opens MAT files, v5 to v7.3, with matio, and hands each to the reader of its layout. */
#include "gst/arrayio/formats/mat.h"

#include "common/formats/dense.h"
#include "gst/arrayio/formats/formats.h"
#include "gst/arrayio/formats/variable.h"

#include <string.h>

/* Compressed data can only be read from its start, so pages are fetched many at a time. */
#define CACHE_BYTES ((gsize) 64 << 20)

static const GstImgMatLayout *const layouts[] = { &gst_img_mat_layout_must };

/* matio reports most damage only to one log for the whole process, and HDF5 may not be safe for
 * threads. So calls are made one at a time, between enter() and leave(). */
static gchar complaint[160];

static void
note_complaint (int level, char *message)
{
  if (!*complaint && level & (MATIO_LOG_LEVEL_ERROR | MATIO_LOG_LEVEL_CRITICAL))
    g_strdelimit (strncpy (complaint, message, sizeof complaint - 1), "\n", ' ');
}

static void
enter (void)
{
  gst_img_h5_lock ();
  Mat_LogInitFunc ("arrayio", note_complaint);
  *complaint = '\0';
}

static gboolean
leave (const GstImgMat *mat, gboolean succeeded, const gchar *what, GError **error)
{
  succeeded = succeeded && !*complaint;
  if (!succeeded && error)
    gst_img_fail_format (error, "%s is damaged or truncated: cannot read %s%s%s", mat->path, what,
        *complaint ? ": " : "", complaint);
  gst_img_h5_unlock ();
  return succeeded;
}

void
gst_img_mat_free (GstImgMat *mat)
{
  enter ();
  g_clear_pointer (&mat->file, Mat_Close);
  leave (mat, TRUE, NULL, NULL);
  g_free (mat->path);
  g_free (mat);
}

void
gst_img_mat_free_variable (matvar_t *variable)
{
  enter ();
  Mat_VarFree (variable);
  leave (NULL, TRUE, NULL, NULL);
}

static matvar_t *
fetch (GstImgMat *mat, matvar_t *(*how) (mat_t *, const char *), const gchar *name, GError **error)
{
  enter ();
  g_autoptr (matvar_t) variable = how (mat->file, name);
  return leave (mat, variable != NULL, name, error) ? g_steal_pointer (&variable) : NULL;
}

gboolean
gst_img_mat_has (GstImgMat *mat, const gchar *name)
{
  g_autoptr (matvar_t) variable = fetch (mat, Mat_VarReadInfo, name, NULL);
  return variable != NULL;
}

matvar_t *
gst_img_mat_read (GstImgMat *mat, const gchar *name, GError **error)
{
  return fetch (mat, Mat_VarRead, name, error);
}

matvar_t *
gst_img_mat_read_outline (GstImgMat *mat, const gchar *name, GError **error)
{
  return fetch (mat, Mat_VarReadInfo, name, error);
}

gboolean
gst_img_mat_read_part (
    GstImgMat *mat, matvar_t *array, int *start, int *edge, gpointer data, GError **error)
{
  int stride[GST_IMG_MAX_RANK];

  for (gsize i = 0; i < G_N_ELEMENTS (stride); i++)
    stride[i] = 1;
  enter ();
  int status = Mat_VarReadData (mat->file, array, data, start, stride, edge);
  return leave (mat, status == 0, array->name ? array->name : "a cell", error);
}

/* Saturates. */
static gsize
count_of (const matvar_t *variable)
{
  gsize count = variable->rank > 0;

  for (gint i = 0; i < variable->rank; i++)
    if (!g_size_checked_mul (&count, count, variable->dims[i]))
      return G_MAXSIZE;
  return count;
}

matvar_t *
gst_img_mat_field (matvar_t *structure, const gchar *name)
{
  if (structure->class_type != MAT_C_STRUCT || count_of (structure) != 1)
    return NULL;

  char *const *names = Mat_VarGetStructFieldnames (structure);
  for (guint i = 0; names && i < Mat_VarGetNumberOfFields (structure); i++) {
    if (g_ascii_strcasecmp (names[i], name) != 0)
      continue;
    matvar_t *field = Mat_VarGetStructFieldByIndex (structure, i, 0);
    if (field && count_of (field) > 0)
      return field;
  }
  return NULL;
}

static gboolean
is_numeric (const matvar_t *variable)
{
  return variable->class_type >= MAT_C_DOUBLE && variable->class_type <= MAT_C_UINT64;
}

static inline gdouble
number_at (enum matio_classes type, gconstpointer data, gsize index)
{
  switch (type) {
    case MAT_C_DOUBLE:
      return ((const gdouble *) data)[index];
    case MAT_C_SINGLE:
      return ((const gfloat *) data)[index];
    case MAT_C_INT8:
      return ((const gint8 *) data)[index];
    case MAT_C_UINT8:
      return ((const guint8 *) data)[index];
    case MAT_C_INT16:
      return ((const gint16 *) data)[index];
    case MAT_C_UINT16:
      return ((const guint16 *) data)[index];
    case MAT_C_INT32:
      return ((const gint32 *) data)[index];
    case MAT_C_UINT32:
      return ((const guint32 *) data)[index];
    case MAT_C_INT64:
      return (gdouble) ((const gint64 *) data)[index];
    default:
      return (gdouble) ((const guint64 *) data)[index];
  }
}

gdouble *
gst_img_mat_convert (enum matio_classes type, gconstpointer data, gsize count)
{
  gdouble *numbers = g_new (gdouble, count);

  for (gsize i = 0; i < count; i++)
    numbers[i] = number_at (type, data, i);
  return numbers;
}

gdouble *
gst_img_mat_numbers (const matvar_t *variable, gsize *count)
{
  *count = 0;
  if (!variable || !is_numeric (variable) || variable->isComplex || !variable->data ||
      count_of (variable) > variable->nbytes / Mat_SizeOfClass (variable->class_type))
    return NULL;

  *count = count_of (variable);
  return gst_img_mat_convert (variable->class_type, variable->data, *count);
}

/* Of the real parts of a page, as matio gives them. */
static gsize
page_bytes (const GstImgMatPages *pages)
{
  return pages->rows * pages->columns * Mat_SizeOfClass (pages->variable->class_type);
}

static gboolean
check_pages (const GstImgMat *mat, const matvar_t *variable, GError **error)
{
  gsize count = count_of (variable);

  if (!is_numeric (variable) || variable->rank < 2 || variable->rank > 3 || count == 0)
    return gst_img_fail_format (error,
        "%s: %s has %d dimensions and %zu %s; expected a numeric array of 2 or 3 dimensions",
        mat->path, variable->name, variable->rank, count,
        is_numeric (variable) ? "numbers" : "entries that are not numbers");
  for (gint i = 0; i < variable->rank; i++)
    if (variable->dims[i] > G_MAXINT || count / GST_IMG_BEST_DEFLATE_RATIO > mat->size)
      return gst_img_fail_format (error,
          "%s is damaged: %s claims %zu numbers, more than a file of %" G_GUINT64_FORMAT
          " bytes can hold",
          mat->path, variable->name, count, mat->size);
  return TRUE;
}

gboolean
gst_img_mat_pages_open (GstImgMatPages *pages, GstImgMat *mat, const gchar *name, GError **error)
{
  matvar_t *variable = fetch (mat, Mat_VarReadInfo, name, error);

  *pages = (GstImgMatPages){ .mat = mat, .variable = variable, .type = GST_IMG_TYPE_FLOAT32 };
  if (!variable || !check_pages (mat, variable, error))
    return FALSE;
  if (variable->isComplex)
    pages->type = GST_IMG_TYPE_COMPLEX64;
  else if (variable->class_type == MAT_C_INT16)
    pages->type = GST_IMG_TYPE_INT16;
  pages->rows = variable->dims[0];
  pages->columns = variable->dims[1];
  pages->pages = variable->rank == 3 ? variable->dims[2] : 1;

  gsize bytes = page_bytes (pages) * (variable->isComplex ? 2 : 1);
  pages->capacity = CLAMP (CACHE_BYTES / bytes, 1, pages->pages);
  pages->cache = g_try_malloc0_n (pages->capacity, bytes);
  return pages->cache ||
      gst_img_fail_memory (error, "There is no room for a frame of %s in %s", name, mat->path);
}

static gboolean
fill_cache (GstImgMatPages *pages, gsize first, GError **error)
{
  gsize count = MIN (pages->capacity, pages->pages - first);
  int start[] = { 0, 0, (int) first };
  int edge[] = { (int) pages->rows, (int) pages->columns, (int) count };
  mat_complex_split_t parts = { pages->cache, pages->cache + pages->capacity * page_bytes (pages) };
  gpointer data = pages->variable->isComplex ? &parts : parts.Re;

  pages->count = 0;
  if (!gst_img_mat_read_part (pages->mat, pages->variable, start, edge, data, error))
    return FALSE;
  pages->first = first;
  pages->count = count;
  return TRUE;
}

gboolean
gst_img_mat_pages_read (GstImgMatPages *pages, gsize page, gpointer data, GError **error)
{
  gsize count = pages->rows * pages->columns, parts = pages->variable->isComplex ? 2 : 1;

  if (page - pages->first >= pages->count &&
      !fill_cache (pages, page - page % pages->capacity, error))
    return FALSE;

  const guint8 *stored = pages->cache + (page - pages->first) * page_bytes (pages);
  if (pages->type == GST_IMG_TYPE_INT16) {
    memcpy (data, stored, page_bytes (pages));
    return TRUE;
  }
  for (gsize part = 0; part < parts; part++) {
    const guint8 *from = stored + part * pages->capacity * page_bytes (pages);
    for (gsize i = 0; i < count; i++)
      ((gfloat *) data)[i * parts + part] =
          (gfloat) number_at (pages->variable->class_type, from, i);
  }
  return TRUE;
}

void
gst_img_mat_pages_clear (GstImgMatPages *pages)
{
  g_clear_pointer (&pages->variable, gst_img_mat_free_variable);
  g_clear_pointer (&pages->cache, g_free);
}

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

static GstImgMat *
open_file (const gchar *path, GError **error)
{
  g_autoptr (GstImgInput) input = gst_img_input_open (path, error);
  if (!input || !gst_img_mat_check (input, error))
    return NULL;

  g_autoptr (GstImgMat) mat = g_new0 (GstImgMat, 1);
  mat->path = g_strdup (path);
  mat->size = input->size;
  enter ();
  mat->file = Mat_Open (path, MAT_ACC_RDONLY);
  return leave (mat, mat->file != NULL, "its header", error) ? g_steal_pointer (&mat) : NULL;
}

static GstImgReader *
open_reader (const gchar *path, const GstImgReadOptions *options, GError **error)
{
  g_autoptr (GString) known = g_string_new (NULL);
  g_autoptr (GstImgMat) mat = open_file (path, error);
  if (!mat)
    return NULL;

  for (gsize i = 0; !options->variable && i < G_N_ELEMENTS (layouts); i++) {
    g_string_append_printf (known, "%s, or ", layouts[i]->contents);
    if (layouts[i]->probe (mat))
      return gst_img_dense_check_no_axes (path, options, error)
          ? layouts[i]->open (g_steal_pointer (&mat), error)
          : NULL;
  }
  g_string_append (known, "a Verasonics workspace");
  return gst_img_variable_read_mat (g_steal_pointer (&mat), options, known->str, error);
}

const GstImgFormat gst_img_format_mat = { "MAT", probe, open_reader };
