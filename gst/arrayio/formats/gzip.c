/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Deflate can only be read forwards. A reader that takes turns among several parts of a file would
 * start again for each, so a cursor is left waiting wherever a read ends. */
#include "gst/arrayio/formats/gzip.h"

#include "gst/arrayio/mat/format.h"

#include <zlib.h>

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define PACKED_BYTES 16384
#define PIECE_BYTES ((gsize) 1 << 18)
/* Each takes about 56 KiB. */
#define MAX_CURSORS 512

typedef struct {
  z_stream zip;
  guint64 position; /* in the contents */
  guint64 fetched; /* the end in the file of what has been put in `packed` */
  gboolean member_ended; /* a file may be several gzip streams in a row */
  guint8 packed[PACKED_BYTES];
} Cursor;

typedef struct {
  GstImgUnpacker parent;
  GstImgInput *file;
  guint64 end; /* of the contents that matter */
  GQueue cursors; /* the last one used is first */
  guint8 discarded[PIECE_BYTES];
} Gzip;

static void
free_cursor (gpointer cursor)
{
  inflateEnd (&((Cursor *) cursor)->zip);
  g_free (cursor);
}

/* At the same place as `model`, or with none at the start. */
static Cursor *
new_cursor (Cursor *model)
{
  Cursor *cursor = g_new0 (Cursor, 1);

  if ((model ? inflateCopy (&cursor->zip, &model->zip)
             : inflateInit2 (&cursor->zip, GZIP_WINDOW_BITS)) != Z_OK) {
    g_free (cursor);
    return NULL;
  }
  if (model) {
    cursor->position = model->position;
    cursor->fetched = model->fetched - model->zip.avail_in;
    cursor->member_ended = model->member_ended;
    cursor->zip.avail_in = 0;
  }
  return cursor;
}

/* Takes the cursor that waits at `offset`, or else copies the nearest one before it. */
static Cursor *
take_cursor (Gzip *self, guint64 offset)
{
  Cursor *nearest = NULL;

  for (GList *link = self->cursors.head; link; link = link->next) {
    Cursor *cursor = link->data;
    if (cursor->position == offset) {
      g_queue_delete_link (&self->cursors, link);
      return cursor;
    }
    if (cursor->position < offset && (!nearest || cursor->position > nearest->position))
      nearest = cursor;
  }
  return new_cursor (nearest);
}

/* One call of zlib, with room for `bytes`. */
static gboolean
inflate_some (Gzip *self, Cursor *cursor, guint8 *data, gsize bytes, GError **error)
{
  z_stream *zip = &cursor->zip;

  if (zip->avail_in == 0) {
    zip->next_in = cursor->packed;
    zip->avail_in = (uInt) MIN (PACKED_BYTES, self->file->size - cursor->fetched);
    if (!gst_img_input_read (self->file, cursor->fetched, cursor->packed, zip->avail_in, error))
      return FALSE;
    cursor->fetched += zip->avail_in;
  }
  if (cursor->member_ended)
    inflateReset (zip);
  zip->next_out = data;
  zip->avail_out = (uInt) MIN (bytes, PIECE_BYTES);

  int status = inflate (zip, Z_NO_FLUSH);
  cursor->position += (guint64) (zip->next_out - data);
  cursor->member_ended = status == Z_STREAM_END;
  if (status == Z_BUF_ERROR)
    return gst_img_fail_format (error,
        "%s is truncated: it ends after %" G_GUINT64_FORMAT " bytes of contents; expected more",
        self->file->path, cursor->position);
  return status == Z_OK || cursor->member_ended ||
      gst_img_fail_format (error, "%s is damaged: it cannot be decompressed (%s)", self->file->path,
          zip->msg ? zip->msg : zError (status));
}

static gboolean
read_with (Gzip *self, Cursor *cursor, guint64 offset, guint8 *data, gsize bytes, GError **error)
{
  const guint64 end = offset + bytes;

  while (cursor->position < offset)
    if (!inflate_some (self, cursor, self->discarded, offset - cursor->position, error))
      return FALSE;
  while (cursor->position < end)
    if (!inflate_some (
            self, cursor, data + (cursor->position - offset), end - cursor->position, error))
      return FALSE;
  while (end == self->end && !cursor->member_ended)
    if (!inflate_some (self, cursor, self->discarded, PIECE_BYTES, error))
      return FALSE;
  return TRUE;
}

