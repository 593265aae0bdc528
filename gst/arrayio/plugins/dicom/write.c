/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Writes DICOM files. Steps gather in the draft as they come. At the end, when the range of their
 * values is known, they are copied behind a header. */

#include "gst/arrayio/plugins/dicom/dicom.h"

#include "common/io/sidecar.h"
#include "gst/arrayio/plugins/dicom/header.h"

#define RUN_KEY "dicom-run"
#define PIECE_SAMPLES ((gsize) 1 << 16)
/* The length of the pixel data is an even number of 32 bits. */
#define MAX_PIXEL_BYTES ((guint64) G_MAXUINT32 - 1)

/* What the files of one run share, and what is known of the one that is being written. */
typedef struct {
  GHashTable *series; /* of DicomSeries, by the UIDs of their origin's study and series */
  DicomOrigin *origin;
  GArray *frames;
  gfloat lowest, highest;
  gboolean is_whole;
  gboolean fits_origin; /* whether the origin's slope and intercept give every value exactly */
} Run;

static void
free_series (gpointer data)
{
  DicomSeries *series = data;

  g_free (series->uid);
  g_free (series->study);
  g_free (series->frame_of_reference);
  g_free (series);
}

static void
forget_file (Run *run)
{
  g_clear_pointer (&run->origin, dicom_origin_unref);
  g_clear_pointer (&run->frames, g_array_unref);
}

static void
free_run (gpointer data)
{
  Run *run = data;

  forget_file (run);
  g_hash_table_unref (run->series);
  g_free (run);
}

static Run *
run_of (const GstImgWriter *writer)
{
  Run *run = g_datalist_get_data (writer->shared, RUN_KEY);

  if (!run) {
    run = g_new0 (Run, 1);
    run->series = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, free_series);
    g_datalist_set_data_full (writer->shared, RUN_KEY, run, free_run);
  }
  return run;
}

static DicomSeries *
series_of (Run *run)
{
  g_autofree gchar *key = run->origin
      ? g_strconcat (run->origin->study, " ", run->origin->series, NULL)
      : g_strdup ("");
  DicomSeries *series = g_hash_table_lookup (run->series, key);

  if (!series) {
    series = g_new (DicomSeries, 1);
    *series = (DicomSeries){ dicom_new_uid (), dicom_new_uid (), dicom_new_uid () };
    g_hash_table_insert (run->series, g_steal_pointer (&key), series);
  }
  return series;
}

static gboolean
check (const GstImgInfo *step, const gchar *path, GError **error)
{
  DicomGrid grid;
  return dicom_start (path, error) && dicom_grid_find (&grid, step, path, error);
}

static gsize
step_samples (const GstImgWriter *writer)
{
  return gst_img_info_count (writer->step, 0, writer->step->rank);
}

static guint
stored_bytes (const GstImgWriter *writer)
{
  return MIN (writer->encoding.bytes, 2);
}

/* Of an array's sample. A complex one gives its magnitude. */
static inline gfloat
value_at (GstImgType type, gconstpointer samples, gsize index)
{
  const gfloat *numbers = samples;

  if (type == GST_IMG_TYPE_INT16)
    return ((const gint16 *) samples)[index];
  return type == GST_IMG_TYPE_FLOAT32 ? numbers[index]
                                      : hypotf (numbers[2 * index], numbers[2 * index + 1]);
}

static gboolean
is_level_of (const DicomOrigin *origin, gfloat value)
{
  const gdouble level = rint ((value - origin->intercept) / origin->slope);

  return level >= 0 && level <= G_MAXUINT16 &&
      value == (gfloat) (level * origin->slope + origin->intercept);
}

static void
widen_range (Run *run, GstImgType type, gconstpointer samples, gsize count)
{
  for (gsize i = 0; i < count; i++) {
    const gfloat value = value_at (type, samples, i);

    if (!isfinite (value))
      continue;
    run->lowest = MIN (run->lowest, value);
    run->highest = MAX (run->highest, value);
    run->is_whole &= value == rintf (value);
    run->fits_origin = run->fits_origin && is_level_of (run->origin, value);
  }
}

static gboolean
is_same_study (const DicomOrigin *a, const DicomOrigin *b)
{
  return a && b ? g_str_equal (a->study, b->study) && g_str_equal (a->patient, b->patient) : a == b;
}

static gboolean
append (GstImgWriter *writer, guint64 offset, gconstpointer data, GError **error)
{
  const gchar *path = writer->draft->file.path;
  Run *run = run_of (writer);
  gint frame;
  DicomOrigin *origin = dicom_origin_find (writer->buffer, &frame);

  if (writer->steps == 0) {
    forget_file (run);
    *run = (Run){ run->series, origin ? dicom_origin_ref (origin) : NULL,
      g_array_new (FALSE, FALSE, sizeof (gint)), INFINITY, -INFINITY, TRUE, origin != NULL };
  }
  if (!is_same_study (origin, run->origin))
    return gst_img_fail_layout (error,
        "%s cannot hold frames of more than one study; put %%05d in location for a file each",
        path);
  if ((writer->steps + 1) * step_samples (writer) * stored_bytes (writer) > MAX_PIXEL_BYTES)
    return gst_img_fail_layout (error,
        "%s is full, as a DICOM file holds under 4 GiB of pixels; put %%05d in location for a file "
        "each",
        path);
  if (!gst_img_writer_put (writer, offset, data, error))
    return FALSE;

  if (writer->encoding.kind != 'u')
    widen_range (run, writer->step->type, data, step_samples (writer));
  if (!origin || frame < 0 || (guint) frame >= run->origin->frames ||
      !g_str_equal (origin->instance, run->origin->instance))
    g_clear_pointer (&run->frames, g_array_unref);
  if (run->frames)
    g_array_append_val (run->frames, frame);
  return TRUE;
}

