/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A round of the median's selection on the GPU: each block counts keys in bins of its own, and the
 * last one to add them to the tally chooses a bin. */
#pragma once

#include "kernels/image/srad/sweep.cuh"

static inline __device__ void
clear_bins (unsigned *bins)
{
  for (int bin = threadIdx.x; bin < IMG_SRAD_BINS; bin += THREADS)
    bins[bin] = 0;
  __syncthreads ();
}

/* For a whole block: the sum of `mine` over the threads before this one, and over all of them.
 * CUB has this scan, but its headers take longer to compile than any file that needs it. */
static inline __device__ Count
sum_before (Count mine, Count *total)
{
  __shared__ Count warps[THREADS / WARP];
  const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
  Count through = mine;

#pragma unroll
  for (int distance = 1; distance < WARP; distance *= 2) {
    Count earlier = __shfl_up_sync (ALL_LANES, through, distance);
    through += lane >= distance ? earlier : 0;
  }
  if (lane == WARP - 1)
    warps[warp] = through;
  __syncthreads ();

  Count before = through - mine;
  *total = 0;
#pragma unroll
  for (int other = 0; other < THREADS / WARP; other++) {
    before += other < warp ? warps[other] : 0;
    *total += warps[other];
  }
  return before;
}

/* Each thread looks at a run of the bins. They are stored so that a warp reads neighbouring words.
 */
constexpr int BINS_EACH = IMG_SRAD_BINS / THREADS;

static inline __device__ Count &
total_in (Tally &tally, unsigned bin)
{
  return tally.bins[bin % BINS_EACH * THREADS + bin / BINS_EACH];
}

/* For a whole block: narrows the median down to one of the bins that a round has filled. */
static inline __device__ void
choose_bin (Tally &tally, int round, uint32_t chosen, ImgSradFormat format, float *level)
{
  const unsigned first = threadIdx.x * BINS_EACH;
  Count counts[BINS_EACH], mine = 0, total, rank = tally.rank;

  for (int i = 0; i < BINS_EACH; i++)
    mine += counts[i] = __ldcg (&total_in (tally, first + i));
  Count below = sum_before (mine, &total);
  if (round == 0)
    rank = (total - 1) / 2;
  if (total == 0 && threadIdx.x == 0)
    *level = 0, tally.chosen = 0;

  for (int i = 0; i < BINS_EACH; below += counts[i++]) {
    total_in (tally, first + i) = 0;
    if (rank < below || rank - below >= counts[i])
      continue;
    tally.chosen = chosen * IMG_SRAD_BINS + first + i;
    tally.rank = rank - below;
    if (round == IMG_SRAD_ROUNDS - 1)
      *level = img_srad_median_level (tally.chosen, format);
  }
}

/* For a whole block, once it has counted its keys. */
static inline __device__ void
finish_round (const unsigned *bins, Tally &tally, int round, uint32_t chosen, ImgSradFormat format,
    float *level)
{
  __syncthreads ();
  for (int bin = threadIdx.x; bin < IMG_SRAD_BINS; bin += THREADS)
    if (bins[bin])
      atomicAdd (&total_in (tally, bin), Count (bins[bin]));
  if (is_last_block (tally))
    choose_bin (tally, round, chosen, format, level);
}
