/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The table of file formats. To add one, write its reader and give it a row. */
#include "gst/arrayio/formats.h"

#include "common/core/details.h"
#include "gst/arrayio/mri/assembler/options.h"
#include "gst/arrayio/pauses.h"
#include "gst/arrayio/points/cloudorigin.h"

/* What is opened for a reader before it is asked. */
typedef enum { PLAIN, MAT, HDF5 } Container;
/* The options that a reader has a use for. It is spared the others, which are refused. */
enum { AXES = 1, VARIABLE = 2, RAW_MRI = 4, ACQUISITIONS = 8, FREQUENCY = 16, ALL = 31 };

typedef struct {
  Container container;
  const GstImgFormat *format;
  guint options;
  const gchar *name; /* for the list of what was expected; NULL keeps it out */
} Row;

/* The first row whose probe agrees is taken, so a signature comes before a name, and MAT before
 * HDF5, which its v7.3 files are too. So does DICOM before TIFF, whose header it may start with. A
 * container that matches no row is read as plain arrays. */
/* clang-format off */
#define FOR_EACH_FORMAT(row) \
  row (PLAIN, unfinished, AXES) \
  row (PLAIN, npy, AXES, "NumPy .npy") \
  row (PLAIN, cfl, AXES, "BART .cfl") \
  row (PLAIN, dicom, VARIABLE, "DICOM") \
  row (PLAIN, npz, AXES | VARIABLE, "NumPy .npz") \
  row (PLAIN, mat, ALL, "MAT") \
  row (PLAIN, ply, AXES | VARIABLE, "PLY") \
  row (PLAIN, tiff, AXES | VARIABLE, "TIFF") \
  row (PLAIN, nrrd, AXES, "NRRD") \
  row (PLAIN, metaimage, AXES, "MetaImage") \
  row (PLAIN, hdf5, ALL, "HDF5") \
  row (PLAIN, nifti, AXES, "NIfTI") \
  row (PLAIN, twix, RAW_MRI, "Siemens twix") \
  row (PLAIN, mrd_image_stream, VARIABLE, "a stream of MRD images") \
  row (PLAIN, verasonics_raw, VARIABLE | ACQUISITIONS) \
  row (PLAIN, octave, ALL) \
  row (PLAIN, assimp, AXES | VARIABLE, "OBJ, STL") \
  row (PLAIN, xyz, AXES | VARIABLE, "points as text") \
  row (PLAIN, mat_v4, ALL) \
  \
  row (MAT, must, 0, "MUST's variables RF and param") \
  row (MAT, verasonics, VARIABLE | ACQUISITIONS, "a Verasonics workspace") \
  row (MAT, brain, VARIABLE, "Brain's exp_data") \
  row (MAT, opencliper, VARIABLE, "OpenCLIPER's Dims and KData") \
  \
  row (HDF5, mrd_images, VARIABLE, "ISMRMRD images") \
  row (HDF5, fastmri, VARIABLE, "a fastMRI scan") \
  row (HDF5, mrd, VARIABLE | RAW_MRI, "ISMRMRD readouts") \
  row (HDF5, uff, VARIABLE | FREQUENCY, "UFF channel data") \
  row (HDF5, picmus, VARIABLE | FREQUENCY, "a PICMUS dataset") \
  row (HDF5, zea, VARIABLE | ACQUISITIONS, "a zea track")
/* clang-format on */

/* The reader of the format NAME defines gst_img_format_NAME. */
#define DECLARE(container, name, ...) extern const GstImgFormat gst_img_format_##name;
#define DESCRIBE(container, name, ...) { container, &gst_img_format_##name, __VA_ARGS__ },

FOR_EACH_FORMAT (DECLARE)
static const Row table[] = { FOR_EACH_FORMAT (DESCRIBE) };

static const Row *
find_row (Container container, const GstImgFile *file)
{
  for (gsize i = 0; i < G_N_ELEMENTS (table); i++)
    if (table[i].container == container && table[i].format->probe (file))
      return &table[i];
  return NULL;
}

static gchar *
list_names (Container container)
{
  GString *names = g_string_new (NULL);

  for (gsize i = 0; i < G_N_ELEMENTS (table); i++)
    if (table[i].container == container && table[i].name)
      g_string_append_printf (names, "%s%s", names->len ? ", " : "", table[i].name);
  return g_string_free (names, FALSE);
}