/* Whole numbers stay as they are if 16 bits can hold them, and unchanged samples keep their scale.
 * Others are spread over all 65536 levels, from 0 unless some are negative. */
static void
choose_scale (DicomContents *contents, const Run *run)
{
  const gboolean has_values = run->lowest <= run->highest;
  const gdouble lowest = has_values ? run->lowest : 0, highest = has_values ? run->highest : 0;
  const gdouble base = MIN (lowest, 0);

  contents->lowest = lowest;
  contents->highest = highest;
  contents->is_signed = run->is_whole && lowest >= G_MININT16 && highest <= G_MAXINT16 &&
      dicom_contents_are_mr (contents);
  contents->intercept = contents->is_signed ? 0 : dicom_round (base);
  if (run->is_whole && highest - base <= G_MAXUINT16)
    return;
  if (run->fits_origin) {
    contents->slope = dicom_round (run->origin->slope);
    contents->intercept = dicom_round (run->origin->intercept);
  } else if (highest > base) {
    contents->slope = dicom_round ((highest - base) / G_MAXUINT16);
  }
}

/* Overwrites the start of `piece` with 16-bit numbers. NaN counts as 0. */
static void
quantise (const DicomContents *contents, GstImgType type, gpointer piece, gsize count)
{
  const gdouble least = contents->is_signed ? G_MININT16 : 0;

  for (gsize i = 0; i < count; i++) {
    const gdouble value = value_at (type, piece, i);
    const gdouble level =
        rint (((isnan (value) ? 0 : value) - contents->intercept) / contents->slope);
    const guint16 word = (guint16) (gint) CLAMP (level, least, least + G_MAXUINT16);

    memcpy ((guint8 *) piece + i * sizeof word, &word, sizeof word);
  }
}

/* The attribute PixelData: its tag, its type, two spare bytes, its length and its value. */
static gboolean
write_pixels (const GstImgWriter *writer, const DicomContents *contents, GstImgDraft *file,
    guint64 start, GError **error)
{
  const gsize count = writer->steps * step_samples (writer), held = writer->encoding.bytes;
  const guint32 length = (guint32) GST_ROUND_UP_2 (count * contents->bytes);
  guint8 head[12] = { 0xe0, 0x7f, 0x10, 0x00, 'O', contents->bytes == 1 ? 'B' : 'W' };
  g_autofree gpointer piece = g_malloc (PIECE_SAMPLES * held);

  GST_WRITE_UINT32_LE (head + 8, length);
  for (gsize done = 0; done < count; done += PIECE_SAMPLES) {
    const gsize size = MIN (PIECE_SAMPLES, count - done);

    if (!gst_img_input_read (&writer->draft->file, done * held, piece, size * held, error))
      return FALSE;
    if (!contents->is_video)
      quantise (contents, writer->step->type, piece, size);
    if (!gst_img_draft_write (file, start + sizeof head + done * contents->bytes, piece,
            size * contents->bytes, error))
      return FALSE;
  }
  return gst_img_draft_write (file, start, head, sizeof head, error) &&
      gst_img_draft_truncate (file, start + sizeof head + length, error);
}

/* The file says all there is to say, so it has no sidecar. */
static gboolean
finish (GstImgWriter *writer, const GstImgInfo *whole, GError **error)
{
  const gchar *path = writer->draft->file.path;
  Run *run = run_of (writer);
  DicomSeries *series = series_of (run);
  DicomContents contents = {
    .steps = (guint) writer->steps,
    .is_video = writer->encoding.kind == 'u',
    .frame_time = (gdouble) whole->fps_d / MAX (whole->fps_n, 1),
    .bytes = stored_bytes (writer),
    .slope = 1,
    .series = series,
    .origin = run->origin,
    .frames = run->frames,
  };

  if (!dicom_grid_find (&contents.grid, writer->step, path, error))
    return FALSE;
  if (!contents.is_video)
    choose_scale (&contents, run);
  series->files++;
  g_autoptr (DicomItem) header = dicom_header_new (&contents);
  g_autoptr (GByteArray) start = dicom_encode (header, path, error);
  g_autoptr (GstImgDraft) file = start ? gst_img_draft_new (path, error) : NULL;
  return file && gst_img_draft_write (file, 0, start->data, start->len, error) &&
      write_pixels (writer, &contents, file, start->len, error) &&
      gst_img_drafts_commit (&file, 1, error) && gst_img_sidecar_remove (path, error);
}

const GstImgWriteFormat dicom_writer = { ".dcm", NULL, gst_img_places_in_order, append, finish,
  check, .keeps_integers = TRUE };
