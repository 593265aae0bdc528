/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Finds the phases u whose light inside a stop is the field V, and sends the rest outside it. With
 * N (v) = v / |v|, and B the filter that passes the stop and a dark ring round it, a step is
 *
 *   w = u + 0.8 (u - the u before it),   u = N (w + 1.25 (V - B w)).
 *
 * That is projected gradient descent on |V - B u|^2, with momentum.
 *
 * A bright field starts from double phase. In a mostly dark one that leaves ghosts, which take many
 * steps to fade, so it starts as a ripple on a plane wave that the stop blocks. */
#pragma once

#include "kernels/holography/slm/steps.h"

IMG_BEGIN_DECLS

#define IMG_SLM_MOMENTUM 0.8f
#define IMG_SLM_STEP_LENGTH 1.25f /* 1.4 stalls */
#define IMG_SLM_LEAP 0.1f /* if more of the light moves, the last phases are of no use */
#define IMG_SLM_THUMBNAIL 8 /* cells on a side */
#define IMG_SLM_CELLS (IMG_SLM_THUMBNAIL * IMG_SLM_THUMBNAIL)

typedef struct {
  float light; /* the sum of the magnitudes */
  ImgComplex sum;
} ImgSlmCell;

/* What is known of this frame and the last, in the back end's memory. All zero before the first. */
typedef struct {
  uint32_t bins[IMG_METER_BINS], peak; /* of the magnitudes; cleared once they are read */
  ImgSlmCell cells[IMG_SLM_MAX_COLORS * IMG_SLM_CELLS];

  float shares[IMG_SLM_MAX_COLORS * IMG_SLM_CELLS]; /* of the light */
  float light; /* of all cells; 0 makes the next frame a cut */
  float balance[IMG_SLM_MAX_COLORS]; /* the light of each colour */
  float motion; /* the share that has lately moved in a frame, while that light stayed the same */
  bool warm; /* whether this frame starts from the last */
  bool on_wave; /* whether it starts on the plane wave; only a cold start changes this */
  float white, gain;
  ImgComplex bias[IMG_SLM_MAX_COLORS], last_bias[IMG_SLM_MAX_COLORS]; /* N (the mean of V) */
} ImgSlmScene;

/* One colour. The next colour's arrays follow these. */
typedef struct {
  int size[2];
  int color;
  uint32_t tilt[2]; /* of the plane wave, in 2^-32 turns a sample; 0 if there is none */
  ImgComplex *field; /* V at first, then w or B w, and u at last */
  uint32_t *target, *latest, *earlier; /* V, u and the u before it, packed */
  ImgSlmScene *scene;
} ImgSlmPlane;

typedef struct {
  /* Fills the scene from `colors` planes. */
  bool (*judge) (ImgExec *exec, const ImgSlmPlane *first, int colors, const ImgSlmOptions *options);
  bool (*start) (ImgExec *exec, const ImgSlmPlane *plane);
  bool (*update) (ImgExec *exec, const ImgSlmPlane *plane, float momentum);

  /* With a fused filter: the start and all the steps, at least one, of `colors` planes. */
  bool (*run_fused) (ImgExec *exec, const ImgSlmFused *fused, const ImgSlmPlane *first, int colors,
      const ImgSlmBand *guards, int iterations);
} ImgSlmFitTable;

extern const ImgSlmFitTable img_slm_fit_cpu, img_slm_fit_cuda;

typedef struct {
  const ImgSlmFitTable *steps;
  ImgSlmPlane plane; /* of the first colour */
  int colors;
  int first, count; /* the colours that are shown */
  ImgSlmBand guards[IMG_SLM_MAX_COLORS]; /* B */
  ImgFftPlan *fft;
  const ImgSlmFused *fused;
} ImgSlmFit;

/* `fields` has room for all colours, and `fft` transforms one. It is not needed with `fused`. */
ImgSlmFit *img_slm_fit_create (ImgExec *exec, const ImgSlmParams *params, ImgComplex *fields,
    ImgFftPlan *fft, const ImgSlmFused *fused);
