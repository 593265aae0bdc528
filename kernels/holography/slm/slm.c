/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The modulator's tables, and the order of its steps on either back end. */

#include "kernels/holography/slm/far.h"
#include "kernels/holography/slm/lens.h"

#include <limits.h>

struct ImgSlm {
  const ImgSlmTable *steps;
  ImgSlmPicture picture; /* but for its frame and channels */
  int colors;
  size_t samples; /* of one colour */
  ImgSlmChannel channels[IMG_SLM_MAX_COLORS];
  ImgSlmBand bands[IMG_SLM_MAX_COLORS];
  ImgSlmFused *fused; /* filters all colours, where it suits */
  ImgFftPlan *fft; /* or else this does; both are NULL if nothing is filtered */
  ImgComplex *work;
  ImgSlmMeter *meter;
  ImgSlmFit *fit; /* to encode by the optimised method */
  ImgFar *far; /* to encode a far field */
  ImgLens *lens; /* to decode one */

  /* What load() settled. */
  ImgComplex *loaded;
  float maximum;
};

static int
highest_passed (int size, double fraction)
{
  return (int) fmax (ceil (fraction * size / 2 - 1e-9) - 1, 0);
}

ImgSlmBand
img_slm_band (const int *size, const double *fractions)
{
  ImgSlmBand band = { .gain = (float) (1 / ((double) size[IMG_X] * size[IMG_Y])) };

  for (int axis = IMG_X; axis <= IMG_Y; axis++) {
    band.size[axis] = size[axis];
    band.high[axis] =
        fractions[axis] >= 1 ? size[axis] : highest_passed (size[axis], fractions[axis]);
    band.low[axis] = -band.high[axis];
  }
  return band;
}

/* The single sideband lies on the carrier's side, so that the tilt takes it away from its twin. */
static ImgSlmBand
make_band (const ImgSlmParams *params, const ImgSlmColorParams *color)
{
  ImgSlmBand band = img_slm_band (params->size, color->band);

  if (params->method == IMG_SLM_SINGLE_SIDEBAND) {
    const int edge = highest_passed (params->size[IMG_Y], color->band[IMG_Y]);

    band.low[IMG_Y] = color->carrier[IMG_Y] < 0 ? -edge : 1;
    band.high[IMG_Y] = color->carrier[IMG_Y] < 0 ? -1 : edge;
  }
  return band;
}

static bool
passes_all (const ImgSlmBand *band)
{
  return band->high[IMG_X] == band->size[IMG_X] && band->high[IMG_Y] == band->size[IMG_Y];
}

/* The drive for which a table gives `level`, or the nearer end. */
static float
invert (const float *table, int entries, float level)
{
  const bool rises = table[entries - 1] > table[0];
  int low = 0, high = entries - 1;

  while (high - low > 1) {
    const int middle = (low + high) / 2;

    if ((table[middle] <= level) == rises)
      low = middle;
    else
      high = middle;
  }
  const float part = img_clamp ((level - table[low]) / (table[high] - table[low]), 0, 1);
  return ((float) low + part) / (float) (entries - 1);
}

static const float *
make_response (ImgExec *exec, const ImgSlmColorParams *color, int depth)
{
  const size_t levels = (size_t) 1 << depth;
  float *drives = img_alloc_host (exec, levels, sizeof *drives, "the modulator's response");
  if (!drives)
    return NULL;

  for (size_t level = 0; level < levels; level++)
    drives[level] = color->table ? invert (color->table, color->entries, (float) level)
                                 : (float) ((double) level / color->full_level);
  const float *response =
      img_alloc_copy (exec, drives, levels, sizeof *drives, "the modulator's response");
  img_free (exec, drives);
  return response;
}

static const float *
make_correction (ImgExec *exec, const float *turns, size_t count)
{
  if (turns)
    return img_alloc_copy (exec, turns, count, sizeof *turns, "the correction");

  float *zeros = img_alloc (exec, count, sizeof *zeros, "the correction");
  return zeros && img_zero (exec, zeros, count * sizeof *zeros) ? zeros : NULL;
}

static bool
make_channel (ImgExec *exec, const ImgSlmParams *params, int index, ImgSlmChannel *channel)
{
  const ImgSlmColorParams *color = &params->color[index];
  const size_t width = params->size[IMG_X], rows = color->correction ? params->size[IMG_Y] : 1;
  const float line[] = { 0, (float) color->full_level };
  const bool wraps = !color->table && img_slm_shows_phase (params->method);

  for (int axis = IMG_X; axis <= IMG_Y; axis++)
    channel->carrier[axis] = (uint32_t) llrint (color->carrier[axis] * 0x1p31);
  channel->correction = make_correction (exec, color->correction, rows * width);
  channel->correction_stride = color->correction ? width : 0;
  channel->steps = color->table ? color->entries - 1 : 1;
  channel->table = img_alloc_copy (exec, color->table ? color->table : line,
      (size_t) channel->steps + 1, sizeof (float), "the table of levels");
  channel->wrap = wraps ? (int) ceil (color->full_level) : INT_MAX;
  channel->response = make_response (exec, color, params->pixel.depth);
  return channel->correction && channel->table && channel->response;
}

static bool
make_optics (ImgExec *exec, const ImgSlmParams *params, bool optimises, ImgSlm *self)
{
  if (optimises) {
    self->fit = img_slm_fit_create (exec, params, self->work, self->fft, self->fused);
    if (!self->fit)
      return false;
  }
  if (params->optics == IMG_SLM_FAR && optimises)
    self->far = img_far_create (exec, params, self->fit);
  else if (params->optics == IMG_SLM_FAR)
    self->lens = img_lens_create (exec, params);
  return params->optics == IMG_SLM_NEAR || self->far || self->lens;
}

