/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The unitary FFT over several axes, as a chain of passes from the slowest axis to the fastest. */
#pragma once

#include "kernels/num/fft/pass.h"

IMG_BEGIN_DECLS

typedef struct {
  size_t length;
  size_t kept; /* how many samples about the middle of the result are output */
  size_t gap; /* the product of the other axes between this one and the next, or the end */
  const float *taper; /* see ImgFftPassParams; NULL if the length is 1 */
} ImgFftAxis;

typedef struct {
  size_t entries; /* the product of the axes before the first that is transformed */
  int rank;
  ImgFftAxis axes[IMG_FFT_MAX_RANK]; /* slowest first */
  ImgFftDirection direction;
  bool centered; /* zero is at index length / 2 on both sides, rather than at index 0 */
  bool real; /* the input is float, rather than ImgComplex */
} ImgFftParams;

typedef struct ImgFft ImgFft;

ImgFft *img_fft_create (ImgExec *exec, const ImgFftParams *params);

/* `entries` may be fewer than were planned. */
bool img_fft_run (ImgExec *exec, ImgFft *fft, const void *in, ImgComplex *out, size_t entries);

/* The pass along one of the axes, once those before it are done. */
ImgFftPassParams img_fft_pass_params (const ImgFftParams *params, int axis);

/* The first sample that a crop keeps. Sample length / 2 becomes sample kept / 2. */
static inline size_t
img_fft_first_kept (size_t length, size_t kept)
{
  return length / 2 - kept / 2;
}

IMG_END_DECLS
