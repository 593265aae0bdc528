/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The median of q^2 on the GPU, selected by histograms of its bits. */

#include "kernels/image/srad/median.cuh"

namespace
{

template <bool VOLUME>
__global__ void
__launch_bounds__ (THREADS, BLOCKS_EACH) count_keys (
    ImgSradGroup group, ImgSradFrame frame, ImgSradBox region, int round, Tally *tallies)
{
  __shared__ unsigned bins[IMG_SRAD_BINS];
  const ImgSradGrid &grid = group.grid;
  int entry = blockIdx.y;
  Tally &tally = tallies[entry];

  clear_bins (bins);
  await_turn ();

  frame = img_srad_source (frame, &group.measures[entry]);
  float gain = frame.scaled ? 1 : group.measures[entry].gain;
  float threshold = img_srad_threshold (group.format);
  uint32_t chosen = round > 0 ? tally.chosen : 0;
  for_each_sample<STENCIL_READS> (
      region,
      [&] (int z, int y, int x) {
        const float *at = img_srad_row (frame, &grid, entry, z, y) + x;
        float centre = img_srad_scale (*at, gain);
        ImgSradSurvey survey = {};
        auto along = [&] (int axis, int index, int size, ptrdiff_t step) {
          for (ptrdiff_t offset : { index > 0 ? -step : 0, index < size - 1 ? step : 0 })
            survey = img_srad_survey (survey, centre, img_srad_scale (at[offset], gain),
                grid.weight[axis], threshold, true);
        };

        along (IMG_SRAD_X, x, grid.width, 1);
        along (IMG_SRAD_Y, y, grid.height, frame.pitch);
        if (VOLUME)
          along (IMG_SRAD_Z, z, grid.depth, frame.pitch * grid.height);
        return img_srad_bin (img_srad_key (survey, centre, grid.total), round, chosen);
      },
      [&] (int, int, int, uint32_t bin) {
        if (bin < IMG_SRAD_BINS)
          atomicAdd (&bins[bin], 1);
      });

  finish_round (bins, tally, round, chosen, group.format, &group.measures[entry].level);
}

} // namespace

bool
img_srad_measure_median_cuda (
    ImgExec *exec, const ImgSradGroup *group, ImgSradFrame frame, const ImgSradBox *region)
{
  auto kernel = group->grid.depth > 1 ? count_keys<true> : count_keys<false>;

  for (int round = 0; round < IMG_SRAD_ROUNDS; round++)
    if (!launch (exec, group, "SRAD's median", kernel,
            blocks_for (exec, group, *region, STENCIL_READS), THREADS, *group, frame, *region,
            round, workspace_of (group).tallies))
      return false;
  return true;
}
