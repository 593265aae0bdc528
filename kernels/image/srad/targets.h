/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Point targets, such as ships, corner reflectors and wires. They are not speckle, and a filter
 * would spread them over their surroundings, so they become gaps and come out as they went in.
 *
 * As in radar's detectors with a constant false alarm rate, a sample is compared with a ring of
 * clutter, which lies far enough out to miss the target's own main lobe. */
#pragma once

#include "kernels/image/srad/sradsteps.h"

#define IMG_SRAD_RING_INNER 3
#define IMG_SRAD_RING_OUTER 4
#define IMG_SRAD_RING_MOST 124 /* samples */
#define IMG_SRAD_LEAST_CLUTTER 16 /* samples */
/* Four samples of a target's ring seldom add up to this many times the ring's mean. */
#define IMG_SRAD_QUICK_BOUND 5.5f

IMG_BEGIN_DECLS

bool img_srad_hold_targets_cpu (ImgExec *exec, const ImgSradGroup *group, const ImgSradPass *pass);
bool img_srad_hold_targets_cuda (ImgExec *exec, const ImgSradGroup *group, const ImgSradPass *pass);

IMG_END_DECLS

/* How many times the ring's mean a target must be. It is 11.5 dB, which a few samples of
 * single-look speckle in a million reach: 14 in intensity, and 4.2 in amplitude. Samples that may
 * be either are judged by their median q^2, which for one look is 1.7 in intensity and 0.64 in
 * amplitude. */
IMG_INLINE float
img_srad_target_ratio (ImgSradCoding coding, float median)
{
  return coding.intensity ? 14 : img_clamp (8.5f * median - 1.2f, 4.2f, 14);
}

/* A quick test that nearly all speckle fails, for a sample whose ring lies in the image. It looks
 * at two sets of four samples, of which another target can spoil only one. A gap among them passes.
 */
IMG_INLINE bool
img_srad_may_be_target (const float *at, ptrdiff_t pitch, float gain, float ratio)
{
  const ptrdiff_t x = IMG_SRAD_RING_OUTER, y = IMG_SRAD_RING_OUTER * pitch;
  float sides = gain * at[-x] + gain * at[x] + gain * at[-y] + gain * at[y];
  float corners = gain * at[-y - x] + gain * at[x - y] + gain * at[y - x] + gain * at[y + x];
  float bound = IMG_SRAD_QUICK_BOUND / ratio * (gain * *at);

  return (bound > 0) &
      (!(sides >= bound) | !(corners >= bound) | img_srad_is_gap (sides + corners));
}

IMG_INLINE bool
img_srad_has_whole_ring (int index, int size)
{
  return index >= IMG_SRAD_RING_OUTER && index < size - IMG_SRAD_RING_OUTER;
}

/* The sum of the two scaled samples that lie (dy, dx) either side of `at`, which is (y, x). If one
 * is missing, the other counts twice. */
IMG_INLINE float
img_srad_sum_opposites (const float *at, ptrdiff_t pitch, const ImgSradGrid *grid, int y, int x,
    int dy, int dx, float gain)
{
  const ptrdiff_t step = dy * pitch + dx;
  const float a =
      img_srad_scale (img_srad_contains (grid, 0, y - dy, x - dx) ? at[-step] : NAN, gain);
  const float b =
      img_srad_scale (img_srad_contains (grid, 0, y + dy, x + dx) ? at[step] : NAN, gain);

  return (isnan (a) ? b : a) + (isnan (b) ? a : b);
}

/* The quick test again, in a slower form that also holds beside gaps and the border. */
IMG_INLINE bool
img_srad_may_be_target_anywhere (const float *at, ptrdiff_t pitch, const ImgSradGrid *grid, int y,
    int x, float gain, float ratio)
{
  const int r = IMG_SRAD_RING_OUTER;
  const float sides = img_srad_sum_opposites (at, pitch, grid, y, x, 0, r, gain) +
      img_srad_sum_opposites (at, pitch, grid, y, x, r, 0, gain);
  const float corners = img_srad_sum_opposites (at, pitch, grid, y, x, r, r, gain) +
      img_srad_sum_opposites (at, pitch, grid, y, x, r, -r, gain);
  const float bound = IMG_SRAD_QUICK_BOUND / ratio * (gain * *at);

  return !(sides >= bound) || !(corners >= bound);
}

typedef struct __attribute__ ((aligned (4))) {
  int8_t z, y, x;
} ImgSradOffset;

typedef struct {
  int count;
  ImgSradOffset offsets[IMG_SRAD_RING_MOST];
} ImgSradRing;

/* The rims of two squares. In a volume that is deep enough, it is every third sample on the faces
 * of the inner cube, and every second on those of the outer. */
static inline ImgSradRing
img_srad_ring (const ImgSradGrid *grid)
{
  const bool cubes = grid->depth > 2 * IMG_SRAD_RING_OUTER;
  ImgSradRing ring = { 0 };

  for (int r = IMG_SRAD_RING_INNER; r <= IMG_SRAD_RING_OUTER; r++) {
    const int step = !cubes ? 1 : r == IMG_SRAD_RING_INNER ? 3 : 2, reach = cubes ? r : 0;

    for (int dz = -reach; dz <= reach; dz += step)
      for (int dy = -r; dy <= r; dy += step)
        for (int dx = -r; dx <= r; dx += dz * dz == r * r || dy * dy == r * r ? step : 2 * r) {
          const ImgSradOffset offset = { (int8_t) dz, (int8_t) dy, (int8_t) dx };
          ring.offsets[ring.count++] = offset;
        }
  }
  return ring;
}

/* Sums over the scaled samples of a ring. */
typedef struct {
  float count, sum, squares;
} ImgSradClutter;

/* Adds the sample at `offset` from `at`, which is (z, y, x), if there is one. */
IMG_INLINE void
img_srad_add_clutter (ImgSradClutter *clutter, ImgSradOffset offset, const float *at,
    ptrdiff_t pitch, const ImgSradGrid *grid, int z, int y, int x, float gain)
{
  const ptrdiff_t step = ((ptrdiff_t) offset.z * grid->height + offset.y) * pitch + offset.x;
  const float value = img_srad_scale (
      img_srad_contains (grid, z + offset.z, y + offset.y, x + offset.x) ? at[step] : NAN, gain);

  if (!isnan (value))
    clutter->count += 1, clutter->sum += value, clutter->squares += value * value;
}

/* For a scaled sample above 0. A target must also lie five deviations above the ring's mean, which
 * a sample of a bright line or edge does not. */
IMG_INLINE bool
img_srad_stands_out (float centre, ImgSradClutter clutter, float ratio)
{
  const float count = clutter.count, sum = clutter.sum, excess = count * centre - sum;

  return count >= IMG_SRAD_LEAST_CLUTTER && count * centre > ratio * sum &&
      excess * excess > 25 * (count * clutter.squares - sum * sum);
}
