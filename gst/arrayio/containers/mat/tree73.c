/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Reads the values of a MAT v7.3 file, which is HDF5 with the sizes reversed. A cell holds object
 * references, which are followed only on demand. So does each field of a struct array. */
#include "gst/arrayio/containers/hdf5/h5.h"
#include "gst/arrayio/containers/mat/samples73.h"

/* HDF5 clears this much for each value that it converts, and a megabyte by default. */
#define CONVERSION_BYTES 8192

G_STATIC_ASSERT (sizeof (hobj_ref_t) == sizeof (guint64));

static gboolean
succeeded (GstImgMatTree *tree, gint64 status)
{
  return status >= 0 || (!tree->error && gst_img_h5_fail_to_read (tree->file, ".", &tree->error));
}

static gboolean
read_whole (GstImgMatTree *tree, hid_t dataset, hid_t creation, hid_t type, gpointer data)
{
  return !tree->error && gst_img_h5_check_storage (dataset, creation, &tree->error) &&
      succeeded (tree, H5Dread (dataset, type, H5S_ALL, H5S_ALL, tree->transfer, data));
}

/* Fastest first, and returns how many. The dataset of an empty array holds its sizes. */
static gsize
read_sizes (hid_t dataset, guint64 *sizes)
{
  g_auto (GstImgH5Id) space = H5Dget_space (dataset);
  hsize_t reversed[H5S_MAX_RANK];
  int rank = H5Sget_simple_extent_dims (space, reversed, NULL);

  if (rank >= 0 && H5Aexists (dataset, "MATLAB_empty") <= 0) {
    for (int i = 0; i < rank; i++)
      sizes[i] = reversed[rank - 1 - i];
    return (gsize) rank;
  }

  hssize_t count = H5Sget_simple_extent_npoints (space);
  if (count <= H5S_MAX_RANK &&
      H5Dread (dataset, H5T_NATIVE_UINT64, H5S_ALL, H5S_ALL, H5P_DEFAULT, sizes) >= 0)
    for (hssize_t i = 0; i < count; i++)
      if (sizes[i] == 0)
        return (gsize) count;
  sizes[0] = 0;
  return 1;
}

static void
refer (GstImgMatTree *tree, guint64 *reference, hid_t parent, const gchar *name)
{
  succeeded (tree, H5Rcreate (reference, parent, name, H5R_OBJECT, -1));
}

static gboolean
is_numeric (hid_t dataset, H5T_class_t stored)
{
  static const gchar *const classes[] = { "double", "single", "logical", "int8", "uint8", "int16",
    "uint16", "int32", "uint32", "int64", "uint64", NULL };
  g_autofree gchar *class_name = gst_img_h5_attribute_text (dataset, ".", "MATLAB_class");

  return class_name ? g_strv_contains (classes, class_name)
                    : stored == H5T_INTEGER || stored == H5T_FLOAT;
}

static GstImgMatValue *
read_dataset (GstImgMatTree *tree, hid_t dataset, gboolean bulk)
{
  g_auto (GstImgH5Id) type = H5Dget_type (dataset);
  g_auto (GstImgH5Id) creation = H5Dget_create_plist (dataset);
  H5T_class_t stored = H5Tget_class (type);
  guint64 sizes[H5S_MAX_RANK] = { 0 };

  if (gst_img_h5_is_kept_elsewhere (creation) && !tree->error)
    gst_img_h5_fail (dataset, ".", &tree->error,
        "is virtual or has external storage; expected its samples in the file, as MATLAB saves "
        "them");
  GstImgMatValue *value =
      gst_img_mat_value_new (tree, sizes, tree->error ? 1 : read_sizes (dataset, sizes));
  if (bulk && is_numeric (dataset, stored)) {
    gst_img_mat_value_leave_in_file (value, sizes);
    value->array->type = GST_IMG_TYPE_FLOAT32;
    if (H5Tequal (type, H5T_STD_I16LE) > 0)
      value->kind = GST_IMG_MAT_SAMPLES;
    refer (tree, &value->array->reference, dataset, ".");
    return value;
  }
  if (value->count == 0 || value->count > GST_IMG_MAT_MAX_NUMBERS)
    return value;
  if (stored == H5T_REFERENCE) {
    value->kind = GST_IMG_MAT_CELL;
    value->bulk = bulk;
    value->entries = g_new0 (GstImgMatValue *, value->count);
    value->references = g_new0 (guint64, value->count);
    read_whole (tree, dataset, creation, H5T_STD_REF_OBJ, value->references);
    return value;
  }
  if (bulk || (stored != H5T_INTEGER && stored != H5T_FLOAT) ||
      H5Aexists (dataset, "MATLAB_object_decode") > 0)
    return value;

  g_autofree gchar *class_name =
      stored == H5T_INTEGER ? gst_img_h5_attribute_text (dataset, ".", "MATLAB_class") : NULL;
  value->numbers = g_new0 (gdouble, value->count);
  read_whole (tree, dataset, creation, H5T_NATIVE_DOUBLE, value->numbers);
  return gst_img_mat_value_finish (tree, value, g_strcmp0 (class_name, "char") == 0);
}

/* References with no class are the entries of a struct array. With one, they are a cell. */
static gboolean
lists_entries (hid_t object)
{
  if (H5Iget_type (object) != H5I_DATASET)
    return FALSE;

  g_auto (GstImgH5Id) type = H5Dget_type (object);
  return H5Tget_class (type) == H5T_REFERENCE && H5Aexists (object, "MATLAB_class") == 0;
}

/* A name with a slash would be taken for a path, which could lead through a link to another file.
 */
