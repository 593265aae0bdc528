/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A file is [outer axes][time][inner axes], so a range of time steps is one run of samples for each
 * outer index. The runs are read and converted a piece at a time, by all the cores if the file
 * allows it, and scattered to memory. */

#include "common/io/dense.h"

#include "common/core/details.h"
#include "common/core/host.h"
#include "common/core/inline.h"
#include "common/core/parallel.h"
#include "common/core/scenes.h"

#include <stdlib.h>

#define PIECE_SAMPLES ((gsize) 1 << 14)
/* Shorter runs are not worth a system call each, and are served from a window onto the file. */
#define SHORT_RUN_BYTES ((gsize) 4 << 10)
#define WINDOW_BYTES ((gsize) 64 << 10)
/* Where runs are short, a step takes a pass over the whole file, so one pass reads this much. */
#define BLOCK_BYTES ((gsize) 64 << 20)

/* What each worker needs. */
typedef struct {
  guint64 window_start, window_end;
  guint8 window[WINDOW_BYTES];
  gdouble stored[2 * PIECE_SAMPLES];
  ImgComplex decoded[PIECE_SAMPLES];
} Scratch;

typedef struct {
  GstImgBlockReader parent;
  GstImgInput *input;
  GstImgInfo *whole;
  GstImgStorage storage;
  gint time; /* its position in `whole`, or -1 */
  gsize inner, outer; /* in samples */
  Scratch *scratch[GST_IMG_MAX_WORKERS]; /* each is made when first needed */
} Dense;

/* A read of some steps. Its samples count in the file's order. */
typedef struct {
  Dense *dense;
  guint64 first_step;
  gsize run, count, per_task; /* in samples */
  GstImgWalk walk;
  gboolean as_stored;
  guint8 *data;
} Reading;

static gboolean
fetch_run (
    const Dense *self, Scratch *scratch, guint64 start, gpointer data, gsize bytes, GError **error)
{
  if (bytes >= SHORT_RUN_BYTES || self->outer == 1)
    return gst_img_input_read (self->input, start, data, bytes, error);

  if (start < scratch->window_start || start + bytes > scratch->window_end) {
    gsize size = MIN (WINDOW_BYTES, self->input->size - start);
    scratch->window_start = scratch->window_end = start;
    if (!gst_img_input_read (self->input, start, scratch->window, size, error))
      return FALSE;
    scratch->window_end += size;
  }
  memcpy (data, scratch->window + (start - scratch->window_start), bytes);
  return TRUE;
}

/* Samples first .. first + count - 1, as they are stored. */
static gboolean
fetch (const Reading *reading, Scratch *scratch, gsize first, gsize count, guint8 *data,
    GError **error)
{
  const Dense *self = reading->dense;
  const gsize width = self->storage.encoding.bytes;
  gsize outer = first / reading->run, within = first % reading->run;

  for (gsize done = 0; done < count; outer++, within = 0) {
    const guint64 sample =
        (outer * self->parent.reader.steps + reading->first_step) * self->inner + within;
    const gsize run = MIN (reading->run - within, count - done);
    if (!fetch_run (self, scratch, self->storage.offset + sample * width, data + done * width,
            run * width, error))
      return FALSE;
    done += run;
  }
  return TRUE;
}

/* Both parts of a complex sample are scaled alike. */
IMG_VECTORISED static void
rescale (const GstImgStorage *storage, GstImgType type, gconstpointer restrict decoded,
    gfloat *restrict numbers, gsize count)
{
  const gdouble slope = storage->slope, intercept = storage->intercept;

  for (gsize i = 0; i < (type == GST_IMG_TYPE_COMPLEX64 ? 2 * count : count); i++) {
    const gdouble number = type == GST_IMG_TYPE_INT16 ? (gdouble) ((const gint16 *) decoded)[i]
                                                      : ((const gfloat *) decoded)[i];
    numbers[i] = (gfloat) (slope * number + intercept);
  }
}

static gboolean
convert_piece (const Reading *reading, Scratch *scratch, gsize first, gsize count, GError **error)
{
  const Dense *self = reading->dense;
  const gboolean is_scaled = self->storage.slope != 0;
  const GstImgType type =
      is_scaled ? gst_img_encoding_type (self->storage.encoding) : self->whole->type;
  const gboolean is_straight = gst_img_walk_is_straight (&reading->walk);
  gpointer room = is_scaled ? (gpointer) scratch->stored : scratch->decoded;
  gpointer result = is_straight ? reading->data + first * reading->walk.sample_bytes : room;

  if (!fetch (reading, scratch, first, count, (guint8 *) scratch->stored, error))
    return FALSE;
  if (!gst_img_decode (self->storage.encoding, scratch->stored, type,
          is_scaled ? scratch->decoded : result, count))
    return gst_img_fail_format (error,
        "%s does not match its sidecar, which says that every sample is %s", self->input->path,
        gst_img_type_name (type));
  if (is_scaled)
    rescale (&self->storage, type, scratch->decoded, result, count);
  if (!is_straight) {
    GstImgWalk walk = reading->walk;
    gst_img_walk_seek (&walk, first);
    gst_img_walk_scatter (&walk, reading->data, result, count);
  }
  return TRUE;
}

