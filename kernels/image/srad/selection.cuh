/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A round of the median's selection within a cooperative kernel. It gives what median.cuh does, but
 * every block draws the conclusion for itself, after a barrier of the grid. Blocks may have any
 * number of warps, and all of their threads call each function. */
#pragma once

#include "kernels/image/srad/srad_cuda.cuh"
#include "kernels/num/reduce.cuh"

static inline __device__ void
clear_own_bins (unsigned *bins)
{
  for (int bin = threadIdx.x; bin < IMG_SRAD_BINS; bin += blockDim.x)
    bins[bin] = 0;
  __syncthreads ();
}

/* Adds the block's bins to those of the grid. */
static __device__ __forceinline__ void
publish_bins (const unsigned *bins, unsigned *all)
{
  __syncthreads ();
#pragma unroll 4
  for (int bin = threadIdx.x; bin < IMG_SRAD_BINS; bin += blockDim.x)
    if (bins[bin])
      atomicAdd (&all[bin], bins[bin]);
}

/* How far the selection has come. */
struct Choice {
  uint32_t chosen; /* the bins that hold the median */
  unsigned rank; /* of the median within them */
  bool is_empty; /* whether no key was counted */
};

static __device__ __forceinline__ unsigned
count_in_warp (unsigned count)
{
#if __CUDA_ARCH__ >= 800
  return __reduce_add_sync (ALL_LANES, count);
#else
  return warp_sum (count);
#endif
}

/* The lane whose count holds the key of this rank, which becomes its rank within that lane. */
static __device__ __forceinline__ int
find_lane (unsigned count, unsigned *rank)
{
  unsigned through = count;

#pragma unroll
  for (int distance = 1; distance < WARP; distance *= 2) {
    unsigned earlier = __shfl_up_sync (ALL_LANES, through, distance);
    through += threadIdx.x % WARP >= distance ? earlier : 0;
  }
  int lane = __popc (__ballot_sync (ALL_LANES, through <= *rank)) % WARP;
  *rank -= __shfl_sync (ALL_LANES, through - count, lane);
  return lane;
}

/* Narrows the median down to one of the bins that a round has filled: first to one of 32 parts,
 * and then within that. Every thread gets the result. `parts` is shared memory for 32 numbers.
 * All warps read the same bins in the second step, so the reads must be ones that are cached. */
static __device__ __forceinline__ Choice
choose_together (const unsigned *bins, unsigned *parts, int round, Choice before)
{
  constexpr int PART = IMG_SRAD_BINS / WARP, EACH = PART / WARP;
  const int lane = threadIdx.x % WARP, warps = blockDim.x / WARP;
  auto sum_share = [&] (int part) {
    unsigned sum = 0;
#pragma unroll
    for (int i = 0; i < EACH; i++)
      sum += bins[part * PART + i * WARP + lane];
    return sum;
  };

  for (int part = threadIdx.x / WARP; part < WARP / 2; part += warps) {
    const unsigned low = sum_share (part), high = sum_share (part + WARP / 2);

    parts[part] = count_in_warp (low);
    parts[part + WARP / 2] = count_in_warp (high);
  }
  __syncthreads ();

  const unsigned total = count_in_warp (parts[lane]);
  unsigned rank = round == 0 ? (total - 1) / 2 : before.rank, counts[EACH], mine = 0;
  int bin = find_lane (parts[lane], &rank) * PART;
#pragma unroll
  for (int i = 0; i < EACH; i++)
    mine += counts[i] = bins[bin + lane * EACH + i];
  const int owner = find_lane (mine, &rank);
  bool passes = true;

  bin += owner * EACH;
#pragma unroll
  for (int i = 0; i < EACH - 1; i++) {
    const unsigned count = __shfl_sync (ALL_LANES, counts[i], owner);

    passes &= rank >= count;
    if (passes)
      rank -= count, bin++;
  }
  return { total > 0 ? before.chosen * IMG_SRAD_BINS + bin : 0, rank, total == 0 };
}
