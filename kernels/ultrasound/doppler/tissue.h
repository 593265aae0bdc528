/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Which components of an ensemble are tissue, for both back ends.
 *
 * A component is an eigenvector u over time, with its picture |u^H x| over the voxels. Flow across
 * the beam turns the phase as little as tissue does, so only the picture tells the two apart. */
#pragma once

#include "kernels/ultrasound/doppler/filter.h"

IMG_BEGIN_DECLS

/* Pictures are judged at a sample of the voxels, a batch at a time. */
#define IMG_TISSUE_BATCH 256

/* A voxel's amplitude over the frames. The sums are of its departures from the first. */
typedef struct {
  float first, least, sum, squares;
  float last, steps; /* the sum of the squares of its changes from one frame to the next */
} ImgEnvelope;

/* Sums over voxels, where w is a component's picture. */
typedef struct {
  float sum, squares; /* of w */
  float overlap, steady_squares; /* of w m and m m, for the voxel's least amplitude m */
  float changing; /* of w w, or of the energy of the changes in amplitude where that is less */
  float drifting; /* how many hold drifting speckle, of which w is a part */
} ImgSpread;

typedef struct {
  double value; /* its eigenvalue */
  double later; /* the sum of the later eigenvalues */
  bool is_slow, is_strong;
  bool covers_tissue; /* its picture is wide, and follows that of the steady echoes */
  bool passes_through; /* its picture is narrow, and is of echoes that come and go */
} ImgComponent;

typedef struct ImgTissuePlan ImgTissuePlan;

/* The CPU's. `entry` counts within the filter's group, and `frames` are that entry's. */
ImgTissuePlan *img_tissue_create (ImgExec *exec, const ImgFilter *filter);
int img_tissue_count (const ImgTissuePlan *plan, const ImgFilter *filter, size_t entry,
    const ImgComplex *const *frames);

IMG_END_DECLS

/* A bubble crosses more voxels in a long ensemble, so fewer samples find it. */
IMG_INLINE int
img_tissue_samples (const ImgDopplerParams *params)
{
  const int wanted = img_min_int (img_max_int ((1 << 20) / params->ensemble, 4096), 32768);

  return (int) img_min_size (wanted / IMG_TISSUE_BATCH * IMG_TISSUE_BATCH, params->voxels);
}

/* Samples come in runs of four. Each run lies at a scrambled place in its own share of the voxels,
 * since an even stride could fall in step with the rows. */
IMG_INLINE size_t
img_tissue_voxel (size_t voxels, int samples, int sample)
{
  if ((size_t) samples == voxels)
    return sample;
  const uint32_t runs = samples / 4, run = sample / 4;
  const uint64_t fraction = (uint32_t) (run * 2654435769u);

  return run * voxels / runs + (fraction * (voxels / runs - 3) >> 32) + sample % 4;
}

/* The factor for an entry's samples that keeps their squares within a float. */
IMG_INLINE float
img_tissue_scale (const ImgFilter *filter, size_t entry)
{
  const double strongest = filter->values[entry * filter->params.rank];

  return (float) sqrt ((double) filter->params.voxels / fmax (strongest, 1e-60));
}

/* Takes in frame t. */
IMG_INLINE ImgEnvelope
img_envelope_add (ImgEnvelope envelope, int t, float re, float im)
{
  float amplitude = re * re + im * im;
#ifdef __CUDA_ARCH__
  asm("sqrt.approx.f32 %0, %0;" : "+f"(amplitude)); /* the exact root has a branch */
#else
  amplitude = sqrtf (amplitude);
#endif
  const float first = t == 0 ? amplitude : envelope.first;
  const float step = t == 0 ? 0 : amplitude - envelope.last;
  const ImgEnvelope next = { first,
    t == 0 || amplitude < envelope.least ? amplitude : envelope.least,
    envelope.sum + (amplitude - first),
    envelope.squares + (amplitude - first) * (amplitude - first), amplitude,
    envelope.steps + step * step };

  return next;
}

