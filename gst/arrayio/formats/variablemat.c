/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Finds and reads the arrays of a MAT file, by paths such as scan.rf, blocks{2} and runs(3).iq. */
#include "gst/arrayio/formats/variable.h"
#include "gst/arrayio/formats/variablemat5.h"

#include <math.h>

#define PIECE_SAMPLES 4096

typedef struct {
  GstImgVariable parent;
  GstImgMat *mat;
  matvar_t *root;
  matvar_t *array; /* within `root` */
  GArray *trail; /* the way there: see gst_img_mat_part_open() */
  GstImgInput *input; /* NULL for v7.3, whose parts have only an encoding */
  GstImgMatPart parts[2];
} MatVariable;

static GstImgEncoding
encoding_of (const matvar_t *array)
{
  enum matio_classes type = array->class_type;
  gboolean is_signed =
      type == MAT_C_INT8 || type == MAT_C_INT16 || type == MAT_C_INT32 || type == MAT_C_INT64;

  return (GstImgEncoding){ type <= MAT_C_SINGLE ? 'f'
        : is_signed                             ? 'i'
                                                : 'u',
    (guint) Mat_SizeOfClass (type) };
}

static gboolean
is_numeric (const matvar_t *node)
{
  return node && node->class_type >= MAT_C_DOUBLE && node->class_type <= MAT_C_UINT64 &&
      node->rank > 0 && node->dims;
}

/* Fills in one part of `count` samples of `type`. */
static void
convert (GstImgEncoding encoding, guint8 *stored, GstImgType type, guint part, gpointer data,
    gsize count)
{
  GstImgType own = gst_img_encoding_type (encoding);
  gsize stride = type == GST_IMG_TYPE_COMPLEX64 ? 2 : 1;
  gfloat decoded[PIECE_SAMPLES];
  ImgComplex wide[PIECE_SAMPLES];

  if (own == type) {
    gst_img_decode (encoding, stored, type, data, count);
    return;
  }
  for (gsize done = 0; done < count; done += PIECE_SAMPLES) {
    gsize piece = MIN (PIECE_SAMPLES, count - done);
    gst_img_decode (encoding, stored + done * encoding.bytes, own, decoded, piece);
    gst_img_widen (own, decoded, wide, piece);
    for (gsize i = 0; i < piece; i++) {
      if (type == GST_IMG_TYPE_INT16)
        ((gint16 *) data)[done + i] = (gint16) fminf (fmaxf (wide[i].re, G_MININT16), G_MAXINT16);
      else
        ((gfloat *) data)[(done + i) * stride + part] = wide[i].re;
    }
  }
}

static guint
part_count (const MatVariable *self)
{
  return self->parent.type == GST_IMG_TYPE_COMPLEX64 ? 2 : 1;
}

/* The product of the sizes of axes first .. end - 1. */
static gsize
count_between (const GstImgVariable *variable, guint first, guint end)
{
  gsize count = 1;
  for (guint i = first; i < end; i++)
    count *= variable->sizes[i];
  return count;
}

static gboolean
fetch_v5 (MatVariable *self, guint axis, gsize first, gsize count, guint8 **stored, GError **error)
{
  const GstImgVariable *variable = &self->parent;

  for (guint i = 0; i < part_count (self); i++) {
    const GstImgMatPart *part = &self->parts[i];
    gsize entry = count_between (variable, axis + 1, variable->rank) * part->encoding.bytes;
    for (gsize run = 0; run < count_between (variable, 0, axis); run++) {
      guint64 offset = part->offset + (run * variable->sizes[axis] + first) * entry;
      if (!gst_img_mat_stream_read (
              part->stream, offset, stored[i] + run * count * entry, count * entry, error))
        return FALSE;
    }
  }
  return TRUE;
}

static gboolean
fetch_v73 (MatVariable *self, guint axis, gsize first, gsize count, guint8 **stored, GError **error)
{
  const GstImgVariable *variable = &self->parent;
  int start[GST_IMG_MAX_RANK] = { 0 }, edge[GST_IMG_MAX_RANK];
  mat_complex_split_t parts = { stored[0], stored[1] };

  start[variable->rank - 1 - axis] = (int) first;
  for (guint i = 0; i < variable->rank; i++)
    edge[variable->rank - 1 - i] = (int) (i == axis ? count : variable->sizes[i]);
  return gst_img_mat_read_part (
      self->mat, self->array, start, edge, part_count (self) == 2 ? &parts : parts.Re, error);
}

