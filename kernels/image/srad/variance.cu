/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The variance of a region on the GPU. */

#include "kernels/image/srad/sums.cuh"

namespace
{

/* In float64 and in a fixed order: the variance is a small difference of these sums. */
__global__ void
__launch_bounds__ (THREADS, BLOCKS_EACH)
    sum_region (ImgSradGroup group, ImgSradFrame frame, ImgSradBox region, Workspace workspace)
{
  int entry = blockIdx.y;
  Sums sums = {}, *parts = workspace.sums + entry * gridDim.x;

  await_turn ();
  frame = img_srad_source (frame, &group.measures[entry]);
  float gain = frame.scaled ? 1 : group.measures[entry].gain;
  for_each_sample<PLAIN_READS> (
      region,
      [&] (int z, int y, int x) { return img_srad_row (frame, &group.grid, entry, z, y)[x]; },
      [&] (int, int, int, float sample) {
        double value = img_srad_scale (sample, gain);
        if (!img_srad_is_gap (sample))
          sums = sums + Sums{ value, value * value, 1 };
      });
  sums = block_total (sums, true);
  if (threadIdx.x == 0)
    parts[blockIdx.x] = sums;
  if (!is_last_block (workspace.tallies[entry]))
    return;

  sums = {};
  for (unsigned block = threadIdx.x; block < gridDim.x; block += THREADS)
    sums = sums +
        Sums{ __ldcg (&parts[block].values), __ldcg (&parts[block].squares),
          __ldcg (&parts[block].count) };
  sums = block_total (sums, true);
  if (threadIdx.x == 0)
    group.measures[entry].level = img_srad_variance_level (sums.values, sums.squares, sums.count);
}

} // namespace

bool
img_srad_measure_variance_cuda (
    ImgExec *exec, const ImgSradGroup *group, ImgSradFrame frame, const ImgSradBox *region)
{
  return launch (exec, group, "SRAD's variance", sum_region,
      blocks_for (exec, group, *region, PLAIN_READS), THREADS, *group, frame, *region,
      workspace_of (group));
}
