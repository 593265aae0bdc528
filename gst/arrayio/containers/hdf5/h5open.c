/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Opens HDF5 files and their objects. Left to itself, HDF5 opens any file that another names, and
 * gives zeros for samples that are missing. Both are checked here. */
#include "gst/arrayio/containers/hdf5/h5.h"

#include "common/core/details.h"
#include "common/io/fileio.h"
#include "common/io/reference.h"

#include <math.h>
#include <stdlib.h>

#define MAX_VIRTUAL_DEPTH 8

static _Thread_local bool allow_outside, allow_incomplete;
/* Why the last external link was not followed. HDF5's lock guards it. */
static GError *link_error;

void
gst_img_h5_heed (const GstImgReadOptions *options)
{
  allow_outside = options && options->allow_outside;
  allow_incomplete = options && options->allow_incomplete;
}

gboolean
gst_img_h5_allows_incomplete (void)
{
  return allow_incomplete;
}

/* Passes only if the user has asked for what there is. */
G_GNUC_PRINTF (3, 4)
static gboolean
incomplete (hid_t dataset, GError **error, const gchar *format, ...)
{
  va_list arguments;

  va_start (arguments, format);
  g_autofree gchar *fault = g_strdup_vprintf (format, arguments);
  va_end (arguments);
  return allow_incomplete ||
      gst_img_h5_fail (
          dataset, ".", error, "%s; set allow-incomplete=true to read the rest", fault) ||
      gst_img_error_name_property (error, "allow-incomplete");
}

/* What is wrong with a file or an object that HDF5 has just failed to read. */
static gchar *
explain_failure (const gchar *otherwise)
{
  const gchar *complaint = gst_img_h5_complaint ();

  if (strstr (complaint, "version"))
    return g_strdup_printf (
        "damaged, or in a version of the format that is newer than HDF5 %d.%d reads (%s); save it "
        "again without h5py's libver=\"latest\", or with h5repack --low=0 --high=2",
        H5_VERS_MAJOR, H5_VERS_MINOR, complaint);
  return g_strdup_printf ("%s: %s",
      strstr (complaint, "lock") && strstr (complaint, "errno") ? "open in another program"
                                                                : otherwise,
      complaint);
}

gboolean
gst_img_h5_fail_to_read (hid_t parent, const gchar *name, GError **error)
{
  g_autofree gchar *fault = explain_failure ("damaged and cannot be read");
  return gst_img_h5_fail (parent, name, error, "is %s", fault);
}

hid_t
gst_img_h5_open_file (const gchar *path, GError **error)
{
  GST_IMG_H5_LOCKED;
  gst_img_h5_add_lzf ();

  hid_t file = H5Fopen (path, H5F_ACC_RDONLY, H5P_DEFAULT);
  if (file < 0) {
    g_autofree gchar *fault = explain_failure ("damaged or truncated");
    gst_img_fail_format (error, "%s is %s", path, fault);
  }
  return file;
}

/* The file that HDF5 takes a link or a virtual dataset in `referrer` to mean, or NULL. */
static gchar *
locate (const gchar *referrer, const gchar *name)
{
  const gboolean is_absolute = g_path_is_absolute (name);
  g_autofree gchar *real = realpath (referrer, NULL);
  g_autofree gchar *folder = g_path_get_dirname (referrer);
  g_autofree gchar *real_folder = g_path_get_dirname (real ? real : referrer);
  g_autofree gchar *relative = is_absolute ? g_path_get_basename (name) : g_strdup (name);
  const gchar *const folders[] = { folder, ".", real_folder };

  if (is_absolute && g_file_test (name, G_FILE_TEST_EXISTS))
    return g_strdup (name);
  for (gsize i = 0; i < G_N_ELEMENTS (folders); i++) {
    g_autofree gchar *path = g_build_filename (folders[i], relative, NULL);
    if (g_file_test (path, G_FILE_TEST_EXISTS))
      return g_steal_pointer (&path);
  }
  return NULL;
}

static GstImgInput *
open_input (const gchar *referrer, const gchar *path, GError **error)
{
  return allow_outside || gst_img_file_check_inside (referrer, path, error)
      ? gst_img_input_open (path, error)
      : NULL;
}

/* If a file would not open, HDF5 would look on elsewhere for another of its name. */
static hid_t
open_named_file (const gchar *referrer, const gchar *path, GError **error)
{
  g_autoptr (GstImgInput) input = open_input (referrer, path, error);
  return input ? gst_img_h5_open_file (path, error) : H5I_INVALID_HID;
}

