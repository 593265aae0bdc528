/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Video to samples and back: the steps of each back end, and the arithmetic that both share.
 *
 * Video is log-compressed, so what diffuses is J = exp (brightness / white). The brightness of an
 * RGB pixel is its BT.601 luma. */
#pragma once

#include "kernels/image/srad/gaps.h"

IMG_BEGIN_DECLS

/* This one leaves the median and the mask to its caller. */
void img_srad_decode_video_cpu (
    const ImgSradGroup *group, const ImgSradVideo *video, ImgSradFrame to);
bool img_srad_encode_video_cpu (
    ImgExec *exec, const ImgSradGroup *group, ImgSradFrame from, const ImgSradVideo *video);

bool img_srad_decode_video_cuda (ImgExec *exec, const ImgSradGroup *group,
    const ImgSradVideo *video, ImgSradFrame to, ImgSradFrame spare, const ImgSradBox *region);
bool img_srad_encode_video_cuda (
    ImgExec *exec, const ImgSradGroup *group, ImgSradFrame from, const ImgSradVideo *video);

IMG_END_DECLS

/* Calls F (bytes, planes) for each pair that a layout may have. */
#define IMG_SRAD_FOR_EACH_PACKING(F) F (1, 1) F (2, 1) F (3, 1) F (4, 1) F (8, 1) F (1, 3) F (2, 3)

/* A pixel's red, green and blue, or its luma three times. */
typedef struct {
  int red, green, blue;
} ImgSradColour;

/* Whether a pixel is too small to hold red, green and blue. */
IMG_INLINE bool
img_srad_is_luma (ImgSradLayout layout)
{
  return layout.bytes * layout.planes < IMG_SRAD_COLOURS;
}

/* The same layout with `bytes` and `planes` as constants, and all that follows from them, so that
 * the compiler drops the work that such pixels do not need. */
IMG_INLINE ImgSradLayout
img_srad_specialise (ImgSradLayout layout, int bytes, int planes)
{
  layout.bytes = bytes;
  layout.planes = planes;
  if (bytes != 2 && bytes != 8)
    layout.depth = 8, layout.swapped = layout.may_be_shallower = false;
  if (bytes * planes == 1)
    layout.shift[0] = 0;
  if (img_srad_is_luma (layout))
    layout.shift[2] = layout.shift[1] = layout.shift[0];
  return layout;
}

/* Between a pixel as it is stored and as its layout describes it, either way. */
IMG_INLINE uint64_t
img_srad_reorder (uint64_t pixel, ImgSradLayout layout)
{
  const uint64_t low_bytes = 0x00ff00ff00ff00ff;
  int shift = layout.swapped ? 8 : 0;

  return (pixel & low_bytes) << shift | (pixel & ~low_bytes) >> shift;
}

IMG_INLINE ImgSradColour
img_srad_colour (uint64_t pixel, ImgSradLayout layout)
{
  uint64_t bits = img_srad_reorder (pixel, layout);
  unsigned mask = (1u << layout.depth) - 1;
  ImgSradColour colour = { (int) ((unsigned) (bits >> layout.shift[0]) & mask),
    (int) ((unsigned) (bits >> layout.shift[1]) & mask),
    (int) ((unsigned) (bits >> layout.shift[2]) & mask) };
  return colour;
}

IMG_INLINE int
img_srad_green (uint64_t pixel, ImgSradLayout layout)
{
  return img_srad_colour (pixel, layout).green;
}

/* Brightness less green. It is exactly 0 for grey, so grey gives the same in every format. */
IMG_INLINE float
img_srad_tint (uint64_t pixel, ImgSradLayout layout)
{
  ImgSradColour colour = img_srad_colour (pixel, layout);

  if (img_srad_is_luma (layout))
    return -0.0f; /* adding it needs no instruction */
  return 0.299f * (float) (colour.red - colour.green) +
      0.114f * (float) (colour.blue - colour.green);
}

IMG_INLINE float
img_srad_luma (uint64_t pixel, ImgSradLayout layout)
{
  return (float) img_srad_green (pixel, layout) + img_srad_tint (pixel, layout);
}

/* The top of the range of 8, 10, 12, 14 or 16 bits: the least that holds `peak`. */
IMG_INLINE int
img_srad_white_above (unsigned peak)
{
  unsigned white = UINT8_MAX;

  while (white < peak)
    white = 4 * white + 3;
  return (int) white;
}

/* Those of a video frame, whose J is at most e. */
IMG_INLINE ImgSradMeasures
img_srad_video_measures (int white)
{
  ImgSradMeasures measures = img_srad_first_measures (3, false);

  measures.white = white;
  return measures;
}

/* Black is 0, or the foot of a limited range. A value that is named needs no run. */
IMG_INLINE ImgSradBlanks
img_srad_video_blanks (ImgSradCoding coding, int white)
{
  bool named = coding.no_data == IMG_SRAD_NO_DATA_VALUE;
  float value = expf ((named ? coding.no_data_value : coding.black) / (float) white);
  ImgSradBlanks blanks = { { named ? value : 1, value }, named ? 1 : IMG_SRAD_BLANK_RUN };
  return blanks;
}

/* white ln (value) + offset. `value` lies in 1 .. e, as diffusion never widens the range. There the
 * series of 2 atanh (u), which vectorises as logf() does not, is good to 0.001 levels of 8 bits.
 * Deeper video takes three more terms, and is good to 0.03 levels of 16, as the GPU's own
 * logarithm is. */
IMG_INLINE float
img_srad_brightness (float value, int white, float offset)
{
#ifdef __CUDA_ARCH__
  float octaves;
  asm("lg2.approx.ftz.f32 %0, %1;" : "=f"(octaves) : "f"(value));
  return fmaf (0.69314718f * (float) white, octaves, offset);
#else
  float u = img_srad_divide (value - 1, value + 1), uu = u * u;
  float deep = white > UINT8_MAX ? 1.0f / 15 + uu * (1.0f / 17 + uu * (1.0f / 19)) : 0;
  float tail = 1.0f / 7 + uu * (1.0f / 9 + uu * (1.0f / 11 + uu * (1.0f / 13 + uu * deep)));

  return (float) (2 * white) * u * (1 + uu * (1.0f / 3 + uu * (1.0f / 5 + uu * tail))) + offset;
#endif
}

/* The pixel with the brightness that J = `value` stands for. Red, green and blue all move by one
 * amount, and stop together when one of them reaches the end of its range. So their differences,
 * which are the hue and the chroma, never change. Nor do any other bits, or a gap. */
IMG_INLINE uint64_t
img_srad_repaint (uint64_t pixel, ImgSradLayout layout, int white, float value)
{
  ImgSradColour was = img_srad_colour (pixel, layout);
  float green = img_srad_brightness (value, white, 0.5f - img_srad_tint (pixel, layout));
  int change = isnan (value) ? 0 : (int) green - was.green;

  if (img_srad_is_luma (layout))
    return pixel ^
        img_srad_reorder ((unsigned) (was.green ^ (was.green + change)) << layout.shift[0], layout);

  change = img_max_int (change, -img_min_int (was.red, img_min_int (was.green, was.blue)));
  change = img_min_int (change, white - img_max_int (was.red, img_max_int (was.green, was.blue)));
  uint64_t flips = (uint64_t) (unsigned) (was.red ^ (was.red + change)) << layout.shift[0] |
      (uint64_t) (unsigned) (was.green ^ (was.green + change)) << layout.shift[1] |
      (uint64_t) (unsigned) (was.blue ^ (was.blue + change)) << layout.shift[2];
  return pixel ^ img_srad_reorder (flips, layout);
}
