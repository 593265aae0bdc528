/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The CPU's FFT of one contiguous line, from which it builds all others. */
#pragma once

#include "kernels/fft/plan.h"

#include <fftw3.h>

/* Lines that start a multiple of this many samples from an img_alloc() pointer are aligned. */
#define IMG_FFT_LINE_ALIGNMENT 8

/* A plan that belongs to `exec`. Equal arguments give equal plans, so results repeat. */
fftwf_plan img_fft_line_create (ImgExec *exec, size_t length, ImgFftDirection direction);

/* `in` and `out` are aligned and distinct. Any number of threads may run one plan. */
static inline void
img_fft_line_run (fftwf_plan plan, const ImgComplex *in, ImgComplex *out)
{
  fftwf_execute_dft (plan, (fftwf_complex *) in, (fftwf_complex *) out);
}

/* The distance between scratch lines: aligned, and an odd number of cache lines so that a walk
 * across the lines uses every cache set. */
static inline size_t
img_fft_line_pitch (size_t length)
{
  return (img_div_up (length, IMG_FFT_LINE_ALIGNMENT) | 1) * IMG_FFT_LINE_ALIGNMENT;
}
