/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Takes in arrays on the GPU: their magnitudes, peaks and gaps. */

#include "kernels/srad/convert.h"
#include "kernels/srad/sweep.cuh"

#include <cub/block/block_reduce.cuh>

namespace
{

template <ImgSradFormat FORMAT>
__global__ void
__launch_bounds__ (THREADS, BLOCKS_EACH)
    decode_samples (ImgSradGroup group, ImgSradBuffers buffers, ImgSradFrame to, Tally *tallies)
{
  using Reduce = cub::BlockReduce<float, THREADS>;
  __shared__ typename Reduce::TempStorage storage;
  const ImgSradGrid &grid = group.grid;
  int entry = blockIdx.y;
  float peak = 0;
  bool gaps = false;

  await_previous_kernel ();
  for_each_sample<PLAIN_READS> (
      img_srad_whole (&grid),
      [&] (int z, int y, int x) {
        size_t row = (size_t (entry) * grid.depth + z) * grid.height + y;
        if constexpr (FORMAT == IMG_SRAD_COMPLEX)
          return (static_cast<const float2 *> (buffers.in) + row * grid.width)[x];
        else
          return (static_cast<const float *> (buffers.in) + row * grid.width)[x];
      },
      [&] (int z, int y, int x, auto sample) {
        float value;
        if constexpr (FORMAT == IMG_SRAD_COMPLEX)
          value = hypotf (sample.x, sample.y);
        else
          value = sample;
        if (FORMAT != IMG_SRAD_FLOAT)
          img_srad_row (to, &grid, entry, z, y)[x] = value;
        peak = fmaxf (peak, img_srad_finite_size (value));
        gaps |= img_srad_is_gap (value);
      });

  Tally &tally = tallies[entry];
  if (gaps)
    tally.gaps = 1;
  peak = Reduce (storage).Reduce (peak, [] (float a, float b) { return fmaxf (a, b); });
  if (threadIdx.x == 0)
    atomicMax (&tally.peak, __float_as_uint (peak));
  if (is_last_block (tally) && threadIdx.x == 0)
    group.measures[entry] = img_srad_first_measures (
        __uint_as_float (atomicExch (&tally.peak, 0)), atomicExch (&tally.gaps, 0));
}

} // namespace

bool
img_srad_decode_cuda (
    ImgExec *exec, const ImgSradGroup *group, const ImgSradBuffers *buffers, ImgSradFrame to)
{
  auto kernel = group->format == IMG_SRAD_COMPLEX ? decode_samples<IMG_SRAD_COMPLEX>
                                                  : decode_samples<IMG_SRAD_FLOAT>;

  return launch (exec, "SRAD's input", kernel,
      blocks_for (exec, group, img_srad_whole (&group->grid), PLAIN_READS), THREADS, *group,
      *buffers, to, workspace_of (group).tallies);
}
