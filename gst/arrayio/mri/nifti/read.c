/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Reads NIfTI files: NAME.nii, or a pair of NAME.hdr and NAME.img, each perhaps compressed. */
#include "common/io/dense.h"
#include "common/io/naming.h"
#include "gst/arrayio/containers/inflate/gzip.h"
#include "gst/arrayio/formats.h"
#include "gst/arrayio/mri/nifti/geometry.h"
#include "gst/arrayio/mri/nifti/layout.h"

#include <math.h>

/* Up to here, a double holds every whole number. */
#define MAX_COUNT 0x1p53

typedef struct {
  const gchar *path;
  GstImgNiftiHeader header;
  guint colors; /* the numbers in a voxel */
  GstImgInfo *whole;
  GstImgStorage storage;
} Image;

/* Whether the path ends in the extension, in either case, with or without ".gz" after it. */
static gboolean
has_extension (const gchar *path, const gchar *extension)
{
  g_autofree gchar *pattern = g_strdup_printf ("\\.%s(\\.gz)?$", extension);
  return g_regex_match_simple (pattern, path, G_REGEX_RAW | G_REGEX_CASELESS, 0);
}

/* The other file of a pair, of which one may be compressed and the other not. */
static gchar *
partner (const gchar *path, const gchar *extension)
{
  const gboolean has_gz = gst_img_path_has_suffix (path, ".gz");
  gsize stem = strlen (path) - strlen (has_gz ? "hdr.gz" : "hdr");
  g_autofree gchar *upper = g_ascii_strup (extension, -1);
  g_autofree gchar *plain = g_strdup_printf (
      "%.*s%s", (gint) stem, path, g_ascii_isupper (path[stem]) ? upper : extension);
  g_autofree gchar *packed = gst_img_path_add_suffix (plain, ".gz");
  gboolean is_packed = g_file_test (packed, G_FILE_TEST_EXISTS) &&
      (has_gz || !g_file_test (plain, G_FILE_TEST_EXISTS));

  return g_strdup (is_packed ? packed : plain);
}

static gboolean
read_header (const gchar *location, GstImgNiftiHeader *header, GError **error)
{
  g_autofree gchar *path =
      has_extension (location, "img") ? partner (location, "hdr") : g_strdup (location);
  g_autoptr (GstImgInput) input = gst_img_gzip_open (path, error);

  return input && gst_img_nifti_header_read (header, input, error);
}

static gboolean
probe (const GstImgFile *file)
{
  GstImgNiftiHeader header;

  return has_extension (file->path, "(nii|hdr|img)") ||
      (read_header (file->path, &header, NULL) && !header.is_pair);
}

static gboolean
check_header (Image *self, GError **error)
{
  GstImgNiftiHeader *header = &self->header;

  if (header->is_pair && !has_extension (self->path, "(hdr|img)"))
    return gst_img_fail_format (error,
        "%s lacks the magic n+%u of a single NIfTI file; expected that, or a pair of .hdr and .img",
        self->path, header->version);
  if (header->dim[0] < 1 || header->dim[0] > GST_IMG_NIFTI_DIMENSIONS)
    return gst_img_fail_format (error, "%s has %.0f dimensions; expected 1 to %d", self->path,
        header->dim[0], GST_IMG_NIFTI_DIMENSIONS);
  for (guint i = 1; i <= GST_IMG_NIFTI_DIMENSIONS; i++) {
    if (i > header->dim[0])
      header->dim[i] = 1;
    if (header->dim[i] < 1 || header->dim[i] > MAX_COUNT)
      return gst_img_fail_format (error, "%s has the size %.0f in dimension %u; expected 1 to 2^53",
          self->path, header->dim[i], i);
  }
  if (!(header->vox_offset >= 0 && header->vox_offset <= MAX_COUNT))
    return gst_img_fail_format (error, "%s has vox_offset %g; expected a place in the file",
        self->path, header->vox_offset);

  self->colors = gst_img_nifti_header_get_encoding (header, &self->storage.encoding);
  return self->colors > 0 ||
      gst_img_fail_format (error,
          "%s has datatype %.0f; expected integers, real or complex numbers of 32 or 64 bits, or "
          "RGB",
          self->path, header->datatype);
}

/* Returns the stream's type. Writers leave a slope of 0 or NaN if there is no scale. */
static GstImgType
choose_scale (Image *self)
{
  GstImgType type = gst_img_encoding_type (self->storage.encoding);
  gdouble slope = self->header.scl_slope;
  gdouble intercept = isfinite (self->header.scl_inter) ? self->header.scl_inter : 0;

  if (self->colors > 1 || !isnormal (slope) || (slope == 1 && intercept == 0))
    return type;
  self->storage.slope = slope;
  self->storage.intercept = intercept;
  return type == GST_IMG_TYPE_INT16 ? GST_IMG_TYPE_FLOAT32 : type;
}

/* Dimension d, counted from 1, has place d. Colours vary faster than any, and have place 0. */
static void
name_plainly (Image *self)
{
  static const gchar *const names[] = { "color", "x", "y", "z", "time", "u", "v", "w" };
  static const guint fastest_first[] = { 1, 2, 3, 0, 5, 6, 7, 4 };

  for (gsize i = 0; i < G_N_ELEMENTS (fastest_first); i++) {
    guint place = fastest_first[i];
    gsize size = place == 0 ? self->colors : (gsize) self->header.dim[place];
    if (i < 2 || size > 1)
      gst_img_naming_prepend (self->whole, &self->storage.places, names[place], size, place);
  }
}