bool img_slm_fit_reset (ImgExec *exec, ImgSlmFit *self);
/* Turns the filtered fields that are shown into their phases. */
bool img_slm_fit_run (ImgExec *exec, ImgSlmFit *self, const ImgSlmOptions *options);

/* A colour's plane, as a frame's steps before `step` have left it. */
ImgSlmPlane img_slm_fit_plane (const ImgSlmFit *self, int color, int step);

/* Arithmetic */

/* Two parts of 16 bits, each within -2 and 2. They are 400 times finer than an 8-bit phase. */
#define IMG_SLM_PACKED_UNIT 16000.0f

IMG_INLINE uint32_t
img_slm_pack (ImgComplex value)
{
  const float rounder = 12582912.0f; /* adding 1.5 * 2^23 leaves an integer in the low bits */

  return (img_float_bits (value.re * IMG_SLM_PACKED_UNIT + rounder) & 0xffff) |
      img_float_bits (value.im * IMG_SLM_PACKED_UNIT + rounder) << 16;
}

IMG_INLINE ImgComplex
img_slm_unpack (uint32_t packed)
{
  return img_complex ((float) ((int32_t) (packed << 16) >> 16) * (1 / IMG_SLM_PACKED_UNIT),
      (float) ((int32_t) packed >> 16) * (1 / IMG_SLM_PACKED_UNIT));
}

IMG_INLINE ImgComplex
img_slm_scaled (ImgComplex value, float scale)
{
  return img_complex (scale * value.re, scale * value.im);
}

/* N (value), for a value whose square a float can hold. N (0) = 1. */
IMG_INLINE ImgComplex
img_slm_unit (ImgComplex value)
{
  const float square = value.re * value.re + value.im * value.im;
#ifdef __CUDA_ARCH__
  const float scale = rsqrtf (img_larger (square, FLT_MIN));
#else
  const float scale = 1 / sqrtf (img_larger (square, FLT_MIN));
#endif

  return img_complex (square > FLT_MIN ? scale * value.re : 1, scale * value.im);
}

/* A little of `bias` gives the dark parts one phase, where their own would be noise. */
IMG_INLINE ImgComplex
img_slm_double_phase (ImgComplex value, ImgComplex bias, int x, int y)
{
  const ImgComplex along = img_slm_unit (img_add_scaled (value, 0.02f, bias));
  const float rest = sqrtf (img_larger (1 - value.re * value.re - value.im * value.im, 0));

  return img_slm_unit (
      img_add_scaled (value, (x + y) & 1 ? -rest : rest, img_complex (-along.im, along.re)));
}

/* Half of a small ripple stays at its own frequency. */
IMG_INLINE ImgComplex
img_slm_ripple (ImgComplex value, ImgComplex wave)
{
  return img_slm_unit (img_add_scaled (wave, 2, value));
}

IMG_INLINE ImgComplex
img_slm_ahead (ImgComplex latest, ImgComplex earlier, float momentum)
{
  return img_add_scaled (latest, momentum, img_add_scaled (latest, -1, earlier));
}

/* The next u, from V - B w. */
IMG_INLINE ImgComplex
img_slm_step (ImgComplex latest, ImgComplex earlier, ImgComplex missing)
{
  return img_slm_unit (img_add_scaled (
      img_slm_ahead (latest, earlier, IMG_SLM_MOMENTUM), IMG_SLM_STEP_LENGTH, missing));
}

IMG_INLINE size_t
img_slm_index (const ImgSlmPlane *plane, int x, int y)
{
  return (size_t) y * plane->size[IMG_X] + x;
}

/* Sets u, with no momentum. */
IMG_INLINE void
img_slm_rest_at (const ImgSlmPlane *plane, size_t index, ImgComplex phase)
{
  plane->latest[index] = plane->earlier[index] = img_slm_pack (phase);
  img_store (plane->field + index, phase);
}

