/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Streams variables of MAT v5 files, and the samples in them or in a raw file. */
#include "gst/arrayio/mat/stream.h"

#include <zlib.h>

#define PACKED_BYTES 8192
#define DISCARDED_BYTES 32768

struct _GstImgMatStream {
  const GstImgInput *input;
  guint64 start, end; /* in the file */
  gboolean swapped, compressed, ended;
  z_stream zip;
  guint8 packed[PACKED_BYTES];
};

gboolean
gst_img_mat_fail_truncated (const GstImgInput *input, guint64 expected, GError **error)
{
  return gst_img_fail_format (error,
      "%s is truncated: it has %" G_GUINT64_FORMAT " bytes; expected at least %" G_GUINT64_FORMAT,
      input->path, input->size, expected);
}

GstImgMatStream *
gst_img_mat_stream_open (const GstImgInput *input, guint64 place, GError **error)
{
  guint32 tag[2];
  gchar order = 0;
  if (!gst_img_input_read (input, GST_IMG_MAT_HEADER_BYTES - 2, &order, 1, error) ||
      !gst_img_input_read (input, place, tag, sizeof tag, error))
    return NULL;

  g_autoptr (GstImgMatStream) self = g_new0 (GstImgMatStream, 1);
  self->input = input;
  self->swapped = order == 'M';
  for (gsize i = 0; self->swapped && i < G_N_ELEMENTS (tag); i++)
    tag[i] = GUINT32_SWAP_LE_BE (tag[i]);
  self->compressed = tag[0] == MAT_T_COMPRESSED;
  self->start = place + (self->compressed ? sizeof tag : 0);
  self->end = place + sizeof tag + tag[1];
  if (self->end > input->size)
    gst_img_mat_fail_truncated (input, self->end, error);
  else if (self->compressed && inflateInit (&self->zip) != Z_OK)
    gst_img_fail_memory (error, "There is no room to decompress %s", input->path);
  else
    return g_steal_pointer (&self);
  return NULL;
}

void
gst_img_mat_stream_free (GstImgMatStream *stream)
{
  inflateEnd (&stream->zip);
  g_free (stream);
}

gboolean
gst_img_mat_stream_is_swapped (const GstImgMatStream *stream)
{
  return stream->swapped;
}

guint64
gst_img_mat_stream_next (const GstImgMatStream *stream)
{
  return stream->end;
}

guint64
gst_img_mat_stream_limit (const GstImgMatStream *stream)
{
  return (stream->end - stream->start) * (stream->compressed ? GST_IMG_BEST_DEFLATE_RATIO : 1);
}

static gboolean
fail_damaged (const GstImgMatStream *self, GError **error)
{
  return gst_img_fail_format (error,
      "%s is damaged: the variable that ends at byte %" G_GUINT64_FORMAT " cannot be decompressed",
      self->input->path, self->end);
}

/* Stops short only at the variable's end, where zlib verifies the checksum. */
static gboolean
inflate_into (GstImgMatStream *self, gpointer data, gsize bytes, GError **error)
{
  z_stream *zip = &self->zip;

  zip->next_out = data;
  zip->avail_out = (uInt) bytes;
  while (zip->avail_out > 0 && !self->ended) {
    if (zip->avail_in == 0) {
      guint64 place = self->start + zip->total_in;
      zip->next_in = self->packed;
      zip->avail_in = (uInt) MIN (sizeof self->packed, self->end - place);
      if (!gst_img_input_read (self->input, place, self->packed, zip->avail_in, error))
        return FALSE;
    }
    int status = inflate (zip, Z_NO_FLUSH);
    self->ended = status == Z_STREAM_END;
    if (status != Z_OK && !self->ended)
      return fail_damaged (self, error);
  }
  return TRUE;
}

static gboolean
skip_to (GstImgMatStream *self, guint64 offset, GError **error)
{
  guint8 discarded[DISCARDED_BYTES];

  if (offset < self->zip.total_out) {
    inflateReset (&self->zip);
    self->zip.avail_in = 0;
    self->ended = FALSE;
  }
  while (self->zip.total_out < offset && !self->ended)
    if (!inflate_into (
            self, discarded, MIN (sizeof discarded, offset - self->zip.total_out), error))
      return FALSE;
  return TRUE;
}

gboolean
gst_img_mat_stream_read (
    GstImgMatStream *stream, guint64 offset, gpointer data, gsize bytes, GError **error)
{
  if (!stream->compressed)
    return gst_img_input_read (stream->input, stream->start + offset, data, bytes, error);
  return skip_to (stream, offset, error) && inflate_into (stream, data, bytes, error) &&
      (stream->zip.total_out == offset + bytes || fail_damaged (stream, error));
}

