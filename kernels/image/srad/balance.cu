/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Restores the local mean after non-local means, on the GPU. */

#include "kernels/image/srad/balance.h"
#include "kernels/image/srad/sweep.cuh"
#include "kernels/num/reduce.cuh"

namespace
{

constexpr int CELLS = 8, NODES = CELLS - 1; /* of a block */
static_assert (IMG_NLM_NODE_SPACING == WARP, "a warp takes the columns from one node to the next");

__device__ ImgNlmTotals
sum_weighted (ImgNlmTotals totals, float weight)
{
  return { warp_sum (weight * totals.lost), warp_sum (weight * totals.kept) };
}

/* A row of nodes has so many blocks, with a thread for each column under their tents. */
__global__ void
__launch_bounds__ (CELLS *WARP)
    find_shortfalls (const ImgSradGroup group, const ImgSradPass pass, unsigned blocks)
{
  __shared__ ImgNlmTotals rising[CELLS], falling[CELLS];
  const int across = img_nlm_count_nodes (group.grid.width), first = blockIdx.x % blocks * NODES;
  const int lane = threadIdx.x % WARP, cell = threadIdx.x / WARP;
  const size_t row = blockIdx.x / blocks;

  await_turn ();
  const ImgNlmTotals column =
      img_nlm_sum_column (&group, &pass, blockIdx.y, row, (first + cell - 1) * WARP + lane);
  const ImgNlmTotals before = sum_weighted (column, img_nlm_tent (lane - WARP));
  const ImgNlmTotals after = sum_weighted (column, img_nlm_tent (lane));
  if (lane == 0)
    rising[cell] = before, falling[cell] = after;
  __syncthreads ();
  if (const int i = threadIdx.x; i < NODES && first + i < across)
    group.shortfalls[blockIdx.y * img_nlm_nodes_in_entry (&group.grid) + row * across + first + i] =
        img_nlm_shortfall (
            { rising[i].lost + falling[i + 1].lost, rising[i].kept + falling[i + 1].kept });
}

__global__ void
__launch_bounds__ (THREADS, BLOCKS_EACH) make_up_shortfalls (ImgSradGroup group, ImgSradFrame frame)
{
  auto place = [&] (int z, int y, int x) {
    return img_srad_row (frame, &group.grid, blockIdx.y, z, y) + x;
  };

  await_turn ();
  for_each_sample<STENCIL_READS> (
      img_srad_whole (&group.grid),
      [&] (int z, int y, int x) {
        return img_nlm_balanced (&group, blockIdx.y, z, y, x, *place (z, y, x));
      },
      [&] (int z, int y, int x, float value) { *place (z, y, x) = value; });
}

} // namespace

bool
img_nlm_balance_cuda (ImgExec *exec, const ImgSradGroup *group, const ImgSradPass *pass)
{
  const char *what = "the mean of non-local means";
  const int across = img_nlm_count_nodes (group->grid.width);
  const unsigned rows = unsigned (img_nlm_nodes_in_entry (&group->grid) / across);
  const unsigned blocks = unsigned (img_div_up (across, NODES));

  return launch (exec, group, what, find_shortfalls, dim3 (rows * blocks, group->entries),
             CELLS * WARP, *group, *pass, blocks) &&
      launch (exec, group, what, make_up_shortfalls,
          blocks_for (exec, group, img_srad_whole (&group->grid), STENCIL_READS), THREADS, *group,
          pass->to);
}
