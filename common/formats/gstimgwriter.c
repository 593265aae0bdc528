/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What the formats that can be written share. */

#include "common/formats/gstimgwriter.h"

#define PIECE_BYTES ((gsize) 1 << 19)

/* Samples go to the disk as they lie in memory. */
G_STATIC_ASSERT (G_BYTE_ORDER == G_LITTLE_ENDIAN);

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
  if (format->check && !format->check (step, path, error))
    return NULL;
  writer->format = format;
  writer->draft = gst_img_draft_new (path, error);
  if (!writer->draft)
    return NULL;

  writer->step = gst_img_info_copy (step);
  writer->has_time = has_time;
  writer->format->begin (writer);
  return g_steal_pointer (&writer);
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
  if (writer->has_time || writer->steps > 1)
    gst_img_info_insert_axis (whole, 0, "time", writer->steps);
  return gst_img_draft_truncate (writer->draft, end_of_steps (writer), error) &&
      writer->format->finish (writer, whole, error);
}

void
gst_img_writer_free (GstImgWriter *writer)
{
  g_clear_pointer (&writer->draft, gst_img_draft_free);
  g_clear_pointer (&writer->step, gst_img_info_free);
  g_free (writer);
}

gboolean
gst_img_writer_put (GstImgWriter *writer, const GstImgPlaces *places, guint64 offset,
    gconstpointer data, GError **error)
{
  GstImgWalk walk;

  gst_img_walk_init (&walk, writer->step, places, -1);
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

gboolean
gst_img_writer_move_time_inwards (GstImgWriter *writer, gsize outer, guint64 start, GError **error)
{
  if ((outer <= 1 || writer->steps == 1) && start == writer->start)
    return TRUE;

  g_autoptr (GstImgDraft) sorted = gst_img_draft_new (writer->draft->file.path, error);
  if (!sorted)
    return FALSE;
  const gsize inner = writer->step_bytes / outer;
  g_autofree gpointer piece = g_malloc (PIECE_BYTES);
  for (guint64 run = 0; run < outer * writer->steps; run++) {
    guint64 from = writer->start + (run % writer->steps * outer + run / writer->steps) * inner;
    for (gsize done = 0; done < inner; done += PIECE_BYTES) {
      gsize bytes = MIN (PIECE_BYTES, inner - done);
      if (!gst_img_input_read (&writer->draft->file, from + done, piece, bytes, error) ||
          !gst_img_draft_write (sorted, start + run * inner + done, piece, bytes, error))
        return FALSE;
    }
  }
  gst_img_draft_free (writer->draft);
  writer->draft = g_steal_pointer (&sorted);
  writer->start = start;
  return TRUE;
}
