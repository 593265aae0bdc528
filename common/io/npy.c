/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A .npy file is six magic bytes, a version in two, the header's length (two bytes in version 1 and
 * four later), a header such as {'descr': '<c8', 'fortran_order': False, 'shape': (8, 230, 180), }
 * and the samples. */

#include "common/io/npy.h"

#include "common/core/details.h"
#include "common/io/dense.h"
#include "common/io/sidecar.h"

#define MAGIC "\x93NUMPY"
#define MAGIC_BYTES 6
#define VERSION_1_PREFIX 10
#define LATER_PREFIX 12
#define MAX_HEADER_BYTES (1u << 20)
#define HEADER_ALIGNMENT 64

static gboolean
npy_probe (const GstImgFile *file)
{
  return file->head_bytes >= MAGIC_BYTES && memcmp (file->head, MAGIC, MAGIC_BYTES) == 0;
}

static gchar *
read_header (const GstImgInput *input, guint64 *end, GError **error)
{
  guint8 prefix[LATER_PREFIX];
  if (!gst_img_input_read (input, 0, prefix, sizeof prefix, error))
    return NULL;

  guint version = memcmp (prefix, MAGIC, MAGIC_BYTES) == 0 ? prefix[MAGIC_BYTES] : 0;
  if (version < 1 || version > 3) {
    gst_img_fail_format (error, "%s is .npy version %u; expected 1, 2 or 3", input->path, version);
    return NULL;
  }
  guint start = version == 1 ? VERSION_1_PREFIX : LATER_PREFIX;
  guint length = version == 1 ? GST_READ_UINT16_LE (prefix + 8) : GST_READ_UINT32_LE (prefix + 8);
  if (length > MAX_HEADER_BYTES) {
    gst_img_fail_format (error, "%s states a header of %u bytes; expected at most %u", input->path,
        length, MAX_HEADER_BYTES);
    return NULL;
  }

  *end = start + length;
  if (*end > input->size) {
    gst_img_fail_format (
        error, "%s is truncated: expected at least %" G_GUINT64_FORMAT " bytes", input->path, *end);
    return NULL;
  }
  g_autofree gchar *header = g_malloc0 (length + 1);
  return gst_img_input_read (input, start, header, length, error) ? g_steal_pointer (&header)
                                                                  : NULL;
}

/* The first group of `pattern`, where that matches the value of `key`. */
static gchar *
find_value (const gchar *header, const gchar *key, const gchar *pattern)
{
  g_autofree gchar *entry = g_strdup_printf ("['\"]%s['\"]\\s*:\\s*%s", key, pattern);
  g_autoptr (GRegex) regex = g_regex_new (entry, G_REGEX_RAW, 0, NULL);
  g_autoptr (GMatchInfo) match = NULL;

  return g_regex_match (regex, header, 0, &match) ? g_match_info_fetch (match, 1) : NULL;
}

/* Such as "<c8": a byte order, a kind and a size. */
static GstImgEncoding
parse_descr (const gchar *descr)
{
  GstImgEncoding encoding = { .swapped = descr[0] == '>' };
  const gchar *type = descr + strspn (descr, "<>=|");
  guint64 bytes;

  if (type[0] && g_ascii_string_to_unsigned (type + 1, 10, 1, 16, &bytes, NULL)) {
    encoding.kind = type[0];
    encoding.bytes = (guint) bytes;
  }
  return encoding;
}

/* Python 2 wrote sizes such as 128L. */
static gboolean
parse_shape (const gchar *shape, GstImgInfo *whole, const gchar *path, GError **error)
{
  g_auto (GStrv) words = g_strsplit_set (shape, ",L \t\r\n", -1);

  for (gchar **word = words; *word; word++) {
    guint64 size;
    if (!**word)
      continue;
    if (!g_ascii_string_to_unsigned (*word, 10, 0, G_MAXSIZE, &size, NULL) ||
        !gst_img_info_insert_axis (whole, whole->rank, "unnamed", size))
      return gst_img_fail_format (error, "%s has the shape (%.200s); expected at most %d sizes",
          path, shape, GST_IMG_MAX_RANK);
  }
  return whole->rank > 0 ||
      gst_img_fail_format (
          error, "%s holds a scalar (0-d array); expected at least one axis", path);
}

static GstImgInfo *
parse_header (const gchar *header, GstImgStorage *storage, const gchar *path, GError **error)
{
  g_autofree gchar *descr = find_value (header, "descr", "['\"]?(\\[|[-\\w<>=|\\[\\]]+)");
  g_autofree gchar *fortran = find_value (header, "fortran_order", "(True|False)");
  g_autofree gchar *shape = find_value (header, "shape", "\\(([-\\dL,\\s]*)\\)");

  if (!descr || !fortran || !shape) {
    gst_img_fail_format (
        error, "%s has a damaged header; expected descr, fortran_order and shape", path);
    return NULL;
  }
  storage->encoding = parse_descr (descr);
  GstImgType type = gst_img_encoding_type (storage->encoding);
  if (!type) {
    gst_img_fail_format (error,
        "%s has the dtype %.40s; expected bool, an integer, float16 to float64, complex64 or "
        "complex128",
        path, descr[0] == '[' ? "of a structured array" : descr);
    return NULL;
  }

  g_autoptr (GstImgInfo) whole = gst_img_info_new (type, NULL, NULL);
  if (!parse_shape (shape, whole, path, error))
    return NULL;
  for (guint i = 0; i < whole->rank; i++)
    storage->places.of[i] = g_str_equal (fortran, "True") ? i : whole->rank - 1 - i;
  return g_steal_pointer (&whole);
}

