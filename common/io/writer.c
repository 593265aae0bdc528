/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What the formats that can be written share. */

#include "common/io/writer.h"

#include "common/io/sidecar.h"

#define PIECE_BYTES ((gsize) 1 << 19)

/* Samples go to the disk as they lie in memory. */
G_STATIC_ASSERT (G_BYTE_ORDER == G_LITTLE_ENDIAN);

GstImgEncoding
gst_img_step_encoding (const GstImgInfo *step)
{
  const gdouble bytes = gst_img_info_get_double (step, GST_IMG_UNSIGNED_BYTES, 0);

  return step->type == GST_IMG_TYPE_FLOAT32 && (bytes == 1 || bytes == 2)
      ? (GstImgEncoding){ 'u', (guint) bytes }
      : gst_img_encoding_of (step->type);
}

GStrv
gst_img_write_format_files (const GstImgWriteFormat *format, const gchar *path)
{
  GStrv files = g_new0 (gchar *, 4);

  files[0] = g_strdup (path);
  files[1] = g_strconcat (path, ".json", NULL);
  files[2] = format->header_path ? format->header_path (path) : NULL;
  return files;
}

gboolean
gst_img_write_format_may_replace (
    const GstImgWriteFormat *format, const gchar *path, GError **error)
{
  g_auto (GStrv) files = gst_img_write_format_files (format, path);
  g_autofree gchar *sidecar = gst_img_read_text (files[1], NULL);

  if (sidecar && *sidecar && !strstr (sidecar, "format-version"))
    return gst_img_fail_settings (error,
        "Writing %s would destroy %s, which is not its sidecar; choose another name", path,
        files[1]);
  return !format->may_replace || format->may_replace (path, error);
}

GstImgWriter *
gst_img_writer_new (const GstImgWriteFormat *format, const gchar *path, const GstImgInfo *step,
    gboolean has_time, GError **error)
{
  g_autoptr (GstImgWriter) writer = g_new0 (GstImgWriter, 1);

  if (step->rank == GST_IMG_MAX_RANK || gst_img_info_find (step, "time") >= 0) {
    g_autofree gchar *layout = gst_img_info_describe (step);
    gst_img_fail_layout (error,
        "Cannot write %s to %s; expected fewer than %d axes, with time first if at all", layout,
        path, GST_IMG_MAX_RANK);
    return NULL;
  }
  if ((format->check && !format->check (step, path, error)) ||
      !gst_img_write_format_may_replace (format, path, error))
    return NULL;
  writer->format = format;
  writer->draft = gst_img_draft_new (path, error);
  if (!writer->draft)
    return NULL;

  writer->step = gst_img_info_copy (step);
  writer->has_time = has_time;
  gst_img_writer_lay_out (writer);
  return g_steal_pointer (&writer);
}

void
gst_img_writer_lay_out (GstImgWriter *writer)
{
  const GstImgInfo *step = writer->step;

  writer->encoding = gst_img_step_encoding (step);
  writer->step_bytes = gst_img_info_count (step, 0, step->rank) * writer->encoding.bytes;
  if (writer->format->begin)
    writer->format->begin (writer);
}

gboolean
gst_img_writer_describe_draft (GstImgWriter *writer, GError **error)
{
  g_autoptr (GstImgDraft) sidecar =
      gst_img_sidecar_write (writer->draft->temporary, writer->step, error);

  if (!sidecar || !gst_img_drafts_commit (&sidecar, 1, error))
    return FALSE;
  writer->described = g_strdup (writer->draft->temporary);
  return TRUE;
}

static guint64
end_of_steps (const GstImgWriter *writer)
{
  return writer->start + writer->steps * writer->step_bytes;
}

gboolean
gst_img_writer_append (GstImgWriter *writer, gconstpointer data, GError **error)
{
  if (!writer->format->append (writer, end_of_steps (writer), data, error))
    return FALSE;
  writer->steps++;
  return TRUE;
}

