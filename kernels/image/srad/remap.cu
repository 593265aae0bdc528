/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Changes to each sample of a frame, on the GPU. */

#include "kernels/image/srad/remap.h"
#include "kernels/image/srad/sweep.cuh"

namespace
{

__global__ void
__launch_bounds__ (THREADS, BLOCKS_EACH) remap_samples (
    ImgSradGroup group, ImgSradFrame frame, const __grid_constant__ ImgSradRemap remap)
{
  const ImgSradGrid &grid = group.grid;
  ImgSradMeasures &measures = group.measures[blockIdx.y];
  auto place = [&] (int z, int y, int x) {
    return img_srad_row (frame, &grid, blockIdx.y, z, y) + x;
  };

  await_turn ();
  const float gain = measures.gain;
  const int white = measures.white;
  if (remap.areas.count > 0 && blockIdx.x == 0 && threadIdx.x == 0)
    measures.gaps = true;
  for_each_sample<STENCIL_READS> (
      img_srad_whole (&grid), [&] (int z, int y, int x) { return *place (z, y, x); },
      [&] (int z, int y, int x, float value) {
        *place (z, y, x) = img_srad_is_in_areas (&remap.areas, y, x)
            ? img_srad_follow_curve (remap.curve, value, gain, group.coding.black, white)
            : NAN;
      });
}

} // namespace

bool
img_srad_remap_cuda (
    ImgExec *exec, const ImgSradGroup *group, ImgSradFrame frame, const ImgSradRemap *remap)
{
  return launch (exec, group, "SRAD's change of units", remap_samples,
      blocks_for (exec, group, img_srad_whole (&group->grid), STENCIL_READS), THREADS, *group,
      frame, *remap);
}
