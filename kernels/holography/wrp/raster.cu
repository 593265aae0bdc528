/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Drawing on the GPU. A block takes a tile, and a thread a pixel. The threads go through the tile's
 * masks together, and list its shapes in order. */

#include "kernels/holography/wrp/raster_steps.h"
#include "kernels/num/launch.cuh"

#include <cub/block/block_scan.cuh>

namespace
{

constexpr int TILE = IMG_RASTER_TILE, THREADS = TILE * TILE;
constexpr int PATCH_WIDTH = TILE / 2, PATCH_HEIGHT = WARP / PATCH_WIDTH; /* a warp's pixels */
constexpr int LIST = 1024;
static_assert (IMG_RASTER_RUN * sizeof (uint32_t) == sizeof (uint4));

__global__ void
__launch_bounds__ (THREADS) find_depth_keys (const __grid_constant__ ImgWrpCloud cloud,
    const __grid_constant__ ImgRaster raster, uint32_t *keys)
{
  const uint32_t index = blockIdx.x * THREADS + threadIdx.x;

  if (index < raster.count)
    keys[index] = img_raster_depth_key (&cloud, raster.pose, index);
}

__global__ void
__launch_bounds__ (THREADS) project_shapes (
    const __grid_constant__ ImgWrpCloud cloud, const __grid_constant__ ImgRaster raster)
{
  const uint32_t slot = blockIdx.x * THREADS + threadIdx.x;

  if (slot < raster.count)
    img_raster_project (&cloud, &raster, slot);
}

/* Whether a shape's bounds meet a rectangle of pixels. */
__device__ bool
meets (const ImgRasterShape &shape, int left, int top, int width, int height)
{
  return (left + width > shape.first[IMG_X]) & (left <= shape.last[IMG_X]) &
      (top + height > shape.first[IMG_Y]) & (top <= shape.last[IMG_Y]);
}

/* Each lane tests a shape against the warp's patch, and then all draw those that meet it. */
__device__ void
draw_list (const ImgWrpCloud &cloud, const ImgRaster &raster, const uint32_t *slots, int count,
    int x, int y, ImgRasterPixel *pixel)
{
  for (int first = 0; first < count; first += WARP) {
    const int own = first + threadIdx.x % WARP;
    const bool is_near = own < count &&
        meets (raster.shapes[slots[own]], x - x % PATCH_WIDTH, y - y % PATCH_HEIGHT, PATCH_WIDTH,
            PATCH_HEIGHT);

    for (uint32_t lanes = __ballot_sync (ALL_LANES, is_near); lanes; lanes &= lanes - 1) {
      const uint32_t slot = slots[first + __ffs (lanes) - 1];

      if (meets (raster.shapes[slot], x, y, 1, 1))
        img_raster_draw (&cloud, &raster, slot, x, y, pixel);
    }
  }
}

/* Lists the shapes of a thread's words from `place` on, as far as those places are in the list. */
__device__ void
list_shapes (uint4 bits, uint32_t word, int place, uint32_t *slots)
{
  const uint32_t words[] = { bits.x, bits.y, bits.z, bits.w };

#pragma unroll
  for (int i = 0; i < IMG_RASTER_RUN; i++)
    for (uint32_t left = words[i]; left; left &= left - 1, place++)
      if (place >= 0 && place < LIST)
        slots[place] = (word + i) * IMG_RASTER_WORD + __ffs (left) - 1;
}

/* Threads beyond the hologram's edge stay, since they read words for the others. */
__global__ void
__launch_bounds__ (THREADS)
    draw_tiles (const __grid_constant__ ImgWrpCloud cloud, const __grid_constant__ ImgRaster raster)
{
  using Scan = cub::BlockScan<int, THREADS, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ Scan::TempStorage storage;
  __shared__ uint32_t slots[LIST];
  const int x =
      blockIdx.x * TILE + threadIdx.x / (THREADS / 2) * PATCH_WIDTH + threadIdx.x % PATCH_WIDTH;
  const int y = blockIdx.y * TILE + threadIdx.x / PATCH_WIDTH % TILE;
  const uint32_t *across = img_raster_mask (&raster, IMG_X, blockIdx.x);
  const uint32_t *down = img_raster_mask (&raster, IMG_Y, blockIdx.y);
  ImgRasterPixel pixel = img_raster_blank ();

  for (uint32_t first = 0; first < raster.words; first += THREADS * IMG_RASTER_RUN) {
    const uint32_t word = first + threadIdx.x * IMG_RASTER_RUN;
    uint4 bits = {};

    if (word < raster.words) {
      const uint4 a = __ldg (reinterpret_cast<const uint4 *> (across + word));
      const uint4 b = __ldg (reinterpret_cast<const uint4 *> (down + word));
      bits = { a.x & b.x, a.y & b.y, a.z & b.z, a.w & b.w };
    }
    if (!__syncthreads_or ((bits.x | bits.y | bits.z | bits.w) != 0))
      continue;

    int before, count;
    Scan (storage).ExclusiveSum (
        __popc (bits.x) + __popc (bits.y) + __popc (bits.z) + __popc (bits.w), before, count);
    for (int done = 0; done < count; done += LIST) {
      list_shapes (bits, word, before - done, slots);
      __syncthreads ();
      draw_list (cloud, raster, slots, min (count - done, LIST), x, y, &pixel);
      if (!__syncthreads_or (!raster.order || pixel.clear >= IMG_RASTER_OPAQUE)) {
        first = raster.words;
        break;
      }
    }
  }
  if (x < cloud.params.optics.size[IMG_X] && y < cloud.params.optics.size[IMG_Y])
    img_raster_emit (&cloud, &raster, x, y, &pixel);
}

bool
find_keys (ImgExec *exec, const ImgWrpCloud *cloud, const ImgRaster *raster, uint32_t *keys)
{
  find_depth_keys<<<img_div_up (raster->count, THREADS), THREADS, 0, img_stream (exec)>>> (
      *cloud, *raster, keys);
  return img_launched (exec, "finding the depths of the splats");
}

bool
draw (ImgExec *exec, const ImgWrpCloud *cloud, const ImgRaster *raster)
{
  const dim3 tiles (raster->tiles[IMG_X], raster->tiles[IMG_Y]);

  project_shapes<<<img_div_up (raster->count, THREADS), THREADS, 0, img_stream (exec)>>> (
      *cloud, *raster);
  draw_tiles<<<tiles, THREADS, 0, img_stream (exec)>>> (*cloud, *raster);
  return img_launched (exec, "drawing the surfaces");
}

} // namespace

const ImgRasterTable img_raster_cuda = { find_keys, draw };
