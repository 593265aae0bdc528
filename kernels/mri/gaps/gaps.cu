/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "kernels/mri/gaps/gaps.h"
#include "kernels/num/overlap.cuh"
#include "kernels/num/reduce.cuh"

/* The kernel lasts as long as one thread's chain of loads, so a line has many threads. */
static constexpr int LINE_THREADS = 128, THREADS = LINE_THREADS * IMG_GAPS_LINES;

/* Block (entry, axis). */
static __global__ void
__launch_bounds__ (THREADS)
    probe_lines (const __grid_constant__ ImgGapsParams params, const ImgComplex *kspace, int *found)
{
  __shared__ ImgGapsSpan lines[IMG_GAPS_LINES];
  ImgGapsSpan &line = lines[threadIdx.y];

  admit_next ();
  if (!params.is_checked[blockIdx.y])
    return;
  if (threadIdx.x == 0)
    line = { 0, INT32_MAX, 0 };
  __syncthreads ();

  const ImgGapsSpan own = img_gaps_probe_line (&params, kspace,
      size_t{ blockIdx.x } * IMG_GAPS_LINES + threadIdx.y, blockIdx.y, threadIdx.x, LINE_THREADS);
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

static bool
probe (ImgExec *exec, const ImgGapsParams *params, const ImgComplex *kspace, int *found)
{
  probe_lines<<<dim3 (params->entries, 3), dim3 (LINE_THREADS, IMG_GAPS_LINES), 0,
      img_stream (exec)>>> (*params, kspace, found);
  return img_launched (exec, "the search for skipped lines");
}

extern "C" const ImgGapsTable img_gaps_cuda = { probe };
