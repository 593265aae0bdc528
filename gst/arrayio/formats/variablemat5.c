/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Passes from element to element of a MAT v5 variable, up to an array's numbers. */
#include "gst/arrayio/formats/variablemat5.h"

#include "gst/arrayio/formats/mat.h"

#define HEAD_ELEMENTS 3 /* flags, sizes and name */
#define NAME_ELEMENTS 2 /* of a struct: the length of its fields' names, and the names */

typedef struct {
  GstImgMatStream *stream;
  GError **error;
  guint32 type, bytes; /* of the element last passed */
  guint64 contents, next;
} Cursor;

/* An element of up to four bytes shares its first word between its length and its type. */
static gboolean
pass (Cursor *at, gsize elements)
{
  for (gsize i = 0; i < elements; i++) {
    guint32 word = 0;
    if (!gst_img_mat_stream_read (at->stream, at->next, &word, sizeof word, at->error))
      return FALSE;
    at->type = word & 0xffff;
    at->bytes = word >> 16;
    gboolean is_small = at->bytes > 0;
    if (!is_small &&
        !gst_img_mat_stream_read (at->stream, at->next + 4, &at->bytes, sizeof word, at->error))
      return FALSE;
    at->contents = at->next + (is_small ? 4 : GST_IMG_MAT_TAG_BYTES);
    at->next += GST_IMG_MAT_TAG_BYTES + (is_small ? 0 : GST_ROUND_UP_8 ((guint64) at->bytes));
  }
  return TRUE;
}

/* Goes into the next array, as far as its name. */
static gboolean
enter (Cursor *at, guint8 *class_type)
{
  if (!pass (at, 1))
    return FALSE;
  at->next = at->contents;
  return pass (at, 1) &&
      gst_img_mat_stream_read (at->stream, at->contents, class_type, 1, at->error) &&
      pass (at, HEAD_ELEMENTS - 1);
}

static gboolean
is_named (GstImgMatStream *stream, const gchar *wanted)
{
  Cursor at = { .stream = stream };
  g_autofree gchar *name = g_malloc0 (strlen (wanted) + 1);
  guint8 class_type = 0;

  return enter (&at, &class_type) && at.bytes == strlen (wanted) &&
      gst_img_mat_stream_read (stream, at.contents, name, at.bytes, NULL) &&
      g_str_equal (name, wanted);
}

static GstImgMatStream *
open_root (const GstImgInput *input, const gchar *root, GError **error)
{
  gchar order = 0;

  if (!gst_img_input_read (input, GST_IMG_MAT_HEADER_BYTES - 2, &order, 1, error))
    return NULL;
  if (order != 'I') {
    gst_img_fail_format (error, "%s is big-endian; expected a little-endian file", input->path);
    return NULL;
  }
  for (guint64 place = GST_IMG_MAT_HEADER_BYTES;;) {
    g_autoptr (GstImgMatStream) stream = gst_img_mat_stream_open (input, place, error);
    if (!stream || is_named (stream, root))
      return g_steal_pointer (&stream);
    place = gst_img_mat_stream_next (stream);
  }
}

static GstImgEncoding
encoding_of (guint32 type)
{
  static const GstImgEncoding encodings[] = { [MAT_T_INT8] = { 'i', 1 },
    [MAT_T_UINT8] = { 'u', 1 },
    [MAT_T_INT16] = { 'i', 2 },
    [MAT_T_UINT16] = { 'u', 2 },
    [MAT_T_INT32] = { 'i', 4 },
    [MAT_T_UINT32] = { 'u', 4 },
    [MAT_T_SINGLE] = { 'f', 4 },
    [MAT_T_DOUBLE] = { 'f', 8 },
    [MAT_T_INT64] = { 'i', 8 },
    [MAT_T_UINT64] = { 'u', 8 } };

  return encodings[type < G_N_ELEMENTS (encodings) ? type : 0];
}

gboolean
gst_img_mat_part_open (GstImgMatPart *found, const GstImgInput *input, const gchar *root,
    const GArray *trail, guint part, gsize count, GError **error)
{
  Cursor at = { .stream = found->stream = open_root (input, root, error), .error = error };
  guint8 class_type = 0;

  if (!at.stream || !enter (&at, &class_type))
    return FALSE;
  for (guint i = 0; i < trail->len; i++) {
    gsize names = class_type == MAT_C_STRUCT ? NAME_ELEMENTS : 0;
    if (!pass (&at, names + g_array_index (trail, gsize, i)) || !enter (&at, &class_type))
      return FALSE;
  }
  if (!pass (&at, part + 1))
    return FALSE;
  found->offset = at.contents;
  found->encoding = encoding_of (at.type);
  return (found->encoding.bytes > 0 && at.bytes == count * found->encoding.bytes &&
             at.contents + at.bytes <= gst_img_mat_stream_limit (at.stream)) ||
      gst_img_fail_format (error,
          "%s is damaged: an array of %s has %u bytes of type %u; expected %zu numbers",
          input->path, root, at.bytes, at.type, count);
}