static gboolean
read_share (gpointer data, gsize index, guint worker, GError **error)
{
  const Reading *reading = data;
  Scratch **scratch = &reading->dense->scratch[worker];
  const gsize first = index * reading->per_task;
  const gsize end = MIN (first + reading->per_task, reading->count);

  if (!*scratch)
    *scratch = g_new0 (Scratch, 1);
  if (reading->as_stored)
    return fetch (reading, *scratch, first, end - first,
        reading->data + first * reading->walk.sample_bytes, error);
  for (gsize done = first; done < end; done += PIECE_SAMPLES)
    if (!convert_piece (reading, *scratch, done, MIN (PIECE_SAMPLES, end - done), error))
      return FALSE;
  return TRUE;
}

static gboolean
read_steps (GstImgReader *reader, guint64 first, gsize count, gpointer data, GError **error)
{
  Dense *self = (Dense *) reader;
  GstImgInfo range = *self->whole;
  Reading reading = { self, first, count * self->inner, count * self->inner * self->outer,
    .data = data };

  if (self->time >= 0)
    range.axes[self->time].size = count;
  gst_img_walk_init (&reading.walk, &range, &self->storage.places, self->time);
  reading.as_stored = gst_img_walk_is_straight (&reading.walk) && self->storage.slope == 0 &&
      gst_img_encoding_is_native (self->storage.encoding, range.type);
  reading.per_task = gst_img_input_is_shareable (self->input)
      ? GST_IMG_PIECE_BYTES / self->storage.encoding.bytes
      : reading.count;
  return gst_img_parallel (
      gst_img_count_pieces (reading.count, reading.per_task), read_share, &reading, error);
}

static gboolean
read_remainders (GstImgReader *reader, guint64 step, gpointer data, GError **error)
{
  GstImgEncoding *encoding = &((Dense *) reader)->storage.encoding;

  encoding->as_remainder = TRUE;
  const gboolean done = read_steps (reader, step, 1, data, error);
  encoding->as_remainder = FALSE;
  return done;
}

gboolean
gst_img_block_read (GstImgReader *reader, guint64 step, gpointer data, GError **error)
{
  GstImgBlockReader *self = (GstImgBlockReader *) reader;
  gsize bytes = gst_img_info_bytes (reader->info);

  if (gst_img_info_is_variable (reader->info))
    return TRUE;
  if (!self->block)
    return self->read_steps (reader, step, 1, data, error);

  if (step < self->first || step >= self->end) {
    self->first = self->end = step - step % self->capacity;
    gsize count = MIN (self->capacity, reader->steps - self->first);
    if (!self->read_steps (reader, self->first, count, self->block, error))
      return FALSE;
    self->end += count;
  }
  gst_img_parallel_copy (data, self->block + (step - self->first) * bytes, bytes);
  return TRUE;
}

static void
dense_close (GstImgReader *reader)
{
  Dense *self = (Dense *) reader;

  gst_img_input_free (self->input);
  gst_img_info_free (self->whole);
  free (self->parent.block);
  for (gsize i = 0; i < G_N_ELEMENTS (self->scratch); i++)
    g_free (self->scratch[i]);
}

static gboolean
check_filled (const GstImgInfo *whole, const gchar *path, GError **error)
{
  g_autofree gchar *sizes = gst_img_dense_sizes (whole, " x ");

  for (guint i = 0; i < whole->rank; i++) {
    if (whole->axes[i].size == 0 && (i > 0 || !gst_img_axis_may_vary (whole->axes[i].name)))
      return gst_img_fail_format (
          error, "%s holds an empty array (%s); expected at least one sample", path, sizes);
  }
  return TRUE;
}

