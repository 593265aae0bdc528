/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "kernels/mri/gaps/gaps.h"
#include "kernels/num/overlap.cuh"
#include "kernels/num/reduce.cuh"

/* The kernel lasts as long as one thread's chain of loads, so a line has many threads. */
static constexpr int LINE_THREADS = 128, THREADS = LINE_THREADS * IMG_GAPS_LINES;

/* For a whole block. */
IMG_DEVICE void
probe_entry (
    const ImgGapsParams &params, const ImgComplex *kspace, size_t entry, int axis, int *found)
{
  __shared__ ImgGapsSpan lines[IMG_GAPS_LINES];
  ImgGapsSpan &line = lines[threadIdx.y];

  if (threadIdx.x == 0)
    line = { 0, INT32_MAX, 0 };
  __syncthreads ();

  const ImgGapsSpan own = img_gaps_probe_line (
      &params, kspace, entry * IMG_GAPS_LINES + threadIdx.y, axis, threadIdx.x, LINE_THREADS);
  const ImgGapsSpan warp = { warp_sum (own.count), -warp_max (-own.first), warp_max (own.end) };
  if (threadIdx.x % WARP == 0) {
    atomicAdd (&line.count, warp.count);
    atomicMin (&line.first, warp.first);
    atomicMax (&line.end, warp.end);
  }
  __syncthreads ();
  if (threadIdx.x == 0 && threadIdx.y == 0 && img_gaps_are_many (lines))
    *found = 1;
}

/* Block (entry, axis). It runs beside the kernel ahead, which does not touch `found`. One block
 * waits, so that this kernel does not end before that one. */
static __global__ void
__launch_bounds__ (THREADS)
    probe_lines (const __grid_constant__ ImgGapsParams params, const ImgComplex *kspace, int *found)
{
  if (params.is_checked[blockIdx.y])
    probe_entry (params, kspace, blockIdx.x, blockIdx.y, found);
  if (blockIdx.x == 0 && blockIdx.y == 0)
    await_turn ();
}

static bool
probe (ImgExec *exec, const ImgGapsParams *params, const ImgComplex *kspace, int *found)
{
  chained (exec, probe_lines, dim3 (params->entries, 3), dim3 (LINE_THREADS, IMG_GAPS_LINES)) (
      *params, kspace, found);
  return img_launched (exec, "the search for skipped lines");
}

extern "C" const ImgGapsTable img_gaps_cuda = { probe };