/* The new u replaces the earlier one, so the two arrays change places after each step. */
IMG_INLINE void
img_slm_move (const ImgSlmPlane *plane, size_t index, ImgComplex missing, float momentum)
{
  const ImgComplex latest = img_slm_unpack (plane->latest[index]);
  const ImgComplex next = img_slm_step (latest, img_slm_unpack (plane->earlier[index]), missing);

  plane->earlier[index] = img_slm_pack (next);
  img_store (plane->field + index, img_slm_ahead (next, latest, momentum));
}

IMG_INLINE void
img_slm_update (const ImgSlmPlane *plane, size_t index, float momentum)
{
  const ImgComplex target = img_slm_unpack (plane->target[index]);

  img_slm_move (
      plane, index, img_add_scaled (target, -1, img_load (plane->field + index)), momentum);
}

/* What the start of one colour needs of the scene. */
typedef struct {
  bool on_wave;
  float gain, carried;
  ImgComplex bias, last_bias;
} ImgSlmStart;

IMG_INLINE ImgSlmStart
img_slm_start_of (const ImgSlmPlane *plane)
{
  const ImgSlmScene *scene = plane->scene;
  const ImgSlmStart start = { scene->on_wave, scene->gain, scene->warm ? 1.0f : 0.0f,
    scene->bias[plane->color], scene->last_bias[plane->color] };

  return start;
}

IMG_INLINE ImgComplex
img_slm_finite (ImgComplex value)
{
  const bool finite = (int) img_is_finite (value.re) & img_is_finite (value.im);

  return img_complex (finite ? value.re : 0, finite ? value.im : 0);
}

/* What the arrays of a plane hold at one place. */
typedef struct {
  ImgComplex field;
  uint32_t target, latest;
} ImgSlmSample;

/* A warm start adds what the last frame's steps added to its cold start. Unlike the last phases
 * themselves, that holds nothing of the last picture. */
IMG_INLINE ImgSlmSample
img_slm_begin (const ImgSlmPlane *plane, const ImgSlmStart *start, ImgSlmSample old, int x, int y)
{
  const ImgComplex value = img_slm_finite (old.field);
  const float larger = img_larger (img_larger (fabsf (value.re), fabsf (value.im)), FLT_MIN);
  const uint32_t target =
      img_slm_pack (img_slm_scaled (value, img_clamp (2 / larger, 0, start->gain)));
  const ImgComplex now = img_slm_unpack (target), last = img_slm_unpack (old.target);
  const uint32_t tilt = plane->tilt[IMG_X] * (uint32_t) x + plane->tilt[IMG_Y] * (uint32_t) y;
  const ImgComplex wave = img_optics_phasor ((float) (int32_t) tilt * 0x1p-32f);
  const ImgComplex cold =
      start->on_wave ? img_slm_ripple (now, wave) : img_slm_double_phase (now, start->bias, x, y);
  const ImgComplex last_cold = start->on_wave ? img_slm_ripple (last, wave)
                                              : img_slm_double_phase (last, start->last_bias, x, y);
  const ImgComplex learnt = img_add_scaled (img_slm_unpack (old.latest), -1, last_cold);
  const ImgComplex phase = img_slm_unit (img_add_scaled (cold, start->carried, learnt));
  const ImgSlmSample begun = { phase, target, img_slm_pack (phase) };

  return begun;
}

IMG_INLINE void
img_slm_start (const ImgSlmPlane *plane, const ImgSlmStart *start, int x, int y)
{
  const size_t index = img_slm_index (plane, x, y);
  const ImgSlmSample old = { img_load (plane->field + index), plane->target[index],
    plane->latest[index] };
  const ImgSlmSample begun = img_slm_begin (plane, start, old, x, y);

  plane->target[index] = begun.target;
  img_slm_rest_at (plane, index, begun.field);
}

/* The first sample of a thumbnail's cell, along one axis. */
IMG_INLINE int
img_slm_cell_edge (int size, int cell)
{
  return size * cell / IMG_SLM_THUMBNAIL;
}

