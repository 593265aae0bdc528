/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Finds the fence round a cloud on the GPU. Its only atomics add integers, so results repeat. */

#include "kernels/holography/wrp/strays.h"
#include "kernels/num/overlap.cuh"

#include <algorithm>

namespace
{

constexpr int THREADS = 512;
constexpr size_t MAX_BLOCKS = 512;
static_assert (IMG_STRAY_BINS <= THREADS && IMG_STRAY_BINS == 3 * IMG_STRAY_SAMPLES);

/* One block, with a thread for each sample and axis. It also clears the counts. */
__global__ void __launch_bounds__ (3 * IMG_STRAY_SAMPLES)
    find_core (const __grid_constant__ ImgWrpCloud cloud, ImgWrpCensus *census)
{
  __shared__ __align__ (16) float samples[3][IMG_STRAY_SAMPLES];
  __shared__ float ends[3 * 2];
  await_turn ();
  const int sample = threadIdx.x, axis = threadIdx.y;

  samples[axis][sample] = img_stray_sample (&cloud, sample, axis);
  if (sample < 2)
    ends[2 * axis + sample] = 0;
  census->counts[axis * IMG_STRAY_SAMPLES + sample] = 0;
  __syncthreads ();
  img_stray_rank (samples[axis], sample, ends + 2 * axis);
  __syncthreads ();
  if (sample == 0)
    img_stray_set_core (ends, axis, &census->core);
}

__global__ void
__launch_bounds__ (THREADS)
    count_shells (const __grid_constant__ ImgWrpCloud cloud, ImgWrpCensus *census)
{
  __shared__ uint32_t counts[IMG_STRAY_BINS];
  await_turn ();
  const ImgWrpCore core = census->core;
  const int bin = threadIdx.x;

  if (bin < IMG_STRAY_BINS)
    counts[bin] = 0;
  __syncthreads ();
  for (uint32_t i = blockIdx.x * THREADS + threadIdx.x; i < cloud.count; i += gridDim.x * THREADS) {
    const float *point = img_wrp_point (&cloud, i);

    if (img_wrp_is_finite (&cloud, point))
      atomicAdd (&counts[img_stray_bin (&core, point)], 1U);
  }
  __syncthreads ();
  if (bin < IMG_STRAY_BINS && counts[bin] > 0)
    atomicAdd (&census->counts[bin], counts[bin]);
}

/* One block, with a thread for each shell. */
__global__ void
set_fence (const ImgWrpCensus *census, ImgWrpPose *pose)
{
  __shared__ ImgWrpShell shells[IMG_STRAY_SHELLS];
  await_turn ();
  const ImgWrpCore core = census->core;

  shells[threadIdx.x] = img_stray_sum_shell (census->counts, threadIdx.x);
  __syncthreads ();
  if (threadIdx.x == 0)
    img_stray_set_fence (&core, shells, pose);
}

bool
fence (ImgExec *exec, const ImgWrpCloud *cloud, ImgWrpCensus *census, ImgWrpPose *pose)
{
  const int blocks = std::min (img_div_up (cloud->count, THREADS), MAX_BLOCKS);

  chained (exec, find_core, 1, dim3 (IMG_STRAY_SAMPLES, 3)) (*cloud, census);
  chained (exec, count_shells, blocks, THREADS) (*cloud, census);
  chained (exec, set_fence, 1, IMG_STRAY_SHELLS) (census, pose);
  return img_launched (exec, "finding the stray points");
}

} // namespace

const ImgWrpStraysTable img_wrp_strays_cuda = { fence };