static gboolean
is_own (const gchar *name, const H5L_info_t *link)
{
  return link->type == H5L_TYPE_HARD && !strchr (name, '/');
}

typedef struct {
  GstImgMatTree *tree;
  GstImgMatValue *structure;
  gboolean bulk;
} Owner;

static herr_t
add_field (hid_t group, const char *name, const H5L_info_t *link, void *data)
{
  const Owner *owner = data;
  GstImgMatValue *cell = NULL;

  if (!is_own (name, link))
    return 0;
  g_auto (GstImgH5Id) object = H5Oopen (group, name, H5P_DEFAULT);
  if (!succeeded (owner->tree, object))
    return -1;
  if (lists_entries (object)) {
    cell = read_dataset (owner->tree, object, owner->bulk);
    if (cell->kind == GST_IMG_MAT_CELL)
      owner->structure->count = MAX (owner->structure->count, cell->count);
  } else {
    cell = gst_img_mat_value_new_cell (owner->tree, 1);
    cell->bulk = owner->bulk;
    cell->references = g_new0 (guint64, 1);
    refer (owner->tree, cell->references, group, name);
  }
  gst_img_mat_value_add_field (owner->structure, name, cell);
  return 0;
}

static GstImgMatValue *
read_group (GstImgMatTree *tree, hid_t group, gboolean bulk)
{
  g_autofree gchar *class_name = gst_img_h5_attribute_text (group, ".", "MATLAB_class");
  Owner owner = { tree, gst_img_mat_value_new (tree, NULL, 0), bulk };

  if (!class_name || g_str_equal (class_name, "struct")) {
    gst_img_mat_value_make_struct (owner.structure);
    succeeded (tree, H5Literate (group, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, add_field, &owner));
  }
  return owner.structure;
}

/* Takes `opened`. */
static GstImgMatValue *
read_object (GstImgMatTree *tree, hid_t opened, gboolean bulk)
{
  g_auto (GstImgH5Id) object = opened;

  if (!succeeded (tree, object))
    return NULL;
  GstImgMatValue *value = H5Iget_type (object) == H5I_DATASET ? read_dataset (tree, object, bulk)
                                                              : read_group (tree, object, bulk);
  return tree->error ? NULL : value;
}

static GstImgMatValue *
read_variable (GstImgMatTree *tree, const gchar *name, gboolean bulk)
{
  GST_IMG_H5_LOCKED;
  return read_object (tree, H5Oopen (tree->file, name, H5P_DEFAULT), bulk);
}

/* Many references may lead to one cell or struct, which an outline holds only once. */
static GstImgMatValue *
read_entry (GstImgMatTree *tree, const GstImgMatValue *cell, gsize index)
{
  GST_IMG_H5_LOCKED;
  guint64 *reference = &cell->references[index];
  GstImgMatValue *value = cell->bulk ? g_hash_table_lookup (tree->referred, reference) : NULL;

  if (!value)
    value = read_object (
        tree, H5Rdereference2 (tree->file, H5P_DEFAULT, H5R_OBJECT, reference), cell->bulk);
  if (cell->bulk)
    g_hash_table_insert (tree->referred, reference, value);
  return value;
}

static GstImgSamples *
open_samples (GstImgMatTree *tree, const GstImgMatValue *value)
{
  GST_IMG_H5_LOCKED;
  if (value->rank < 1 || value->rank > 3)
    gst_img_mat_tree_fail (
        tree, "the samples have %u dimensions; expected rows, columns and frames", value->rank);
  if (tree->error)
    return NULL;

  g_auto (GstImgH5Id) dataset =
      H5Rdereference2 (tree->file, H5P_DEFAULT, H5R_OBJECT, &value->array->reference);
  return succeeded (tree, dataset) && gst_img_h5_check_written (dataset, &tree->error)
      ? gst_img_samples_h5 (dataset, &tree->error)
      : NULL;
}

static GstImgVariable *
open_array (GstImgMatTree *tree, const GstImgMatValue *value)
{
  GST_IMG_H5_LOCKED;
  g_auto (GstImgH5Id) dataset =
      H5Rdereference2 (tree->file, H5P_DEFAULT, H5R_OBJECT, &value->array->reference);

  return succeeded (tree, dataset) ? gst_img_variable_open_h5 (dataset, ".", FALSE, &tree->error)
                                   : NULL;
}

/* #refs# and #subsystem# hold what belongs to other variables. */
static herr_t
add_variable (hid_t group, const char *name, const H5L_info_t *link, void *tree)
{
  if (is_own (name, link) && name[0] != '#')
    gst_img_mat_tree_add_name (tree, name, 0);
  return 0;
}

static void
open_file (GstImgMatTree *tree)
{
  GST_IMG_H5_LOCKED;

  tree->transfer = H5Pcreate (H5P_DATASET_XFER);
  H5Pset_buffer (tree->transfer, CONVERSION_BYTES, NULL, NULL);
  tree->file = gst_img_h5_open_file (tree->input->path, &tree->error);
  if (tree->error)
    return;
  /* Each of the many small objects is read once, and HDF5's cache of them would grow to tens of
   * megabytes in the file, which is hundreds in memory. */
  gst_img_h5_limit_cache (tree->file, (gsize) 128 << 10);
  succeeded (
      tree, H5Literate (tree->file, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, add_variable, tree));
}

static void
close_file (GstImgMatTree *tree)
{
  gst_img_h5_close (tree->transfer);
  if (tree->file >= 0)
    gst_img_h5_close (tree->file);
}

const GstImgMatVersion gst_img_mat_version_73 = { open_file, read_variable, read_entry,
  open_samples, open_array, close_file };
