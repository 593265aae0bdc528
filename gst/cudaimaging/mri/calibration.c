/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "gst/cudaimaging/mri/calibration.h"

#include "gst/cudaimaging/mri/centralsamples.h"
#include "kernels/num/crop/crop.h"

#define MAX_FRAMES 64
/* The FFT of images leaves rounding errors, not zeros, where nothing was acquired. */
#define ROUNDING_FLOOR 1e-13
/* The fewest samples along an axis that are of use, and that make further frames needless. */
#define MIN_EXTENT 6
#define MIN_SINGLE_FRAME_EXTENT 12

/* Sums the middle of one slice's k-space over frames. The calibration region is the fully sampled
 * part of that. */
typedef struct {
  gsize coils;
  GstImgExtent extent;
  gdouble (*sums)[2]; /* [coils][z][y][x] */
  guint *counts; /* [z][y][x] */
  guint frames;
  gboolean has_grown; /* the last frame had a sample that the earlier ones lacked */
  GstImgCentralSamples *scattered; /* non-Cartesian frames, until they become the sums */
} Region;

static void
region_free (Region *region)
{
  g_free (region->sums);
  g_free (region->counts);
  g_clear_pointer (&region->scattered, gst_img_central_samples_free);
  g_free (region);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Region, region_free)

static Region *
region_new (gsize coils, GstImgExtent extent, GError **error)
{
  g_autoptr (Region) region = g_new (Region, 1);
  const gsize count = gst_img_extent_count (extent);

  *region = (Region){ coils, extent, g_try_malloc0_n (coils * count, sizeof *region->sums),
    g_try_new0 (guint, count) };
  if (region->sums && region->counts)
    return g_steal_pointer (&region);
  gst_img_fail_memory (error, "There is no room for %zu calibration samples", coils * count);
  return NULL;
}

/* The indexing of the middle of `whole`, for one coil. */
static ImgCropParams
central_crop (GstImgExtent whole, GstImgExtent part)
{
  ImgCropParams crop = { .entries = 1 };

  for (guint axis = 0; axis < 3; axis++) {
    crop.from[axis] = whole.along[axis];
    crop.to[axis] = MIN (whole.along[axis], part.along[axis]);
  }
  return crop;
}

static gdouble
power_of (const ImgComplex *sample, gsize coils, gsize step)
{
  gdouble power = 0;

  for (gsize i = 0; i < coils * step; i += step)
    power += (gdouble) sample[i].re * sample[i].re + (gdouble) sample[i].im * sample[i].im;
  return power;
}

/* Adds a frame, [coils][z][y][x] of any extent, unless it is blank or not finite. A sample was
 * acquired if its power over the coils exceeds `floor` times the largest. */
static void
region_add (Region *region, const ImgComplex *values, GstImgExtent extent, gdouble floor)
{
  const ImgCropParams from = central_crop (extent, region->extent);
  const ImgCropParams to = central_crop (region->extent, extent);
  const gsize from_step = gst_img_extent_count (extent);
  const gsize to_step = gst_img_extent_count (region->extent);
  gdouble peak = 0;

  for (gsize i = 0; i < img_crop_count (&from); i++) {
    const gdouble power = power_of (values + img_crop_source (&from, i), region->coils, from_step);
    if (!isfinite (power))
      return;
    peak = MAX (peak, power);
  }
  if (peak == 0)
    return;

  region->frames++;
  region->has_grown = FALSE;
  for (gsize i = 0; i < img_crop_count (&from); i++) {
    const ImgComplex *sample = values + img_crop_source (&from, i);
    const gsize place = img_crop_source (&to, i);

    if (power_of (sample, region->coils, from_step) <= floor * peak)
      continue;
    region->has_grown |= region->counts[place]++ == 0;
    for (gsize coil = 0; coil < region->coils; coil++) {
      region->sums[coil * to_step + place][0] += sample[coil * from_step].re;
      region->sums[coil * to_step + place][1] += sample[coil * from_step].im;
    }
  }
}

