/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The order of the fit's steps, on either back end. */

#include "kernels/holography/slm/fit.h"

/* The ring outside the stop that is kept dark, so that a real stop need not be exact. */
#define GUARD 1.05

static uint32_t *
make_packed (ImgExec *exec, size_t count)
{
  uint32_t *packed = img_alloc (exec, count, sizeof *packed, "the modulator's phases");

  return packed && img_zero (exec, packed, count * sizeof *packed) ? packed : NULL;
}

/* The plane wave lies at 5/8 and 3/4 of the Nyquist frequency, where few of its products with the
 * field fall inside the stop. It has a whole number of periods, so none of its own light does. */
static void
choose_tilt (ImgSlmFit *self)
{
  const int *size = self->plane.size;
  const double periods[] = { round (size[IMG_X] * 5 / 16.0), round (size[IMG_Y] * 3 / 8.0) };

  for (int color = 0; color < self->colors; color++)
    if (periods[IMG_Y] <= self->guards[color].high[IMG_Y])
      return;
  for (int axis = IMG_X; axis <= IMG_Y; axis++)
    self->plane.tilt[axis] = (uint32_t) llrint (periods[axis] / size[axis] * 0x1p32);
}

ImgSlmFit *
img_slm_fit_create (ImgExec *exec, const ImgSlmParams *params, ImgComplex *fields, ImgFftPlan *fft,
    const ImgSlmFused *fused)
{
  ImgSlmFit *self = img_alloc_host (exec, 1, sizeof *self, "the optimiser");
  if (!self)
    return NULL;

  const int width = params->size[IMG_X], height = params->size[IMG_Y];
  const size_t samples = (size_t) params->colors * width * height;
  *self = (ImgSlmFit){ IMG_TABLE (img_slm_fit, exec), { { width, height }, .field = fields },
    params->colors, params->first, params->count, .fft = fft, .fused = fused };
  for (int color = 0; color < params->colors; color++) {
    const double *window = params->color[color].window;

    self->guards[color] = img_slm_band (
        params->size, (const double[]){ GUARD * window[IMG_X], GUARD * window[IMG_Y] });
  }

  ImgSlmPlane *plane = &self->plane;
  plane->target = make_packed (exec, samples);
  plane->latest = make_packed (exec, samples);
  plane->earlier = make_packed (exec, samples);
  plane->scene = img_alloc (exec, 1, sizeof *plane->scene, "the brightness");
  if (!plane->target || !plane->latest || !plane->earlier || !plane->scene)
    return NULL;

  if (params->optics == IMG_SLM_NEAR)
    choose_tilt (self);
  return self;
}

bool
img_slm_fit_reset (ImgExec *exec, ImgSlmFit *self)
{
  return img_zero (exec, self->plane.scene, sizeof *self->plane.scene);
}

ImgSlmPlane
img_slm_fit_plane (const ImgSlmFit *self, int color, int step)
{
  ImgSlmPlane plane = self->plane;
  const size_t offset = (size_t) color * plane.size[IMG_X] * plane.size[IMG_Y];

  plane.color = color;
  plane.field += offset;
  plane.target += offset;
  plane.latest = (step % 2 ? self->plane.earlier : self->plane.latest) + offset;
  plane.earlier = (step % 2 ? self->plane.latest : self->plane.earlier) + offset;
  return plane;
}

static bool
take_steps (ImgExec *exec, const ImgSlmFit *self, int color, int iterations)
{
  for (int step = 0; step < iterations && !img_cancelled (exec); step++) {
    const ImgSlmPlane plane = img_slm_fit_plane (self, color, step);

    if (!img_slm_filter (exec, self->fft, &self->guards[color], plane.field, plane.field) ||
        !self->steps->update (exec, &plane, step + 1 < iterations ? IMG_SLM_MOMENTUM : 0))
      return false;
  }
  return true;
}

bool
img_slm_fit_run (ImgExec *exec, ImgSlmFit *self, const ImgSlmOptions *options)
{
  if (!self->steps->judge (exec, &self->plane, self->colors, options))
    return false;

  const bool fuses = self->fused && options->iterations > 0;
  for (int color = self->first; !fuses && color < self->first + self->count; color++) {
    const ImgSlmPlane plane = img_slm_fit_plane (self, color, 0);

    if (!self->steps->start (exec, &plane) || !take_steps (exec, self, color, options->iterations))
      return false;
  }

  const ImgSlmPlane first = img_slm_fit_plane (self, self->first, 0);
  self->plane = img_slm_fit_plane (self, 0, options->iterations);
  return !fuses ||
      self->steps->run_fused (
          exec, self->fused, &first, self->count, self->guards + self->first, options->iterations);
}
