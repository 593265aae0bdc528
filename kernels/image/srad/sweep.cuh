/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* One sweep of the GPU over a box of samples, for SRAD's conversions and measurements. The last
 * block to finish draws the conclusion and clears the tally, so nothing waits for the host. */
#pragma once

#include "kernels/image/srad/srad_cuda.cuh"

#include <algorithm>

constexpr int THREADS = 512;
constexpr int BLOCKS_EACH = 2; /* on a multiprocessor */
/* Samples that a lane has in flight. */
constexpr int PLAIN_READS = 16, STENCIL_READS = 4;

using Count = unsigned long long;

/* Of the samples of an array that are not gaps. All zeros is the range of none. */
struct alignas (16) Range {
  unsigned highest, negated_lowest; /* floats, as words that sort as they do */
  unsigned gaps, zeros; /* whether there are any */
};

/* One entry's. */
struct Tally {
  Range range;
  unsigned finished; /* blocks */
  unsigned white; /* of video */
  unsigned dark; /* the number of the last video frame that had a pixel that may be blank */
  unsigned chosen; /* the bins that hold the median, so far */
  Count rank; /* of the median within them */
  Count bins[IMG_SRAD_BINS];
};

struct alignas (16) Sums {
  double values, squares, count;
};

static inline __device__ Sums
operator+ (Sums a, Sums b)
{
  return { a.values + b.values, a.squares + b.squares, a.count + b.count };
}

/* Calls use (z, y, x, read (z, y, x)) for this thread's share of a box. A warp takes a piece of a
 * row at a time, and starts all of its reads before it uses one. */
template <int READS, typename Read, typename Use>
__device__ __forceinline__ void
for_each_sample (const ImgSradBox &box, Read read, Use use)
{
  unsigned pieces = img_div_up (box.end[IMG_SRAD_X] - box.first[IMG_SRAD_X], READS * WARP);
  unsigned height = box.end[IMG_SRAD_Y] - box.first[IMG_SRAD_Y];
  unsigned depth = box.end[IMG_SRAD_Z] - box.first[IMG_SRAD_Z];
  unsigned piece = (blockIdx.x * blockDim.x + threadIdx.x) / WARP, row = 0, plane = 0;

  for (;; piece += gridDim.x * (blockDim.x / WARP)) {
    row += piece / pieces, piece %= pieces;
    plane += row / height, row %= height;
    if (plane >= depth)
      return;

    int z = box.first[IMG_SRAD_Z] + plane, y = box.first[IMG_SRAD_Y] + row;
    int x = box.first[IMG_SRAD_X] + piece * READS * WARP + threadIdx.x % WARP;
    decltype (read (0, 0, 0)) values[READS];
#pragma unroll
    for (int i = 0; i < READS; i++)
      values[i] = read (z, y, min (x + i * WARP, box.end[IMG_SRAD_X] - 1));
#pragma unroll
    for (int i = 0; i < READS; i++)
      if (x + i * WARP < box.end[IMG_SRAD_X])
        use (z, y, x + i * WARP, values[i]);
  }
}

static inline size_t
most_blocks (const ImgExec *exec)
{
  return size_t (exec->multiprocessors) * BLOCKS_EACH;
}

/* For for_each_sample(), with an entry for each blockIdx.y. */
static inline dim3
blocks_for (const ImgExec *exec, const ImgSradGroup *group, const ImgSradBox &box, int reads)
{
  size_t pieces = img_div_up (box.end[IMG_SRAD_X] - box.first[IMG_SRAD_X], reads * WARP) *
      (box.end[IMG_SRAD_Y] - box.first[IMG_SRAD_Y]) * (box.end[IMG_SRAD_Z] - box.first[IMG_SRAD_Z]);
  size_t share = std::max<size_t> (most_blocks (exec) / group->entries, 1);

  return dim3 (unsigned (std::min (img_div_up (pieces, THREADS / WARP), share)), group->entries);
}

/* Whether all other blocks of this entry have finished. If so, what they wrote can be read. */
static inline __device__ bool
is_last_block (Tally &tally)
{
  bool last = false;

  __syncthreads ();
  if (threadIdx.x == 0) {
    unsigned before;

    asm volatile("atom.acq_rel.gpu.inc.u32 %0, [%1], %2;"
                 : "=r"(before)
                 : "l"(&tally.finished), "r"(gridDim.x - 1)
                 : "memory");
    last = before == gridDim.x - 1;
  }
  return __syncthreads_or (last);
}
