/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The transfer function of free space, and the steps of propagation that each back end supplies. */
#pragma once

#include "kernels/propagate/propagate.h"

IMG_BEGIN_DECLS

/* With s = lambda f, the phase of H in turns is d / lambda - (d / lambda) s^2 / (1 + sqrt (1 -
 * s^2)). The first term is some 10^5, so its whole turns are removed in double precision. */
typedef struct {
  int size[2];
  int band[2]; /* the highest frequency index that passes */
  float sine_step[2]; /* s for each frequency index */
  float waves; /* d / lambda */
  float axial_turns; /* its fraction */
  float gain; /* undoes the two unscaled FFTs */
} ImgTransfer;

typedef struct {
  /* Writes the whole grid: the plane, and zeros around it. */
  bool (*pad) (ImgExec *exec, const ImgOptics *optics, const ImgGrid *grid, const ImgComplex *plane,
      ImgComplex *padded);
  /* sum += H spectrum; or, if they are the same array, spectrum *= H. */
  bool (*filter) (
      ImgExec *exec, const ImgTransfer *transfer, const ImgComplex *spectrum, ImgComplex *sum);
  bool (*crop) (ImgExec *exec, const ImgOptics *optics, const ImgGrid *grid,
      const ImgComplex *padded, bool adds, ImgComplex *plane);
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

/* H at a sample of the spectrum, which is in FFT order. Evanescent waves are dropped. */
IMG_INLINE ImgComplex
img_transfer_at (const ImgTransfer *transfer, int column, int row)
{
  const int width = transfer->size[IMG_X], height = transfer->size[IMG_Y];
  const int index_x = 2 * column < width ? column : width - column;
  const int index_y = 2 * row < height ? row : height - row;
  const float sine_x = (float) index_x * transfer->sine_step[IMG_X];
  const float sine_y = (float) index_y * transfer->sine_step[IMG_Y];
  const float sine_squared = sine_x * sine_x + sine_y * sine_y;
  const float bounded = sine_squared < 1 ? sine_squared : 1;
  const bool passes =
      (index_x <= transfer->band[IMG_X]) & (index_y <= transfer->band[IMG_Y]) & (sine_squared <= 1);
  const float lag = passes ? transfer->waves * bounded / (1 + sqrtf (1 - bounded)) : 0;
  const float gain = passes ? transfer->gain : 0;
  const ImgComplex phasor = img_optics_phasor (transfer->axial_turns - lag);

  return img_complex (gain * phasor.re, gain * phasor.im);
}

IMG_END_DECLS