static herr_t
check_link (const char *referrer, const char *group, const char *name, const char *object,
    unsigned *flags, hid_t access, void *unused)
{
  g_autofree gchar *path = locate (referrer, name);

  g_clear_error (&link_error);
  if (path)
    gst_img_h5_close (open_named_file (referrer, path, &link_error));
  else
    gst_img_fail_format (&link_error, "%s has a link to %s, which is missing", referrer, name);
  return link_error ? -1 : 0;
}

hid_t
gst_img_h5_new_access (void)
{
  hid_t access = H5Pcreate (H5P_DATASET_ACCESS);

  g_clear_error (&link_error);
  H5Pset_elink_cb (access, check_link, NULL);
  return access;
}

/* H5Lexists() fails, and does not just deny, if a group on the way is missing. What lies beyond a
 * link that is not followed counts as there, so that no reader takes a default for it. */
gboolean
gst_img_h5_has (hid_t parent, const gchar *name)
{
  GST_IMG_H5_LOCKED;
  g_auto (GstImgH5Id) access = gst_img_h5_new_access ();

  return g_str_equal (name, ".") || H5Lexists (parent, name, access) > 0 || link_error;
}

gboolean
gst_img_h5_is_kept_elsewhere (hid_t creation)
{
  return H5Pget_layout (creation) == H5D_VIRTUAL || H5Pget_external_count (creation) > 0;
}

static gboolean
has_external_storage (hid_t object)
{
  g_auto (GstImgH5Id) creation =
      H5Iget_type (object) == H5I_DATASET ? H5Dget_create_plist (object) : H5I_INVALID_HID;
  return creation >= 0 && H5Pget_external_count (creation) > 0;
}

/* External storage is looked for beside its file, and not in the working directory. Only such
 * datasets get that prefix, since all handles of a dataset in one process must agree on it. */
static hid_t
open_unchecked (hid_t parent, const gchar *name, GError **error)
{
  if (!gst_img_h5_has (parent, name)) {
    gst_img_h5_fail (parent, name, error, "is missing");
    return H5I_INVALID_HID;
  }

  g_auto (GstImgH5Id) access = gst_img_h5_new_access ();
  hid_t object = H5Oopen (parent, name, access);
  if (object >= 0 && !has_external_storage (object))
    return object;

  gst_img_h5_close (object);
  H5Pset_efile_prefix (access, "${ORIGIN}");
  object = H5Dopen2 (parent, name, access);
  if (object < 0 && link_error)
    g_propagate_error (error, g_steal_pointer (&link_error));
  else if (object < 0)
    gst_img_h5_fail_to_read (parent, name, error);
  return object;
}

/* The product of a dataset's sizes, each in units of `chunk` if that is given. */
static gdouble
count_samples (hid_t dataset, const hsize_t *chunk)
{
  g_auto (GstImgH5Id) space = H5Dget_space (dataset);
  hsize_t sizes[H5S_MAX_RANK];
  gdouble count = H5Sget_simple_extent_type (space) == H5S_NULL ? 0 : 1;

  for (int i = H5Sget_simple_extent_dims (space, sizes, NULL); i-- > 0;)
    count *= ceil ((gdouble) sizes[i] / (gdouble) (chunk ? MAX (chunk[i], 1) : 1));
  return count;
}

static gdouble
count_bytes (hid_t dataset)
{
  g_auto (GstImgH5Id) type = H5Dget_type (dataset);
  return count_samples (dataset, NULL) * (gdouble) H5Tget_size (type);
}

static gboolean
check_external (hid_t dataset, hid_t creation, GError **error)
{
  g_autofree gchar *referrer = gst_img_h5_file_name (dataset);
  g_autofree gchar *folder = g_path_get_dirname (referrer);
  gdouble left = count_bytes (dataset);

  for (int i = 0; left > 0 && i < H5Pget_external_count (creation); i++) {
    gchar name[PATH_MAX + 1] = "";
    off_t offset = 0;
    hsize_t bytes = 0;

    H5Pget_external (creation, (unsigned) i, PATH_MAX, name, &offset, &bytes);
    g_autofree gchar *path =
        g_path_is_absolute (name) ? g_strdup (name) : g_build_filename (folder, name, NULL);
    g_autoptr (GstImgInput) input = open_input (referrer, path, error);
    if (!input)
      return FALSE;
    const gdouble end = (gdouble) offset + MIN (left, (gdouble) bytes);
    if ((gdouble) input->size < end &&
        !incomplete (dataset, error,
            "is kept in %s, which has %" G_GUINT64_FORMAT " bytes; expected %.0f", path,
            input->size, end))
      return FALSE;
    left -= (gdouble) bytes;
  }
  return TRUE;
}

/* The search through the sources of a virtual dataset, and theirs in turn. */
typedef struct {
  GHashTable *spaces; /* of each source that has passed, by its file and name */
  guint depth;
  GError **error;
} Search;

static gboolean check_virtual (Search *search, hid_t dataset, hid_t creation);

