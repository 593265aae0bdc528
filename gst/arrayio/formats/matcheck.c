/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Checks the framing of a MAT v5 file, which matio takes on trust: it would read zeros past the
 * file's end, and the next variable past an array's. HDF5 makes such checks for v7.3 itself. */
#include "gst/arrayio/formats/mat.h"

#include <string.h>
#include <zlib.h>

#define TAG_BYTES 8
#define CHUNK_BYTES 16384
/* Enough of a variable to hold its flags, sizes and name, and the tag of its numbers. */
#define HEAD_BYTES 512

typedef struct {
  guint8 bytes[HEAD_BYTES];
  gsize size, next;
  gboolean little_endian;
} Head;

typedef struct {
  guint32 type, length;
  gsize offset; /* of the contents */
} Element;

/* 0 beyond what was read. */
static guint32
word_at (const Head *head, gsize offset)
{
  if (offset + sizeof (guint32) > head->size)
    return 0;
  return head->little_endian ? GST_READ_UINT32_LE (head->bytes + offset)
                             : GST_READ_UINT32_BE (head->bytes + offset);
}

/* An element of up to four bytes shares its first word between its length and its type. */
static Element
next_element (Head *head)
{
  guint32 word = word_at (head, head->next);
  Element small = { word & 0xffff, word >> 16, head->next + TAG_BYTES / 2 };
  Element large = { word, word_at (head, small.offset), head->next + TAG_BYTES };

  head->next += TAG_BYTES + (small.length ? 0 : GST_ROUND_UP_8 ((gsize) large.length));
  return small.length ? small : large;
}

/* Replaces `head` by the start of what bytes `offset` .. `end` inflate to. It goes on to the end
 * for the sake of the checksum, which matio never reaches. */
static gboolean
inflate_variable (const GstImgInput *input, guint64 offset, guint64 end, Head *head, GError **error)
{
  guint8 packed[CHUNK_BYTES], discarded[CHUNK_BYTES];
  z_stream stream = { .next_out = head->bytes, .avail_out = HEAD_BYTES };
  gboolean readable = TRUE;
  int status = inflateInit (&stream);

  while (status == Z_OK && readable) {
    if (stream.avail_in == 0) {
      stream.next_in = packed;
      stream.avail_in = (uInt) MIN (sizeof packed, end - offset);
      readable = gst_img_input_read (input, offset, packed, stream.avail_in, error);
      offset += stream.avail_in;
    }
    if (stream.avail_out == 0) {
      stream.next_out = discarded;
      stream.avail_out = sizeof discarded;
    }
    status = inflate (&stream, Z_NO_FLUSH);
  }
  head->size = MIN (stream.total_out, HEAD_BYTES);
  inflateEnd (&stream);
  return readable &&
      (status == Z_STREAM_END ||
          gst_img_fail_format (error,
              "%s is damaged: the variable that ends at byte %" G_GUINT64_FORMAT
              " cannot be decompressed",
              input->path, end));
}

static gboolean
check_array (const gchar *path, Head *head, GError **error)
{
  head->next = TAG_BYTES;
  guint32 class_type = word_at (head, next_element (head).offset) & 0xff;
  Element sizes = next_element (head), name = next_element (head), numbers = next_element (head);

  if (class_type < MAT_C_DOUBLE || class_type > MAT_C_UINT64 || numbers.offset > head->size)
    return TRUE;

  gdouble bytes = (gdouble) Mat_SizeOf (numbers.type);
  for (gsize i = 0; i < sizes.length; i += sizeof (guint32))
    bytes *= word_at (head, sizes.offset + i);
  g_autofree gchar *text = g_utf8_make_valid ((const gchar *) head->bytes + name.offset,
      (gssize) MIN (name.length, numbers.offset - name.offset));
  return bytes == numbers.length ||
      gst_img_fail_format (error, "%s is damaged: %s has %u bytes; expected %.0f, from its sizes",
          path, text, numbers.length, bytes);
}

gboolean
gst_img_mat_check (const GstImgInput *input, GError **error)
{
  guint8 ending[4] = { 0 };
  guint64 end = GST_IMG_MAT_HEADER_BYTES;

  if (input->size >= end &&
      !gst_img_input_read (input, end - sizeof ending, ending, sizeof ending, error))
    return FALSE;

  Head head = { .little_endian = ending[2] == 'I' };
  gboolean is_v5 = ending[head.little_endian ? 1 : 0] == 1;
  while (is_v5 && end + TAG_BYTES <= input->size) {
    head.size = MIN (HEAD_BYTES, input->size - end);
    if (!gst_img_input_read (input, end, head.bytes, head.size, error))
      return FALSE;
    guint64 start = end + TAG_BYTES;
    end = start + word_at (&head, TAG_BYTES / 2);
    if (word_at (&head, 0) == MAT_T_COMPRESSED && end <= input->size &&
        !inflate_variable (input, start, end, &head, error))
      return FALSE;
    if (word_at (&head, 0) == MAT_T_MATRIX && !check_array (input->path, &head, error))
      return FALSE;
  }
  return end <= input->size ||
      gst_img_fail_format (error,
          "%s is truncated: it has %" G_GUINT64_FORMAT
          " bytes; expected at least %" G_GUINT64_FORMAT,
          input->path, input->size, end);
}
