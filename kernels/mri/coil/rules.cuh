/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* One pixel's running sum under each rule. Two partial sums add part by part. */
#pragma once

#include "kernels/mri/coil/coil.h"
#include "kernels/num/fft/dft.cuh"

/* Squares overflow from 1e19, so rss also sums them at a smaller scale, in the second part. */
constexpr float RSS_SHRINK = 0x1p-70F;

template <ImgCoilRule RULE>
IMG_DEVICE float2
add_coil (float2 sum, float2 value, float2 weight)
{
  if constexpr (RULE == IMG_COIL_PLAIN) {
    return sum + value;
  } else if constexpr (RULE == IMG_COIL_WEIGHTED) {
    return { fmaf (value.x, weight.x, fmaf (-value.y, weight.y, sum.x)),
      fmaf (value.x, weight.y, fmaf (value.y, weight.x, sum.y)) };
  } else {
    float2 small = { value.x * RSS_SHRINK, value.y * RSS_SHRINK };
    return { fmaf (value.x, value.x, fmaf (value.y, value.y, sum.x)),
      fmaf (small.x, small.x, fmaf (small.y, small.y, sum.y)) };
  }
}

IMG_DEVICE float
finish_rss (float2 sum)
{
  return sqrtf (isinf (sum.x) ? sum.y : sum.x) * (isinf (sum.x) ? 1 / RSS_SHRINK : 1);
}

/* Results are stored as a stream, like the samples are read, or they would fill the second cache.
 */
IMG_DEVICE void
store_pixel (ImgCoilRule rule, float scale, float2 sum, void *out, size_t index)
{
  if (rule == IMG_COIL_RSS)
    __stcs (static_cast<float *> (out) + index, finish_rss (sum));
  else
    __stcs (
        static_cast<float2 *> (out) + index, rule == IMG_COIL_PLAIN ? scaled (sum, scale) : sum);
}

/* Pixels 2 `pair` and 2 `pair` + 1. */
IMG_DEVICE void
store_pair (ImgCoilRule rule, float scale, float2 a, float2 b, void *out, size_t pair)
{
  if (rule == IMG_COIL_PLAIN) {
    a = scaled (a, scale);
    b = scaled (b, scale);
  }
  if (rule == IMG_COIL_RSS)
    __stcs (static_cast<float2 *> (out) + pair, float2{ finish_rss (a), finish_rss (b) });
  else
    __stcs (static_cast<float4 *> (out) + pair, float4{ a.x, a.y, b.x, b.y });
}
