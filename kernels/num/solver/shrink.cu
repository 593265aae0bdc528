/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The proximal maps on the GPU. */

#include "kernels/num/queue.cuh"
#include "kernels/num/solver/wavelet.h"

namespace
{

constexpr int DIFFERENCE_THREADS = 128;

__global__ void
__launch_bounds__ (IMG_WAVELET_PATCH_THREADS, 4)
    split_patches (const __grid_constant__ ImgShrink job)
{
  __shared__ ImgWaveletPatch patch;
  const bool active = job.vectors.active[blockIdx.y];
  const float step = img_vectors_step_size (&job.vectors, blockIdx.y);
  const float gain = img_shrink_gain (&job, blockIdx.y);
  const ImgWaveletPlace place = img_wavelet_place_patch (&job, blockIdx.y, blockIdx.x, &patch);

  await_turn ();
  admit_next ();
  if (active)
    img_wavelet_split_patch (&job, blockIdx.y, place, step, gain, &patch);
}

__global__ void
__launch_bounds__ (IMG_WAVELET_TILE_THREADS, 2) shrink_tiles (const __grid_constant__ ImgShrink job)
{
  __shared__ ImgWaveletTile tile;
  const bool active = job.vectors.active[blockIdx.y];
  const float gain = img_shrink_gain (&job, blockIdx.y);
  const ImgWaveletPlace place = img_wavelet_place_tile (&job, blockIdx.y, blockIdx.x, &tile);

  await_turn ();
  admit_next ();
  if (active)
    img_wavelet_shrink_tile (&job, blockIdx.y, place, gain, &tile);
}

/* A thread takes one pixel through the frames, once. Each sweep follows a frame behind the one
 * before it, so all of them work in a window of registers, where place k is frame t - k. */
__global__ void
__launch_bounds__ (DIFFERENCE_THREADS)
    shrink_series (const __grid_constant__ ImgShrink job, int frames)
{
  await_turn ();
  constexpr int SWEEPS = IMG_DIFFERENCE_SWEEPS;
  const ImgVectors &vectors = job.vectors;
  const size_t pixel = thread_index (), stride = vectors.problems * vectors.length;
  const size_t first = blockIdx.y * vectors.length + pixel;
  if (pixel >= vectors.length)
    return;

  const float gain = img_shrink_gain (&job, blockIdx.y);
  const ImgComplex *points = img_vectors_q (&vectors, blockIdx.y) + pixel;
  const auto point = [&] (int t) { return img_load (points + t * stride * vectors.shares); };
  const auto dual = [&] (int t) { return img_load (vectors.r + first + t * stride); };
  ImgComplex next_v = point (0), next_d = dual (0), next_x = {};
  const ImgComplex seam =
      img_difference_dual (point (frames - 1), next_v, dual (max (frames - 2, 0)), next_d, gain);
  ImgComplex v[SWEEPS + 2] = {}, d[SWEEPS + 2] = { seam };

  for (int t = 0; t < frames + SWEEPS; t++) {
    const ImgComplex x = next_x;

#pragma unroll
    for (int k = SWEEPS + 1; k > 0; k--)
      v[k] = v[k - 1], d[k] = d[k - 1];
    v[0] = next_v;
    d[0] = t == frames - 1 ? seam : next_d;
    if (t + 1 < frames)
      next_v = point (t + 1), next_d = dual (t + 1);
    if (const int coming = t + 1 - SWEEPS; coming >= 0 && coming < frames)
      next_x = img_load (vectors.x + first + coming * stride);

#pragma unroll
    for (int k = 1; k <= SWEEPS; k++)
      if (t - k >= 0 && t - k < frames - 1)
        d[k] = img_difference_dual (v[k], v[k - 1], d[k + 1], d[k - 1], gain);
    if (t >= SWEEPS) {
      const size_t index = first + (t - SWEEPS) * stride;

      img_store (vectors.r + index, d[SWEEPS]);
      img_shrink_finish (
          &job, index, x, img_difference_primal (v[SWEEPS], d[SWEEPS], d[SWEEPS + 1]));
    }
  }
}

bool
shrink_wavelets (ImgQueue *queue, const ImgShrink *job)
{
  const auto add = [&] (auto kernel, int side, int threads) {
    const dim3 blocks (img_wavelet_count_squares (&job->planes, side), job->vectors.entries);
    return img_enqueue (queue, kernel, blocks, threads, 0, *job);
  };

  return add (split_patches, IMG_WAVELET_PATCH, IMG_WAVELET_PATCH_THREADS) &&
      add (shrink_tiles, IMG_WAVELET_TILE, IMG_WAVELET_TILE_THREADS);
}

bool
shrink_differences (ImgQueue *queue, const ImgShrink *job)
{
  const ImgVectors &v = job->vectors;
  const dim3 blocks (img_div_up (v.length, DIFFERENCE_THREADS), v.problems);

  return img_enqueue (
      queue, shrink_series, blocks, DIFFERENCE_THREADS, 0, *job, int (v.entries / v.problems));
}

} // namespace

const ImgShrinkTable img_shrink_cuda = { shrink_wavelets, shrink_differences };
