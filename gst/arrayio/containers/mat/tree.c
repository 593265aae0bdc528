/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Holds the values of a MAT file, whichever version reads them. */
#include "gst/arrayio/containers/mat/tree.h"

#include "gst/arrayio/containers/mat/stream.h"

#include <math.h>
#include <string.h>

static void
free_value (gpointer data)
{
  GstImgMatValue *value = data;

  g_clear_pointer (&value->fields, g_hash_table_unref);
  g_clear_pointer (&value->names, g_ptr_array_unref);
  g_free (value->array);
  g_free (value->numbers);
  g_free (value->text);
  g_free (value->entries);
  g_free (value->references);
  g_free (value);
}

static guint
hash_leaf (gconstpointer data)
{
  const GstImgMatValue *value = data;
  guint64 hash = value->count, bits = 0;

  for (gsize i = 0; i < value->count; i++) {
    memcpy (&bits, &value->numbers[i], sizeof bits);
    hash = (hash ^ bits ^ (bits >> 32)) * 0x9e3779b97f4a7c15;
  }
  return (guint) (hash >> 32);
}

static gboolean
equal_leaves (gconstpointer first, gconstpointer second)
{
  const GstImgMatValue *a = first, *b = second;

  return a->kind == b->kind && memcmp (a->sizes, b->sizes, sizeof a->sizes) == 0 &&
      (a->count == 0 || memcmp (a->numbers, b->numbers, a->count * sizeof *a->numbers) == 0);
}

static gsize
saturated_product (gsize a, gsize b)
{
  gsize product = 0;
  return g_size_checked_mul (&product, a, b) ? product : G_MAXSIZE;
}

GstImgMatValue *
gst_img_mat_value_new (GstImgMatTree *tree, const guint64 *sizes, gsize rank)
{
  GstImgMatValue *value = g_new (GstImgMatValue, 1);

  *value = (GstImgMatValue){ .rank = (guint) rank, .sizes = { 1, 1, 1 }, .count = 1 };
  for (gsize i = 0; i < rank; i++) {
    value->sizes[MIN (i, 2)] = saturated_product (value->sizes[MIN (i, 2)], sizes[i]);
    value->count = saturated_product (value->count, sizes[i]);
  }
  g_ptr_array_add (tree->values, value);
  return value;
}

GstImgMatValue *
gst_img_mat_value_new_cell (GstImgMatTree *tree, gsize count)
{
  GstImgMatValue *cell = gst_img_mat_value_new (tree, (guint64[]){ count }, 1);

  cell->kind = GST_IMG_MAT_CELL;
  cell->entries = g_new0 (GstImgMatValue *, count);
  return cell;
}

void
gst_img_mat_value_leave_in_file (GstImgMatValue *value, const guint64 *sizes)
{
  value->array = g_malloc0 (sizeof *value->array + value->rank * sizeof *value->array->sizes);
  for (guint i = 0; i < value->rank; i++)
    value->array->sizes[i] = sizes[i];
}

void
gst_img_mat_value_make_struct (GstImgMatValue *value)
{
  value->kind = GST_IMG_MAT_STRUCT;
  value->names = g_ptr_array_new_with_free_func (g_free);
  value->fields = g_hash_table_new (g_str_hash, g_str_equal);
}

/* `names` owns the keys of `table`. */
static void
add_named (GPtrArray *names, GHashTable *table, const gchar *name, gpointer item)
{
  gchar *key = g_strdup (name);

  g_ptr_array_add (names, key);
  g_hash_table_insert (table, key, item);
}

void
gst_img_mat_value_add_field (GstImgMatValue *value, const gchar *name, GstImgMatValue *cell)
{
  add_named (value->names, value->fields, name, cell);
}

void
gst_img_mat_tree_add_name (GstImgMatTree *tree, const gchar *name, guint64 place)
{
  add_named (tree->names, tree->places, name, GSIZE_TO_POINTER (place));
}

