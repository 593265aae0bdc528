/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Propagation's steps on the CPU, a row at a time. */

#include "kernels/propagate/transfer.h"

#include <string.h>

static bool
pad (ImgExec *exec, const ImgOptics *optics, const ImgGrid *grid, const ImgComplex *plane,
    ImgComplex *padded)
{
  const size_t width = optics->size[IMG_X];

#pragma omp parallel for
  for (int row = 0; row < grid->size[IMG_Y]; row++) {
    ImgComplex *line = padded + (size_t) row * grid->size[IMG_X];
    const int y = row - grid->offset[IMG_Y];

    memset (line, 0, grid->size[IMG_X] * sizeof *line);
    if (y >= 0 && y < optics->size[IMG_Y])
      memcpy (line + grid->offset[IMG_X], plane + y * width, width * sizeof *line);
  }
  return true;
}

IMG_VECTORISED static void
filter_row (ImgTransfer transfer, int row, const ImgComplex *spectrum, ImgComplex *sum)
{
  const bool adds = spectrum != sum;

#pragma omp simd
  for (int column = 0; column < transfer.size[IMG_X]; column++) {
    const ImgComplex h = img_transfer_at (&transfer, column, row);
    const float re = spectrum[column].re, im = spectrum[column].im;
    const float old_re = sum[column].re, old_im = sum[column].im;

    sum[column].re = (adds ? old_re : 0) + (re * h.re - im * h.im);
    sum[column].im = (adds ? old_im : 0) + (re * h.im + im * h.re);
  }
}

static bool
filter (ImgExec *exec, const ImgTransfer *transfer, const ImgComplex *spectrum, ImgComplex *sum)
{
#pragma omp parallel for
  for (int row = 0; row < transfer->size[IMG_Y]; row++) {
    const size_t start = (size_t) row * transfer->size[IMG_X];

    if (!img_cancelled (exec))
      filter_row (*transfer, row, spectrum + start, sum + start);
  }
  return true;
}

static bool
crop (ImgExec *exec, const ImgOptics *optics, const ImgGrid *grid, const ImgComplex *padded,
    bool adds, ImgComplex *plane)
{
  const size_t width = optics->size[IMG_X];

#pragma omp parallel for
  for (int y = 0; y < optics->size[IMG_Y]; y++) {
    const ImgComplex *line = padded + (size_t) (y + grid->offset[IMG_Y]) * grid->size[IMG_X];
    const ImgComplex *from = line + grid->offset[IMG_X];
    ImgComplex *to = plane + y * width;

    if (adds)
      for (size_t x = 0; x < width; x++)
        to[x] = img_complex (to[x].re + from[x].re, to[x].im + from[x].im);
    else
      memcpy (to, from, width * sizeof *to);
  }
  return true;
}

const ImgPropagateTable img_propagate_cpu = { pad, filter, crop };
