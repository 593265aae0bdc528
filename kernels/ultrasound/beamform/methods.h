/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What each method makes of the terms s of one transmit at one voxel, for both back ends.
 *
 *   das:   S = sum of s
 *   cf:    S |S|^2 / (N sum of |s|^2), where N channels have the voxel in their aperture
 *   dmas:  ((sum of u)^2 - sum of u^2) / 2, where u = s / sqrt |s| */
#pragma once

#include "kernels/ultrasound/beamform/scene.h"

IMG_BEGIN_DECLS

/* Stands in for a square of 0, so that 0 / 0 comes out as 0. */
#define IMG_LEAST_SQUARE 1e-36F
/* For dmas, a term of 0 adds the root of that to the squares. No aperture has this much of it. */
#define IMG_SILENT_SQUARES 1e-13F

typedef struct {
  ImgComplex sum; /* of s, or of u */
  ImgComplex squares; /* cf: `re` is the sum of |s|^2; dmas: the sum of u^2, with `im` halved */
} ImgTally;

IMG_INLINE float
img_method_square (ImgComplex value, float start)
{
  return start + value.re * value.re + value.im * value.im;
}

/* square ^ (-1/4), and the square of that. The CPU guesses the first from the exponent, and takes
 * two of Newton's steps. */
IMG_INLINE float
img_method_inverse_fourth_root (float square, float *inverse_root)
{
#ifdef __CUDA_ARCH__
  *inverse_root = img_scene_inverse_root (square);
  return img_scene_root (*inverse_root);
#else
  float root = img_bits_float (0x4f58cae5 - (img_float_bits (square) >> 2));
  root *= 1.25F - (0.25F * square) * (root * root) * (root * root);
  root *= 1.25F - (0.25F * square) * (root * root) * (root * root);
  *inverse_root = root * root;
  return root;
#endif
}

/* Adds the term sample * phasor. */
IMG_INLINE ImgTally
img_method_add (ImgMethod method, ImgTally tally, ImgComplex sample, ImgComplex phasor)
{
  if (method == IMG_METHOD_DMAS) {
    ImgComplex term = img_mul (sample, phasor);
    float im2 = IMG_LEAST_SQUARE + term.im * term.im, inverse;
    float scale = img_method_inverse_fourth_root (term.re * term.re + im2, &inverse);
    tally.sum = img_add_scaled (tally.sum, scale, term);
    tally.squares = img_add_scaled (
        tally.squares, inverse, img_complex (term.re * term.re - im2, term.re * term.im));
    return tally;
  }
  tally.sum = img_add_product (tally.sum, sample, phasor);
  if (method == IMG_METHOD_CF)
    tally.squares.re += img_method_square (sample, 0) * img_method_square (phasor, 0);
  return tally;
}

/* What a channel adds to N. */
IMG_INLINE float
img_method_count (ImgComplex phasor)
{
  return img_method_square (phasor, 0) > 0 ? 1.F : 0.F;
}

/* Adds a transmit's result to `total`. The tally's terms still lack the arrival's phasor. */
IMG_INLINE ImgComplex
img_method_finish (
    ImgMethod method, ImgComplex total, ImgTally tally, float count, ImgComplex arrival)
{
  if (method == IMG_METHOD_CF) {
    float factor = img_scene_divide (
        img_method_square (tally.sum, 0), count * tally.squares.re + IMG_LEAST_SQUARE);
    return img_add_scaled (total, factor, img_mul (tally.sum, arrival));
  }
  if (method == IMG_METHOD_DMAS) {
    ImgComplex square = img_mul (tally.sum, tally.sum);
    float squares = fabsf (tally.squares.re) > IMG_SILENT_SQUARES ? tally.squares.re : 0;
    ImgComplex pairs = { (square.re - squares) / 2, square.im / 2 - tally.squares.im };
    float scale = img_scene_inverse_root (img_method_square (arrival, IMG_LEAST_SQUARE));
    ImgComplex turn = { scale * arrival.re, scale * arrival.im };
    return img_add_product (total, img_mul (pairs, turn), arrival);
  }
  return img_add_product (total, tally.sum, arrival);
}

IMG_END_DECLS