static void
free_space (gpointer space)
{
  gst_img_h5_close (*(hid_t *) space);
  g_free (space);
}

/* Sets `space` to that of the source, which the search keeps. It stays if there is no source. */
static gboolean
find_source (Search *search, hid_t dataset, const gchar *file_name, const gchar *name, hid_t *space)
{
  g_autofree gchar *referrer = gst_img_h5_file_name (dataset);
  const gboolean is_own = g_str_equal (file_name, ".");
  g_autofree gchar *path = is_own ? g_strdup (referrer) : locate (referrer, file_name);
  if (!path)
    return TRUE;

  g_autofree gchar *key = g_strdup_printf ("%zu %s%s", strlen (path), path, name);
  const hid_t *known = g_hash_table_lookup (search->spaces, key);
  if (known) {
    *space = *known;
    return TRUE;
  }

  g_auto (GstImgH5Id) file =
      is_own ? H5Iget_file_id (dataset) : open_named_file (referrer, path, search->error);
  if (file < 0 || !gst_img_h5_has (file, name))
    return file >= 0;
  g_auto (GstImgH5Id) source = open_unchecked (file, name, search->error);
  if (source < 0)
    return FALSE;
  if (H5Iget_type (source) != H5I_DATASET || has_external_storage (source))
    return gst_img_h5_fail (source, ".", search->error,
        "is the source of a virtual dataset; expected a dataset with no external storage");

  g_auto (GstImgH5Id) creation = H5Dget_create_plist (source);
  if (!check_virtual (search, source, creation) ||
      !gst_img_h5_check_written (source, search->error))
    return FALSE;
  *space = H5Dget_space (source);
  g_hash_table_insert (search->spaces, g_steal_pointer (&key), g_memdup2 (space, sizeof *space));
  return TRUE;
}

/* One of the two names of a source. In it, %b counts the blocks of a dataset that may grow. */
static gchar *
source_name (hid_t creation, gsize mapping, ssize_t (*get) (hid_t, size_t, char *, size_t),
    guint block, gboolean *counts)
{
  const gsize size = (gsize) MAX (get (creation, mapping, NULL, 0), 0) + 1;
  g_autofree gchar *pattern = g_malloc0 (size);
  GString *name = g_string_new (NULL);

  get (creation, mapping, pattern, size);
  for (const gchar *letter = pattern; *letter; letter++) {
    if (letter[0] == '%' && letter[1] && *++letter == 'b') {
      g_string_append_printf (name, "%u", block);
      *counts = TRUE;
    } else {
      g_string_append_c (name, *letter);
    }
  }
  return g_string_free (name, FALSE);
}

static gboolean
holds_selection (hid_t space, hid_t selection)
{
  hsize_t sizes[H5S_MAX_RANK] = { 0 }, first[H5S_MAX_RANK], last[H5S_MAX_RANK] = { 0 };

  if (H5Sget_select_type (selection) != H5S_SEL_HYPERSLABS ||
      H5Sget_select_bounds (selection, first, last) < 0)
    return TRUE;
  for (int i = H5Sget_simple_extent_dims (space, sizes, NULL); i-- > 0;)
    if (last[i] != H5S_UNLIMITED && last[i] >= sizes[i])
      return FALSE;
  return TRUE;
}

static gboolean
check_mapping (Search *search, hid_t dataset, hid_t creation, gsize mapping)
{
  g_auto (GstImgH5Id) selection = H5Pget_virtual_srcspace (creation, mapping);

  for (guint block = 0;; block++) {
    gboolean counts = FALSE;
    g_autofree gchar *file =
        source_name (creation, mapping, H5Pget_virtual_filename, block, &counts);
    g_autofree gchar *name =
        source_name (creation, mapping, H5Pget_virtual_dsetname, block, &counts);
    hid_t space = H5I_INVALID_HID;

    if (!find_source (search, dataset, file, name, &space))
      return FALSE;
    if ((space < 0 ? block == 0 : !holds_selection (space, selection)) &&
        !incomplete (dataset, search->error, "takes samples from %s in %s, which is %s", name, file,
            space < 0 ? "missing" : "too small"))
      return FALSE;
    if (space < 0 || !counts)
      return TRUE;
  }
}

