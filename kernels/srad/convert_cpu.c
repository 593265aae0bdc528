/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* SRAD's input and output on the CPU. */

#include "kernels/srad/convert.h"

/* Fills `to` with a row of the input, unless it is that row already, and returns its peak. That is
 * negated if the row has gaps. */
IMG_VECTORISED static float
decode_row (const ImgSradGroup *group, const ImgSradBuffers *buffers, const float *greys,
    size_t row, float *to)
{
  int width = group->grid.width;
  float peak = 0;
  int gaps = 0;

  if (group->format == IMG_SRAD_GREY8) {
    const uint8_t *from = (const uint8_t *) buffers->in + (ptrdiff_t) row * buffers->in_stride;
#pragma omp simd
    for (int x = 0; x < width; x++)
      to[x] = greys[from[x]];
  } else if (group->format == IMG_SRAD_COMPLEX) {
    const ImgComplex *from = (const ImgComplex *) buffers->in + row * width;
#pragma omp simd
    for (int x = 0; x < width; x++)
      to[x] = (float) sqrt ((double) from[x].re * from[x].re + (double) from[x].im * from[x].im);
  }
#pragma omp simd reduction(max : peak) reduction(| : gaps)
  for (int x = 0; x < width; x++) {
    float size = img_srad_finite_size (to[x]);

    peak = size > peak ? size : peak;
    gaps |= img_srad_is_gap (to[x]);
  }
  return gaps ? -peak : peak;
}

bool
img_srad_decode_cpu (
    ImgExec *exec, const ImgSradGroup *group, const ImgSradBuffers *buffers, ImgSradFrame to)
{
  size_t rows = (size_t) group->grid.depth * group->grid.height;
  float greys[UINT8_MAX + 1];

  for (int level = 0; level <= UINT8_MAX; level++)
    greys[level] = img_srad_from_grey ((uint8_t) level);
  for (int entry = 0; entry < group->entries; entry++) {
    float peak = 0;
    bool gaps = false;

#pragma omp parallel for reduction(max : peak) reduction(|| : gaps)
    for (size_t row = entry * rows; row < (entry + 1) * rows; row++) {
      float row_peak = decode_row (group, buffers, greys, row, to.data + row * to.pitch);

      peak = fmaxf (peak, fabsf (row_peak));
      gaps = gaps || signbit (row_peak);
    }
    group->measures[entry] = img_srad_first_measures (peak, gaps);
  }
  return true;
}

IMG_VECTORISED static void
encode_row (const float *restrict from, uint8_t *restrict to, int width)
{
  for (int x = 0; x < width; x++)
    to[x] = img_srad_to_grey (from[x]);
}

bool
img_srad_encode_cpu (
    ImgExec *exec, const ImgSradGroup *group, ImgSradFrame from, const ImgSradBuffers *buffers)
{
#pragma omp parallel for
  for (int y = 0; y < group->grid.height; y++)
    encode_row (img_srad_row (from, &group->grid, 0, 0, y),
        (uint8_t *) buffers->out + y * buffers->out_stride, group->grid.width);
  return true;
}

bool
img_srad_copy_plane_cpu (ImgExec *exec, const ImgSradBuffers *plane, size_t row_bytes, size_t rows)
{
  for (ptrdiff_t y = 0; y < (ptrdiff_t) rows; y++)
    memcpy ((uint8_t *) plane->out + y * plane->out_stride,
        (const uint8_t *) plane->in + y * plane->in_stride, row_bytes);
  return true;
}
