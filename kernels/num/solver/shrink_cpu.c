/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The proximal maps on the CPU. */

#include "kernels/num/solver/wavelet.h"

#define RUN 256 /* pixels, which go through all the frames together */

IMG_VECTORISED static void
split_patch (ImgShrink job, size_t entry, unsigned number)
{
  ImgWaveletPatch patch;

  job.vectors.shares = 1; /* as a constant */
  img_wavelet_split_patch (&job, entry, img_wavelet_place_patch (&job, entry, number, &patch),
      img_vectors_step_size (&job.vectors, entry), img_shrink_gain (&job, entry), &patch);
}

IMG_VECTORISED static void
shrink_tile (ImgShrink job, size_t entry, unsigned number)
{
  ImgWaveletTile tile;

  img_wavelet_shrink_tile (&job, entry, img_wavelet_place_tile (&job, entry, number, &tile),
      img_shrink_gain (&job, entry), &tile);
}

static void
do_squares (const ImgShrink *job, int side, void (*work) (ImgShrink, size_t, unsigned))
{
  const size_t squares = img_wavelet_count_squares (&job->planes, side);
  const size_t all = squares * job->vectors.entries;

#pragma omp parallel for schedule(dynamic) if (all > 1)
  for (size_t i = 0; i < all; i++)
    if (job->vectors.active[i / squares])
      work (*job, i / squares, i % squares);
}

static bool
shrink_wavelets (ImgQueue *queue, const ImgShrink *job)
{
  do_squares (job, IMG_WAVELET_PATCH, split_patch);
  do_squares (job, IMG_WAVELET_TILE, shrink_tile);
  return true;
}

/* On the CPU q has one share, and so the layout of the other vectors. */
IMG_VECTORISED static void
shrink_run (ImgShrink job, size_t problem, size_t pixel)
{
  const size_t frames = job.vectors.entries / job.vectors.problems;
  const size_t stride = job.vectors.problems * job.vectors.length;
  const size_t first = problem * job.vectors.length + pixel;
  const size_t end = first + img_min_size (RUN, job.vectors.length - pixel);
  const float gain = img_shrink_gain (&job, problem);
  const ImgComplex *v = job.vectors.q;
  ImgComplex *d = job.vectors.r;

  for (size_t turn = 0; turn <= IMG_DIFFERENCE_SWEEPS * (frames - 1); turn++) {
    const size_t t = turn == 0 ? frames - 1 : (turn - 1) % (frames - 1), own = t * stride;
    const size_t last = (t + frames - 1) % frames * stride, next = (t + 1) % frames * stride;
#pragma omp simd
    for (size_t i = first; i < end; i++)
      img_store (d + own + i,
          img_difference_dual (img_load (v + own + i), img_load (v + next + i),
              img_load (d + last + i), img_load (d + next + i), gain));
  }
  for (size_t t = 0; t < frames; t++) {
    const size_t own = t * stride, last = (t + frames - 1) % frames * stride;
#pragma omp simd
    for (size_t i = first; i < end; i++)
      img_shrink_finish (&job, own + i, img_load (job.vectors.x + own + i),
          img_difference_primal (
              img_load (v + own + i), img_load (d + own + i), img_load (d + last + i)));
  }
}

static bool
shrink_differences (ImgQueue *queue, const ImgShrink *job)
{
  const size_t runs = img_div_up (job->vectors.length, RUN);

#pragma omp parallel for schedule(static)
  for (size_t i = 0; i < job->vectors.problems * runs; i++)
    shrink_run (*job, i / runs, i % runs * RUN);
  return true;
}

const ImgShrinkTable img_shrink_cpu = { shrink_wavelets, shrink_differences };