GstImgMatValue *
gst_img_mat_value_finish (GstImgMatTree *tree, GstImgMatValue *value, gboolean is_text)
{
  value->kind = is_text ? GST_IMG_MAT_TEXT : GST_IMG_MAT_NUMBERS;

  GstImgMatValue *older = g_hash_table_lookup (tree->leaves, value);
  if (older) {
    g_ptr_array_remove_index (tree->values, tree->values->len - 1);
    return older;
  }
  while (
      value->first_not_finite < value->count && isfinite (value->numbers[value->first_not_finite]))
    value->first_not_finite++;
  if (is_text) {
    value->text = g_malloc0 (value->count + 1);
    for (gsize i = 0; i < value->count; i++)
      value->text[i] =
          value->numbers[i] >= ' ' && value->numbers[i] <= '~' ? (gchar) value->numbers[i] : '?';
  }
  g_hash_table_add (tree->leaves, value);
  return value;
}

gboolean
gst_img_mat_tree_fail (GstImgMatTree *tree, const gchar *format, ...)
{
  va_list arguments;

  va_start (arguments, format);
  g_autofree gchar *text = g_strdup_vprintf (format, arguments);
  va_end (arguments);
  return !tree->error && gst_img_fail_format (&tree->error, "%s: %s", tree->input->path, text);
}

gboolean
gst_img_mat_tree_check (GstImgMatTree *tree, GError **error)
{
  if (!tree->error)
    return TRUE;
  g_propagate_error (error, g_steal_pointer (&tree->error));
  return FALSE;
}

/* Any text may open the header. It ends with a version, and "MI" in the file's byte order. */
static const GstImgMatVersion *
find_version (const guint8 *head)
{
  const guint8 *ending = head + GST_IMG_MAT_HEADER_BYTES - 4;

  if (memcmp (ending, "\0\1IM", 4) == 0 || memcmp (ending, "\1\0MI", 4) == 0)
    return &gst_img_mat_version_5;
  return memcmp (ending, "\0\2IM", 4) == 0 ? &gst_img_mat_version_73 : NULL;
}

gboolean
gst_img_mat_probe (const GstImgFile *file)
{
  return find_version (file->head) || memcmp (file->head, "MATLAB ", strlen ("MATLAB ")) == 0;
}

GstImgMatTree *
gst_img_mat_tree_open (const gchar *path, GError **error)
{
  GstImgInput *input = gst_img_input_open (path, error);
  if (!input)
    return NULL;

  g_autoptr (GstImgMatTree) tree = g_new0 (GstImgMatTree, 1);
  tree->input = input;
  tree->names = g_ptr_array_new_with_free_func (g_free);
  tree->places = g_hash_table_new (g_str_hash, g_str_equal);
  tree->variables = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  tree->leaves = g_hash_table_new (hash_leaf, equal_leaves);
  tree->referred = g_hash_table_new (g_int64_hash, g_int64_equal);
  tree->values = g_ptr_array_new_with_free_func (free_value);

  guint8 head[GST_IMG_MAT_HEADER_BYTES] = { 0 };
  gst_img_input_read (input, 0, head, sizeof head, NULL);
  tree->swapped = head[sizeof head - 1] == 'I';
  tree->version = find_version (head);
  if (tree->version)
    tree->version->open (tree);
  else if (input->size < GST_IMG_MAT_HEADER_BYTES)
    gst_img_mat_tree_fail (
        tree, "the header is truncated; expected %d bytes", GST_IMG_MAT_HEADER_BYTES);
  else
    gst_img_mat_tree_fail (tree, "the header is unknown; expected MAT v5 to v7.3");
  return gst_img_mat_tree_check (tree, error) ? g_steal_pointer (&tree) : NULL;
}

