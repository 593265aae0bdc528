/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Resampling a frame on the CPU, a row at a time. */

#include "kernels/holography/picture/resample.h"

/* The first pass, for one lit column of one row of the frame. */
static void
read_run (const ImgPictureResampler *resampler, const ImgPictureFrame *frame, int column, int y)
{
  const ImgPictureAxis *across = &resampler->axes[IMG_X];
  const int start = across->starts[column];
  const size_t height = resampler->format.size[IMG_Y];
  float sums[IMG_WRP_MAX_COLORS] = { 0, 0, 0 };

  for (int tap = 0; tap < across->taps; tap++) {
    const float weight = across->weights[(size_t) tap * across->count + column];

    if (weight > 0)
      img_picture_add_pixel (resampler, frame, start + tap, y, weight, sums);
  }
  for (int color = 0; color < IMG_WRP_MAX_COLORS; color++)
    if (color < resampler->colors)
      resampler->rows[(color * height + y) * across->count + column] = sums[color];
}

static bool
read_rows (ImgExec *exec, const ImgPictureResampler *resampler, const ImgPictureFrame *frame)
{
#pragma omp parallel for
  for (int y = 0; y < resampler->format.size[IMG_Y]; y++)
    for (int column = 0; column < resampler->axes[IMG_X].count; column++)
      read_run (resampler, frame, column, y);
  return true;
}

static bool
emit (ImgExec *exec, const ImgPictureResampler *resampler, const ImgPictureLight *light,
    ImgComplex *out)
{
  const int *size = light->written;

#pragma omp parallel for
  for (int y = 0; y < size[IMG_Y]; y++)
    for (int x = 0; x < size[IMG_X]; x++)
      out[(size_t) y * light->grid.size[IMG_X] + x] = img_picture_light_at (resampler, light, x, y);
  return true;
}

const ImgPictureTable img_picture_cpu = { read_rows, emit };
