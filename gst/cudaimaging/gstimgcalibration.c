/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "gst/cudaimaging/gstimgcalibration.h"

#define MOST_FRAMES 64
#define MOST_SLICES 65536
/* The FFT of images leaves rounding errors, not zeros, where nothing was acquired. */
#define ROUNDING_FLOOR 1e-13

typedef struct {
  GstImgLines *result;
  GstImgLines *seen; /* the last calibration lines */
  gboolean is_settled, is_from_lines;
  GstImgCentre *centre; /* of the frames so far, until it is settled */
} Slice;

static void
slice_free (gpointer data)
{
  Slice *slice = data;

  gst_img_lines_unref (slice->result);
  gst_img_lines_unref (slice->seen);
  g_clear_pointer (&slice->centre, gst_img_centre_free);
  g_free (slice);
}

void
gst_img_calibration_clear (GstImgCalibration *self)
{
  g_clear_pointer (&self->slices, g_ptr_array_unref);
  *self = (GstImgCalibration){ 0 };
}

static gboolean
is_same_scan (const GstImgCalibration *self, const GstImgCalibration *other)
{
  return self->settings.size == other->settings.size &&
      self->settings.frames == other->settings.frames && self->is_kspace == other->is_kspace &&
      self->layout.coils == other->layout.coils && self->slots == other->slots &&
      memcmp (&self->lengths, &other->lengths, sizeof self->lengths) == 0;
}

static ImgFft *
plan_fft (const GstImgCalibration *self, ImgExec *exec)
{
  ImgFftParams params = {
    .entries = self->layout.coils, .rank = 3, .direction = IMG_FFT_FORWARD, .centered = true
  };

  for (guint axis = 0; axis < 3; axis++)
    params.axes[axis] = (ImgFftAxis){ self->lengths.along[axis], self->window.along[axis], 1 };
  return img_fft_create (exec, &params);
}

gboolean
gst_img_calibration_prepare (GstImgCalibration *self, ImgExec *exec,
    GstImgCalibrationSettings settings, const GstImgInfo *in, gboolean is_kspace, GError **error)
{
  GstImgCalibration next = { settings, is_kspace, .measurement = self->measurement };

  if (!gst_img_coil_layout_init (&next.layout, in, GST_IMG_TYPE_COMPLEX64, error))
    return FALSE;
  const gchar *time = gst_img_info_find (in, "time") >= 0 ? "time" : "frame";
  next.slots = gst_img_info_size (in, "slice");
  next.slot_step = gst_img_coil_layout_step (&next.layout, in, "slice");
  next.frames = gst_img_info_size (in, time);
  next.frame_step = gst_img_coil_layout_step (&next.layout, in, time);
  next.lengths = gst_img_extent_of (in, next.layout.batch_rank);
  for (guint axis = 0; axis < 3; axis++)
    next.window.along[axis] = MIN (next.lengths.along[axis], (gsize) settings.size);
  next.slices = is_same_scan (self, &next) ? g_steal_pointer (&self->slices)
                                           : g_ptr_array_new_with_free_func (slice_free);
  gst_img_calibration_clear (self);
  *self = next;

  const gsize count = self->layout.coils * gst_img_extent_count (self->window);
  self->cropped = img_alloc (exec, count, sizeof (ImgComplex), "the middle of k-space");
  self->fetched = img_alloc_host (exec, count, sizeof (ImgComplex), "the middle of k-space");
  self->fft = is_kspace ? NULL : plan_fft (self, exec);
  return self->cropped && self->fetched && (is_kspace || self->fft);
}

/* Brings the middle of an entry's k-space to the host. */
static gboolean
fetch (const GstImgCalibration *self, const GstImgJob *job, gsize entry)
{
  const ImgComplex *in =
      (const ImgComplex *) job->in.data + entry * self->layout.coils * self->layout.pixels;
  ImgCropParams crop = { .entries = self->layout.coils };

  memcpy (crop.from, self->lengths.along, sizeof crop.from);
  memcpy (crop.to, self->window.along, sizeof crop.to);
  return (self->fft ? img_fft_run (job->exec, self->fft, in, self->cropped, crop.entries)
                    : IMG_TABLE (img_crop, job->exec)->run (job->exec, &crop, in, self->cropped)) &&
      img_download (job->exec, self->fetched, self->cropped, img_crop_count (&crop) * sizeof *in);
}

static gboolean
settle (Slice *slice, const GstImgCentre *centre, GError **error)
{
  GstImgLines *mean = gst_img_centre_take_mean (centre, error);

  if (!mean)
    return FALSE;
  gst_img_lines_unref (slice->result);
  slice->result = mean;
  slice->is_settled = TRUE;
  g_clear_pointer (&slice->centre, gst_img_centre_free);
  return TRUE;
}

/* Lines with too small a middle leave the slice to its data. */
static gboolean
use_lines (
    const GstImgCalibration *self, Slice *slice, gsize slot, GstImgLines *lines, GError **error)
{
  GstImgCoilLayout layout;

  if (!gst_img_coil_layout_init (&layout, lines->info, GST_IMG_TYPE_COMPLEX64, NULL) ||
      layout.coils != self->layout.coils || layout.entries != self->slots) {
    g_autofree gchar *held = gst_img_info_describe (lines->info);
    return gst_img_fail_layout (error,
        "The calibration lines are %s, but the data has %zu coils and %zu slices", held,
        self->layout.coils, self->slots);
  }
  g_autoptr (GstImgCentre) centre = gst_img_centre_new (layout.coils, self->window, error);
  if (!centre)
    return FALSE;

  gst_img_lines_unref (slice->seen);
  slice->seen = gst_img_lines_ref (lines);
  gst_img_centre_add (centre, lines->values + slot * layout.coils * layout.pixels,
      gst_img_extent_of (lines->info, layout.batch_rank), 0);
  slice->is_from_lines = gst_img_centre_check (centre, NULL);
  return !slice->is_from_lines || settle (slice, centre, error);
}

