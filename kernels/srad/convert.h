/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* SRAD's input and output: the steps of each back end, and the arithmetic that both share. */
#pragma once

#include "kernels/srad/sradsteps.h"

IMG_BEGIN_DECLS

bool img_srad_decode_cpu (
    ImgExec *exec, const ImgSradGroup *group, const ImgSradBuffers *buffers, ImgSradFrame to);
bool img_srad_encode_cpu (
    ImgExec *exec, const ImgSradGroup *group, ImgSradFrame from, const ImgSradBuffers *buffers);
bool img_srad_copy_plane_cpu (
    ImgExec *exec, const ImgSradBuffers *plane, size_t row_bytes, size_t rows);

bool img_srad_decode_cuda (
    ImgExec *exec, const ImgSradGroup *group, const ImgSradBuffers *buffers, ImgSradFrame to);
bool img_srad_encode_cuda (
    ImgExec *exec, const ImgSradGroup *group, ImgSradFrame from, const ImgSradBuffers *buffers);
bool img_srad_copy_plane_cuda (
    ImgExec *exec, const ImgSradBuffers *plane, size_t row_bytes, size_t rows);

IMG_END_DECLS

IMG_INLINE float
img_srad_from_grey (uint8_t level)
{
  return expf ((float) level * (1.0f / 255));
}

/* `value` lies in 1 .. e, as diffusion never widens the range. Then the series of
 * ln (value) = 2 atanh (u) is good to 0.001 levels, and unlike logf() it vectorises. */
IMG_INLINE uint8_t
img_srad_to_grey (float value)
{
  float u = img_srad_divide (value - 1, value + 1), uu = u * u;
  float tail = 1.0f / 7 + uu * (1.0f / 9 + uu * (1.0f / 11 + uu * (1.0f / 13)));
  return (uint8_t) (int) (510 * u * (1 + uu * (1.0f / 3 + uu * (1.0f / 5 + uu * tail))) + 0.5f);
}