static gboolean
is_fully_sampled (const Region *region, GstImgExtent part)
{
  const ImgCropParams crop = central_crop (region->extent, part);

  for (gsize i = 0; i < img_crop_count (&crop); i++)
    if (region->counts[img_crop_source (&crop, i)] == 0)
      return FALSE;
  return TRUE;
}

/* Grows a box from k = 0, along each axis in turn, for as long as it has no gap. */
static GstImgExtent
find_fully_sampled (const Region *region)
{
  GstImgExtent full = { { 1, 1, 1 } };

  if (is_fully_sampled (region, region->extent))
    return region->extent;
  for (gboolean grows = TRUE; grows;) {
    grows = FALSE;
    for (guint axis = 0; axis < 3; axis++) {
      GstImgExtent wider = full;
      if (++wider.along[axis] <= region->extent.along[axis] && is_fully_sampled (region, wider)) {
        full = wider;
        grows = TRUE;
      }
    }
  }
  return full;
}

static gboolean
is_at_least (const Region *region, GstImgExtent full, gsize size)
{
  for (guint axis = 0; axis < 3; axis++)
    if (full.along[axis] < MIN (size, region->extent.along[axis]))
      return FALSE;
  return TRUE;
}

/* Whether more frames are unlikely to enlarge the fully sampled part. */
static gboolean
region_is_complete (const Region *region)
{
  const gsize later = region->has_grown ? G_MAXSIZE : MIN_EXTENT;

  return region->frames > 0 &&
      is_at_least (region, find_fully_sampled (region),
          region->frames == 1 && !region->scattered ? MIN_SINGLE_FRAME_EXTENT : later);
}

static gboolean
region_check (const Region *region, GError **error)
{
  const GstImgExtent full = find_fully_sampled (region);

  if (region->frames > 0 && is_at_least (region, full, MIN_EXTENT))
    return TRUE;
  g_autofree gchar *depth =
      region->extent.along[0] > 1 ? g_strdup_printf ("%zu x ", full.along[0]) : g_strdup ("");
  return gst_img_fail_format (error,
      "The fully sampled middle of k-space is %s%zu x %zu after %u frames, and no calibration "
      "lines make up for it; calibration takes %d samples along each axis",
      depth, full.along[1], full.along[2], region->frames, MIN_EXTENT);
}

static GstImgLines *
region_average (const Region *region, GError **error)
{
  const ImgCropParams crop = central_crop (region->extent, find_fully_sampled (region));
  const gsize from_step = gst_img_extent_count (region->extent), to_step = img_crop_count (&crop);
  const gsize sizes[] = { region->coils, crop.to[0], crop.to[1], crop.to[2] };
  GstImgLines *mean = gst_img_lines_new ("coil:z:y:x", sizes, error);

  for (gsize i = 0; mean && i < to_step; i++) {
    const gsize place = img_crop_source (&crop, i);
    const guint count = MAX (region->counts[place], 1);

    for (gsize coil = 0; coil < region->coils; coil++) {
      const gdouble *sum = region->sums[coil * from_step + place];
      mean->values[coil * to_step + i] =
          img_complex ((gfloat) (sum[0] / count), (gfloat) (sum[1] / count));
    }
  }
  return mean;
}

typedef struct {
  GstImgLines *result;
  GstImgLines *last_lines;
  gboolean is_final, is_from_lines;
  Region *region; /* of the frames so far, until the result is final */
} Slice;

static void
slice_clear (gpointer data)
{
  Slice *slice = data;

  gst_img_lines_unref (slice->result);
  gst_img_lines_unref (slice->last_lines);
  g_clear_pointer (&slice->region, region_free);
}

static Slice *
slice_at (const GstImgCalibration *self, guint slice)
{
  return gst_img_slices_get (self->slices, slice);
}

void
gst_img_calibration_clear (GstImgCalibration *self)
{
  g_clear_pointer (&self->slices, gst_img_slices_free);
  *self = (GstImgCalibration){ 0 };
}

