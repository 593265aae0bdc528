/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* An FFT pass of any short length in one trip through memory, by Bluestein's convolution. With
 * q (n) = exp (direction pi i n^2 / N), the pass's factor is q (m - c) q* (n - m) q (n - c). */
#pragma once

#include "kernels/num/fft/dft.cuh"
#include "kernels/num/fft/pass.h"

struct ImgFftChirp {
  int side; /* the convolution is cyclic, over side^2 samples */
  int length, first, kept;
  const float2 *chirp; /* q (m - c) */
  const float2 *spectrum; /* of q*, with every scale factor */
  const float2 *roots; /* exp (-2 pi i j b / side^2), at j side + b */
  const float *taper;
};

bool img_fft_chirp_fits (const ImgFftPassParams *params);
bool img_fft_chirp_init (ImgExec *exec, ImgFftChirp *chirp, const ImgFftPassParams *params);
/* `lines` is the product of the outer and inner sizes. */
bool img_fft_chirp_run (ImgExec *exec, const ImgFftChirp &chirp, const float2 *in, float2 *out,
    size_t lines, size_t inner);
