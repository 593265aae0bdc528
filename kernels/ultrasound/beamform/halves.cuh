/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What the paths in half precision share. */
#pragma once

#include "kernels/num/launch.cuh"

#include <cuda_fp16.h>

namespace img_halves
{

IMG_DEVICE uint32_t
bits_of (__half2 pair)
{
  return reinterpret_cast<const uint32_t &> (pair);
}

IMG_DEVICE __half2
halves_of (uint32_t bits)
{
  return reinterpret_cast<const __half2 &> (bits);
}

/* What rounding took from two floats. */
IMG_DEVICE uint32_t
remainder_of (float low, float high, __half2 rounded)
{
  return bits_of (__floats2half2_rn (low - __low2float (rounded), high - __high2float (rounded)));
}

} /* namespace img_halves */