static gboolean
has_same_layout (const GstImgCalibration *self, const GstImgCalibration *other)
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
  GstImgCalibration next = { settings, is_kspace };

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
  next.slices = has_same_layout (self, &next) ? g_steal_pointer (&self->slices)
                                              : gst_img_slices_new (sizeof (Slice), slice_clear);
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
  ImgCropParams crop = central_crop (self->lengths, self->window);

  crop.entries = self->layout.coils;
  return (self->fft ? img_fft_run (job->exec, self->fft, in, self->cropped, crop.entries)
                    : IMG_TABLE (img_crop, job->exec)->run (job->exec, &crop, in, self->cropped)) &&
      img_download (job->exec, self->fetched, self->cropped, img_crop_count (&crop) * sizeof *in);
}

static gsize
count_known (const Region *region)
{
  gsize known = 0;

  for (gsize i = 0; i < gst_img_extent_count (region->extent); i++)
    known += region->counts[i] > 0;
  return known;
}

static gboolean
add_scattered (const GstImgCalibration *self, Region *region, const GstImgJob *job, gsize entry)
{
  const gsize count = job->in.size / sizeof (ImgComplex) / self->layout.entries;
  const gsize known = count_known (region);
  ImgComplex *samples = img_alloc_host (job->exec, count, sizeof *samples, "a frame's samples");
  const gboolean is_fetched = samples &&
      img_download (job->exec, samples, (const ImgComplex *) job->in.data + entry * count,
          count * sizeof *samples);

  if (!region->scattered)
    region->scattered = gst_img_central_samples_new (region->coils, self->lengths, self->window,
        gst_img_trajectory_use_layout (self->trajectories)->nufft.size);
  if (is_fetched &&
      gst_img_central_samples_add (region->scattered,
          gst_img_trajectory_use_get (self->trajectories, entry), samples, count / region->coils,
          region->counts)) {
    region->frames++;
    region->has_grown = count_known (region) > known;
  }
  img_free (job->exec, samples);
  return is_fetched;
}

static gboolean
regrid_scattered (const GstImgCalibration *self, Region *region, ImgExec *exec)
{
  if (!gst_img_central_samples_regrid (region->scattered, exec, self->fetched))
    return FALSE;
  for (gsize i = 0; i < region->coils * gst_img_extent_count (region->extent); i++) {
    region->sums[i][0] = self->fetched[i].re;
    region->sums[i][1] = self->fetched[i].im;
  }
  return TRUE;
}

static gboolean
add_frame (const GstImgCalibration *self, Region *region, const GstImgJob *job, gsize entry)
{
  if (self->trajectories)
    return add_scattered (self, region, job, entry);
  if (!fetch (self, job, entry))
    return FALSE;
  region_add (region, self->fetched, self->window, self->is_kspace ? 0 : ROUNDING_FLOOR);
  return TRUE;
}

static gboolean
take_average (Slice *slice, const Region *region, GError **error)
{
  GstImgLines *mean = region_average (region, error);

  if (!mean)
    return FALSE;
  gst_img_lines_unref (slice->result);
  slice->result = mean;
  slice->is_final = TRUE;
  g_clear_pointer (&slice->region, region_free);
  return TRUE;
}

/* Lines whose fully sampled middle is too small are ignored, and the slice's data is used. */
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
  g_autoptr (Region) region = region_new (layout.coils, self->window, error);
  if (!region)
    return FALSE;

  gst_img_lines_unref (slice->last_lines);
  slice->last_lines = gst_img_lines_ref (lines);
  region_add (region, lines->values + slot * layout.coils * layout.pixels,
      gst_img_extent_of (lines->info, layout.batch_rank), 0);
  slice->is_from_lines = region_check (region, NULL);
  return !slice->is_from_lines || take_average (slice, region, error);
}

static gboolean
has_enough_frames (const GstImgCalibration *self, const Region *region)
{
  return region->frames >= (guint) self->settings.frames &&
      (region->frames >= MAX_FRAMES || region_is_complete (region));
}

