/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The transfer function and the impulse response of free space, and the steps of propagation that
 * each back end supplies. */
#pragma once

#include "kernels/holography/propagate/propagate.h"

IMG_BEGIN_DECLS

/* With s = lambda f, the phase of H in turns is d / lambda - (d / lambda) s^2 / (1 + sqrt (1 -
 * s^2)). The first term is some 10^5, so its whole turns are removed in double precision. */
typedef struct {
  int size[2];
  float sine_step[2]; /* s for each frequency index */
  float waves; /* d / lambda */
  float axial_turns; /* its fraction */
  float gain; /* undoes the two unscaled FFTs */
} ImgTransfer;

/* The response of free space, sampled in space along one axis or both, and in frequency along the
 * other. An FFT along the spatial axes turns it into H. Lengths are in wavelengths. */
typedef struct {
  ImgTransfer transfer;
  bool spatial[2];
  float pitch[2];
} ImgResponse;

typedef struct ImgPropagateFused ImgPropagateFused;

typedef struct {
  /* Writes the whole grid: the plane, and zeros around it. */
  bool (*pad) (ImgExec *exec, const ImgOptics *optics, const ImgGrid *grid, const ImgComplex *plane,
      ImgComplex *padded);
  /* Writes the whole grid. */
  bool (*respond) (ImgExec *exec, const ImgResponse *response, ImgComplex *out);
  /* sum += H spectrum; or, if they are the same array, spectrum *= H. H is read from `table`, or
   * computed from `transfer` if that is NULL. */
  bool (*filter) (ImgExec *exec, const ImgTransfer *transfer, const ImgComplex *table,
      const ImgComplex *spectrum, ImgComplex *sum);
  bool (*crop) (ImgExec *exec, const ImgOptics *optics, const ImgGrid *grid,
      const ImgComplex *padded, bool adds, ImgComplex *plane);

  /* Optional: the filter and the crop, with FFTs of their own. `fused` stays NULL if they do not
   * suit the grid. add_fused() spoils `field`, and keeps `sum` in a form of its own. */
  bool (*plan_fused) (
      ImgExec *exec, const ImgOptics *optics, const ImgGrid *grid, ImgPropagateFused **fused);
  bool (*add_fused) (ImgExec *exec, const ImgPropagateFused *fused, const ImgTransfer *transfer,
      const ImgComplex *table, ImgComplex *field, ImgComplex *sum);
  bool (*finish_fused) (ImgExec *exec, const ImgPropagateFused *fused, const ImgComplex *sum,
      bool adds, ImgComplex *plane);
} ImgPropagateTable;

extern const ImgPropagateTable img_propagate_cpu, img_propagate_cuda;

/* exp (2 pi i turns) to 1e-6, for |turns| < 2^22. Unlike libm's, the CPU form vectorises. */
IMG_INLINE ImgComplex
img_optics_phasor (float turns)
{
#ifdef __CUDA_ARCH__
  const float angle = (float) (2 * IMG_PI) * (turns - rintf (turns));
  return img_complex (__cosf (angle), __sinf (angle));
#else
  const float rounder = 12582912.0f; /* adding 1.5 * 2^23 leaves no bits for a fraction */
  const float half = (float) IMG_PI * (turns - ((turns + rounder) - rounder));
  const float q = half * half;
  const float sine = half *
      (1 - q * (1.f / 6 - q * (1.f / 120 - q * (1.f / 5040 - q * (1.f / 362880 - q * 2.47e-8f)))));
  const float cosine =
      1 - q * (0.5f - q * (1.f / 24 - q * (1.f / 720 - q * (1.f / 40320 - q * 2.705e-7f))));
  return img_complex (cosine * cosine - sine * sine, 2 * sine * cosine);
#endif
}

/* How far a sample lies from the first one of a periodic axis. */
IMG_INLINE float
img_transfer_index (const ImgTransfer *transfer, int axis, int sample)
{
  return (float) (2 * sample < transfer->size[axis] ? sample : transfer->size[axis] - sample);
}

/* 1 - sqrt (1 - square), without the difference of two near numbers. */
IMG_INLINE float
img_transfer_lag (float square)
{
#ifdef __CUDA_ARCH__
  float cosine, inverse;

  asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(cosine) : "f"(1 - square));
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(1 + cosine));
  return square * inverse;
#else
  return square / (1 + sqrtf (1 - square));
#endif
}

/* H for a plane wave. Evanescent ones are dropped. */
IMG_INLINE ImgComplex
img_transfer_of (const ImgTransfer *transfer, float sine_x, float sine_y)
{
  const float sine_squared = sine_x * sine_x + sine_y * sine_y;
  const bool passes = sine_squared <= 1;
  const float lag = transfer->waves * img_transfer_lag (passes ? sine_squared : 0);
  const float gain = passes ? transfer->gain : 0;
  const ImgComplex phasor = img_optics_phasor (transfer->axial_turns - lag);

  return img_complex (gain * phasor.re, gain * phasor.im);
}

/* H at a sample of the spectrum, which is in FFT order. */
IMG_INLINE ImgComplex
img_transfer_at (const ImgTransfer *transfer, int column, int row)
{
  return img_transfer_of (transfer,
      img_transfer_index (transfer, IMG_X, column) * transfer->sine_step[IMG_X],
      img_transfer_index (transfer, IMG_Y, row) * transfer->sine_step[IMG_Y]);
}

/* With both axes in space, this is the Rayleigh-Sommerfeld kernel, a spherical wave:
 *
 *   px py z / r^2 (1 / (2 pi r) - i) exp (2 pi i r).
 *
 * With one axis in frequency, at a sine s and a cosine c, it is a cylindrical wave. That is a
 * Hankel function, of which two terms are enough from two wavelengths on:
 *
 *   p sqrt (c / r) z / r (1 + 3 i / (16 pi c r)) exp (2 pi i (c r - 1 / 8)).
 *
 * Going backwards conjugates both. */
IMG_INLINE ImgComplex
img_response_at (const ImgResponse *response, int column, int row)
{
  const ImgTransfer *transfer = &response->transfer;
  const bool along_x = response->spatial[IMG_X], along_y = response->spatial[IMG_Y];
  const float index_x = img_transfer_index (transfer, IMG_X, column);
  const float index_y = img_transfer_index (transfer, IMG_Y, row);
  const float x = along_x ? index_x * response->pitch[IMG_X] : 0;
  const float y = along_y ? index_y * response->pitch[IMG_Y] : 0;
  const float sine = (along_x ? 0 : index_x * transfer->sine_step[IMG_X]) +
      (along_y ? 0 : index_y * transfer->sine_step[IMG_Y]);
  const float area =
      (along_x ? response->pitch[IMG_X] : 1) * (along_y ? response->pitch[IMG_Y] : 1);

  const float z = fabsf (transfer->waves), sign = transfer->waves < 0 ? -1 : 1;
  const float aside = x * x + y * y, r = sqrtf (aside + z * z), cosine = sqrtf (1 - sine * sine);
  /* c r - z, without the difference of two large numbers. */
  const float lead = cosine * aside / (r + z) - z * sine * sine / (1 + cosine);

  const bool spherical = along_x & along_y;
  const float gain = transfer->gain * area * z / r * (spherical ? 1 / r : sqrtf (cosine / r));
  const float near_field = (float) (1 / IMG_PI) * (spherical ? 0.5f : 0.1875f) / (cosine * r);
  const float turns = transfer->axial_turns + sign * (lead - (spherical ? 0.25f : 0.125f));

  return img_mul (img_optics_phasor (turns), img_complex (gain, gain * sign * near_field));
}

IMG_END_DECLS
