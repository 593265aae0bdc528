/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* From a frame's samples to the light at z = 0, in two passes: along the rows, and then down the
 * columns. Each hologram pixel is a weighted sum of a run of the frame's amplitudes. */
#pragma once

#include "kernels/holography/picture/picture.h"
#include "kernels/holography/wrp/sort.h"

IMG_BEGIN_DECLS

#define IMG_PICTURE_LEVELS 255 /* steps of the table of intensities */

/* The resampling along one axis. The arrays are in the back end's memory. */
typedef struct {
  int first, count; /* the hologram's pixels that the picture lights */
  int taps; /* the length of each one's run */
  const int *starts; /* [count]: where the run starts in the frame */
  const float *weights; /* [taps][count] */
} ImgPictureAxis;

typedef struct {
  ImgPictureFormat format;
  int colors;
  float to_level[IMG_WRP_MAX_COLORS][3]; /* the row of `to_rgb` that lights each wavelength */
  const float *intensities; /* [IMG_PICTURE_LEVELS + 2], of even steps of sRGB */
  ImgPictureAxis axes[2];
  float *rows; /* [color][row of the frame][lit column]: the result of the first pass */
} ImgPictureResampler;

/* One colour's light on a grid. */
typedef struct {
  ImgGrid grid;
  int written[2]; /* columns and rows of it */
  int color;
  bool is_diffuse; /* whether each pixel has a random phase */
  int seed;
} ImgPictureLight;

typedef struct {
  bool (*read_rows) (
      ImgExec *exec, const ImgPictureResampler *resampler, const ImgPictureFrame *frame);
  bool (*emit) (ImgExec *exec, const ImgPictureResampler *resampler, const ImgPictureLight *light,
      ImgComplex *out);
} ImgPictureTable;

extern const ImgPictureTable img_picture_cpu, img_picture_cuda;

IMG_INLINE float
img_picture_value (
    const ImgPictureFormat *format, const ImgPictureFrame *frame, int index, int x, int y)
{
  const ImgPictureComponent *component = &format->components[index];
  const uint8_t *at = frame->planes[component->plane] + component->offset +
      (ptrdiff_t) (y >> component->subsampling[IMG_Y]) * frame->strides[component->plane] +
      (ptrdiff_t) (x >> component->subsampling[IMG_X]) * component->step;
  int sample = at[0];

  if (component->bits > 8) {
    const int word = format->big_endian ? sample << 8 | at[1] : at[1] << 8 | sample;
    sample = word >> component->shift & ((1 << component->bits) - 1);
  }
  return ((float) sample - component->zero) * component->gain;
}

/* Adds `weight` times the amplitudes of a pixel of the frame. What is transparent is dark. */
IMG_INLINE void
img_picture_add_pixel (const ImgPictureResampler *resampler, const ImgPictureFrame *frame, int x,
    int y, float weight, float sums[IMG_WRP_MAX_COLORS])
{
  const ImgPictureFormat *format = &resampler->format;
  float values[IMG_PICTURE_COMPONENTS] = { 0, 0, 0, 1 };

  for (int index = 0; index < IMG_PICTURE_COMPONENTS; index++)
    if (format->components[index].step > 0)
      values[index] = img_picture_value (format, frame, index, x, y);

  for (int color = 0; color < IMG_WRP_MAX_COLORS; color++) {
    const float *row = resampler->to_level[color];
    const float level = values[3] * IMG_PICTURE_LEVELS *
        img_clamp (row[0] * values[0] + row[1] * values[1] + row[2] * values[2], 0, 1);
    const int step = (int) level;
    const float *near = resampler->intensities + step;

    sums[color] += weight * sqrtf (near[0] + (level - (float) step) * (near[1] - near[0]));
  }
}

/* The second pass: the light at a sample of the grid. */
IMG_INLINE ImgComplex
img_picture_light_at (
    const ImgPictureResampler *resampler, const ImgPictureLight *light, int x, int y)
{
  const ImgPictureAxis *across = &resampler->axes[IMG_X], *down = &resampler->axes[IMG_Y];
  const int column = x - light->grid.offset[IMG_X] - across->first;
  const int row = y - light->grid.offset[IMG_Y] - down->first;
  if (column < 0 || column >= across->count || row < 0 || row >= down->count)
    return img_complex (0, 0);

  const size_t top = (size_t) light->color * resampler->format.size[IMG_Y] + down->starts[row];
  float amplitude = 0;
  for (int tap = 0; tap < down->taps; tap++)
    amplitude += down->weights[(size_t) tap * down->count + row] *
        resampler->rows[(top + tap) * across->count + column];
  if (!light->is_diffuse)
    return img_complex (amplitude, 0);

  const ImgComplex phasor = img_optics_phasor (
      (float) img_wrp_random (light->seed, (uint32_t) row * across->count + column));
  return img_complex (amplitude * phasor.re, amplitude * phasor.im);
}

IMG_END_DECLS