/* Uses the frames so far. If they are too few, an earlier result is kept. */
static gboolean
stop_waiting (const GstImgCalibration *self, Slice *slice, const GstImgScan *scan, GError **error)
{
  /* Smooth images may have true zeros in their k-space, and are taken as they are. */
  if (!self->is_kspace && !region_check (slice->region, NULL))
    region_add (slice->region, self->fetched, self->window, -1);
  g_autoptr (GError) fault = NULL;
  if (region_check (slice->region, &fault))
    return take_average (slice, slice->region, error);
  if (!slice->result)
    gst_img_fail_format (error, "%s%s", fault->message,
        scan->is_apart ? ". To average the frames of slices that come in turn, set "
                         "whole-steps=true on mrdparse"
            : scan->is_unnumbered
            ? ". Each file or array counts as a scan of its own. To average them as frames of one "
              "scan, stack them along a time axis, or set single-scan=true on arrayfilesrc"
            : "");
  slice->is_final = slice->result != NULL;
  g_clear_pointer (&slice->region, region_free);
  return slice->is_final;
}

/* Only time is averaged over. Other batch axes give their first entry, as echoes could cancel. */
static gboolean
use_data (const GstImgCalibration *self, Slice *slice, gsize slot, const GstImgJob *job,
    gboolean *hold, GError **error)
{
  if (!slice->region)
    slice->region = region_new (self->layout.coils, self->window, error);
  if (!slice->region)
    return FALSE;

  const gboolean is_skipped =
      (job->was_held || job->in.scan->is_later_echo) && slice->region->frames > 0;
  for (gsize i = 0; !is_skipped && i < self->frames && !has_enough_frames (self, slice->region);
       i++) {
    if (!add_frame (self, slice->region, job, slot * self->slot_step + i * self->frame_step))
      return FALSE;
  }
  if (slice->region->frames == 0)
    return TRUE;
  if (job->was_held || has_enough_frames (self, slice->region))
    return (self->trajectories ? regrid_scattered (self, slice->region, job->exec)
                               : !is_skipped || fetch (self, job, slot * self->slot_step)) &&
        stop_waiting (self, slice, job->in.scan, error);
  *hold = TRUE;
  return TRUE;
}

gboolean
gst_img_calibration_take (
    GstImgCalibration *self, const GstImgJob *job, gboolean *hold, GError **error)
{
  const GstImgScan *scan = job->in.scan;

  if (!gst_img_slices_add (self->slices, job->in.info, scan, error))
    return FALSE;
  /* After a discontinuity, what came from the data is found again if the frames to come allow. */
  for (guint i = 0; job->after_break && i < gst_img_slices_count (self->slices); i++)
    slice_at (self, i)->is_final &= slice_at (self, i)->is_from_lines;

  for (gsize slot = 0; slot < self->slots; slot++) {
    Slice *slice = slice_at (self, scan->slice + slot);

    if (scan->calibration && scan->calibration != slice->last_lines &&
        !use_lines (self, slice, slot, scan->calibration, error))
      return FALSE;
    if (!slice->is_final && !use_data (self, slice, slot, job, hold, error))
      return FALSE;
  }
  return TRUE;
}

/* Frames are never averaged with those of another scan. A mere discontinuity may be only a lost
 * frame, so there they wait on, unless they can be used as they are. */
gboolean
gst_img_calibration_must_release (const GstImgCalibration *self, GstBuffer *input)
{
  const gboolean is_other_scan =
      gst_img_slices_is_other_scan (self->slices, gst_img_buffer_get_scan (input));
  gboolean is_holding = FALSE;

  if (!is_other_scan && !GST_BUFFER_IS_DISCONT (input))
    return FALSE;
  for (guint i = 0; i < gst_img_slices_count (self->slices); i++) {
    const Region *region = slice_at (self, i)->region;

    if (!region || region->frames == 0)
      continue;
    if (!is_other_scan && !region_check (region, NULL))
      return FALSE;
    is_holding = TRUE;
  }
  return is_holding;
}

void
gst_img_calibration_drop_frames (GstImgCalibration *self)
{
  for (guint i = 0; i < gst_img_slices_count (self->slices); i++)
    g_clear_pointer (&slice_at (self, i)->region, region_free);
}

gboolean
gst_img_calibration_is_learning (const GstImgCalibration *self)
{
  for (guint i = 0; i < gst_img_slices_count (self->slices); i++)
    if (!slice_at (self, i)->is_final)
      return TRUE;
  return FALSE;
}

GstImgLines *
gst_img_calibration_get (const GstImgCalibration *self, guint slice)
{
  return slice_at (self, slice)->result;
}
