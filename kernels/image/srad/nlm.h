/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Non-local means (Buades, Coll and Morel, CVPR 2005) for speckle, as a pass among SRAD's steps.
 *
 * A sample becomes the weighted mean of those in a search window around it. Speckle multiplies, so
 * patches are compared in a guide g, the logarithm of the lightly smoothed image. For the mean D of
 * (g - g')^2 over the 5 x 5 patches around two samples, and a speckle level h, the weight is
 *
 *   w = min (1, exp (2 - D / h)).
 *
 * The mean is that of the samples themselves, so it has none of a logarithm's bias. A pair with a
 * gap in it, or beyond the border, adds h to D. Patches lie in a slice, and in a volume the window
 * takes in the nearest slices. */
#pragma once

#include "kernels/image/srad/sradsteps.h"

#define IMG_NLM_PATCH_RADIUS 2
#define IMG_NLM_PATCH (2 * IMG_NLM_PATCH_RADIUS + 1)
#define IMG_NLM_SLICE_RADIUS 2
/* The guide's least argument, which lies 360 dB below the largest amplitude. */
#define IMG_NLM_FLOOR 0x1p-60f
/* The level is measured at the sites of a lattice. */
#define IMG_NLM_MAX_SITES 4096
/* The level of independent speckle, over its q0^2. */
#define IMG_NLM_LEVEL_OF_Q0 0.32

IMG_BEGIN_DECLS

bool img_nlm_measure_cpu (
    ImgExec *exec, const ImgSradGroup *group, const ImgSradPass *pass, const ImgSradBox *region);
bool img_nlm_average_cpu (
    ImgExec *exec, const ImgSradGroup *group, const ImgSradPass *pass, int radius);

bool img_nlm_measure_cuda (
    ImgExec *exec, const ImgSradGroup *group, const ImgSradPass *pass, const ImgSradBox *region);
bool img_nlm_average_cuda (
    ImgExec *exec, const ImgSradGroup *group, const ImgSradPass *pass, int radius);

IMG_END_DECLS

/* One entry of the frame that a pass reads. */
typedef struct {
  const float *data;
  size_t pitch;
  float gain;
} ImgNlmSource;

IMG_INLINE ImgNlmSource
img_nlm_source (const ImgSradGroup *group, ImgSradFrame frame, int entry)
{
  const ImgSradMeasures *measures = &group->measures[entry];
  ImgNlmSource source = { img_srad_row (
                              img_srad_source (frame, measures), &group->grid, entry, 0, 0),
    frame.pitch, frame.scaled ? 1 : measures->gain };
  return source;
}

/* A scaled sample. Beyond the border there are gaps. */
IMG_INLINE float
img_nlm_read (ImgNlmSource source, const ImgSradGrid *grid, int z, int y, int x)
{
  if (!img_srad_contains (grid, z, y, x))
    return NAN;
  return img_srad_scale (
      source.data[((size_t) z * grid->height + y) * source.pitch + x], source.gain);
}

/* g, from the 3 x 3 scaled samples around `at`, weighted 1, 4, 1 along each axis. It is NaN at a
 * gap. */
IMG_INLINE float
img_nlm_guide (const float *at, int pitch)
{
  float sum = 0, weights = 0;

  for (int y = -1; y <= 1; y++)
    for (int x = -1; x <= 1; x++) {
      float value = at[y * pitch + x], weight = (y ? 1.0f : 4.0f) * (x ? 1.0f : 4.0f);

      sum += isnan (value) ? 0 : weight * value;
      weights += isnan (value) ? 0 : weight;
    }
  return isnan (*at) ? NAN : logf (img_larger (sum / (weights * IMG_SRAD_CEILING), IMG_NLM_FLOOR));
}

/* The constants of a pass over one entry. */
typedef struct {
  float level; /* h */
  float slope; /* w = 2^(2 log2 (e) - slope 25 D) */
  int radius, slice_radius;
} ImgNlmRule;

/* With no speckle, the window is the sample alone. */
IMG_INLINE ImgNlmRule
img_nlm_rule (const ImgSradPass *pass, float level, int radius)
{
  float h = pass->factor[0] * level;
  bool filters = h > 1e-30f;
  ImgNlmRule rule = { filters ? h : 1, 0, filters ? radius : 0,
    filters ? IMG_NLM_SLICE_RADIUS : 0 };

  rule.slope = 1.44269504f / (IMG_NLM_PATCH * IMG_NLM_PATCH * rule.level);
  return rule;
}

/* The offsets of a window's slices are 0, -1, 1, -2, 2. */
IMG_INLINE int
img_nlm_slice_offset (int index)
{
  return index % 2 ? -(index + 1) / 2 : index / 2;
}

/* One pair's part of 25 D. `gaps` is a constant, false if neither can be a gap. */
IMG_INLINE float
img_nlm_mismatch (float guide, float other, float level, bool gaps)
{
  float square = (guide - other) * (guide - other);
  return gaps && isnan (square) ? level : square;
}

/* Adds another sample, whose patch is at 25 D = `distance`, to a sample's sums of w and of
 * w (other - sample). */
IMG_INLINE void
img_nlm_add (
    float *weights, float *rises, float sample, float other, float distance, float slope, bool gaps)
{
  float weight = img_srad_exp2 (2.88539008f - slope * distance); /* at most 1 on the CPU */

  *weights += gaps && isnan (other) ? 0 : weight;
  *rises += weight * img_srad_rise (sample, other, gaps);
}

/* A gap stays NaN. Any other sample has weighed itself, by 1. */
IMG_INLINE float
img_nlm_mean (float weights, float rises, float sample)
{
  return sample + rises / weights;
}

/* The level
 *
 * It is the lower quartile of D between patches that lie side by side. They share no sample, so
 * this holds for speckle whose grain is several samples wide. A site takes the smaller of D along x
 * and along y, which leaves out most edges. */

typedef struct {
  ImgSradBox region;
  int sites[IMG_SRAD_AXES], total;
} ImgNlmLattice;

IMG_INLINE ImgNlmLattice
img_nlm_lattice (const ImgSradBox *region)
{
  const bool deep = region->end[IMG_SRAD_Z] - region->first[IMG_SRAD_Z] > 4;
  ImgNlmLattice lattice = { *region, { 0, 0, 0 }, 1 };

  for (int axis = 0; axis < IMG_SRAD_AXES; axis++) {
    int most = axis == IMG_SRAD_Z ? 4 : deep ? 32 : 64;

    lattice.sites[axis] = img_min_int ((region->end[axis] - region->first[axis] + 3) / 4, most);
    lattice.total *= lattice.sites[axis];
  }
  return lattice;
}

IMG_INLINE float
img_nlm_guide_at (ImgNlmSource source, const ImgSradGrid *grid, int z, int y, int x)
{
  float near[9];

  for (int i = 0; i < 9; i++)
    near[i] = img_nlm_read (source, grid, z, y + i / 3 - 1, x + i % 3 - 1);
  return img_nlm_guide (near + 4, 3);
}

/* Sums over the pairs of a site that hold data, along x and along y. */
typedef struct {
  float squares[2], pairs[2];
} ImgNlmSite;

/* Adds the pairs of one sample of a site's patch. */
IMG_INLINE void
img_nlm_add_to_site (ImgNlmSite *sums, const ImgSradGrid *grid, ImgNlmSource source,
    const ImgNlmLattice *lattice, int site, int sample)
{
  int at[IMG_SRAD_AXES];

  for (int axis = IMG_SRAD_X; axis >= IMG_SRAD_Z; axis--) {
    int first = lattice->region.first[axis], sites = lattice->sites[axis];
    int extent = lattice->region.end[axis] - first, halves = 2 * (site % sites) + 1;

    at[axis] =
        first + halves * (extent / (2 * sites)) + halves * (extent % (2 * sites)) / (2 * sites);
    site /= sites;
  }

  int z = at[IMG_SRAD_Z], y = at[IMG_SRAD_Y] + sample / IMG_NLM_PATCH - IMG_NLM_PATCH_RADIUS;
  int x = at[IMG_SRAD_X] + sample % IMG_NLM_PATCH - IMG_NLM_PATCH_RADIUS;
  float guide = img_nlm_guide_at (source, grid, z, y, x);
  for (int down = 0; down < 2; down++) {
    float rise = guide -
        img_nlm_guide_at (
            source, grid, z, y + down * IMG_NLM_PATCH, x + (1 - down) * IMG_NLM_PATCH);

    if (!isnan (rise))
      sums->squares[down] += rise * rise, sums->pairs[down] += 1;
  }
}

/* D at a site. It is 0 if the site does not count: if it has too few pairs, or is flat. In video,
 * that is to within 2.5 levels of 255. */
IMG_INLINE float
img_nlm_site_distance (ImgNlmSite sums, ImgSradFormat format)
{
  float least = INFINITY;

  for (int down = 0; down < 2; down++)
    if (sums.pairs[down] >= IMG_NLM_PATCH)
      least = fminf (least, sums.squares[down] / sums.pairs[down]);
  return least < INFINITY && least > (format == IMG_SRAD_VIDEO ? 1e-4f : 1e-11f) ? least : 0;
}

/* Whether a site counts, and has a D whose bits are below `bound`. Bits sort as their floats do, so
 * a back end can settle those of the quartile one by one, by counting. */
IMG_INLINE bool
img_nlm_is_below (float distance, uint32_t bound)
{
  return distance > 0 && img_float_bits (distance) < bound;
}

/* h from the quartile of so many sites. The cap spares video frames that hold only text. */
IMG_INLINE float
img_nlm_level (uint32_t quartile, int sites, ImgSradFormat format)
{
  float level = sites > 0 ? img_bits_float (quartile) : 0;
  return format == IMG_SRAD_VIDEO ? img_srad_at_most (level, 0.004f) : level;
}