void
gst_img_mat_tree_free (GstImgMatTree *tree)
{
  if (tree->version && tree->version->close)
    tree->version->close (tree);
  g_hash_table_unref (tree->places);
  g_ptr_array_unref (tree->names);
  g_hash_table_unref (tree->variables);
  g_hash_table_unref (tree->leaves);
  g_hash_table_unref (tree->referred);
  g_ptr_array_unref (tree->values);
  g_clear_error (&tree->error);
  gst_img_input_free (tree->input);
  g_free (tree);
}

gboolean
gst_img_mat_tree_has (const GstImgMatTree *tree, const gchar *name)
{
  return g_hash_table_contains (tree->places, name);
}

static const GstImgMatValue *
unless_empty (const GstImgMatValue *value)
{
  return value && value->count > 0 ? value : NULL;
}

static const GstImgMatValue *
find_variable (GstImgMatTree *tree, const gchar *name, gboolean bulk)
{
  GstImgMatValue *value = g_hash_table_lookup (tree->variables, name);

  if (!value && !tree->error && gst_img_mat_tree_has (tree, name)) {
    value = tree->version->variable (tree, name, bulk);
    g_hash_table_insert (tree->variables, g_strdup (name), value);
  }
  return value;
}

const GstImgMatValue *
gst_img_mat_tree_variable (GstImgMatTree *tree, const gchar *name, gboolean bulk)
{
  return unless_empty (find_variable (tree, name, bulk));
}

const GstImgMatValue *
gst_img_mat_tree_outline (GstImgMatTree *tree, const gchar *name)
{
  return find_variable (tree, name, TRUE);
}

const GstImgMatValue *
gst_img_mat_tree_child (GstImgMatTree *tree, const GstImgMatValue *cell, gsize index)
{
  if (!cell || cell->kind != GST_IMG_MAT_CELL || index >= cell->count)
    return NULL;
  if (!cell->entries[index] && cell->references && !tree->error)
    cell->entries[index] = tree->version->entry (tree, cell, index);
  return cell->entries[index];
}

const GstImgMatValue *
gst_img_mat_tree_entry (GstImgMatTree *tree, const GstImgMatValue *cell, gsize index)
{
  return unless_empty (gst_img_mat_tree_child (tree, cell, index));
}

const GstImgMatValue *
gst_img_mat_tree_field (
    GstImgMatTree *tree, const GstImgMatValue *structure, gsize index, const gchar *name)
{
  if (!structure || structure->kind != GST_IMG_MAT_STRUCT)
    return NULL;
  return gst_img_mat_tree_entry (tree, g_hash_table_lookup (structure->fields, name), index);
}

GstImgSamples *
gst_img_mat_tree_samples (GstImgMatTree *tree, const GstImgMatValue *value)
{
  return tree->version->samples (tree, value);
}

/* It has sizes, but nothing to read. */
static GstImgVariable *
new_empty (GstImgType type)
{
  GstImgVariable *variable = g_new0 (GstImgVariable, 1);

  variable->type = type;
  return variable;
}

GstImgVariable *
gst_img_mat_tree_array (GstImgMatTree *tree, const GstImgMatValue *value, const gchar *name)
{
  GstImgVariable *variable = NULL;

  if (value->rank > GST_IMG_MAX_RANK)
    gst_img_mat_tree_fail (
        tree, "%s has %u dimensions; expected at most %d", name, value->rank, GST_IMG_MAX_RANK);
  else if (value->count / GST_IMG_BEST_DEFLATE_RATIO > tree->input->size)
    gst_img_mat_tree_fail (
        tree, "%s is damaged: it claims %zu numbers, more than the file holds", name, value->count);
  else
    variable =
        value->count > 0 ? tree->version->array (tree, value) : new_empty (value->array->type);
  if (!variable)
    return NULL;

  g_free (variable->label);
  variable->label = g_strdup_printf ("%s: %s", tree->input->path, name);
  variable->is_matlab = TRUE;
  variable->rank = value->rank;
  for (guint i = 0; i < value->rank; i++)
    variable->sizes[i] = value->array->sizes[value->rank - 1 - i];
  return variable;
}
