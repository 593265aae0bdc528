/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Resampling a frame on the GPU. A thread takes a few rows of one column. */

#include "kernels/holography/picture/resample.h"
#include "kernels/num/launch.cuh"

namespace
{

constexpr int THREADS = 128, ROWS = THREADS / WARP;
constexpr int STRETCH = 320; /* pixels of a row of the frame */

dim3
blocks_for (int width, int height)
{
  return dim3 (img_div_up (width, THREADS), img_div_up (height, ROWS));
}

/* Neighbouring runs overlap, so a block finds each pixel's amplitudes once, a stretch at a time. */
__global__ void
__launch_bounds__ (THREADS) resample_rows (const __grid_constant__ ImgPictureResampler resampler,
    const __grid_constant__ ImgPictureFrame frame)
{
  __shared__ float amplitudes[ROWS][IMG_WRP_MAX_COLORS][STRETCH];
  const ImgPictureAxis &across = resampler.axes[IMG_X];
  const int height = resampler.format.size[IMG_Y], top = blockIdx.y * ROWS;
  const int first = blockIdx.x * THREADS, last = min (first + THREADS, across.count) - 1;
  const int column = min (first + (int) threadIdx.x, last), start = across.starts[column];
  const int end = across.starts[last] + across.taps, row = threadIdx.x / WARP;
  float sums[ROWS][IMG_WRP_MAX_COLORS] = {};

  for (int left = across.starts[first]; left < end; left += STRETCH) {
    const int right = min (left + STRETCH, end);

    for (int x = left + threadIdx.x % WARP; x < right; x += WARP) {
      float own[IMG_WRP_MAX_COLORS] = {};

      img_picture_add_pixel (&resampler, &frame, x, min (top + row, height - 1), 1, own);
      for (int color = 0; color < IMG_WRP_MAX_COLORS; color++)
        amplitudes[row][color][x - left] = own[color];
    }
    __syncthreads ();
    for (int x = max (start, left); x < min (start + across.taps, right); x++) {
      const float weight = across.weights[(size_t) (x - start) * across.count + column];

      for (int y = 0; y < ROWS; y++)
        for (int color = 0; color < IMG_WRP_MAX_COLORS; color++)
          sums[y][color] += weight * amplitudes[y][color][x - left];
    }
    __syncthreads ();
  }

  for (int y = 0; y < ROWS; y++)
    for (int color = 0; color < IMG_WRP_MAX_COLORS; color++)
      if (first + (int) threadIdx.x <= last && top + y < height && color < resampler.colors)
        resampler.rows[((size_t) color * height + top + y) * across.count + column] =
            sums[y][color];
}

__global__ void
resample_columns (const __grid_constant__ ImgPictureResampler resampler,
    const __grid_constant__ ImgPictureLight light, ImgComplex *out)
{
  const int width = light.written[IMG_X], height = light.written[IMG_Y];
  const int x = blockIdx.x * THREADS + threadIdx.x, top = blockIdx.y * ROWS;

  for (int y = top; x < width && y < min (top + ROWS, height); y++)
    img_store (out + (size_t) y * light.grid.size[IMG_X] + x,
        img_picture_light_at (&resampler, &light, x, y));
}

bool
read_rows (ImgExec *exec, const ImgPictureResampler *resampler, const ImgPictureFrame *frame)
{
  const dim3 blocks = blocks_for (resampler->axes[IMG_X].count, resampler->format.size[IMG_Y]);

  resample_rows<<<blocks, THREADS, 0, img_stream (exec)>>> (*resampler, *frame);
  return img_launched (exec, "reading a picture");
}

bool
emit (ImgExec *exec, const ImgPictureResampler *resampler, const ImgPictureLight *light,
    ImgComplex *out)
{
  const dim3 blocks = blocks_for (light->written[IMG_X], light->written[IMG_Y]);

  resample_columns<<<blocks, THREADS, 0, img_stream (exec)>>> (*resampler, *light, out);
  return img_launched (exec, "lighting a picture");
}

} // namespace

const ImgPictureTable img_picture_cuda = { read_rows, emit };
