/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The arithmetic of detail preserving anisotropic diffusion (Aja-Fernandez and Alberola-Lopez, IEEE
 * TIP 15(9), 2006). It is SRAD's iteration (sradsteps.h) with another conductance,
 *
 *   c = min (1, (1 + 1 / C^2) / (1 + 1 / z)),
 *
 * where C^2 is variance / mean^2 in a window five samples wide, less its gaps and what lies beyond
 * the border. So an iteration reaches two samples back and three forwards along each axis. */
#pragma once

#include "kernels/srad/sradsteps.h"

#define IMG_DPAD_RADIUS 2
#define IMG_DPAD_WIDTH (2 * IMG_DPAD_RADIUS + 1)

/* Some samples, summed up. Keeping deviations apart from the mean spares the variance the
 * cancellation that sums of J and J^2 would bring: C^2 may be as small as float32's precision. */
typedef struct {
  float count, mean;
  float scatter; /* the sum of squared deviations from the mean */
} ImgDpadWindow;

IMG_INLINE ImgDpadWindow
img_dpad_sample (float value)
{
  /* Adding to -0 needs no instruction. */
  ImgDpadWindow window = { isnan (value) ? 0.0f : 1.0f, isnan (value) ? 0 : value, -0.0f };
  return window;
}

/* The weight in a window of a sample that is off centre along `axis`. It is 1 along the finest axis
 * and falls as 1 / spacing^2, so that thick slices do not count as one neighbourhood. */
IMG_INLINE float
img_dpad_tap (const ImgSradGrid *grid, int axis)
{
  return grid->weight[axis] / fmaxf (grid->weight[0], fmaxf (grid->weight[1], grid->weight[2]));
}

/* A window's sum of squared deviations from another mean than its own. */
IMG_INLINE float
img_dpad_scatter (ImgDpadWindow window, float mean)
{
  return window.scatter + window.count * (window.mean - mean) * (window.mean - mean);
}

/* Joins IMG_DPAD_WIDTH windows that lie in a line. Once along each axis gives the whole window. */
IMG_INLINE ImgDpadWindow
img_dpad_pool (const ImgDpadWindow *line, float tap)
{
  ImgDpadWindow a = line[0], b = line[1], middle = line[2], c = line[3], d = line[4], pool;
  float sum = a.count * a.mean + b.count * b.mean + c.count * c.mean + d.count * d.mean;

  pool.count = middle.count + tap * (a.count + b.count + c.count + d.count);
  pool.mean = img_srad_divide (middle.count * middle.mean + tap * sum, pool.count + FLT_MIN);
  pool.scatter = img_dpad_scatter (middle, pool.mean) +
      tap *
          (img_dpad_scatter (a, pool.mean) + img_dpad_scatter (b, pool.mean) +
              img_dpad_scatter (c, pool.mean) + img_dpad_scatter (d, pool.mean));
  return pool;
}

/* C^2 is their ratio. */
IMG_INLINE ImgSradMoments
img_dpad_moments (ImgDpadWindow window)
{
  ImgSradMoments moments = { window.scatter, window.count * window.mean * window.mean };
  return moments;
}

/* c lambda / W. The exponential coefficient is SRAD's, with C^2 for q^2. */
IMG_INLINE float
img_dpad_conductance (ImgSradMoments moments, ImgSradRule rule, ImgSradCoefficient coefficient)
{
  if (coefficient == IMG_SRAD_EXPONENTIAL)
    return img_srad_conductance (moments, rule, IMG_SRAD_EXPONENTIAL);
  return img_srad_at_most (
      img_srad_divide (rule.least * (moments.variance + moments.mean_squared), moments.variance),
      rule.step);
}

/* The automatic z is min (cap, factor * the median of C^2 over the windows where it exceeds flat).
 */
typedef struct {
  float flat, factor, cap;
} ImgDpadEstimate;

/* In video, flat is a deviation of a quarter of a level, and the cap spares frames that hold only
 * text and graphics. In arrays, flat is a little above float32's rounding; and the median of raw
 * speckle falls so fast that without the factor, the strongest specks would stay as edges. */
IMG_INLINE ImgDpadEstimate
img_dpad_estimate (ImgSradFormat format)
{
  ImgDpadEstimate linear = { 1e-11f, 4, FLT_MAX }, video = { 1e-6f, 1, 0.002f };
  return format == IMG_SRAD_VIDEO ? video : linear;
}

/* As img_srad_key(), for C^2. With the factor and the cap applied here, z is the plain median,
 * which is what img_srad_median_level() gives for IMG_SRAD_FLOAT. */
IMG_INLINE uint32_t
img_dpad_key (ImgSradMoments moments, float centre, ImgDpadEstimate estimate)
{
  float ratio = img_srad_divide (moments.variance, moments.mean_squared);
  float level = img_srad_at_most (estimate.factor * ratio, estimate.cap);
  uint32_t bits;

  memcpy (&bits, &level, sizeof bits);
  return ratio > estimate.flat && !isnan (centre) ? bits >> IMG_SRAD_DROPPED_BITS : IMG_SRAD_NO_KEY;
}

/* The CPU's windows, over the samples begin .. end - 1 of a tile with a layer of NaN around it. */
typedef struct {
  const float *samples;
  ptrdiff_t begin, end, step[IMG_SRAD_AXES];
  float *memory; /* IMG_DPAD_PLANES times (end - begin + 4 steps along the slowest axis) floats */
} ImgDpadTile;

#define IMG_DPAD_PLANES 6

IMG_BEGIN_DECLS

void img_dpad_conductances_cpu (const ImgDpadTile *tile, const ImgSradGrid *grid, ImgSradRule rule,
    ImgSradCoefficient coefficient, float *conductance);
void img_dpad_keys_cpu (const ImgDpadTile *tile, const ImgSradGroup *group, uint32_t *keys);

bool img_dpad_measure_cuda (
    ImgExec *exec, const ImgSradGroup *group, const ImgSradPass *pass, const ImgSradBox *region);
bool img_dpad_diffuse_cuda (ImgExec *exec, const ImgSradGroup *group, const ImgSradPass *pass);

IMG_END_DECLS