static bool
plan_filter (ImgExec *exec, const ImgSlmParams *params, ImgSlm *self)
{
  const ImgFftPlanParams plane = { 2, { params->size[IMG_Y], params->size[IMG_X] }, 1 };

  if (params->optics == IMG_SLM_NEAR && self->steps->plan_fused &&
      !self->steps->plan_fused (exec, params->size, &self->fused))
    return false;
  if (!self->fused)
    self->fft = img_fft_plan_create (exec, &plane);
  return self->fused || self->fft;
}

ImgSlm *
img_slm_create (ImgExec *exec, const ImgSlmParams *params)
{
  ImgSlm *self = img_alloc_host (exec, 1, sizeof *self, "the modulator");
  if (!self)
    return NULL;

  const int width = params->size[IMG_X], height = params->size[IMG_Y];
  const bool is_optimised = params->method == IMG_SLM_OPTIMIZED;
  const bool optimises = is_optimised && params->encodes;
  bool filters = optimises;
  self->steps = IMG_TABLE (img_slm, exec);
  self->picture = (ImgSlmPicture){ is_optimised ? IMG_SLM_PHASE : params->method, { width, height },
    params->pixel };
  self->colors = params->colors;
  self->samples = (size_t) width * height;
  for (int color = 0; color < params->colors; color++) {
    if (!make_channel (exec, params, color, &self->channels[color]))
      return NULL;
    self->bands[color] = make_band (params, &params->color[color]);
    filters |= !passes_all (&self->bands[color]);
  }

  if (filters && !plan_filter (exec, params, self))
    return NULL;
  self->work = img_alloc (exec, self->colors * self->samples, sizeof *self->work, "the field");
  self->meter = img_alloc (exec, 1, sizeof *self->meter, "the brightness");
  return self->work && self->meter && make_optics (exec, params, optimises, self) &&
          img_slm_reset (exec, self)
      ? self
      : NULL;
}

bool
img_slm_reset (ImgExec *exec, ImgSlm *self)
{
  return img_zero (exec, self->meter, sizeof *self->meter) &&
      (!self->fit || img_slm_fit_reset (exec, self->fit));
}

bool
img_slm_filter (
    ImgExec *exec, ImgFftPlan *fft, const ImgSlmBand *band, const ImgComplex *in, ImgComplex *out)
{
  return img_fft_plan_run (exec, fft, in, out, IMG_FFT_FORWARD) &&
      IMG_TABLE (img_slm, exec)->mask (exec, band, out) &&
      img_fft_plan_run (exec, fft, out, out, IMG_FFT_INVERSE);
}

bool
img_slm_load (ImgExec *exec, ImgSlm *self, const void *field, const ImgSlmOptions *options)
{
  self->loaded = self->fft || self->fused ? self->work : (ImgComplex *) field;
  self->maximum = options->maximum;
  if (self->far)
    return img_far_run (exec, self->far, field, options);

  if (self->fused &&
      !self->steps->filter_fused (exec, self->fused, self->bands, self->colors, field, self->work))
    return false;
  /* One colour at a time, which then stays in the cache from step to step. */
  for (int color = 0; self->fft && color < self->colors; color++) {
    const ImgComplex *in = (const ImgComplex *) field + color * self->samples;
    ImgComplex *plane = self->work + color * self->samples;

    if (!self->steps->clean (exec, in, plane, self->samples) ||
        !img_slm_filter (exec, self->fft, &self->bands[color], plane, plane))
      return false;
  }
  if (self->fit)
    return img_slm_fit_run (exec, self->fit, options);
  return options->maximum > 0 || self->picture.method == IMG_SLM_PHASE ||
      self->steps->meter (exec, self->loaded, self->colors * self->samples, self->meter);
}

static ImgSlmPicture
make_picture (const ImgSlm *self, const ImgSlmFrame *frame, ImgComplex *field)
{
  ImgSlmPicture picture = self->picture;

  picture.frame = *frame;
  for (int i = 0; i < frame->count; i++) {
    ImgSlmChannel *channel = &picture.channels[i];

    *channel = self->channels[frame->first + i];
    channel->field = field + (frame->first + i) * self->samples;
    channel->shift = picture.pixel.shifts[i];
    for (int other = 0; other < 3; other++)
      if (other == i || frame->count == 1)
        channel->spread |= (uint64_t) 1 << picture.pixel.shifts[other];
  }
  return picture;
}

bool
img_slm_show (ImgExec *exec, ImgSlm *self, const ImgSlmFrame *frame)
{
  const ImgSlmPicture picture = make_picture (self, frame, self->loaded);

  return self->steps->encode (exec, &picture, self->meter, self->maximum);
}

bool
img_slm_read (ImgExec *exec, ImgSlm *self, const ImgSlmFrame *frame)
{
  const ImgSlmPicture picture = make_picture (self, frame, self->work);

  return self->steps->decode (exec, &picture);
}

bool
img_slm_replay (ImgExec *exec, ImgSlm *self, ImgComplex *field)
{
  if (self->fused)
    return self->steps->filter_fused (
        exec, self->fused, self->bands, self->colors, self->work, field);

  for (int color = 0; color < self->colors; color++) {
    const ImgComplex *in = self->work + color * self->samples;
    ImgComplex *out = field + color * self->samples;

    if (!(self->fft ? img_slm_filter (exec, self->fft, &self->bands[color], in, out)
                    : img_copy (exec, out, in, self->samples * sizeof *out)) ||
        (self->lens && !img_lens_run (exec, self->lens, color, out)))
      return false;
  }
  return true;
}
