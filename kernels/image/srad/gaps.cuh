/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Makes gaps of the samples that hold no data, on the GPU. */
#pragma once

#include "kernels/image/srad/gaps.h"
#include "kernels/image/srad/sweep.cuh"

/* For the lanes of a warp whose neighbouring samples lie in a row of `width`: how many blanks they
 * have in an unbroken line with this lane's. Within a surround, that spares it the search. */
static __device__ __forceinline__ int
run_in_warp (bool blank, int x, int width)
{
  const int lane = threadIdx.x % WARP;
  const unsigned lanes = ALL_LANES >> max (x - lane + WARP - width, 0);
  const unsigned others = ~(__ballot_sync (lanes, blank) & lanes);
  const int from_here = min (__clz (__brev (others >> lane)), WARP - lane);
  const int up_to_here = min (__clz (others << (WARP - 1 - lane)), lane + 1);

  return from_here + up_to_here - 1;
}

/* This thread's share of img_srad_mask_cpu(), for entry blockIdx.y. It notes gaps in the measures.
 */
static __device__ __forceinline__ void
mask_blanks (const ImgSradGroup &group, ImgSradBlanks blanks, ImgSradFrame from, float *to)
{
  const ImgSradGrid &grid = group.grid;
  auto place = [&] (int z, int y, int x) {
    return img_srad_row (from, &grid, blockIdx.y, z, y) + x;
  };
  bool found = false;

  for_each_sample<STENCIL_READS> (
      img_srad_whole (&grid), [&] (int z, int y, int x) { return *place (z, y, x); },
      [&] (int z, int y, int x, float value) {
        const float *at = place (z, y, x);
        bool gap = run_in_warp (img_srad_is_blank (blanks, value), x, grid.width) >= blanks.run ||
            img_srad_is_no_data (blanks, value, at, from.pitch, &grid, z, y, x);

        if (gap || to != from.data)
          to[at - from.data] = gap ? NAN : value;
        found |= gap;
      });
  if (__any_sync (ALL_LANES, found) && threadIdx.x % WARP == 0)
    group.measures[blockIdx.y].gaps = true;
}
