/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The visibility pass on the GPU. Its atomics are maxima and sums of integers, so results repeat.
 */

#include "kernels/holography/wrp/occlusion_steps.h"
#include "kernels/holography/wrp/sort.cuh"

namespace
{

constexpr int THREADS = 256;

__global__ void
find_scales (const __grid_constant__ ImgWrpCloud cloud, const __grid_constant__ ImgCover cover)
{
  img_cover_find_scales (&cloud, &cover);
}

__global__ void
find_keys (const __grid_constant__ ImgWrpCloud cloud, const __grid_constant__ ImgCover cover)
{
  const uint32_t index = blockIdx.x * THREADS + threadIdx.x;

  if (index < cloud.count)
    img_cover_key (&cloud, &cover, index);
}

__global__ void
place_points (const __grid_constant__ ImgWrpCloud cloud, const __grid_constant__ ImgCover cover,
    const uint32_t *order)
{
  const int64_t slot = int64_t (blockIdx.x * THREADS + threadIdx.x) - IMG_COVER_WINDOW;

  if (slot < int64_t (cloud.count) + IMG_COVER_WINDOW)
    img_cover_place (&cloud, &cover, order, slot);
}

/* Heights are positive, so their bits order as integers do. */
__global__ void
sow_seeds (const __grid_constant__ ImgCover cover, uint32_t count)
{
  const uint32_t slot = blockIdx.x * THREADS + threadIdx.x;
  if (slot >= count)
    return;

  const float spacing_squared = img_cover_spacing_squared (
      cover.places[IMG_X] + slot, cover.places[IMG_Y] + slot, cover.places[IMG_Z] + slot);
  float height;
  if (float *seed = img_cover_seed (&cover, slot, spacing_squared, &height))
    atomicMax (reinterpret_cast<int *> (seed), __float_as_int (height));
}

__global__ void
split_squares (const __grid_constant__ ImgCover cover, int stride, const float *__restrict__ seeds,
    const float *__restrict__ wider, float *__restrict__ out)
{
  const int x = blockIdx.x * THREADS + threadIdx.x, y = blockIdx.y;
  if (x >= cover.side)
    return;

  const int cell = y * cover.side + x;
#pragma unroll
  for (int quadrant = 0; quadrant < IMG_COVER_QUADRANTS; quadrant++) {
    const int own = quadrant * cover.side * cover.side + cell;

    out[own] = img_cover_split (seeds[cell], wider + own,
        img_cover_step (&cover, quadrant, IMG_X, x, stride),
        img_cover_step (&cover, quadrant, IMG_Y, y, stride) * cover.side, stride);
  }
}

__global__ void
mark_hidden (const __grid_constant__ ImgWrpCloud cloud, const __grid_constant__ ImgCover cover,
    const uint32_t *order)
{
  const uint32_t slot = blockIdx.x * THREADS + threadIdx.x;

  if (slot < cloud.count)
    img_cover_mark (&cloud, &cover, order, slot);
}

bool
run (ImgExec *exec, const ImgWrpCloud *cloud, const ImgCover *cover)
{
  const cudaStream_t stream = img_stream (exec);
  const uint32_t count = cloud->count;
  const unsigned blocks = img_div_up (count + 2 * IMG_COVER_WINDOW, THREADS);
  ImgSortPairs pairs = { { cover->keys[0], cover->keys[1] },
    { cover->indices[0], cover->indices[1] }, cover->scratch, cover->scratch_bytes };

  find_scales<<<1, 1, 0, stream>>> (*cloud, *cover);
  find_keys<<<blocks, THREADS, 0, stream>>> (*cloud, *cover);
  if (!img_sort_pairs (exec, &pairs, count, IMG_COVER_KEY_BITS, "finding the points' neighbours"))
    return false;

  place_points<<<blocks, THREADS, 0, stream>>> (*cloud, *cover, pairs.values[0]);
  sow_seeds<<<blocks, THREADS, 0, stream>>> (*cover, count);
  for (int level = cover->levels - 1; level >= 0; level--)
    split_squares<<<dim3 (img_div_up (cover->side, THREADS), cover->side), THREADS, 0, stream>>> (
        *cover, img_cover_stride (level), cover->seeds + level * img_cover_cells (cover),
        cover->covers[(level + 1) % 2], cover->covers[level % 2]);
  mark_hidden<<<blocks, THREADS, 0, stream>>> (*cloud, *cover, pairs.values[0]);
  return img_launched (exec, "finding the hidden points");
}

} // namespace

const ImgCoverTable img_cover_cuda = { img_sort_scratch_bytes, run };
