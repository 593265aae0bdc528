/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The steps that each back end supplies, and their arithmetic for one pixel. It has no branches on
 * data, so that the CPU's loops over it vectorise. Phases are in turns. */
#pragma once

#include "kernels/holography/propagate/transfer.h"
#include "kernels/holography/slm/slm.h"
#include "kernels/image/render/exposure.h"
#include "kernels/num/fft/plan.h"

IMG_BEGIN_DECLS

/* The signed frequency indices that pass, both ends included. */
typedef struct {
  int size[2], low[2], high[2];
  float gain; /* undoes the two unscaled FFTs */
} ImgSlmBand;

/* One colour of a frame, in the back end's memory. */
typedef struct {
  ImgComplex *field;
  uint32_t carrier[2]; /* 2^-32 turns a sample, so that whole turns overflow exactly */
  const float *correction;
  size_t correction_stride; /* 0 for a single row of zeros */
  const float *table;
  int steps; /* one less than its entries */
  int wrap; /* the level that is shown as 0, since it is a whole turn */
  const float *response; /* the inverse of the table, for every level */
  int shift; /* where to read a level in a pixel */
  uint64_t spread; /* what to multiply it by to write it */
} ImgSlmChannel;

typedef struct {
  ImgSlmMethod method;
  int size[2];
  ImgSlmPixel pixel;
  ImgSlmFrame frame;
  ImgSlmChannel channels[IMG_SLM_MAX_COLORS]; /* frame.count of them */
} ImgSlmPicture;

typedef struct {
  uint32_t peak; /* the bits of the largest magnitude; cleared once it is read */
  float white; /* 0 until a field has had any light */
} ImgSlmMeter;

/* `out` is `in`, cropped or padded with zeros, times a factor for each column and one for each row.
 * The two may be the same array. */
typedef struct {
  const ImgComplex *in;
  ImgComplex *out;
  int in_size[2], out_size[2];
  const ImgComplex *factors[2];
} ImgSlmProduct;

typedef struct ImgSlmFused ImgSlmFused;

typedef struct {
  /* Copies, with zeros for samples that are not finite. */
  bool (*clean) (ImgExec *exec, const ImgComplex *in, ImgComplex *out, size_t count);
  bool (*mask) (ImgExec *exec, const ImgSlmBand *band, ImgComplex *spectrum);
  bool (*meter) (ImgExec *exec, const ImgComplex *field, size_t count, ImgSlmMeter *meter);
  /* Reads meter->white if `maximum` is 0. */
  bool (*encode) (
      ImgExec *exec, const ImgSlmPicture *picture, const ImgSlmMeter *meter, float maximum);
  bool (*decode) (ImgExec *exec, const ImgSlmPicture *picture);
  bool (*multiply) (ImgExec *exec, const ImgSlmProduct *product);

  /* Optional: cleans and filters `colors` planes, with FFTs of their own. `fused` stays NULL if
   * they do not suit the size. */
  bool (*plan_fused) (ImgExec *exec, const int *size, ImgSlmFused **fused);
  bool (*filter_fused) (ImgExec *exec, const ImgSlmFused *fused, const ImgSlmBand *bands,
      int colors, const ImgComplex *in, ImgComplex *out);
} ImgSlmTable;

extern const ImgSlmTable img_slm_cpu, img_slm_cuda;

/* What lies below `fractions` of the Nyquist frequency, along x and y. */
ImgSlmBand img_slm_band (const int *size, const double *fractions);
bool img_slm_filter (
    ImgExec *exec, ImgFftPlan *fft, const ImgSlmBand *band, const ImgComplex *in, ImgComplex *out);

typedef struct {
  float magnitude, turns;
} ImgSlmPolar;

IMG_INLINE ImgComplex
img_slm_sample (const ImgComplex *field, size_t index)
{
  return img_render_load (IMG_RENDER_COMPLEX, field, index);
}

/* Good to 1e-7 at any scale (Abramowitz and Stegun, 4.4.49). Zero has the phase 0. */
IMG_INLINE ImgSlmPolar
img_slm_polar (ImgComplex value)
{
  const float x = fabsf (value.re), y = fabsf (value.im);
  const float larger = img_larger (x, y);
  const float ratio = (x > y ? y : x) / img_larger (larger, FLT_MIN), q = ratio * ratio;
  const float tail =
      -0.0752896400f + q * (0.0429096138f + q * (-0.0161657367f + q * 0.0028662257f));
  const float series =
      -0.3333314528f + q * (0.1999355085f + q * (-0.1420889944f + q * (0.1065626393f + q * tail)));
  const float octant = (float) (0.5 / IMG_PI) * ratio * (1 + q * series);
  const float quadrant = y > x ? 0.25f - octant : octant;
  const float half = value.re < 0 ? 0.5f - quadrant : quadrant;
  const ImgSlmPolar polar = { img_clamp (larger * sqrtf (1 + q), 0, FLT_MAX),
    value.im < 0 ? -half : half };

  return polar;
}

IMG_INLINE void
img_slm_follow (ImgSlmMeter *meter)
{
  if (meter->peak != 0)
    meter->white = img_meter_approach (meter->white, img_bits_float (meter->peak));
  meter->peak = 0;
}