static gboolean
read_contents (GstImgUnpacker *unpacker, guint64 offset, gpointer data, gsize bytes, GError **error)
{
  Gzip *self = (Gzip *) unpacker;
  Cursor *cursor = take_cursor (self, offset);

  if (!cursor)
    return gst_img_fail_memory (error, "There is no room to decompress %s", self->file->path);
  if (!read_with (self, cursor, offset, data, bytes, error)) {
    free_cursor (cursor);
    return FALSE;
  }
  g_queue_push_head (&self->cursors, cursor);
  if (self->cursors.length > MAX_CURSORS)
    free_cursor (g_queue_pop_tail (&self->cursors));
  return TRUE;
}

static void
free_gzip (GstImgUnpacker *unpacker)
{
  Gzip *self = (Gzip *) unpacker;

  g_queue_clear_full (&self->cursors, free_cursor);
  gst_img_input_free (self->file);
  g_free (self);
}

GstImgInput *
gst_img_gzip_open (const gchar *path, GError **error)
{
  static const guint8 signature[] = { 0x1f, 0x8b, Z_DEFLATED };
  guint8 head[sizeof signature];
  GstImgInput *file = gst_img_input_open (path, error);

  /* Bare samples may start with any bytes. */
  if (!file || g_str_has_suffix (path, ".img") ||
      !gst_img_input_read (file, 0, head, sizeof head, NULL) ||
      memcmp (head, signature, sizeof head) != 0)
    return file;

  Gzip *self = g_new0 (Gzip, 1);
  self->parent = (GstImgUnpacker){ read_contents, free_gzip };
  self->file = file;
  self->end = G_MAXUINT64;

  GstImgInput *contents = g_new (GstImgInput, 1);
  *contents =
      (GstImgInput){ g_strdup (path), -1, file->size * GST_IMG_BEST_DEFLATE_RATIO, &self->parent };
  return contents;
}

void
gst_img_gzip_limit (GstImgInput *input, guint64 size)
{
  input->size = MIN (input->size, size);
  if (input->unpacker)
    ((Gzip *) input->unpacker)->end = size;
}

static gboolean
deflate_all (
    z_stream *zip, const GstImgInput *plain, guint64 size, GstImgDraft *packed, GError **error)
{
  g_autofree guint8 *in = g_malloc (PIECE_BYTES);
  g_autofree guint8 *out = g_malloc (PIECE_BYTES);
  guint64 taken = 0, written = 0;

  for (int status = Z_OK; status != Z_STREAM_END;) {
    if (zip->avail_in == 0) {
      zip->next_in = in;
      zip->avail_in = (uInt) MIN (PIECE_BYTES, size - taken);
      if (!gst_img_input_read (plain, taken, in, zip->avail_in, error))
        return FALSE;
      taken += zip->avail_in;
    }
    zip->next_out = out;
    zip->avail_out = PIECE_BYTES;
    status = deflate (zip, taken == size ? Z_FINISH : Z_NO_FLUSH);
    if (!gst_img_draft_write (packed, written, out, PIECE_BYTES - zip->avail_out, error))
      return FALSE;
    written += PIECE_BYTES - zip->avail_out;
  }
  return TRUE;
}

/* Measured samples have few repeats but runs of zeros, so a search for others is not worth its
 * time. */
GstImgDraft *
gst_img_gzip_pack (const GstImgDraft *plain, guint64 size, GError **error)
{
  g_autoptr (GstImgDraft) packed = gst_img_draft_new (plain->file.path, error);
  z_stream zip = { 0 };

  if (!packed)
    return NULL;
  if (deflateInit2 (&zip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, MAX_MEM_LEVEL, Z_RLE) !=
      Z_OK) {
    gst_img_fail_memory (error, "There is no room to compress %s", plain->file.path);
    return NULL;
  }
  gboolean done = deflate_all (&zip, &plain->file, size, packed, error);
  deflateEnd (&zip);
  return done ? g_steal_pointer (&packed) : NULL;
}