static gboolean
read_range (
    GstImgVariable *variable, guint axis, gsize first, gsize count, gpointer data, GError **error)
{
  MatVariable *self = (MatVariable *) variable;
  gsize samples = count_between (variable, 0, variable->rank) / variable->sizes[axis] * count;
  gsize bytes = samples * MAX (self->parts[0].encoding.bytes, self->parts[1].encoding.bytes);
  gboolean is_native = gst_img_encoding_is_native (self->parts[0].encoding, variable->type);
  g_autofree guint8 *room = is_native ? NULL : g_try_malloc0_n (part_count (self), bytes);

  if (!is_native && !room)
    return gst_img_fail_memory (error, "There is no room to read %s", variable->label);
  guint8 *stored[] = { is_native ? data : room, is_native ? NULL : room + bytes };
  if (!(self->input ? fetch_v5 : fetch_v73) (self, axis, first, count, stored, error))
    return FALSE;
  for (guint i = 0; !is_native && i < part_count (self); i++)
    convert (self->parts[i].encoding, stored[i], variable->type, i, data, samples);
  return TRUE;
}

static void
close_variable (GstImgVariable *variable)
{
  MatVariable *self = (MatVariable *) variable;

  g_clear_pointer (&self->root, gst_img_mat_free_variable);
  for (guint i = 0; i < G_N_ELEMENTS (self->parts); i++)
    g_clear_pointer (&self->parts[i].stream, gst_img_mat_stream_free);
  g_clear_pointer (&self->input, gst_img_input_free);
  g_array_unref (self->trail);
  gst_img_mat_free (self->mat);
}

/* How many cells, or structs, matio has made room for. */
static gsize
entry_count (matvar_t *node)
{
  gsize slots = node->data ? node->nbytes / sizeof (matvar_t *) : 0;

  if (node->class_type == MAT_C_STRUCT && Mat_VarGetNumberOfFields (node) > 0)
    return slots / Mat_VarGetNumberOfFields (node);
  return node->class_type == MAT_C_CELL ? slots : 0;
}

/* Among all the fields of all the entries; G_MAXSIZE if there is no such field. */
static gsize
field_position (matvar_t *structure, gsize entry, const gchar *name)
{
  char *const *names = Mat_VarGetStructFieldnames (structure);
  gsize count = Mat_VarGetNumberOfFields (structure);

  for (gsize i = 0; names && i < count; i++)
    if (g_strcmp0 (names[i], name) == 0)
      return entry * count + i;
  return G_MAXSIZE;
}

/* Follows field names and indices from 1. A single struct needs no index. */
static matvar_t *
descend (matvar_t *node, gchar **words, GArray *trail)
{
  guint64 index = 0;

  for (; node && *words; words++) {
    gsize count = entry_count (node), position = G_MAXSIZE;
    if (!**words)
      continue;
    if (g_ascii_isdigit (**words)) {
      if (index || !count || !g_ascii_string_to_unsigned (*words, 10, 1, count, &index, NULL))
        return NULL;
      if (node->class_type == MAT_C_STRUCT)
        continue;
      position = index - 1;
    } else if (node->class_type == MAT_C_STRUCT && (index || count == 1)) {
      position = field_position (node, MAX (index, 1) - 1, *words);
    }
    if (position == G_MAXSIZE)
      return NULL;
    g_array_append_val (trail, position);
    node = ((matvar_t **) node->data)[position];
    index = 0;
  }
  return node;
}

static gboolean
find_array (MatVariable *self, const gchar *name)
{
  g_auto (GStrv) words = g_strsplit_set (name + strspn (name, "/"), "./{}()", -1);

  g_clear_pointer (&self->root, gst_img_mat_free_variable);
  self->root = words[0] ? gst_img_mat_read_outline (self->mat, words[0], NULL) : NULL;
  g_array_set_size (self->trail, 0);
  self->array = self->root ? descend (self->root, words + 1, self->trail) : NULL;
  return is_numeric (self->array);
}

static void
list_arrays (GstImgCatalogue *catalogue, matvar_t *node, const gchar *name)
{
  if (is_numeric (node))
    gst_img_catalogue_add (catalogue, name, node->dims, (guint) node->rank);

  gsize count = node ? entry_count (node) : 0;
  for (gsize i = 0; i < count; i++) {
    if (node->class_type == MAT_C_CELL) {
      g_autofree gchar *cell = g_strdup_printf ("%s{%zu}", name, i + 1);
      list_arrays (catalogue, Mat_VarGetCell (node, (int) i), cell);
      continue;
    }
    char *const *fields = Mat_VarGetStructFieldnames (node);
    for (guint j = 0; fields && j < Mat_VarGetNumberOfFields (node); j++) {
      g_autofree gchar *field = count == 1 ? g_strdup_printf ("%s.%s", name, fields[j])
                                           : g_strdup_printf ("%s(%zu).%s", name, i + 1, fields[j]);
      list_arrays (catalogue, Mat_VarGetStructFieldByIndex (node, j, i), field);
    }
  }
}

