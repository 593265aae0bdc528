/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Writes NIfTI files. Steps gather behind room for a header, which is known only at the end. */
#include "gst/arrayio/containers/inflate/gzip.h"
#include "gst/arrayio/formats.h"
#include "gst/arrayio/mri/nifti/geometry.h"
#include "gst/arrayio/mri/nifti/layout.h"

/* Fewer programs read NIfTI-2, so it is only for sizes that need it. */
static guint
version_for (const GstImgInfo *info)
{
  for (guint i = 0; i < info->rank; i++)
    if (info->axes[i].size > GST_IMG_NIFTI_1_MAX_SIZE)
      return 2;
  return 1;
}

/* The colours of video are the parts of one voxel, and take no dimension. */
static gboolean
is_rgb (const GstImgInfo *info, GstImgEncoding encoding)
{
  return encoding.kind == 'u' && gst_img_info_find (info, "color") >= 0;
}

static GstImgPlaces
place_axes (const GstImgInfo *step)
{
  static const GstImgPlaces color_y_x = { { 0, 2, 1 } };

  return is_rgb (step, gst_img_step_encoding (step)) ? color_y_x : gst_img_nifti_places (step);
}

static gboolean
make_header (GstImgNiftiHeader *header, const GstImgInfo *samples, GstImgEncoding encoding,
    const gchar *path, GError **error)
{
  g_autoptr (GstImgInfo) info = gst_img_info_copy (samples);
  const gint color = is_rgb (info, encoding) ? gst_img_info_find (info, "color") : -1;

  if (color >= 0)
    gst_img_info_remove_axes (info, color, color + 1);
  GstImgPlaces places = gst_img_nifti_places (info);

  /* Even a single slice has three dimensions, so that its thickness counts. */
  *header = (GstImgNiftiHeader){
    .version = version_for (info),
    .dim = { 3, 1, 1, 1, 1, 1, 1, 1 },
    .scl_slope = 1,
  };
  header->vox_offset = (gdouble) gst_img_nifti_header_bytes (header->version);
  gst_img_nifti_header_set_encoding (header, encoding, color >= 0 ? 3 : 1);
  for (guint i = 0; i < info->rank; i++) {
    gsize size = info->axes[i].size;
    gboolean is_placed = places.of[i] < GST_IMG_NIFTI_DIMENSIONS;
    if (size == 0 || (size > 1 && !is_placed)) {
      g_autofree gchar *layout = gst_img_info_describe (info);
      return gst_img_fail_layout (error,
          "Cannot write %s to %s; expected samples, on at most three axes besides space and time",
          layout, path);
    }
    if (is_placed) {
      header->dim[1 + places.of[i]] = (gdouble) size;
      header->dim[0] = MAX (header->dim[0], 1 + places.of[i]);
    }
  }
  return gst_img_nifti_geometry_write (header, info, path, error);
}

static gboolean
check (const GstImgInfo *step, const gchar *path, GError **error)
{
  GstImgNiftiHeader header;
  return make_header (&header, step, gst_img_step_encoding (step), path, error);
}

static void
begin (GstImgWriter *writer)
{
  writer->start = gst_img_nifti_header_bytes (version_for (writer->step));
}

static gboolean
finish (GstImgWriter *writer, const GstImgInfo *whole, GError **error)
{
  GstImgPlaces places = place_axes (writer->step);
  gsize outer = gst_img_places_count (&places, writer->step, GST_IMG_NIFTI_TIME, GST_IMG_MAX_RANK);
  GstImgNiftiHeader header;

  if (!make_header (&header, whole, writer->encoding, writer->draft->file.path, error))
    return FALSE;
  const guint64 start = (guint64) header.vox_offset;
  GstImgDraft *plain = gst_img_writer_move_time_inwards (writer, outer, start, error);
  if (!plain || !gst_img_nifti_header_write (&header, plain, error))
    return FALSE;

  g_autoptr (GstImgDraft) packed = NULL;
  if (writer->format == &gst_img_write_nifti_gzip) {
    packed = gst_img_gzip_pack (plain, start + writer->steps * writer->step_bytes, error);
    if (!packed)
      return FALSE;
  }
  return gst_img_writer_commit (packed ? packed : plain, whole, error);
}

const GstImgWriteFormat gst_img_write_nifti = { ".nii", begin, place_axes, gst_img_writer_put,
  finish, check, .keeps_integers = TRUE, .has_color_planes = TRUE };
const GstImgWriteFormat gst_img_write_nifti_gzip = { ".nii.gz", begin, place_axes,
  gst_img_writer_put, finish, check, .keeps_integers = TRUE, .has_color_planes = TRUE };