gboolean
gst_img_mat_stream_verify (GstImgMatStream *stream, GError **error)
{
  return !stream->compressed || skip_to (stream, G_MAXUINT64, error);
}

/* A second stream that goes on from the same point. */
static GstImgMatStream *
fork_stream (GstImgMatStream *self, GError **error)
{
  g_autoptr (GstImgMatStream) copy = g_memdup2 (self, sizeof *self);

  if (inflateCopy (&copy->zip, &self->zip) != Z_OK) {
    copy->zip = (z_stream){ 0 };
    gst_img_fail_memory (error, "There is no room to decompress %s", self->input->path);
    return NULL;
  }
  copy->zip.avail_in = 0;
  return g_steal_pointer (&copy);
}

/* A few rows of a frame are a piece of every column. So each column of compressed samples keeps a
 * stream of its own, which waits there for the next rows. */
typedef struct {
  GstImgSamples parent;
  GstImgInput *input;
  guint64 offset; /* of the first sample: in the file, or in what the streams inflate */
  GstImgMatStream **streams; /* NULL if not compressed */
  gboolean verified;
} Samples;

/* The column's own stream, unless that of the column before it is nearer. */
static GstImgMatStream *
stream_for (Samples *self, gsize column, guint64 offset, GError **error)
{
  GstImgMatStream **own = &self->streams[column];
  GstImgMatStream *before = self->streams[(column > 0 ? column : self->parent.columns) - 1];
  gboolean own_serves = *own && (*own)->zip.total_out <= offset;

  if (!before || before->zip.total_out > offset ||
      (own_serves && (*own)->zip.total_out >= before->zip.total_out))
    return *own;
  g_clear_pointer (own, gst_img_mat_stream_free);
  return *own = fork_stream (before, error);
}

static gboolean
read_column (Samples *self, gsize column, guint64 offset, gint16 *out, gsize bytes, GError **error)
{
  if (!self->streams)
    return gst_img_input_read (self->input, offset, out, bytes, error);

  GstImgMatStream *stream = stream_for (self, column, offset, error);
  return stream && gst_img_mat_stream_read (stream, offset, out, bytes, error);
}

static gboolean
read_samples (
    GstImgSamples *samples, gsize frame, gsize first, gsize count, gint16 *out, GError **error)
{
  Samples *self = (Samples *) samples;

  for (gsize column = 0; column < samples->columns; column++) {
    guint64 index = (frame * samples->columns + column) * samples->rows + first;
    if (!read_column (self, column, self->offset + index * sizeof *out, out + column * count,
            count * sizeof *out, error))
      return FALSE;
  }
  if (!self->streams || self->verified || frame + 1 < samples->frames)
    return TRUE;

  g_autoptr (GstImgMatStream) rest = fork_stream (self->streams[samples->columns - 1], error);
  return self->verified = rest && gst_img_mat_stream_verify (rest, error);
}

static void
free_samples (GstImgSamples *samples)
{
  Samples *self = (Samples *) samples;

  for (gsize i = 0; self->streams && i < samples->columns; i++)
    g_clear_pointer (&self->streams[i], gst_img_mat_stream_free);
  g_free (self->streams);
  gst_img_input_free (self->input);
  g_free (self);
}

GstImgSamples *
gst_img_samples_raw (GstImgInput *input, gsize rows, gsize columns)
{
  Samples *self = g_new0 (Samples, 1);

  self->parent = (GstImgSamples){ rows, columns, input->size / (rows * columns * sizeof (gint16)),
    read_samples, free_samples };
  self->input = input;
  return &self->parent;
}

GstImgSamples *
gst_img_mat_stream_samples (GstImgMatTree *tree, const GstImgMatValue *value, gsize rows_at_once)
{
  g_autoptr (GstImgInput) input = gst_img_input_open (tree->input->path, &tree->error);
  g_autoptr (GstImgMatStream) stream =
      input ? gst_img_mat_stream_open (input, value->array->variable, &tree->error) : NULL;
  if (stream && stream->swapped)
    gst_img_fail_format (
        &tree->error, "%s is big-endian; expected a little-endian file", input->path);
  if (!stream || tree->error)
    return NULL;

  Samples *self =
      (Samples *) gst_img_samples_raw (g_steal_pointer (&input), value->sizes[0], value->sizes[1]);
  self->parent.frames = value->sizes[2];
  self->offset = value->array->parts[0].offset + (stream->compressed ? 0 : stream->start);
  if (stream->compressed) {
    self->streams = g_new0 (GstImgMatStream *, self->parent.columns);
    self->streams[0] = g_steal_pointer (&stream);
  }
  return &self->parent;
}
