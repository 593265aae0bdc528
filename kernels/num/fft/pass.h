/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The unitary FFT along one axis of a dense array, with its centring and cropping:
 *
 *   out[n - first] = N^(-1/2) sum_m in[m] exp (direction 2 pi i (m - c) (n - c) / N)
 *
 * for the `kept` values of n from `first` on, where N is the length and c the centre. */
#pragma once

#include "kernels/num/fft/plan.h"

IMG_BEGIN_DECLS

/* The input is [outer][length][inner], and the output [outer][kept][inner]. */
typedef struct {
  size_t outer, length, inner;
  size_t centre;
  size_t first, kept;
  ImgFftDirection direction;
  const float *taper; /* NULL, or a factor for each kept result, in the back end's memory */
} ImgFftPassParams;

typedef struct ImgFftPass ImgFftPass;

typedef struct {
  ImgFftPass *(*create) (ImgExec *exec, const ImgFftPassParams *params);
  /* `outer` may be less than was planned. `in` may be `out` if nothing is cropped. */
  bool (*run) (
      ImgExec *exec, ImgFftPass *pass, const ImgComplex *in, ImgComplex *out, size_t outer);
  /* Gives real samples an imaginary part of zero. */
  bool (*widen) (ImgExec *exec, const float *in, ImgComplex *out, size_t count);
} ImgFftPassTable;

extern const ImgFftPassTable img_fft_pass_cpu, img_fft_pass_cuda;

/* Where sample `index` stands in a plain FFT, which counts from the centre and wraps around. */
IMG_INLINE size_t
img_fft_wrap (const ImgFftPassParams *params, size_t index)
{
  return index >= params->centre ? index - params->centre : index + params->length - params->centre;
}

IMG_END_DECLS
