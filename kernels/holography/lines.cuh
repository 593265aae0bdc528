/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What the kernels share that transform whole rows and columns in shared memory. */
#pragma once

#include "kernels/num/fft/stages.cuh"

template <int N>
IMG_DEVICE void
load (float2 (&values)[N], const float2 *from, int step)
{
#pragma unroll
  for (int i = 0; i < N; i++)
    values[i] = from[(ptrdiff_t) i * step];
}

template <int N>
IMG_DEVICE void
store (const float2 (&values)[N], float2 *to, int step)
{
#pragma unroll
  for (int i = 0; i < N; i++)
    to[(ptrdiff_t) i * step] = values[i];
}

/* Calls `work (value, i)`. */
template <int N, typename Work>
IMG_DEVICE void
each_of (float2 (&values)[N], Work work)
{
#pragma unroll
  for (int i = 0; i < N; i++)
    work (values[i], i);
}

/* Factor i is the i-th power of factor 1. The cache is as busy as the arithmetic, so only the first
 * few and every fourth are read, and the others are their products. */
template <int N>
IMG_DEVICE void
twiddle (float2 (&values)[N], const float2 *factors, int step)
{
  float2 low[4], high;

#pragma unroll
  for (int i = 1; i < N; i++) {
    if (i < 4)
      low[i] = __ldca (factors + i * step);
    else if (i % 4 == 0)
      high = __ldca (factors + i * step);
    values[i] = values[i] * (i < 4 ? low[i] : i % 4 == 0 ? high : high * low[i % 4]);
  }
}

/* How many blocks of a kernel the card holds at once, or 0 on failure. A launch of a little more
 * than that ends sooner if these blocks take the rest in turn. Left to itself, the card piles the
 * rest on the multiprocessors that are first to be free. */
template <typename Kernel>
static int
count_resident (ImgExec *exec, Kernel kernel, int threads, size_t shared_bytes)
{
  int blocks = 0;
  const cudaError_t error =
      cudaOccupancyMaxActiveBlocksPerMultiprocessor (&blocks, kernel, threads, shared_bytes);

  return img_cuda_check (exec, error, "planning the FFTs")
      ? img_max_int (blocks, 1) * exec->multiprocessors
      : 0;
}

/* exp (-2 pi i row column / (rows columns)), on the device. */
static inline const float2 *
make_factors (ImgExec *exec, int rows, int columns)
{
  const int count = rows * columns;
  auto *factors =
      static_cast<float2 *> (img_alloc_host (exec, count, sizeof (float2), "the FFT's factors"));
  if (!factors)
    return nullptr;

  for (int i = 0; i < count; i++) {
    const double angle = -2 * IMG_PI * (i / columns * (i % columns)) / count;
    factors[i] = { static_cast<float> (cos (angle)), static_cast<float> (sin (angle)) };
  }
  const void *copy = img_alloc_copy (exec, factors, count, sizeof (float2), "the FFT's factors");
  img_free (exec, factors);
  return static_cast<const float2 *> (copy);
}
