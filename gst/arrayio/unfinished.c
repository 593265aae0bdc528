/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A draft's name gives its format, and its sidecar describes one step. The format says where the
 * steps lie, and the file's size how many are whole. */

#include "gst/arrayio/formats.h"

#include "common/io/dense.h"
#include "common/io/sidecar.h"
#include "gst/arrayio/writable.h"

static const GstImgWriteFormat *
format_of (const gchar *path)
{
  const gchar *ending = strrchr (path, '.');

  if (!ending || !g_pattern_match_simple (GST_IMG_DRAFT_MARK "??????", ending))
    return NULL;
  g_autofree gchar *location = g_strndup (path, (gsize) (ending - path));
  return gst_img_writable_format (location, NULL);
}

static gboolean
probe (const GstImgFile *file)
{
  return format_of (file->path) != NULL;
}

static GstImgInfo *
read_step (const gchar *path, GError **error)
{
  g_autoptr (GstImgSidecar) sidecar = gst_img_sidecar_read (path, error);
  if (!sidecar)
    return NULL;

  g_autoptr (GstImgInfo) step = gst_img_info_new (sidecar->info->type, NULL, NULL);
  g_auto (GStrv) sizes = g_strsplit (sidecar->sizes ? sidecar->sizes : "", " x ", -1);
  for (gchar **size = sizes; *size; size++)
    gst_img_info_insert_axis (step, step->rank, "unnamed", g_ascii_strtoull (*size, NULL, 10));
  if (!step->type || !sidecar->axes || step->rank == 0 || step->rank == GST_IMG_MAX_RANK) {
    gst_img_fail_format (error,
        "%s is an unfinished recording; expected %s to state its type, axes and shape", path,
        sidecar->path);
    return NULL;
  }
  if (!gst_img_dense_name_axes (step, sidecar->axes, sidecar->path, path, error) ||
      !gst_img_sidecar_apply (sidecar, step, path, error) || !gst_img_info_validate (step, error))
    return NULL;
  return g_steal_pointer (&step);
}

/* The places of time, which comes first here and is slowest in the draft, and of a step's axes. */
static GstImgPlaces
place_axes (const GstImgWriteFormat *format, const GstImgInfo *step)
{
  const GstImgPlaces own = format->places (step);
  GstImgPlaces places = { { step->rank } };

  for (guint i = 0; i < step->rank; i++) {
    for (guint other = 0; other < step->rank; other++)
      places.of[1 + i] += own.of[other] < own.of[i] || (own.of[other] == own.of[i] && other > i);
  }
  return places;
}

static GstImgReader *
open_reader (const GstImgFile *file, GError **error)
{
  g_autoptr (GstImgInput) input = gst_img_input_open (file->path, error);
  g_autoptr (GstImgInfo) info = input ? read_step (file->path, error) : NULL;
  if (!info)
    return NULL;

  GstImgWriter layout = { .format = format_of (file->path), .step = info };
  gst_img_writer_lay_out (&layout);
  if (layout.step_bytes == 0 || input->size < layout.start ||
      input->size - layout.start < layout.step_bytes) {
    gst_img_fail_format (
        error, "%s is an unfinished recording that holds no whole step", file->path);
    return NULL;
  }
  const guint64 steps = (input->size - layout.start) / layout.step_bytes;
  const gboolean is_widened = layout.step_bytes > gst_img_info_bytes (info);
  const GstImgStorage storage = { layout.start,
    is_widened ? gst_img_encoding_of (GST_IMG_TYPE_COMPLEX64) : layout.encoding,
    place_axes (layout.format, info) };

  input->size = layout.start + steps * layout.step_bytes;
  gst_structure_remove_field (info->fields, GST_IMG_UNSIGNED_BYTES);
  gst_img_info_insert_axis (info, 0, "time", steps);
  if (!gst_img_dense_name_axes (info, file->options->axes, "The axes property", file->path, error))
    return NULL;
  return gst_img_dense_open (g_steal_pointer (&input), g_steal_pointer (&info), &storage, error);
}

const GstImgFormat gst_img_format_unfinished = { probe, open_reader };
