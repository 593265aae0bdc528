/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The arithmetic of video's way in on the GPU, which gives the same bits in every kernel. */
#pragma once

#include "kernels/image/srad/stencil.cuh"
#include "kernels/image/srad/video.h"

/* J is 2^(brightness times this). */
inline __device__ float
octaves_a_level (int white)
{
  return 1.44269504f / float (white);
}

/* J for byte i of a word of 8-bit luma. The byte becomes the last digits of a float, which is
 * faster than a conversion. */
inline __device__ float
expand_byte (uint32_t word, int i)
{
  const float step = octaves_a_level (UINT8_MAX);

  return img_srad_exp2 (
      fmaf (__uint_as_float (__byte_perm (word, 0x4b000000, 0x7440 + i)), step, -0x1p23f * step));
}

/* Whether a frame whose least J is `darkest` may have blanks. */
inline __device__ bool
may_have_blanks (ImgSradCoding coding, int white, float darkest)
{
  return coding.no_data != IMG_SRAD_NO_DATA_NONE &&
      darkest <= 1.00001f * img_srad_video_blanks (coding, white).values[1];
}

/* The median's keys for a lane's pixels of a row, whose first is in column x. Pixels beyond the
 * border must repeat the outermost. Neighbours share the work on the face between them.
 * BYTE promises whole levels of 8 bits. Their contrasts lie far from the threshold, so it makes no
 * difference there which pixel of a pair is the darker. */
template <bool BYTE, int COUNT>
__device__ __forceinline__ void
find_keys (const Pixels<COUNT> &above, const Pixels<COUNT> &row, const Pixels<COUNT> &below,
    const ImgSradGrid &grid, int x, uint32_t (&keys)[COUNT])
{
  const float threshold = img_srad_threshold (IMG_SRAD_VIDEO);
  float west = __shfl_up_sync (ALL_LANES, row.at[COUNT - 1], 1);
  float east = __shfl_down_sync (ALL_LANES, row.at[0], 1);

  west = x > 0 ? west : row.at[0];
  east = x + COUNT < grid.width ? east : row.at[COUNT - 1];
#pragma unroll
  for (int i = 0; i < COUNT; i++) {
    const float centre = row.at[i];
    const float neighbours[] = { above.at[i], i > 0 ? row.at[i - 1] : west,
      i < COUNT - 1 ? row.at[i + 1] : east, below.at[i] };
    ImgSradSurvey survey = { -0.0f, -0.0f, NAN };

#pragma unroll
    for (int n = 0; n < 4; n++) {
      const float first = n < 2 ? neighbours[n] : centre, second = n < 2 ? centre : neighbours[n];
      const float rise = second - first;

      survey.sum += n < 2 ? -rise : rise;
      survey.squares = fmaf (rise, rise, survey.squares);
      survey.contrast = fmaxf (survey.contrast,
          BYTE ? fabsf (rise) : fmaf (-threshold, fminf (first, second), fabsf (rise)));
    }
    if (BYTE)
      survey.contrast = fmaf (-threshold, centre, survey.contrast);
    keys[i] = img_srad_key (survey, centre, grid.total);
  }
}

inline __host__ __device__ bool
is_aligned_to (const ImgSradPlane &plane, size_t bytes)
{
  const size_t places = uintptr_t (plane.in) | uintptr_t (plane.out);

  return (places | plane.in_stride | plane.out_stride | plane.row_bytes) % bytes == 0;
}

/* This thread's share of the planes that are not filtered. */
inline __device__ void
copy_other_planes (const ImgSradVideo &video)
{
  for (int p = video.layout.planes; p < video.planes; p++) {
    const ImgSradPlane &plane = video.plane[p];
    auto copy = [&] (auto item) {
      using Item = decltype (item);
      const unsigned across = plane.row_bytes / sizeof item, threads = gridDim.x * blockDim.x;

#pragma unroll 2
      for (unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = 0;; x += threads) {
        y += x / across, x %= across;
        if (y >= plane.rows)
          return;
        reinterpret_cast<Item *> (plane.out + y * plane.out_stride)[x] =
            reinterpret_cast<const Item *> (plane.in + y * plane.in_stride)[x];
      }
    };

    if (is_aligned_to (plane, sizeof (uint4)))
      copy (uint4{});
    else if (is_aligned_to (plane, sizeof (uint32_t)))
      copy (uint32_t{});
    else
      copy (uint8_t{});
  }
}