gboolean
gst_img_writer_finish (GstImgWriter *writer, GError **error)
{
  if (writer->steps == 0)
    return TRUE;

  g_autoptr (GstImgInfo) whole = gst_img_info_copy (writer->step);
  gst_structure_remove_field (whole->fields, GST_IMG_UNSIGNED_BYTES);
  if (writer->has_time || writer->steps > 1)
    gst_img_info_insert_axis (whole, 0, "time", writer->steps);
  if (gst_img_draft_truncate (writer->draft, end_of_steps (writer), error) &&
      writer->format->finish (writer, whole, error))
    return TRUE;

  writer->draft->is_kept = writer->described && writer->draft->temporary;
  if (writer->draft->is_kept && error) {
    g_autoptr (GError) cause = g_steal_pointer (error);
    const gboolean is_full =
        g_error_matches (cause, GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_NO_SPACE_LEFT);
    g_set_error (error, GST_RESOURCE_ERROR, is_full ? cause->code : GST_RESOURCE_ERROR_WRITE,
        "%s; the data is kept in %s, which arrayfilesrc reads", cause->message, writer->described);
  }
  return FALSE;
}

void
gst_img_writer_free (GstImgWriter *writer)
{
  if (writer->described && !writer->draft->is_kept)
    gst_img_sidecar_remove (writer->described, NULL);
  g_free (writer->described);
  g_clear_pointer (&writer->sorted, gst_img_draft_free);
  g_clear_pointer (&writer->draft, gst_img_draft_free);
  g_clear_pointer (&writer->step, gst_img_info_free);
  g_free (writer);
}

gboolean
gst_img_writer_put (GstImgWriter *writer, guint64 offset, gconstpointer data, GError **error)
{
  const GstImgPlaces places = writer->format->places (writer->step);
  GstImgWalk walk;

  gst_img_walk_init (&walk, writer->step, &places, -1);
  walk.sample_bytes = writer->encoding.bytes;
  if (gst_img_walk_is_straight (&walk))
    return gst_img_draft_write (writer->draft, offset, data, writer->step_bytes, error);

  g_autofree gpointer piece = g_malloc (MIN (PIECE_BYTES, writer->step_bytes));
  for (gsize done = 0; done < writer->step_bytes; done += PIECE_BYTES) {
    gsize bytes = MIN (PIECE_BYTES, writer->step_bytes - done);
    gst_img_walk_gather (&walk, data, piece, bytes / walk.sample_bytes);
    if (!gst_img_draft_write (writer->draft, offset + done, piece, bytes, error))
      return FALSE;
  }
  return TRUE;
}

GstImgDraft *
gst_img_writer_move_time_inwards (GstImgWriter *writer, gsize outer, guint64 start, GError **error)
{
  if ((outer <= 1 || writer->steps == 1) && start == writer->start)
    return writer->draft;

  g_autoptr (GstImgDraft) sorted = gst_img_draft_new (writer->draft->file.path, error);
  if (!sorted)
    return NULL;
  const gsize inner = writer->step_bytes / outer;
  g_autofree gpointer piece = g_malloc (PIECE_BYTES);
  for (guint64 run = 0; run < outer * writer->steps; run++) {
    guint64 from = writer->start + (run % writer->steps * outer + run / writer->steps) * inner;
    for (gsize done = 0; done < inner; done += PIECE_BYTES) {
      gsize bytes = MIN (PIECE_BYTES, inner - done);
      if (!gst_img_input_read (&writer->draft->file, from + done, piece, bytes, error) ||
          !gst_img_draft_write (sorted, start + run * inner + done, piece, bytes, error))
        return NULL;
    }
  }
  writer->sorted = g_steal_pointer (&sorted);
  return writer->sorted;
}

gboolean
gst_img_writer_commit (GstImgDraft *file, const GstImgInfo *whole, GError **error)
{
  g_autoptr (GstImgDraft) sidecar = gst_img_sidecar_write (file->file.path, whole, error);
  GstImgDraft *drafts[] = { file, sidecar };

  return sidecar && gst_img_drafts_commit (drafts, G_N_ELEMENTS (drafts), error);
}