static GstImgCatalogue *
list_file (GstImgMat *mat)
{
  GST_IMG_H5_LOCKED;
  g_autoptr (GstImgCatalogue) catalogue = gst_img_catalogue_new ();
  gsize count = 0;
  char *const *names = Mat_GetDir (mat->file, &count);

  /* Objects and function handles cannot be read, and are no reason to refuse the rest. */
  for (gsize i = 0; names && i < count; i++) {
    if (!names[i] || !*names[i])
      continue;
    g_autoptr (matvar_t) root = gst_img_mat_read_outline (mat, names[i], NULL);
    list_arrays (catalogue, root, names[i]);
  }
  return g_steal_pointer (&catalogue);
}

static gboolean
describe (MatVariable *self, GError **error)
{
  GstImgVariable *variable = &self->parent;
  const matvar_t *array = self->array;
  gdouble count = 1;

  if (array->rank > GST_IMG_MAX_RANK)
    return gst_img_fail_format (error, "%s has %d dimensions; expected at most %d", variable->label,
        array->rank, GST_IMG_MAX_RANK);
  variable->type =
      array->isComplex ? GST_IMG_TYPE_COMPLEX64 : gst_img_encoding_type (encoding_of (array));
  variable->rank = (guint) array->rank;
  for (guint i = 0; i < variable->rank; i++) {
    variable->sizes[i] = array->dims[variable->rank - 1 - i];
    count *= (gdouble) variable->sizes[i];
    if (variable->sizes[i] > G_MAXINT)
      return gst_img_fail_format (error, "%s has a dimension of %zu; expected at most %d",
          variable->label, variable->sizes[i], G_MAXINT);
  }
  return count <= (gdouble) self->mat->size * GST_IMG_BEST_DEFLATE_RATIO ||
      gst_img_fail_format (error, "%s is damaged: it claims %.0f numbers, more than the file holds",
          variable->label, count);
}

static gboolean
open_parts (MatVariable *self, GError **error)
{
  GstImgVariable *variable = &self->parent;
  gsize count = count_between (variable, 0, variable->rank);

  if (Mat_GetVersion (self->mat->file) == MAT_FT_MAT73) {
    self->parts[0].encoding = self->parts[1].encoding = encoding_of (self->array);
    /* matio does not tell the sizes of the chunks. */
    for (guint i = 0; self->array->compression && i < variable->rank; i++)
      variable->chunk[i] = G_MAXSIZE;
    return TRUE;
  }

  self->input = gst_img_input_open (self->mat->path, error);
  for (guint i = 0; self->input && count > 0 && i < part_count (self); i++)
    if (!gst_img_mat_part_open (
            &self->parts[i], self->input, self->root->name, self->trail, i, count, error))
      return FALSE;
  return self->input != NULL;
}

GstImgReader *
gst_img_variable_read_mat (
    GstImgMat *mat, const GstImgReadOptions *options, const gchar *layouts, GError **error)
{
  MatVariable *self = g_new0 (MatVariable, 1);
  g_autoptr (GstImgVariable) variable = &self->parent;
  g_autoptr (GstImgCatalogue) catalogue = NULL;
  const gchar *name = options->variable;

  *variable = (GstImgVariable){ .is_matlab = TRUE, .read = read_range, .close = close_variable };
  self->mat = mat;
  self->trail = g_array_new (FALSE, FALSE, sizeof (gsize));
  if (!name || !find_array (self, name)) {
    catalogue = list_file (mat);
    name = gst_img_catalogue_choose (catalogue, mat->path, name, layouts, error);
    if (!name)
      return NULL;
    if (!find_array (self, name)) {
      gst_img_fail_format (error, "%s is damaged: cannot read %s", mat->path, name);
      return NULL;
    }
  }
  variable->label = g_strdup_printf ("%s: %s", mat->path, name);
  if (!describe (self, error) || !open_parts (self, error))
    return NULL;
  return gst_img_variable_stream_file (g_steal_pointer (&variable), mat->path, options, error);
}
