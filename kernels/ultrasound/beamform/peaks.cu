/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Finds each frame's largest number on the GPU. */
#include "kernels/num/overlap.cuh"
#include "kernels/num/reduce.cuh"
#include "kernels/ultrasound/beamform/peaks.h"

#include <utility>

namespace
{

constexpr int THREADS = 256;
constexpr int NUMBERS = 16; /* of a thread */

template <int Count> struct alignas (Count * sizeof (float)) Run {
  float numbers[Count];
};

/* Positive floats are in the same order as their bits, and a maximum does not depend on order. */
template <int Count>
__global__ void
__launch_bounds__ (THREADS)
    find_peaks (const ImgPeaks peaks, const float *in, uint32_t blocks_per_frame)
{
  constexpr int LOADS = NUMBERS / Count;
  const size_t frame = blockIdx.x / blocks_per_frame;
  const size_t first = (size_t) (blockIdx.x % blocks_per_frame) * THREADS * LOADS + threadIdx.x;
  const Run<Count> *runs = reinterpret_cast<const Run<Count> *> (in + frame * peaks.numbers);
  __shared__ float of_warp[THREADS / WARP];
  float peak = 0;

  admit_next ();
#pragma unroll
  for (int i = 0; i < LOADS; i++) {
    const Run<Count> run = runs[min (first + i * THREADS, peaks.numbers / Count - 1)];
    /* An infinity becomes NaN, which the maximum ignores. */
    for (float number : run.numbers)
      peak = fmaxf (peak, fabsf (fmaf (number, 0, number)));
  }
  peak = warp_max (peak);
  if (threadIdx.x % WARP == 0)
    of_warp[threadIdx.x / WARP] = peak;
  __syncthreads ();
  if (threadIdx.x == 0) {
    for (float other : of_warp)
      peak = fmaxf (peak, other);
    atomicMax (reinterpret_cast<int *> (peaks.largest + frame), __float_as_int (peak));
    peaks.next[frame] = 0;
  }
}

} /* namespace */

bool
img_peaks_find_cuda (ImgExec *exec, ImgPeaks *peaks, size_t frames, const float *in)
{
  const size_t blocks_per_frame = img_div_up (peaks->numbers, THREADS * NUMBERS);
  const auto kernel = peaks->numbers % 4 == 0 ? find_peaks<4> : find_peaks<1>;

  std::swap (peaks->largest, peaks->next);
  kernel<<<frames * blocks_per_frame, THREADS, 0, img_stream (exec)>>> (
      *peaks, in, blocks_per_frame);
  /* The kernel clears only as many of the next peaks as this buffer has frames. */
  return img_launched (exec, "the search for each frame's peak") &&
      (frames == peaks->frames ||
          img_zero (exec, peaks->next + frames, (peaks->frames - frames) * sizeof (float)));
}
