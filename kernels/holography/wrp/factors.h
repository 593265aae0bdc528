/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The band-limited separable kernel. A point at gap g from a plane adds
 * weight * q (dx, g) * q (dy, g) to it, where, with u = 1 at the Nyquist frequency,
 *
 *   q (d, g) = 1/2 integral_-1^1 T (u) exp (i pi u d - 2 pi i (g / lambda) L (s)) du,
 *
 * d is in pixels, s = u lambda / (2 pitch), and the pupil T is 1 up to |u| = 0.6 and then falls to
 * 0 as a raised cosine. q (d, -g) is the conjugate of q (d, g).
 *
 * L (sx) + L (sy) stands for the true lag F (sx, sy) = 1 - sqrt (1 - sx^2 - sy^2). It is exact
 * where either sine is that of a typical ray (a, b): along x, L (s) = F (s, b) - F (a, b) / 2.
 *
 * Three things each cost up to 0.45 % of the field, and add in squares: cutting q off at its reach,
 * interpolating it, and the cross term between x and y that a product leaves out. */
#pragma once

#include "kernels/holography/wrp/sort.h"

IMG_BEGIN_DECLS

#define IMG_WRP_MAX_REACH 40 /* pixels */
#define IMG_WRP_OFFSETS 12 /* table steps in a pixel */
/* A line of the table has a tile's width to spare at each end, so a tile can always be read whole.
 */
#define IMG_WRP_LINE_CENTRE (IMG_WRP_MAX_REACH + IMG_WRP_TILE)
#define IMG_WRP_LINE (2 * IMG_WRP_LINE_CENTRE)

/* Entry IMG_WRP_LINE_CENTRE + j is q (j + offset / IMG_WRP_OFFSETS, depth / depths_per_metre). */
typedef struct {
  float re[IMG_WRP_LINE], im[IMG_WRP_LINE];
} ImgWrpLine;

/* The kernel of one wavelength. */
typedef struct {
  int depths;
  float depths_per_metre;
  float spread[2]; /* pixels that the steepest ray moves sideways in a depth step */
  const ImgWrpLine *lines[2]; /* [depths][IMG_WRP_OFFSETS + 1], on the host; one if pitches agree */
} ImgWrpFactors;

/* A spot's place in the table along one axis, and the pixels of one tile that it lights. */
typedef struct {
  int offset;
  float fraction; /* of the way to the next offset */
  int shift; /* j at the tile's first pixel */
  int first, end; /* first >= end if there are none */
} ImgWrpSpan;

/* How far from its plane a point may lie, for the error limit and the longest reach. */
double img_wrp_max_gap (const ImgOptics *optics, double wavelength);

/* The sideways move of the steepest ray along an axis, in pixels for each metre of z. */
double img_wrp_spread (const ImgOptics *optics, double wavelength, int axis);

bool img_wrp_factors_init (ImgExec *exec, ImgWrpFactors *factors, const ImgOptics *optics,
    double wavelength, double max_gap);

/* |gap| in depth steps, short of the last line so that there is a next one to interpolate with. */
IMG_INLINE float
img_wrp_depth (const ImgWrpFactors *factors, float gap)
{
  const float depth = fabsf (gap) * factors->depths_per_metre;
  const float last = (float) factors->depths - 1.001f;
  return depth < last ? depth : last;
}

/* The pixels beyond which q holds under 0.3 % of its norm, when the steepest ray has moved by
 * `rays` pixels: a fit to the table. */
IMG_INLINE float
img_wrp_half_width (float rays)
{
  return img_larger (11 + 0.68f * rays, 9.5f + 0.93f * rays);
}

IMG_INLINE int
img_wrp_reach (const ImgWrpFactors *factors, int axis, float depth)
{
  return (int) img_wrp_half_width (depth * factors->spread[axis]);
}

/* `position` is the spot's, in pixels from the tile's first. */
IMG_INLINE ImgWrpSpan
img_wrp_span (const ImgWrpFactors *factors, int axis, float depth, float position)
{
  const int reach = img_wrp_reach (factors, axis, depth);
  const int pixel = (int) ceilf (position);
  const float offset = ((float) pixel - position) * IMG_WRP_OFFSETS;
  ImgWrpSpan span;

  span.offset = offset < IMG_WRP_OFFSETS ? (int) offset : IMG_WRP_OFFSETS - 1;
  span.fraction = offset - (float) span.offset;
  span.shift = -pixel;
  span.first = pixel > reach ? pixel - reach : 0;
  span.end = pixel + reach < IMG_WRP_TILE ? pixel + reach : IMG_WRP_TILE;
  return span;
}

IMG_END_DECLS
