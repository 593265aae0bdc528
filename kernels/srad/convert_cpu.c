/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Takes in arrays on the CPU: their magnitudes, peaks and gaps. */

#include "kernels/srad/convert.h"

/* Fills `to` with a row of the input, unless it is that row already, and returns its peak. That is
 * negated if the row has gaps. */
IMG_VECTORISED static float
decode_row (const ImgSradGroup *group, const ImgSradBuffers *buffers, size_t row, float *to)
{
  int width = group->grid.width;
  float peak = 0;
  int gaps = 0;

  if (group->format == IMG_SRAD_COMPLEX) {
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

  for (int entry = 0; entry < group->entries; entry++) {
    float peak = 0;
    bool gaps = false;

#pragma omp parallel for reduction(max : peak) reduction(|| : gaps)
    for (size_t row = entry * rows; row < (entry + 1) * rows; row++) {
      float row_peak = decode_row (group, buffers, row, to.data + row * to.pitch);

      peak = fmaxf (peak, fabsf (row_peak));
      gaps = gaps || signbit (row_peak);
    }
    group->measures[entry] = img_srad_first_measures (peak, gaps);
  }
  return true;
}