static gboolean
check_virtual (Search *search, hid_t dataset, hid_t creation)
{
  size_t mappings = 0;
  gdouble covered = 0;

  if (H5Pget_layout (creation) != H5D_VIRTUAL)
    return TRUE;
  if (search->depth++ == MAX_VIRTUAL_DEPTH)
    return gst_img_h5_fail (dataset, ".", search->error,
        "lies more than %d deep in virtual datasets; expected no cycle", MAX_VIRTUAL_DEPTH);
  H5Pget_virtual_count (creation, &mappings);
  for (gsize i = 0; i < mappings; i++) {
    if (!check_mapping (search, dataset, creation, i))
      return FALSE;
    g_auto (GstImgH5Id) part = H5Pget_virtual_vspace (creation, i);
    const hssize_t count = H5Sget_select_npoints (part);
    covered += count < 0 ? INFINITY : (gdouble) count;
  }
  search->depth--;

  const gdouble needed = count_samples (dataset, NULL);
  return covered >= needed ||
      incomplete (
          dataset, search->error, "has sources for only %.0f of its %.0f samples", covered, needed);
}

/* This comes before all else, since even to learn a virtual dataset's sizes may open its sources.
 */
static gboolean
check_sources (hid_t dataset, GError **error)
{
  g_auto (GstImgH5Id) creation = H5Dget_create_plist (dataset);
  g_autoptr (GHashTable) spaces =
      g_hash_table_new_full (g_str_hash, g_str_equal, g_free, free_space);
  Search search = { spaces, 0, error };

  return !gst_img_h5_is_kept_elsewhere (creation) ||
      (check_virtual (&search, dataset, creation) && check_external (dataset, creation, error));
}

hid_t
gst_img_h5_open (hid_t parent, const gchar *name, GError **error)
{
  GST_IMG_H5_LOCKED;
  hid_t object = open_unchecked (parent, name, error);

  if (object < 0 || H5Iget_type (object) != H5I_DATASET || check_sources (object, error))
    return object;
  gst_img_h5_close (object);
  return H5I_INVALID_HID;
}

static gboolean
check_filters (hid_t dataset, hid_t creation, GError **error)
{
  for (int i = 0; i < H5Pget_nfilters (creation); i++) {
    gchar name[32] = "";
    H5Z_filter_t filter =
        H5Pget_filter2 (creation, (unsigned) i, NULL, NULL, NULL, sizeof name, name, NULL);
    if (H5Zfilter_avail (filter) <= 0)
      return gst_img_h5_fail (dataset, ".", error,
          "is compressed with filter %d (%s); expected gzip, LZF, or a filter whose plugin is "
          "installed or in HDF5_PLUGIN_PATH",
          filter, name);
  }
  return TRUE;
}

static gboolean
check_chunks (hid_t dataset, hid_t creation, GError **error)
{
  g_auto (GstImgH5Id) space = H5Dget_space (dataset);
  hsize_t chunk[H5S_MAX_RANK] = { 0 }, written = 0;

  H5Pget_chunk (creation, H5S_MAX_RANK, chunk);
  const gdouble needed = count_samples (dataset, chunk);
  if (H5Dget_num_chunks (dataset, space, &written) < 0)
    return gst_img_h5_fail_to_read (dataset, ".", error);
  if (written == 0 && needed > 0)
    return gst_img_h5_fail (dataset, ".", error, "was never written; expected samples");
  return (gdouble) written >= needed ||
      incomplete (dataset, error, "is incomplete: %.0f of its %.0f chunks were never written",
          needed - (gdouble) written, needed);
}

gboolean
gst_img_h5_check_storage (hid_t dataset, hid_t creation, GError **error)
{
  const H5D_layout_t layout = H5Pget_layout (creation);

  if (layout == H5D_CHUNKED)
    return check_filters (dataset, creation, error) && check_chunks (dataset, creation, error);
  if (layout != H5D_CONTIGUOUS || H5Pget_external_count (creation) > 0)
    return TRUE;

  g_auto (GstImgH5Id) file = H5Iget_file_id (dataset);
  hsize_t file_bytes = 0;
  H5Fget_filesize (file, &file_bytes);
  const gdouble present = (gdouble) MIN (H5Dget_storage_size (dataset), file_bytes);
  const gdouble needed = count_bytes (dataset);
  return needed <= present ||
      gst_img_h5_fail (dataset, ".", error,
          "is damaged or was never written: it has %.0f bytes; expected %.0f, from its sizes",
          present, needed);
}

gboolean
gst_img_h5_check_written (hid_t dataset, GError **error)
{
  GST_IMG_H5_LOCKED;
  g_auto (GstImgH5Id) creation = H5Dget_create_plist (dataset);

  return gst_img_h5_check_storage (dataset, creation, error);
}

void
gst_img_h5_limit_cache (hid_t file, gsize bytes)
{
  GST_IMG_H5_LOCKED;
  H5AC_cache_config_t config = { .version = H5AC__CURR_CACHE_CONFIG_VERSION };

  if (H5Fget_mdc_config (file, &config) < 0)
    return;
  config.set_initial_size = TRUE;
  config.initial_size = config.min_size = config.max_size = bytes;
  H5Fset_mdc_config (file, &config);
}
