/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Orders the blocks of the sum by their work. Unless the quickest come last, most multiprocessors
 * wait for a few at the end. */
#include "kernels/ultrasound/beamform/sum.cuh"

namespace img_sum
{
namespace
{

/* For each multiprocessor. With more blocks than the first, their order matters little. */
constexpr uint32_t MOST_ORDERED_BLOCKS = 64;
constexpr uint32_t BLOCKS_THAT_START_AT_ONCE = 4;

/* A warp counts the elements that can see each of a block's `tiles` tiles. */
__global__ void
count_work (const __grid_constant__ ImgScene scene, uint32_t tiles, bool squares, uint32_t *work)
{
  const uint32_t first = blockIdx.x * tiles;
  uint32_t count = 0;

  for (uint32_t number = first; number < min (first + tiles, scene.tile_count); number++) {
    const ImgTile tile = img_scene_tile (&scene, squares ? in_squares (scene, number) : number);
    for (int element = 0; element < scene.element_count; element += WARP) {
      ImgChannel channel;
      const ImgApertureCover cover =
          img_scene_listen (&scene, &tile, nullptr, element + threadIdx.x, &channel, nullptr);
      count += __popc (__ballot_sync (ALL_LANES, cover != IMG_COVER_NONE));
    }
  }
  if (threadIdx.x == 0)
    work[blockIdx.x] = count;
}

/* A warp finds one block's rank. In the order, every other `row` of ranks is reversed. */
__global__ void
rank_blocks (const uint32_t *work, uint32_t row, uint32_t *order)
{
  const uint32_t mine = work[blockIdx.x];
  uint32_t rank = 0;

  for (uint32_t other = threadIdx.x; other - threadIdx.x < gridDim.x; other += WARP)
    rank += __popc (__ballot_sync (ALL_LANES,
        other < gridDim.x && (work[other] > mine || (work[other] == mine && other < blockIdx.x))));

  const uint32_t first = rank / row * row, last = min (first + row, gridDim.x) - 1;
  if (threadIdx.x == 0)
    order[rank / row % 2 ? first + last - rank : rank] = blockIdx.x;
}

} /* namespace */

/* Blocks that all start at once are dealt back and forth, so that each multiprocessor gets as much.
 * The aperture of a line element is a wedge, and its blocks keep their order by depth. */
bool
order_blocks (ImgExec *exec, ImgBeamformPlan *plan)
{
  const uint32_t count = count_blocks (*plan), row = exec->multiprocessors;

  if (count > MOST_ORDERED_BLOCKS * row || plan->scene.extents)
    return true;
  uint32_t *order = img_alloc_as<uint32_t> (exec, 2 * count, "the order of the tiles");
  if (!order)
    return false;
  count_work<<<count, WARP, 0, img_stream (exec)>>> (
      plan->scene, tiles_of_a_block (*plan), !plan->bricks.chunk, order + count);
  rank_blocks<<<count, WARP, 0, img_stream (exec)>>> (
      order + count, count <= BLOCKS_THAT_START_AT_ONCE * row ? row : count, order);
  plan->order = order;
  return img_launched (exec, "the ordering of tiles");
}

} /* namespace img_sum */
