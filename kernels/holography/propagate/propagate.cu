/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Propagation's steps on the GPU. A thread takes a few rows of one column, so that it has several
 * loads in flight. The angular spectrum's H is computed where it is used, which costs less than
 * reading it. */

#include "kernels/holography/propagate/fused.h"
#include "kernels/num/launch.cuh"

namespace
{

constexpr int THREADS = 128, ROWS = 4;

/* An array, and the place in it of the rectangle to copy. */
struct Window {
  int width, height, left, top;
};

dim3
blocks_for (int width, int height)
{
  return dim3 (img_div_up (width, THREADS), img_div_up (height, ROWS));
}

__device__ float2
load_or_zero (const float2 *array, int width, int height, int x, int y)
{
  return x >= 0 && x < width && y >= 0 && y < height ? array[(size_t) y * width + x] : float2{};
}

__global__ void
copy_window (const float2 *in, Window from, bool adds, float2 *out, Window to)
{
  const int x = blockIdx.x * THREADS + threadIdx.x, top = blockIdx.y * ROWS;
  float2 values[ROWS];

#pragma unroll
  for (int i = 0; i < ROWS; i++)
    values[i] = load_or_zero (
        in, from.width, from.height, x - to.left + from.left, top + i - to.top + from.top);
  if (adds) {
#pragma unroll
    for (int i = 0; i < ROWS; i++) {
      const float2 old = load_or_zero (out, to.width, to.height, x, top + i);
      values[i] = { old.x + values[i].x, old.y + values[i].y };
    }
  }
#pragma unroll
  for (int i = 0; i < ROWS; i++)
    if (x < to.width && top + i < to.height)
      out[(size_t) (top + i) * to.width + x] = values[i];
}

__global__ void
sample_response (ImgResponse response, float2 *out)
{
  const int width = response.transfer.size[IMG_X], height = response.transfer.size[IMG_Y];
  const int x = blockIdx.x * THREADS + threadIdx.x, top = blockIdx.y * ROWS;

  for (int y = top; x < width && y < min (top + ROWS, height); y++) {
    const ImgComplex value = img_response_at (&response, x, y);
    out[(size_t) y * width + x] = { value.re, value.im };
  }
}

template <bool TABULATED>
__global__ void
apply_transfer (ImgTransfer transfer, const float2 *table, const float2 *spectrum, float2 *sum)
{
  const int width = transfer.size[IMG_X], height = transfer.size[IMG_Y];
  const int x = blockIdx.x * THREADS + threadIdx.x, top = blockIdx.y * ROWS;
  float2 values[ROWS], old[ROWS], read[ROWS];

#pragma unroll
  for (int i = 0; i < ROWS; i++) {
    values[i] = load_or_zero (spectrum, width, height, x, top + i);
    old[i] = spectrum == sum ? float2{} : load_or_zero (sum, width, height, x, top + i);
    read[i] = TABULATED ? load_or_zero (table, width, height, x, top + i) : float2{};
  }
#pragma unroll
  for (int i = 0; i < ROWS; i++) {
    const ImgComplex h =
        TABULATED ? img_complex (read[i].x, read[i].y) : img_transfer_at (&transfer, x, top + i);
    const ImgComplex term = img_mul (img_complex (values[i].x, values[i].y), h);
    if (x < width && top + i < height)
      sum[(size_t) (top + i) * width + x] = { old[i].x + term.re, old[i].y + term.im };
  }
}

Window
window_of (const ImgOptics *optics)
{
  return { optics->size[IMG_X], optics->size[IMG_Y], 0, 0 };
}

Window
window_of (const ImgGrid *grid)
{
  return { grid->size[IMG_X], grid->size[IMG_Y], grid->offset[IMG_X], grid->offset[IMG_Y] };
}

bool
copy (ImgExec *exec, const ImgComplex *in, Window from, bool adds, ImgComplex *out, Window to)
{
  copy_window<<<blocks_for (to.width, to.height), THREADS, 0, img_stream (exec)>>> (
      reinterpret_cast<const float2 *> (in), from, adds, reinterpret_cast<float2 *> (out), to);
  return img_launched (exec, "padding or cropping an optical field");
}

bool
pad (ImgExec *exec, const ImgOptics *optics, const ImgGrid *grid, const ImgComplex *plane,
    ImgComplex *padded)
{
  return copy (exec, plane, window_of (optics), false, padded, window_of (grid));
}

bool
respond (ImgExec *exec, const ImgResponse *response, ImgComplex *out)
{
  const dim3 blocks = blocks_for (response->transfer.size[IMG_X], response->transfer.size[IMG_Y]);

  sample_response<<<blocks, THREADS, 0, img_stream (exec)>>> (
      *response, reinterpret_cast<float2 *> (out));
  return img_launched (exec, "sampling the impulse response");
}

bool
filter (ImgExec *exec, const ImgTransfer *transfer, const ImgComplex *table,
    const ImgComplex *spectrum, ImgComplex *sum)
{
  const dim3 blocks = blocks_for (transfer->size[IMG_X], transfer->size[IMG_Y]);
  const auto kernel = table ? apply_transfer<true> : apply_transfer<false>;

  kernel<<<blocks, THREADS, 0, img_stream (exec)>>> (*transfer,
      reinterpret_cast<const float2 *> (table), reinterpret_cast<const float2 *> (spectrum),
      reinterpret_cast<float2 *> (sum));
  return img_launched (exec, "applying the transfer function");
}

bool
crop (ImgExec *exec, const ImgOptics *optics, const ImgGrid *grid, const ImgComplex *padded,
    bool adds, ImgComplex *plane)
{
  return copy (exec, padded, window_of (grid), adds, plane, window_of (optics));
}

} // namespace

const ImgPropagateTable img_propagate_cuda = { pad, respond, filter, crop, img_propagate_fused_plan,
  img_propagate_fused_add, img_propagate_fused_finish };