static gboolean
check_options (guint usable, const GstImgFile *file, GError **error)
{
  const GstImgReadOptions *options = file->options;

  if (options->axes && !(usable & AXES))
    return gst_img_fail_settings (error,
        "axes=%s does not apply to %s, whose layout is known; leave it unset, or set variable to a "
        "plain array",
        options->axes, file->path);
  if (options->variable && !(usable & VARIABLE))
    return gst_img_fail_settings (error,
        "variable=%s cannot apply to %s, which holds one unnamed array", options->variable,
        file->path);
  if (options->acquisitions && !(usable & ACQUISITIONS))
    return gst_img_fail_settings (error,
        "acquisitions=%s has no effect on %s; it needs a Verasonics or zea recording",
        options->acquisitions, file->path);
  if (options->center_frequency > 0 && !(usable & FREQUENCY))
    return gst_img_fail_settings (error,
        "center-frequency=%g has no effect on %s; it needs a UFF or PICMUS recording",
        options->center_frequency, file->path);
  return usable & RAW_MRI || gst_img_mri_options_refuse (options, file->path, error);
}

static GstImgReader *
open_row (const Row *row, const GstImgFile *file, GError **error)
{
  return check_options (row->options, file, error) ? row->format->open (file, error) : NULL;
}

static GstImgReader *
open_mat (const GstImgFile *plain, GError **error)
{
  g_autoptr (GstImgMatTree) tree = gst_img_mat_tree_open (plain->path, error);
  if (!tree)
    return NULL;

  GstImgFile file = *plain;
  file.mat = tree;
  tree->is_read_to_end = file.options->reads_to_end;
  const Row *row = find_row (MAT, &file);
  if (row)
    return open_row (row, &file, error);
  g_autofree gchar *names = list_names (MAT);
  return check_options (AXES | VARIABLE, &file, error)
      ? gst_img_mat_read_variable (tree, file.options, names, error)
      : NULL;
}

const GstImgFormat gst_img_format_mat = { gst_img_mat_probe, open_mat };

/* The signature may follow a user block of 512, 1024, 2048, ... bytes. */
static gboolean
probe_hdf5 (const GstImgFile *file)
{
  GST_IMG_H5_LOCKED;
  return H5Fis_hdf5 (file->path) > 0;
}

/* A recording is a group: the one that the user named, or else the only one that matches a row. */
static GstImgReader *
open_hdf5 (const GstImgFile *plain, GError **error)
{
  GST_IMG_H5_LOCKED;
  const gchar *named = plain->options->variable;
  g_auto (GstImgH5Id) root = gst_img_h5_open_file (plain->path, error);
  g_autoptr (GPtrArray) groups = root < 0 || named ? NULL : gst_img_h5_list (root, error);
  if (root < 0 || (!named && !groups))
    return NULL;

  g_autoptr (GPtrArray) found = g_ptr_array_new ();
  GstImgFile file = *plain;
  file.h5 = root;
  for (guint i = 0; i <= (groups ? groups->len : 0); i++) {
    file.group = named ? named : i < groups->len ? groups->pdata[i] : "/";
    if (find_row (HDF5, &file))
      g_ptr_array_add (found, (gpointer) file.group);
  }
  if (found->len == 1) {
    file.group = found->pdata[0];
    return open_row (find_row (HDF5, &file), &file, error);
  }
  if (found->len == 0) {
    g_autofree gchar *layouts = list_names (HDF5);
    return check_options (AXES | VARIABLE, &file, error)
        ? gst_img_variable_read_h5 (root, file.path, file.options, layouts, error)
        : NULL;
  }

  g_ptr_array_add (found, NULL);
  g_autofree gchar *names = g_strjoinv (", ", (gchar **) found->pdata);
  gst_img_fail_settings (error,
      "%s holds the recordings %s; set the variable property to choose one", file.path, names);
  gst_img_error_ask_for_variable (error, found);
  return NULL;
}

const GstImgFormat gst_img_format_hdf5 = { probe_hdf5, open_hdf5 };

struct _GstImgOpener {
  GData *shared;
  GstImgCloudOrigin origin;
};

GstImgOpener *
gst_img_opener_new (void)
{
  return g_new0 (GstImgOpener, 1);
}

GstImgReader *
gst_img_opener_open (
    GstImgOpener *self, const gchar *path, const GstImgReadOptions *options, GError **error)
{
  GstImgFile file = { .path = path, .options = options, .shared = &self->shared };
  if (!g_file_test (path, G_FILE_TEST_IS_DIR) && !gst_img_file_read_head (&file, error))
    return NULL;

  const Row *row = find_row (PLAIN, &file);
  if (!row) {
    g_autofree gchar *names = list_names (PLAIN);
    gst_img_file_fail_unknown (&file, names, error);
    return NULL;
  }
  gst_img_h5_heed (options);
  GstImgReader *reader = gst_img_pauses_restore (open_row (row, &file, error));
  gst_img_h5_heed (NULL);
  return gst_img_cloud_origin_apply (&self->origin, reader, error);
}

void
gst_img_opener_free (GstImgOpener *self)
{
  g_datalist_clear (&self->shared);
  g_free (self);
}