static gboolean
has_enough (const GstImgCalibration *self, const GstImgCentre *centre)
{
  const guint frames = gst_img_centre_frames (centre);

  return frames >= (guint) self->settings.frames &&
      (frames >= MOST_FRAMES || gst_img_centre_suffices (centre));
}

/* No more frames will be waited for. */
static gboolean
make_do (const GstImgCalibration *self, Slice *slice, const GstImgScan *scan, GError **error)
{
  /* Smooth images may have true zeros in their k-space, and are taken as they are. */
  if (!self->is_kspace && !gst_img_centre_check (slice->centre, NULL))
    gst_img_centre_add (slice->centre, self->fetched, self->window, -1);
  g_autoptr (GError) fault = NULL;
  if (gst_img_centre_check (slice->centre, &fault))
    return settle (slice, slice->centre, error);
  if (!slice->result)
    gst_img_fail_format (error, "%s%s", fault->message,
        scan->is_apart ? ". To average the frames of slices that come in turn, set "
                         "whole-steps=true on mrdparse"
                       : "");
  slice->is_settled = slice->result != NULL;
  g_clear_pointer (&slice->centre, gst_img_centre_free);
  return slice->is_settled;
}

/* Other batch axes than time give their first entry, as echoes would cancel in an average. */
static gboolean
use_data (const GstImgCalibration *self, Slice *slice, gsize slot, const GstImgJob *job,
    gboolean *hold, GError **error)
{
  if (!slice->centre)
    slice->centre = gst_img_centre_new (self->layout.coils, self->window, error);
  if (!slice->centre)
    return FALSE;

  const gboolean is_skipped =
      (job->was_held || job->in.scan->is_later_echo) && gst_img_centre_frames (slice->centre) > 0;
  for (gsize i = 0; !is_skipped && i < self->frames && !has_enough (self, slice->centre); i++) {
    if (!fetch (self, job, slot * self->slot_step + i * self->frame_step))
      return FALSE;
    gst_img_centre_add (
        slice->centre, self->fetched, self->window, self->is_kspace ? 0 : ROUNDING_FLOOR);
  }
  if (gst_img_centre_frames (slice->centre) == 0)
    return TRUE;
  if (job->was_held || has_enough (self, slice->centre))
    return (!is_skipped || fetch (self, job, slot * self->slot_step)) &&
        make_do (self, slice, job->in.scan, error);
  *hold = TRUE;
  return TRUE;
}

gboolean
gst_img_calibration_take (
    GstImgCalibration *self, const GstImgJob *job, gboolean *hold, GError **error)
{
  const GstImgScan *scan = job->in.scan;

  if (scan->slice >= MOST_SLICES)
    return gst_img_fail_format (
        error, "A buffer is of slice %u; expected one under %d", scan->slice, MOST_SLICES);
  if (scan->measurement != self->measurement)
    g_ptr_array_set_size (self->slices, 0);
  self->measurement = scan->measurement;
  while (self->slices->len < scan->slice + self->slots)
    g_ptr_array_add (self->slices, g_new0 (Slice, 1));

  for (gsize slot = 0; slot < self->slots; slot++) {
    Slice *slice = self->slices->pdata[scan->slice + slot];

    if (scan->calibration && scan->calibration != slice->seen &&
        !use_lines (self, slice, slot, scan->calibration, error))
      return FALSE;
    if (!slice->is_settled && !use_data (self, slice, slot, job, hold, error))
      return FALSE;
  }
  return TRUE;
}

gboolean
gst_img_calibration_can_make_do (const GstImgCalibration *self)
{
  gboolean is_waiting = FALSE;

  for (guint i = 0; i < gst_img_calibration_count (self); i++) {
    const GstImgCentre *centre = ((const Slice *) self->slices->pdata[i])->centre;

    if (!centre || gst_img_centre_frames (centre) == 0)
      continue;
    if (!gst_img_centre_check (centre, NULL))
      return FALSE;
    is_waiting = TRUE;
  }
  return is_waiting;
}

void
gst_img_calibration_renew (GstImgCalibration *self)
{
  for (guint i = 0; i < gst_img_calibration_count (self); i++) {
    Slice *slice = self->slices->pdata[i];
    slice->is_settled &= slice->is_from_lines;
  }
}

void
gst_img_calibration_drop_frames (GstImgCalibration *self)
{
  for (guint i = 0; i < gst_img_calibration_count (self); i++)
    g_clear_pointer (&((Slice *) self->slices->pdata[i])->centre, gst_img_centre_free);
}

guint
gst_img_calibration_count (const GstImgCalibration *self)
{
  return self->slices ? self->slices->len : 0;
}

GstImgLines *
gst_img_calibration_get (const GstImgCalibration *self, guint slice)
{
  return ((const Slice *) self->slices->pdata[slice])->result;
}
