/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* 8-bit luma on its way into the chip's registers, and out again. It does the work of video.cu for
 * a plane that is aligned to quads, with barriers of the grid in place of further launches. */
#pragma once

#include "kernels/image/srad/band.cuh"
#include "kernels/image/srad/gaps.cuh"
#include "kernels/image/srad/selection.cuh"
#include "kernels/image/srad/video.cuh"

#include <cooperative_groups.h>

namespace
{

struct Luma {
  ImgSradVideo video;
  unsigned *rounds; /* the bins of each; those of the first must be clear, and are left so */
  unsigned serial; /* of the frame */
};

__device__ __forceinline__ void
read_words (Band &band, const ImgSradPlane &plane, unsigned wanted, uint32_t (&words)[ROWS][QUADS])
{
#pragma unroll
  for (int r = 0; r < ROWS; r++)
#pragma unroll
    for (int q = 0; q < QUADS; q++)
      words[r][q] = wanted >> (r * QUADS + q) & 1 ? reinterpret_cast<const uint32_t *> (plane.in +
                                                        (band.y + r) * plane.in_stride + band.x)[q]
                                                  : UINT32_MAX;
}

/* Returns the least J. */
__device__ __forceinline__ float
load_luma (Band &band, const ImgSradVideo &video)
{
  uint32_t words[ROWS][QUADS];
  float darkest = INFINITY;

  read_words (band, video.plane[0], band.inside, words);
  copy_other_planes (video);
#pragma unroll
  for (int r = 0; r < ROWS; r++)
#pragma unroll
    for (int q = 0; q < QUADS; q++) {
      if (q > 0 && band.x + q * QUAD >= band.grid.width)
        words[r][q] = __byte_perm (words[r][q - 1], 0, 0x3333);
#pragma unroll
      for (int i = 0; i < QUAD; i++)
        darkest = fminf (darkest, band.rows[r].at[q * QUAD + i] = expand_byte (words[r][q], i));
    }
  return darkest;
}

/* The keys of the pixels that this lane answers for in the region. */
__device__ __forceinline__ void
find_own_keys (Band &band, Ledges &ledges, const ImgSradBox &region, uint32_t (&keys)[ROWS][COUNT])
{
  const Span columns (band.x, region, IMG_SRAD_X), lines (band.y, region, IMG_SRAD_Y);
  const Row above = band.row_above (ledges), below = band.row_below (ledges);

#pragma unroll
  for (int r = 0; r < ROWS; r++) {
    unsigned wanted = 0;

#pragma unroll
    for (int q = 0; q < QUADS; q++)
      wanted |=
          lines.has (r) && band.owned >> (r * QUADS + q) & 1 ? Span::lowest (QUAD) << q * QUAD : 0;
    wanted &= columns.bits;
    find_keys<true> (r > 0 ? band.rows[r - 1] : above, band.rows[r],
        r < ROWS - 1 ? band.rows[r + 1] : below, band.grid, band.x, keys[r]);
#pragma unroll
    for (int i = 0; i < COUNT; i++)
      keys[r][i] = wanted >> i & 1 ? keys[r][i] : IMG_SRAD_NO_KEY;
  }
}

/* Fills the band with scaled samples, and returns the frame's measures. The level is the median's,
 * unless the region is empty. A frame that may have blanks is masked in series.pass.from. */
__device__ __forceinline__ ImgSradMeasures
decode_luma (Band &band, Ledges &ledges, const ImgSradGroup &group, const ImgSradSeries &series,
    const Luma &luma, Tally *tally)
{
  static_assert (IMG_SRAD_ROUNDS == 2, "each round's barrier lets the other's bins be cleared");
  static_assert (sizeof ledges > (WARP + IMG_SRAD_BINS) * sizeof (unsigned), "room for the bins");
  unsigned *parts = reinterpret_cast<unsigned *> (&ledges), *bins = parts + WARP;
  const bool measures_level = !is_empty (series.region);
  ImgSradMeasures measures = img_srad_video_measures (UINT8_MAX);
  uint32_t keys[ROWS][COUNT];
  Choice choice = {};
  bool dark = false;

  if (may_have_blanks (group.coding, UINT8_MAX, load_luma (band, luma.video)))
    tally->dark = luma.serial;
  if (blockIdx.x == 0 && threadIdx.x == 0)
    *group.measures = measures;
  band.show_edges (ledges);
  __syncthreads ();
  find_own_keys (band, ledges, series.region, keys);
  __syncthreads ();
#pragma unroll 1
  for (int round = 0; round < IMG_SRAD_ROUNDS; round++) {
    unsigned *all = luma.rounds + round * IMG_SRAD_BINS;

    if (measures_level) {
      clear_own_bins (bins);
#pragma unroll
      for (auto &row : keys)
#pragma unroll
        for (uint32_t key : row) /* a bin too many takes the others, which is faster than a test */
          atomicAdd (&bins[min (img_srad_bin (key, round, choice.chosen), IMG_SRAD_BINS)], 1);
      publish_bins (bins, all);
    }
    if (dark)
      band.for_quads (band.owned, [&] (int r, int q) {
        reinterpret_cast<Quad *> (series.pass.from.data + band.corner () +
            r * group.grid.width)[q] = band.rows[r].quad (q);
      });
    if (round == 0)
      for (unsigned bin = thread_index (); bin < IMG_SRAD_BINS; bin += gridDim.x * blockDim.x)
        all[IMG_SRAD_BINS + bin] = 0;
    cooperative_groups::this_grid ().sync ();
    dark = tally->dark == luma.serial;
    if (measures_level)
      choice = choose_together (all, parts, round, choice);
    else if (!dark)
      break;
  }
  for (unsigned bin = thread_index (); bin < IMG_SRAD_BINS; bin += gridDim.x * blockDim.x)
    luma.rounds[bin] = 0;
  if (measures_level)
    measures.level = choice.is_empty ? 0 : img_srad_median_level (choice.chosen, IMG_SRAD_VIDEO);

  if (dark) {
    mask_blanks (group, img_srad_video_blanks (group.coding, UINT8_MAX), series.pass.from,
        series.pass.from.data);
    cooperative_groups::this_grid ().sync ();
    measures.gaps = group.measures->gaps;
    band.load (series.pass.from.data);
  }
  band.multiply (measures.gain);
  __syncthreads (); /* the ledges are free again */
  band.forget ();
  return measures;
}

/* Gaps keep the input's bytes. */
template <bool GAPS>
__device__ __forceinline__ void
encode_luma (Band &band, const ImgSradPlane &plane)
{
  uint32_t words[ROWS][QUADS];

  read_words (band, plane, GAPS ? band.owned : 0, words);
#pragma unroll
  for (int r = 0; r < ROWS; r++)
#pragma unroll
    for (int q = 0; q < QUADS; q++) {
#pragma unroll
      for (int i = 0; i < QUAD; i++) {
        const float value = band.rows[r].at[q * QUAD + i];
        /* This sum rounds down to a whole number, which it leaves in the float's last digits. */
        const float level = __fadd_rd (img_srad_brightness (value, UINT8_MAX, 0.5f), 0x1p23f);

        if (!(GAPS && isnan (value)))
          words[r][q] =
              __byte_perm (words[r][q], __float_as_uint (level), 0x3210 ^ (4 ^ i) << 4 * i);
      }
      if (band.owned >> (r * QUADS + q) & 1)
        reinterpret_cast<uint32_t *> (plane.out + (band.y + r) * plane.out_stride + band.x)[q] =
            words[r][q];
    }
}

} // namespace