static gboolean
check_size (const Dense *self, GError **error)
{
  const GstImgInfo *whole = self->whole;
  const gchar *path = self->input->path;
  g_autofree gchar *sizes = gst_img_dense_sizes (whole, " x ");
  guint64 needed = self->storage.encoding.bytes;
  guint64 present = self->input->size - self->storage.offset;

  if (!check_filled (whole, path, error))
    return FALSE;
  for (guint i = 0; i < whole->rank; i++) {
    if (!g_uint64_checked_mul (&needed, needed, whole->axes[i].size))
      return gst_img_fail_format (error, "The sizes of %s (%s) exceed any file", path, sizes);
  }
  if (needed != present)
    return gst_img_fail_format (error,
        "%s is %s: it has %" G_GUINT64_FORMAT " bytes of samples; expected %" G_GUINT64_FORMAT
        " for sizes %s",
        path, present < needed ? "truncated" : "longer than its header says", present, needed,
        sizes);
  return TRUE;
}

/* Caps can state a cloud of no points only as one of varying size. */
static gboolean
measure_empty (GstImgReader *reader, guint64 step, gsize *bytes, GError **error)
{
  *bytes = 0;
  return TRUE;
}

gboolean
gst_img_dense_describe_steps (
    GstImgReader *reader, const GstImgInfo *whole, const gchar *path, GError **error)
{
  GstImgInfo *step = reader->info = gst_img_info_copy (whole);
  gint time = gst_img_info_find (whole, "time");

  if (!check_filled (whole, path, error))
    return FALSE;
  reader->steps = gst_img_info_size (whole, "time");
  if (time >= 0)
    gst_img_info_remove_axes (step, (guint) time, (guint) time + 1);
  if (step->rank == 0 || gst_img_info_find (step, "time") >= 0)
    return gst_img_fail_settings (
        error, "The axes of %s must name time at most once, and one other axis", path);
  if (!gst_img_info_validate (step, error)) {
    g_prefix_error (error, "%s: ", path);
    return FALSE;
  }
  if (gst_img_info_is_variable (step))
    reader->measure = measure_empty;
  return TRUE;
}

GstImgReader *
gst_img_dense_open (
    GstImgInput *input, GstImgInfo *whole, const GstImgStorage *storage, GError **error)
{
  Dense *self = g_new0 (Dense, 1);
  g_autoptr (GstImgReader) reader = &self->parent.reader;

  self->input = input;
  self->whole = whole;
  self->storage = *storage;
  self->parent.read_steps = read_steps;
  reader->read = gst_img_block_read;
  reader->close = dense_close;
  if (gst_img_encoding_is_wide (storage->encoding) && storage->slope == 0)
    reader->read_remainders = read_remainders;
  if (!check_size (self, error) ||
      !gst_img_dense_describe_steps (reader, whole, input->path, error))
    return NULL;

  self->time = gst_img_info_find (whole, "time");
  guint place = self->time >= 0 ? storage->places.of[self->time] : GST_IMG_MAX_RANK;
  self->inner = gst_img_places_count (&storage->places, whole, 0, place);
  self->outer = gst_img_places_count (&storage->places, whole, place + 1, GST_IMG_MAX_RANK);

  gsize bytes = gst_img_info_bytes (reader->info);
  self->parent.capacity = MIN (BLOCK_BYTES / bytes, reader->steps);
  if (self->outer > 1 && self->inner * storage->encoding.bytes < SHORT_RUN_BYTES &&
      self->parent.capacity > 1)
    self->parent.block = gst_img_host_alloc (self->parent.capacity * bytes);
  return g_steal_pointer (&reader);
}

gboolean
gst_img_dense_name_axes (
    GstImgInfo *whole, const gchar *axes, const gchar *origin, const gchar *path, GError **error)
{
  if (!axes)
    return TRUE;

  g_auto (GStrv) names = g_strsplit (axes, ":", -1);
  guint count = g_strv_length (names);

  if (count != whole->rank) {
    g_autofree gchar *sizes = gst_img_dense_sizes (whole, " x ");
    gst_img_fail_settings (error, "%s names %u axes (%s), but %s has %u (%s)", origin, count, axes,
        path, whole->rank, sizes);
    /* The property does not mend a sidecar. */
    return g_str_has_suffix (origin, ".json") ? FALSE
                                              : gst_img_error_ask_for_axes (error, whole->rank);
  }
  for (guint i = 0; i < count; i++)
    whole->axes[i].name = g_intern_string (g_strstrip (names[i]));
  return TRUE;
}

gchar *
gst_img_dense_sizes (const GstImgInfo *whole, const gchar *separator)
{
  GString *text = g_string_new (NULL);
  for (guint i = 0; i < whole->rank; i++)
    g_string_append_printf (text, "%s%zu", i ? separator : "", whole->axes[i].size);
  return g_string_free (text, FALSE);
}
