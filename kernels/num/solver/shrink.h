/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The proximal maps of FISTA: from the point v that a descent reached, the x that minimises
 * |x - v|^2 / 2 + threshold |T x|_1. They also extrapolate to the next p.
 *
 * Wavelets are Daubechies' with four taps, orthonormal and periodic, over three levels of a plane
 * that is padded with zeros to whole cells. One pass takes a patch through the descent and the
 * finest level. In another, a tile goes down the other levels and all the way up again in fast
 * memory, together with the margin that it depends on.
 *
 * Differences are solved for in the dual: x[t] = v[t] + d[t] - d[t - 1], with |d| at most the
 * threshold. Each d in turn takes its best value, starting from that of the step before, in r. */
#pragma once

#include "kernels/num/solver/vectors.h"

IMG_BEGIN_DECLS

#define IMG_WAVELET_CELL 8 /* the pixels from one coarsest wavelet to the next */
#define IMG_WAVELET_MAX_PIXELS (1 << 29) /* of an entry */
#ifdef __CUDACC__
#define IMG_WAVELET_PATCH 16
#define IMG_WAVELET_TILE 32
#else
#define IMG_WAVELET_PATCH 64
#define IMG_WAVELET_TILE 64
#endif
/* The sweeps over all d but the last. That one closes the cycle, and is set once, before them. */
#define IMG_DIFFERENCE_SWEEPS 4

typedef struct {
  int size, shift;
  size_t stride;
} ImgWaveletAxis;

typedef struct {
  size_t count, stride;
  ImgWaveletAxis axes[2]; /* down and along */
} ImgWaveletPlanes;

typedef struct {
  ImgVectors vectors;
  float lambda, momentum;
  ImgWaveletPlanes planes;
  ImgComplex *bands; /* of the finest level: [entries][planes][4][padded / 2][padded / 2] */
} ImgShrink;

typedef struct {
  /* This makes the descent itself, and the other follows descend(). */
  bool (*wavelets) (ImgQueue *queue, const ImgShrink *job);
  bool (*differences) (ImgQueue *queue, const ImgShrink *job);
} ImgShrinkTable;

extern const ImgShrinkTable img_shrink_cpu, img_shrink_cuda;

IMG_INLINE int
img_wavelet_padded (int size)
{
  return (size + IMG_WAVELET_CELL - 1) / IMG_WAVELET_CELL * IMG_WAVELET_CELL;
}

/* One over the threshold. Values are scaled by it before they are squared. */
IMG_INLINE float
img_shrink_gain (const ImgShrink *job, size_t entry)
{
  const ImgSolverEntry *problem = img_vectors_problem (&job->vectors, entry);

  return fminf (problem->norm / (job->lambda * problem->peak), FLT_MAX);
}

/* The nearest value whose modulus is at most the threshold. */
IMG_INLINE ImgComplex
img_shrink_clip (ImgComplex value, float gain)
{
  const float re = value.re * gain, im = value.im * gain,
              square = img_larger (re * re + im * im, 1);
#ifdef __CUDA_ARCH__
  const float scale = rsqrtf (square);
#else
  const float scale = 1 / sqrtf (square);
#endif

  return img_complex (value.re * scale, value.im * scale);
}

IMG_INLINE void
img_shrink_finish (const ImgShrink *job, size_t index, ImgComplex before, ImgComplex x)
{
  img_store (job->vectors.x + index, x);
  img_store (
      job->vectors.p + index, img_add_scaled (x, job->momentum, img_add_scaled (x, -1, before)));
}

/* The best d[t], from v[t], v[t + 1], d[t - 1] and d[t + 1]. */
IMG_INLINE ImgComplex
img_difference_dual (
    ImgComplex v, ImgComplex next_v, ImgComplex last_d, ImgComplex next_d, float gain)
{
  return img_shrink_clip (img_complex ((next_v.re - v.re + last_d.re + next_d.re) / 2,
                              (next_v.im - v.im + last_d.im + next_d.im) / 2),
      gain);
}

IMG_INLINE ImgComplex
img_difference_primal (ImgComplex v, ImgComplex d, ImgComplex last_d)
{
  return img_add_scaled (v, 1, img_add_scaled (d, -1, last_d));
}

IMG_END_DECLS