/* The places that the sink chose depend on the sizes, so it is the sidecar that gives those. */
static gboolean
name_as_stated (Image *self, const GstImgSidecar *sidecar)
{
  g_autoptr (GstImgInfo) stated = gst_img_naming_stated (sidecar);
  if (!stated || self->colors > 1)
    return FALSE;

  GstImgPlaces places = gst_img_nifti_places (stated);
  for (guint i = 0; i <= GST_IMG_NIFTI_DIMENSIONS; i++) {
    gsize size = i < GST_IMG_NIFTI_DIMENSIONS ? (gsize) self->header.dim[1 + i] : 1;
    if (gst_img_places_count (&places, stated, i, i + 1) != size)
      return FALSE;
  }
  for (guint i = stated->rank; i-- > 0;)
    gst_img_naming_prepend (self->whole, &self->storage.places, stated->axes[i].name,
        stated->axes[i].size, 1 + places.of[i]);
  return TRUE;
}

static gboolean
apply_sidecar (Image *self, GError **error)
{
  g_autoptr (GstImgSidecar) sidecar = gst_img_sidecar_read (self->path, error);
  if (!sidecar)
    return FALSE;

  gboolean is_named = name_as_stated (self, sidecar);
  if (!is_named)
    name_plainly (self);
  if (!gst_img_sidecar_apply (sidecar, self->whole, self->path, error) ||
      (!is_named &&
          !gst_img_dense_name_axes (self->whole, sidecar->axes, sidecar->path, self->path, error)))
    return FALSE;
  return !gst_img_nifti_geometry_is_stated (self->whole) ||
      !gst_img_nifti_geometry_is_placed (&self->header) ||
      gst_img_nifti_geometry_agrees (&self->header, self->whole) ||
      gst_img_fail_format (error,
          "%s does not match %s: it places the voxels elsewhere; expected the file's own geometry",
          sidecar->path, self->path);
}

static gboolean
is_axis_at (const Image *self, const gchar *name, guint place)
{
  gint axis = gst_img_info_find (self->whole, name);
  return axis >= 0 && self->storage.places.of[axis] == place;
}

/* A sidecar's geometry is kept for its precision, unless the axes have had other names since. */
static void
add_geometry (Image *self)
{
  const GstImgNiftiHeader *header = &self->header;
  GstImgInfo *whole = self->whole;
  gdouble rate = gst_img_nifti_geometry_rate (header);
  gboolean has_own = gst_img_nifti_geometry_is_stated (whole) &&
      (!gst_img_nifti_geometry_is_placed (header) || gst_img_nifti_geometry_agrees (header, whole));

  if (!has_own && is_axis_at (self, "x", 1) && is_axis_at (self, "y", 2))
    gst_img_nifti_geometry_read (header, is_axis_at (self, "z", 3) ? "z" : "slice", whole);
  if (rate > 0 && !gst_structure_has_field (whole->fields, "acquisition-rate"))
    gst_img_info_set_double (whole, "acquisition-rate", rate);
}

/* Extensions lie before the offset, and anything may follow the samples. */
static GstImgInput *
open_samples (Image *self, GError **error)
{
  const GstImgNiftiHeader *header = &self->header;
  g_autofree gchar *path = header->is_pair && has_extension (self->path, "hdr")
      ? partner (self->path, "img")
      : g_strdup (self->path);
  g_autoptr (GstImgInput) input = gst_img_gzip_open (path, error);
  if (!input)
    return NULL;

  gsize least = header->is_pair ? 0 : gst_img_nifti_header_bytes (header->version);
  self->storage.offset = MAX ((guint64) header->vox_offset, least);
  gdouble end = self->storage.encoding.bytes;
  for (guint i = 0; i < self->whole->rank; i++)
    end *= (gdouble) self->whole->axes[i].size;
  end += (gdouble) self->storage.offset;
  if (end > (gdouble) input->size) {
    g_autofree gchar *sizes = gst_img_dense_sizes (self->whole, " x ");
    gst_img_fail_format (error,
        "%s is truncated: it has room for %" G_GUINT64_FORMAT " bytes; expected %.0f for sizes %s",
        path, input->size, end, sizes);
    return NULL;
  }
  gst_img_part_limit (input, (guint64) end);
  return g_steal_pointer (&input);
}

static GstImgReader *
open_reader (const GstImgFile *file, GError **error)
{
  Image image = { .path = file->path };

  if (!read_header (file->path, &image.header, error) || !check_header (&image, error))
    return NULL;
  g_autoptr (GstImgInfo) whole = gst_img_info_new (choose_scale (&image), NULL, NULL);
  image.whole = whole;
  if (!apply_sidecar (&image, error) ||
      !gst_img_dense_name_axes (whole, file->options->axes, "The axes property", file->path, error))
    return NULL;
  add_geometry (&image);

  GstImgInput *input = open_samples (&image, error);
  return input ? gst_img_dense_open (input, g_steal_pointer (&whole), &image.storage, error) : NULL;
}

const GstImgFormat gst_img_format_nifti = { probe, open_reader };