/* One voxel's terms, where `energy` is w w. Speckle that drifts through a voxel changes its
 * amplitude more smoothly than noise does, and leaves it dark less often than passing bubbles do.
 */
IMG_INLINE ImgSpread
img_spread_of (int n, ImgEnvelope envelope, float energy)
{
  const float size = sqrtf (energy), changes = envelope.squares - envelope.sum * envelope.sum / n;
  const float mean = envelope.first + envelope.sum / n, total = n * mean * mean + changes;
  const float steady = envelope.least * envelope.least;
  const bool drifts = changes > 0.02f * total && envelope.steps < changes &&
      n * steady > 0.02f * total && energy > 1e-3f * total;
  const ImgSpread spread = { size, energy, size * envelope.least, steady,
    changes < energy ? changes : energy, drifts ? 1.0f : 0.0f };

  return spread;
}

IMG_INLINE ImgSpread
img_spread_add (ImgSpread a, ImgSpread b)
{
  const ImgSpread sum = { a.sum + b.sum, a.squares + b.squares, a.overlap + b.overlap,
    a.steady_squares + b.steady_squares, a.changing + b.changing, a.drifting + b.drifting };

  return sum;
}

/* Whether eigenvalue k of n stands clear of the mean of the later ones, whose sum is `later`. */
IMG_INLINE bool
img_is_strong (int n, int k, double value, double later)
{
  return value > 2 * later / (n - 1 - k);
}

/* Judges component k, counting from 0. `lag` is its vector's autocorrelation at one frame.
 *
 * Each vector is orthogonal to those before it, and so oscillates faster, which is why the bound on
 * the autocorrelation falls with k. Even speckle has an extent of 0.79, and two unrelated speckles
 * have that likeness. Tissue that moves along the beam changes the phase and not the amplitude.
 * Bright points in drifting tissue pass through as bubbles do, but the speckle moves with them. */
IMG_INLINE ImgComponent
img_component (const ImgDopplerParams *params, int k, ImgComplexDouble lag, double value,
    double later, ImgSpread spread)
{
  const int n = params->ensemble;
  /* Over two frames, even a constant vector reaches only 0.5. */
  const double least = n == 2 ? 0.45 : fmin (fmax (1 - 3.0 * (k + 1) / n, 0.5), 0.9);
  const float energy = img_larger (spread.squares, FLT_MIN);
  const float extent = spread.sum / (float) img_tissue_samples (params) * spread.sum / energy;
  const bool is_alike = spread.overlap > 0.6f * sqrtf (energy) * sqrtf (spread.steady_squares);
  const bool drifts = spread.drifting > 0.2f * (float) img_tissue_samples (params);
  const ImgComponent component = { value, later,
    lag.re > least && fabs (atan2 (lag.im, lag.re)) < 0.3, img_is_strong (n, k, value, later),
    is_alike && extent > 0.2f,
    !is_alike && !drifts && extent < 0.55f && spread.changing > 0.6f * energy };

  return component;
}

/* The eigenvalues of tissue fall steeply, whereas flow gives several of a size. */
IMG_INLINE bool
img_starts_flow (const ImgComponent *at)
{
  return at[0].passes_through && at[1].is_strong && at[1].value > at[0].value / 6;
}

/* How many of the leading components are tissue.
 *
 * Those that are slow and strong are, up to the first of flow. Fast ones are tissue only if flow
 * lies well under them, since they may else be the moving target that is being measured. */
IMG_INLINE int
img_count_tissue (const ImgComponent *components, int count)
{
  int slow = 0;

  for (int k = 0; k < count && components[k].is_strong; k++) {
    if (k > 0 && k + 1 < count && img_starts_flow (components + k)) {
      const ImgComponent *fast = components + slow;
      const double flow = components[k - 1].later;
      return fast->covers_tissue && fast->value + fast->later - flow > 10 * flow ? k : slow;
    }
    slow += slow == k && components[k].is_slow;
  }
  return slow;
}
