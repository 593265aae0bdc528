/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Makes gaps of point targets, on the GPU. In single-look speckle, about half of all warps have a
 * sample that passes the quick test. So the lanes share each such sample's ring, unless many of
 * them have one. */

#include "kernels/image/srad/sweep.cuh"
#include "kernels/image/srad/targets.h"
#include "kernels/num/reduce.cuh"

namespace
{

constexpr int MOST_SHARED = 8; /* rings that a warp takes one by one */
static_assert (IMG_SRAD_RING_MOST <= THREADS, "a thread copies one offset");

struct Candidate {
  float value; /* scaled */
  bool needs_test;
};

/* Whole warps cover each row and its padding. */
__host__ __device__ ImgSradBox
padded_box (const ImgSradGrid &grid)
{
  ImgSradBox box = img_srad_whole (&grid);

  box.end[IMG_SRAD_X] = int (img_round_up (grid.width, WARP));
  return box;
}

__global__ void
__launch_bounds__ (THREADS, BLOCKS_EACH) hold_targets (ImgSradGroup group, ImgSradFrame from,
    ImgSradFrame to, const __grid_constant__ ImgSradRing ring)
{
  __shared__ ImgSradOffset offsets[IMG_SRAD_RING_MOST];
  const ImgSradGrid &grid = group.grid;
  const int lane = threadIdx.x % WARP;
  ImgSradMeasures &measures = group.measures[blockIdx.y];
  bool found = false;

  if (threadIdx.x < IMG_SRAD_RING_MOST)
    offsets[threadIdx.x] = ring.offsets[threadIdx.x];
  __syncthreads ();
  await_turn ();
  from = img_srad_source (from, &measures);
  const float gain = measures.gain, ratio = img_srad_target_ratio (group.coding, measures.level);
  auto place = [&] (ImgSradFrame frame, int z, int y, int x) {
    return img_srad_row (frame, &grid, blockIdx.y, z, y) + x;
  };
  auto sum_ring = [&] (int z, int y, int x, int first, int step) {
    const float *at = place (from, z, y, x);
    ImgSradClutter clutter = {};

#pragma unroll 4
    for (int i = first; i < ring.count; i += step)
      img_srad_add_clutter (&clutter, offsets[i], at, from.pitch, &grid, z, y, x, gain);
    return clutter;
  };
  /* For a whole warp. */
  auto find_clutter = [&] (int z, int y, int x, bool wanted) {
    unsigned waiting = __ballot_sync (ALL_LANES, wanted);
    ImgSradClutter own = {};

    if (__popc (waiting) > MOST_SHARED)
      return wanted ? sum_ring (z, y, x, 0, 1) : own;
    for (; waiting; waiting &= waiting - 1) {
      const int owner = __ffs (waiting) - 1;
      const ImgSradClutter part = sum_ring (z, y, x - lane + owner, lane, WARP);
      const ImgSradClutter all = { warp_sum (part.count), warp_sum (part.sum),
        warp_sum (part.squares) };

      if (lane == owner)
        own = all;
    }
    return own;
  };

  for_each_sample<STENCIL_READS> (
      padded_box (grid),
      [&] (int z, int y, int x) {
        /* The padding must be finite, and an earlier buffer may have left a gap there. */
        if (x >= grid.width)
          return Candidate{ 0, false };

        const float *at = place (from, z, y, x);
        bool whole =
            img_srad_has_whole_ring (y, grid.height) && img_srad_has_whole_ring (x, grid.width);
        return Candidate{ img_srad_scale (*at, gain),
          !whole || img_srad_may_be_target (at, from.pitch, gain, ratio) };
      },
      [&] (int z, int y, int x, Candidate sample) {
        const bool wanted = sample.needs_test && sample.value > 0 &&
            img_srad_may_be_target_anywhere (
                place (from, z, y, x), from.pitch, &grid, y, x, gain, ratio);
        const bool target =
            img_srad_stands_out (sample.value, find_clutter (z, y, x, wanted), ratio);

        if (size_t (x) < to.pitch)
          *place (to, z, y, x) = target ? NAN : sample.value;
        found |= target;
      });
  if (found)
    measures.gaps = measures.restores = true;
}

} // namespace

bool
img_srad_hold_targets_cuda (ImgExec *exec, const ImgSradGroup *group, const ImgSradPass *pass)
{
  return launch (exec, group, "SRAD's point targets", hold_targets,
      blocks_for (exec, group, padded_box (group->grid), STENCIL_READS), THREADS, *group,
      pass->from, pass->to, img_srad_ring (&group->grid));
}
