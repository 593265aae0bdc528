/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Steps gather behind room for a header, which is known only at the end. */

#include "gst/arrayio/volumes/volume.h"

#include "gst/arrayio/mri/nifti/layout.h"

#include <math.h>

/* The axis that becomes the components of a voxel, or -1. Complex parts come first for that. */
static gint
find_components (const GstImgInfo *info)
{
  for (gint i = (gint) info->rank - 1; i >= 0 && info->type != GST_IMG_TYPE_COMPLEX64; i--) {
    const GstImgAxis *axis = &info->axes[i];
    if (axis->size > 1 && (g_str_equal (axis->name, "color") || g_str_equal (axis->name, "band")))
      return i;
  }
  return -1;
}

static guint
first_of_grid (const GstImgInfo *info)
{
  return info->type == GST_IMG_TYPE_COMPLEX64 || find_components (info) >= 0;
}

/* An axis's place is its number in the header. */
GstImgPlaces
gst_img_volume_places (const GstImgInfo *info)
{
  const gint components = find_components (info);
  GstImgInfo grid = *info;

  if (components >= 0)
    grid.axes[components].size = 1;
  GstImgPlaces places = gst_img_nifti_places (&grid);
  for (gint i = 0; i < (gint) info->rank; i++)
    places.of[i] = i == components ? 0 : places.of[i] + first_of_grid (info);
  return places;
}

gboolean
gst_img_volume_lay_out (GstImgVolume *volume, const GstImgInfo *info)
{
  const GstImgPlaces places = gst_img_volume_places (info);
  const gint components = find_components (info);
  const guint first = first_of_grid (info), end = first + GST_IMG_NIFTI_DIMENSIONS;

  *volume = (GstImgVolume){ .rank = first + 2 };
  for (guint i = 0; i < end; i++) {
    volume->axes[i].size = gst_img_places_count (&places, info, i, i + 1);
    volume->rank = volume->axes[i].size > 1 ? MAX (volume->rank, i + 1) : volume->rank;
  }
  if (info->type == GST_IMG_TYPE_COMPLEX64)
    volume->axes[0] = (GstImgVolumeAxis){ 2, GST_IMG_ROLE_COMPLEX };
  else if (components >= 0)
    volume->axes[0].role =
        g_str_equal (info->axes[components].name, "color") ? GST_IMG_ROLE_COLOR : GST_IMG_ROLE_BAND;
  return !gst_img_info_is_variable (info) &&
      gst_img_places_count (&places, info, end, GST_IMG_MAX_RANK) == 1;
}

guint
gst_img_volume_first_of_grid (const GstImgVolume *volume)
{
  return volume->axes[0].role != GST_IMG_ROLE_GRID;
}

/* Whether two dimensions can say all that the caps do. */
static gboolean
is_flat (const GstImgInfo *info, const GstImgAffine *affine)
{
  const gchar *third = gst_img_nifti_third_axis (info);
  const gdouble (*steps)[3] = affine->steps;

  return isnan (gst_img_info_get_axis_double (info, third, "origin", NAN)) &&
      isnan (gst_img_info_get_axis_double (info, third, "spacing", NAN)) && steps[0][2] == 0 &&
      steps[1][2] == 0 && steps[2][0] == 0 && steps[2][1] == 0 &&
      steps[2][2] * (steps[0][0] * steps[1][1] - steps[0][1] * steps[1][0]) > 0;
}

gboolean
gst_img_volume_describe (GstImgVolume *volume, const GstImgInfo *info, GstImgEncoding encoding,
    const gchar *path, GError **error)
{
  const gdouble interval = 1 / gst_img_info_get_double (info, "acquisition-rate", 1);
  GstImgAffine affine;

  if (!gst_img_volume_lay_out (volume, info)) {
    g_autofree gchar *layout = gst_img_info_describe (info);
    return gst_img_fail_layout (error,
        "Cannot write %s to %s; expected samples, on at most three axes besides space and time",
        layout, path);
  }
  if (!gst_img_affine_from_caps (info, path, &affine, error))
    return FALSE;

  const guint first = gst_img_volume_first_of_grid (volume);
  volume->rank = MAX (volume->rank, first + (is_flat (info, &affine) ? 2 : 3));
  for (guint i = 0; i < 3; i++)
    memcpy (volume->axes[first + i].step, affine.steps[i], sizeof affine.steps[i]);
  volume->axes[first + GST_IMG_NIFTI_TIME].step[3] =
      isnormal (interval) && interval > 0 ? interval : 1;
  memcpy (volume->corner, affine.corner, sizeof affine.corner);
  volume->encoding = encoding.kind == 'c' ? (GstImgEncoding){ 'f', encoding.bytes / 2 } : encoding;
  return TRUE;
}

/* Fifteen digits hide the rounding of metres to millimetres. Adding 0 takes the sign from -0. */
void
gst_img_volume_append_numbers (
    GString *text, const gdouble *numbers, guint count, const gchar *separator)
{
  gchar digits[G_ASCII_DTOSTR_BUF_SIZE];

  for (guint i = 0; i < count; i++)
    g_string_append_printf (text, "%s%s", i ? separator : "",
        g_ascii_formatd (digits, sizeof digits, "%.15g", numbers[i] + 0.0));
}

gboolean
gst_img_volume_check (const GstImgInfo *step, const gchar *path, GError **error)
{
  GstImgVolume volume;
  return gst_img_volume_describe (&volume, step, gst_img_step_encoding (step), path, error);
}

void
gst_img_volume_begin (GstImgWriter *writer)
{
  writer->start = GST_IMG_VOLUME_HEADER_BYTES;
}

gboolean
gst_img_volume_finish (
    GstImgWriter *writer, const GstImgInfo *whole, const GString *header, GError **error)
{
  const GstImgPlaces places = gst_img_volume_places (writer->step);
  const gsize outer = gst_img_places_count (
      &places, writer->step, first_of_grid (whole) + GST_IMG_NIFTI_TIME, GST_IMG_MAX_RANK);
  GstImgDraft *samples = gst_img_writer_move_time_inwards (writer, outer, writer->start, error);

  return samples && gst_img_draft_write (samples, 0, header->str, header->len, error) &&
      gst_img_writer_commit (samples, whole, error);
}