IMG_INLINE float
img_slm_gain (const ImgSlmMeter *meter, float maximum)
{
  return 1 / img_larger (maximum > 0 ? maximum : meter->white, FLT_MIN);
}

IMG_INLINE bool
img_slm_passes (const ImgSlmBand *band, int axis, int index)
{
  const int frequency = 2 * index < band->size[axis] ? index : index - band->size[axis];

  return (frequency >= band->low[axis]) & (frequency <= band->high[axis]);
}

IMG_INLINE void
img_slm_multiply (const ImgSlmProduct *product, int x, int y)
{
  ImgComplex value = img_complex (0, 0);

  if (x < product->in_size[IMG_X] && y < product->in_size[IMG_Y])
    value = img_mul (img_load (product->in + (size_t) y * product->in_size[IMG_X] + x),
        img_mul (img_load (product->factors[IMG_X] + x), img_load (product->factors[IMG_Y] + y)));
  img_store (product->out + (size_t) y * product->out_size[IMG_X] + x, value);
}

/* The carrier and the correction at a sample. */
IMG_INLINE float
img_slm_added_turns (const ImgSlmChannel *channel, int x, int y)
{
  const uint32_t tilt =
      channel->carrier[IMG_X] * (uint32_t) x + channel->carrier[IMG_Y] * (uint32_t) y;

  return (float) (int32_t) tilt * 0x1p-32f +
      (channel->correction + (size_t) y * channel->correction_stride)[x];
}

/* Burckhardt's weight of exp (2 pi i part / 3). The three directions sum to zero, so the
 * projections on them may be shifted until the least is zero. The largest possible weight is 1. */
IMG_INLINE float
img_slm_burckhardt (ImgComplex value, int part)
{
  const float first = 0.57735027f * value.re;
  const float second = 0.5f * (value.im - first), third = -first - second;

  return (part == 0          ? first
                 : part == 1 ? second
                             : third) +
      img_larger (-first, img_larger (-second, -third));
}

/* What a pixel is to do to the light, from 0 to 1: delay it by a turn, or pass all of it. */
IMG_INLINE float
img_slm_drive (ImgSlmMethod method, float amplitude, float turns, int column, int y)
{
  if (method == IMG_SLM_DOUBLE_PHASE) {
    const float sine = sqrtf ((1 - amplitude) * (1 + amplitude));
    const float split = img_slm_polar (img_complex (amplitude, sine)).turns;
    turns += (column + y) & 1 ? -split : split;
  }
  if (img_slm_shows_phase (method))
    return turns - floorf (turns);

  const ImgComplex phasor = img_optics_phasor (turns);
  return method == IMG_SLM_BURCKHARDT ? amplitude * img_slm_burckhardt (phasor, column % 3)
                                      : 0.5f + 0.5f * amplitude * phasor.re;
}

IMG_INLINE int
img_slm_level (const ImgSlmChannel *channel, float drive)
{
  const float position = img_clamp (drive, 0, 1) * (float) channel->steps;
  const int below = (int) position, step = below < channel->steps ? below : channel->steps - 1;
  const float low = channel->table[step], high = channel->table[step + 1];
  const int level = (int) (low + (position - (float) step) * (high - low) + 0.5f);

  return level < channel->wrap ? level : 0;
}

/* The level of the pixel at (column, y), whose sample of the field is `value`. */
IMG_INLINE int
img_slm_encode (ImgSlmMethod method, const ImgSlmChannel *channel, ImgComplex value, float gain,
    int column, int y)
{
  const ImgSlmPolar polar = img_slm_polar (value);
  const float amplitude = img_clamp (polar.magnitude * gain, 0, 1);
  const float turns =
      polar.turns + img_slm_added_turns (channel, column / img_slm_cell_width (method), y);

  return img_slm_level (channel, img_slm_drive (method, amplitude, turns, column, y));
}

/* The light of the sample at (x, y), from the drives of its pixels. A real picture holds half of
 * the field and half of its conjugate, on a bias that a stop in the filter blocks. */
IMG_INLINE ImgComplex
img_slm_decode (
    ImgSlmMethod method, const ImgSlmChannel *channel, const float *drives, int x, int y)
{
  const float added = img_slm_added_turns (channel, x, y);

  if (img_slm_shows_phase (method))
    return img_optics_phasor (drives[0] - added);

  const ImgComplex light = method == IMG_SLM_BURCKHARDT
      ? img_complex (0.57735027f * (2 * drives[0] - drives[1] - drives[2]), drives[1] - drives[2])
      : img_complex (4 * drives[0] - 2, 0);
  return img_mul_conj (light, img_optics_phasor (added));
}

/* What the pixel at `bytes` does to one colour. A level spans at most two bytes. */
IMG_INLINE float
img_slm_read_drive (const ImgSlmChannel *channel, int depth, const uint8_t *bytes)
{
  const int first = channel->shift / 8, last = (channel->shift + depth - 1) / 8;
  const int pair = bytes[first] | bytes[last] << 8;

  return channel->response[(pair >> channel->shift % 8) & ((1 << depth) - 1)];
}

IMG_END_DECLS