/* The magnitude that one sample in a thousand exceeds, but at least two thirds of the peak. */
IMG_INLINE float
img_slm_white_for (const ImgSlmScene *scene, size_t samples)
{
  const float peak = img_bits_float (scene->peak), least = peak / 1.5f;
  float left = (float) samples / 1000, high = peak;

  for (uint32_t bin = scene->peak >> IMG_METER_SHIFT; high > least; bin--) {
    const float low = img_bits_float (bin << IMG_METER_SHIFT), count = (float) scene->bins[bin];

    if (count > left)
      return img_larger (high - (high - low) * (left / count), least);
    left -= count;
    high = low;
  }
  return least;
}

/* The share of the light that has moved to other cells since the last frame. A fade moves none. */
IMG_INLINE float
img_slm_find_moved (ImgSlmScene *scene, int colors, float light)
{
  const bool has_light = light >= FLT_MIN && img_is_finite (light), had_light = scene->light > 0;
  const float scale = has_light ? 1 / light : 0;
  float moved = 0;

  scene->light = has_light ? light : 0;
  for (int cell = 0; cell < colors * IMG_SLM_CELLS; cell++) {
    const float share = scale * scene->cells[cell].light;

    moved += img_larger (share - scene->shares[cell], 0);
    scene->shares[cell] = share;
  }
  return had_light && has_light ? moved : INFINITY;
}

/* Fast motion moves as much light as a cut. But it did so in the frames before too, and it is
 * `steady`: it leaves each colour about as bright as it was. */
IMG_INLINE bool
img_slm_find_cut (ImgSlmScene *scene, float moved, bool steady)
{
  const bool cut = moved > IMG_SLM_LEAP && !(steady && moved < 2 * scene->motion);

  scene->motion = steady && img_is_finite (moved) ? img_larger (moved, 0.9f * scene->motion) : 0;
  return cut;
}

/* White follows highlights slowly, so that they do not make the rest flicker. But it keeps up with
 * a whole scene that gets brighter by `growth`, since no phases can give more than all the light.
 */
IMG_INLINE float
img_slm_follow_white (float white, float wanted, float growth)
{
  return img_larger (
      img_meter_approach (white, wanted), img_clamp (white * growth, 0, wanted / 1.1f));
}

/* Draws the conclusions from the bins, the peak and the cells. */
IMG_INLINE void
img_slm_judge (const ImgSlmPlane *first, int colors, const ImgSlmOptions *options)
{
  ImgSlmScene *scene = first->scene;
  const size_t samples = img_slm_index (first, 0, colors * first->size[IMG_Y]);
  const float tolerance = 0.1f * scene->light;
  float light = 0, in_phase = 0, change = 0;

  for (int color = 0; color < colors; color++) {
    ImgComplex sum = img_complex (0, 0);
    float own = 0;

    for (int cell = color * IMG_SLM_CELLS; cell < (color + 1) * IMG_SLM_CELLS; cell++) {
      own += scene->cells[cell].light;
      sum = img_add_scaled (sum, 1, scene->cells[cell].sum);
    }
    light += own;
    change += fabsf (own - scene->balance[color]);
    scene->balance[color] = own;

    const ImgSlmPolar mean = img_slm_polar (img_slm_finite (sum));
    in_phase += mean.magnitude;
    scene->last_bias[color] = scene->bias[color];
    scene->bias[color] = img_optics_phasor (mean.turns);
  }

  const float growth = light / img_larger (scene->light, FLT_MIN);
  const float moved = img_slm_find_moved (scene, colors, light);
  const bool cut = img_slm_find_cut (scene, moved, change < tolerance);
  const float white = img_slm_white_for (scene, samples);
  const bool is_rough = in_phase < 0.7f * light;
  const bool is_sparse = light / (float) samples <= (is_rough ? 0.3f : 0.15f) * white;
  scene->white = cut ? white : img_slm_follow_white (scene->white, white, growth);
  scene->gain = 1 / img_larger (options->maximum > 0 ? options->maximum : scene->white, FLT_MIN);
  scene->warm = options->warm_start && moved <= IMG_SLM_LEAP;
  if (!scene->warm)
    scene->on_wave = first->tilt[IMG_Y] != 0 && is_sparse;
  scene->peak = 0;
}

IMG_END_DECLS