static gboolean
name_by_rank (GstImgInfo *whole, const gchar *layouts, const gchar *path, GError **error)
{
  g_auto (GStrv) choices = g_strsplit (layouts ? layouts : "x|y:x", "|", -1);

  for (gchar **choice = choices; *choice; choice++) {
    if (gst_img_dense_name_axes (whole, *choice, "", path, NULL))
      return TRUE;
  }
  g_autofree gchar *sizes = gst_img_dense_sizes (whole, " x ");
  if (layouts)
    return gst_img_fail_format (
        error, "%s has %u axes (%s); expected %s", path, whole->rank, sizes, layouts);
  return gst_img_fail_settings (error,
             "%s does not name its %u axes (%s): set the axes property to their names, slowest "
             "first, "
             "in the style of axes=time:coil:y:x",
             path, whole->rank, sizes) ||
      gst_img_error_ask_for_axes (error, whole->rank);
}

GstImgInfo *
gst_img_npy_describe (const GstImgInput *member, GError **error)
{
  GstImgStorage storage = { 0 };
  g_autofree gchar *header = read_header (member, &storage.offset, error);

  return header ? parse_header (header, &storage, member->path, NULL) : NULL;
}

GstImgReader *
gst_img_npy_open_input (GstImgInput *member, const gchar *described, const gchar *axes,
    const gchar *layouts, GError **error)
{
  GstImgStorage storage = { 0 };
  g_autoptr (GstImgInput) input = member;
  const gchar *path = input->path;
  g_autofree gchar *header = read_header (input, &storage.offset, error);
  g_autoptr (GstImgInfo) whole = header ? parse_header (header, &storage, path, error) : NULL;
  g_autoptr (GstImgSidecar) sidecar = whole ? gst_img_sidecar_read (described, error) : NULL;

  if (!sidecar || !gst_img_dense_name_axes (whole, sidecar->axes, sidecar->path, path, error) ||
      !gst_img_dense_name_axes (whole, axes, "The axes property", path, error) ||
      (!axes && !sidecar->axes && !name_by_rank (whole, layouts, path, error)) ||
      !gst_img_sidecar_apply (sidecar, whole, path, error))
    return NULL;
  return gst_img_dense_open (g_steal_pointer (&input), g_steal_pointer (&whole), &storage, error);
}

GstImgReader *
gst_img_npy_open_as (const gchar *path, const gchar *axes, const gchar *layouts, GError **error)
{
  GstImgInput *input = gst_img_input_open (path, error);
  return input ? gst_img_npy_open_input (input, path, axes, layouts, error) : NULL;
}

static GstImgReader *
npy_open (const GstImgFile *file, GError **error)
{
  return gst_img_npy_open_as (file->path, file->options->axes, NULL, error);
}

const GstImgFormat gst_img_format_npy = { npy_probe, npy_open };

static gchar *
format_header (const GstImgInfo *whole, GstImgEncoding encoding)
{
  g_autofree gchar *sizes = gst_img_dense_sizes (whole, ", ");

  return g_strdup_printf ("{'descr': '<%c%u', 'fortran_order': False, 'shape': (%s%s), }",
      encoding.kind, encoding.bytes, sizes, whole->rank == 1 ? "," : "");
}

/* Leaves room for a header with any number of time steps. */
static void
npy_begin (GstImgWriter *writer)
{
  g_autofree gchar *header = format_header (writer->step, writer->encoding);
  gsize longest = VERSION_1_PREFIX + strlen (header) + strlen ("18446744073709551615, \n");

  writer->start = GST_ROUND_UP_N (longest, (gsize) HEADER_ALIGNMENT);
}

static gboolean
write_header (GstImgWriter *writer, const GstImgInfo *whole, GError **error)
{
  gint length = (gint) writer->start - VERSION_1_PREFIX;
  g_autofree gchar *header = format_header (whole, writer->encoding);
  g_autofree gchar *head =
      g_strdup_printf ("%-*s%-*s\n", VERSION_1_PREFIX, MAGIC, length - 1, header);

  GST_WRITE_UINT16_LE (head + MAGIC_BYTES, 1);
  GST_WRITE_UINT16_LE (head + MAGIC_BYTES + 2, length);
  return gst_img_draft_write (writer->draft, 0, head, writer->start, error);
}

/* The header keeps up with the steps, so that NumPy opens what a killed process leaves. */
static gboolean
npy_append (GstImgWriter *writer, guint64 offset, gconstpointer data, GError **error)
{
  GstImgInfo so_far = *writer->step;

  gst_img_info_insert_axis (&so_far, 0, "time", writer->steps + 1);
  return gst_img_draft_write (writer->draft, offset, data, writer->step_bytes, error) &&
      write_header (writer, &so_far, error);
}

static gboolean
npy_finish (GstImgWriter *writer, const GstImgInfo *whole, GError **error)
{
  return write_header (writer, whole, error) && gst_img_writer_commit (writer->draft, whole, error);
}

const GstImgWriteFormat gst_img_write_npy = { ".npy", npy_begin, gst_img_places_in_order,
  npy_append, npy_finish, .keeps_integers = TRUE };
