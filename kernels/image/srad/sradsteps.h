/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The steps that a back end supplies, and the arithmetic that both share.
 *
 * Let J be a sample, d = neighbour - J for each of its 4 or 6 neighbours (0 across the border), w
 * the weight 1 / spacing^2 of that neighbour's axis, and W the sum of the weights. With
 *
 *   S = sum w d,   G = sum w d^2,   V = 2 W G - S^2,   M = (W J + S)^2,
 *
 * V / M is q^2, the squared instantaneous coefficient of variation. For a speckle level z = q0^2,
 *
 *   c = min (1, z (1 + z) M / (V + z^2 M)),   J' = J + (lambda / W) sum c w d,
 *
 * where the face between two samples takes c from the one with the higher index. So an iteration
 * reaches one sample back and two forwards along each axis. The exponential coefficient is
 *
 *   c = min (1, exp (-(q^2 - z) / (z (1 + z)))).
 *
 * A sample that holds no data is a gap. It is held as NaN, and d is 0 across each of its faces. */
#pragma once

#include "kernels/image/srad/srad.h"

IMG_BEGIN_DECLS

/* The iterations that one pass over a 2D image can do. */
#define IMG_SRAD_FUSED 4
/* Iterations in one launch at most, which keeps it short enough for a GPU that drives a display. */
#define IMG_SRAD_MAX_SERIES 64

/* Samples are scaled by a power of two, so that the largest of an entry lies just under this. Then
 * V and M neither overflow nor underflow, whatever the data's unit. */
#define IMG_SRAD_CEILING 0x1p20f

/* The median of q^2 is found in two rounds, each of which counts 12 bits of its float. */
#define IMG_SRAD_BIN_BITS 12
#define IMG_SRAD_BINS (1 << IMG_SRAD_BIN_BITS)
#define IMG_SRAD_ROUNDS 2
#define IMG_SRAD_DROPPED_BITS (31 - IMG_SRAD_ROUNDS * IMG_SRAD_BIN_BITS)
#define IMG_SRAD_NO_KEY UINT32_MAX

/* An image has depth 1, whichever of its axes had length 1. */
typedef struct {
  int depth, height, width;
  float weight[IMG_SRAD_AXES]; /* 1 for z in a volume, and for y in an image */
  float total; /* W, which leaves out axes of length 1 */
} ImgSradGrid;

/* What has been measured of one entry. It stays in the back end's memory. */
typedef struct {
  float gain, inverse_gain; /* the power of two that scales its samples */
  float level; /* z, but for a factor that is known in advance */
  bool gaps; /* whether it has any */
  bool restores; /* whether encode() has anything to do */
  int white; /* the brightest level of video */
  float next_level; /* that of the iteration after, where a back end looks ahead */
  float first_level; /* that of DPAD's first iteration */
  ptrdiff_t shift; /* the floats from the input to its masked copy, or 0 if it has none */
} ImgSradMeasures;

/* Entries of float samples, one after the other. */
typedef struct {
  float *data;
  size_t pitch; /* floats from one row to the next */
  bool scaled; /* whether the gain has been applied */
} ImgSradFrame;

/* Entries that go through the steps together. */
typedef struct {
  ImgSradGrid grid;
  ImgSradFormat format;
  ImgSradCoding coding;
  int entries;
  ImgSradMeasures *measures;
  void *workspace; /* the back end's own */
  float *shortfalls; /* of non-local means, for each node; see balance.h */
} ImgSradGroup;

/* DPAD takes min (boost * level, cap, share * first_level) for its level. */
typedef struct {
  float boost, cap, share;
} ImgDpadLimits;

/* One trip through memory. Iteration i has z = factor[i] * level. */
typedef struct {
  ImgSradFrame from, to;
  int iterations; /* up to IMG_SRAD_FUSED for an image; for a volume, see the steps */
  float factor[IMG_SRAD_FUSED];
  float step; /* lambda / W */
  ImgSradCoefficient coefficient;
  ImgDpadLimits limits;
  const float *input; /* if set, the pass also does the work of encode() for this direct input */
} ImgSradPass;

/* Passes that follow one another with no other step between. */
typedef struct {
  ImgSradPass pass; /* the rule of a full one, from the first's input to the last's output */
  ImgSradFrame odd, even; /* where the samples lie with such a number of passes still to come */
  int passes, iterations; /* in all; 1 or more */
  ImgSradBox region;
  float factor[IMG_SRAD_MAX_SERIES]; /* in place of the pass's own */
  /* If set, the series also does the work of decode_video() and encode_video(). A region of zeros
   * then stands for none. */
  const ImgSradVideo *video;
} ImgSradSeries;

typedef enum {
  IMG_SRAD_UNCHANGED,
  IMG_SRAD_SQUARE, /* times gain / IMG_SRAD_CEILING */
  IMG_SRAD_TO_BRIGHTNESS, /* from video's J to (p - black) / white */
  IMG_SRAD_FROM_BRIGHTNESS,
} ImgSradCurve;

/* Samples in the areas follow the curve, and the others become gaps. */
typedef struct {
  ImgSradCurve curve;
  ImgSradAreas areas;
} ImgSradRemap;

typedef struct {
  /* Makes the workspace for up to group->entries. */
  void *(*prepare) (ImgExec *exec, const ImgSradGroup *group);
  /* Starts each entry's measures, with levels of 1. Fills `from` from the input, unless that is
   * direct and so is `from` already. An entry that needs a mask is copied to `room`, at the pitch
   * of `from`, which it may be. Sets `negative`, unless that is NULL, if an entry is signed. */
  bool (*decode) (ImgExec *exec, const ImgSradGroup *group, const void *in, ImgSradFrame from,
      float *room, float *negative);
  /* Gives the output the input's units and no-data values. It must follow every decode(),
   * unless a pass has done its work. */
  bool (*encode) (ImgExec *exec, const ImgSradGroup *group, const void *in, float *out);
  /* Each sets the levels: by img_srad_median_level(), and by img_srad_variance_level(). */
  bool (*measure_median) (
      ImgExec *exec, const ImgSradGroup *group, ImgSradFrame frame, const ImgSradBox *region);
  bool (*measure_variance) (
      ImgExec *exec, const ImgSradGroup *group, ImgSradFrame frame, const ImgSradBox *region);
  bool (*diffuse) (ImgExec *exec, const ImgSradGroup *group, const ImgSradPass *pass);
  /* The same for DPAD, whose passes have one iteration at most. The median is that of pass->from,
   * and may spoil pass->to. It goes to first_level if `first`. */
  bool (*measure_dpad) (ImgExec *exec, const ImgSradGroup *group, const ImgSradPass *pass,
      const ImgSradBox *region, bool first);
  bool (*diffuse_dpad) (ImgExec *exec, const ImgSradGroup *group, const ImgSradPass *pass);
  /* In place of decode(), and of measure_median() too unless `region` is NULL. The median is
   * that of the whole picture, before it is masked. It may leave any finite values in `spare`. */
  bool (*decode_video) (ImgExec *exec, const ImgSradGroup *group, const ImgSradVideo *video,
      ImgSradFrame to, ImgSradFrame spare, const ImgSradBox *region);
  bool (*encode_video) (
      ImgExec *exec, const ImgSradGroup *group, ImgSradFrame from, const ImgSradVideo *video);
  /* In place, in a frame that is not scaled and is not the input. */
  bool (*remap) (
      ImgExec *exec, const ImgSradGroup *group, ImgSradFrame frame, const ImgSradRemap *remap);
  /* Scales pass->from into pass->to, with gaps for point targets. It needs the median's level,
   * unless the coding says that the samples are intensities. */
  bool (*hold_targets) (ImgExec *exec, const ImgSradGroup *group, const ImgSradPass *pass);
  /* Non-local means: its level, which may spoil pass->to, its one pass, and that pass's mean. */
  bool (*measure_nlm) (
      ImgExec *exec, const ImgSradGroup *group, const ImgSradPass *pass, const ImgSradBox *region);
  bool (*average_nlm) (
      ImgExec *exec, const ImgSradGroup *group, const ImgSradPass *pass, int radius);
  bool (*balance_nlm) (ImgExec *exec, const ImgSradGroup *group, const ImgSradPass *pass);

  /* The rest may be left out. This does the work of measure_variance() and diffuse() in turn. */
  bool (*track) (ImgExec *exec, const ImgSradGroup *group, const ImgSradSeries *series);
  /* The iterations that a pass over these volumes should do. Left out, it is one. */
  int (*fused_in_volumes) (const ImgExec *exec, const ImgSradGroup *group);
  /* The same for a pass of track() with the rational coefficient. */
  int (*fused_in_series) (const ImgExec *exec, const ImgSradGroup *group, const ImgSradBox *region);
  /* Does the work of diffuse() for each pass over images, and heeds pass.input and video. */
  bool (*diffuse_series) (ImgExec *exec, const ImgSradGroup *group, const ImgSradSeries *series);
} ImgSradSteps;

/* A table's functions, given the steps. */
ImgSradPlan *img_srad_create (
    ImgExec *exec, const ImgSradParams *params, const ImgSradSteps *steps);
bool img_srad_run (ImgExec *exec, ImgSradPlan *plan, const ImgSradSettings *settings,
    const ImgSradBuffers *buffers);
float img_srad_take_negative (ImgSradPlan *plan);

IMG_END_DECLS

IMG_INLINE ImgSradBox
img_srad_whole (const ImgSradGrid *grid)
{
  ImgSradBox box = { { 0, 0, 0 }, { grid->depth, grid->height, grid->width } };
  return box;
}

IMG_INLINE bool
img_srad_contains (const ImgSradGrid *grid, int z, int y, int x)
{
  return (unsigned) z < (unsigned) grid->depth && (unsigned) y < (unsigned) grid->height &&
      (unsigned) x < (unsigned) grid->width;
}

IMG_INLINE float *
img_srad_row (ImgSradFrame frame, const ImgSradGrid *grid, int entry, int z, int y)
{
  return frame.data + (((size_t) entry * grid->depth + z) * grid->height + y) * frame.pitch;
}

/* Whether the input can go into the first pass with no conversion. */
IMG_INLINE bool
img_srad_is_direct (const ImgSradGroup *group)
{
  return group->format == IMG_SRAD_FLOAT && !group->coding.decibels &&
      group->coding.no_data != IMG_SRAD_NO_DATA_VALUE;
}

IMG_INLINE ptrdiff_t
img_srad_distance (const float *from, const float *to)
{
  return ((intptr_t) to - (intptr_t) from) / (intptr_t) sizeof (float);
}

/* Where to read an entry of a frame. Only the back end knows whether the input has been masked, and
 * the input is the one frame that is read and not scaled. */
IMG_INLINE ImgSradFrame
img_srad_source (ImgSradFrame frame, const ImgSradMeasures *measures)
{
  if (!frame.scaled)
    frame.data += measures->shift;
  return frame;
}

IMG_INLINE ImgSradPass
img_srad_series_pass (const ImgSradSeries *series, int index)
{
  ImgSradPass pass = series->pass;
  int remaining = series->passes - index;

  if (index > 0)
    pass.from = remaining % 2 ? series->odd : series->even;
  if (remaining > 1)
    pass.to = remaining % 2 ? series->even : series->odd, pass.input = NULL;
  else
    pass.iterations = series->iterations - index * pass.iterations;
  for (int i = 0; i < IMG_SRAD_FUSED; i++)
    pass.factor[i] = i < pass.iterations ? series->factor[index * series->pass.iterations + i] : 0;
  return pass;
}

/* The smaller, or `bound` if `value` is NaN: one instruction on either back end. */
IMG_INLINE float
img_srad_at_most (float value, float bound)
{
#ifdef __CUDA_ARCH__
  return fminf (value, bound);
#else
  return value < bound ? value : bound;
#endif
}

/* To within a few units in the last place. */
IMG_INLINE float
img_srad_divide (float numerator, float denominator)
{
#ifdef __CUDA_ARCH__
  float reciprocal;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(reciprocal) : "f"(denominator));
  return numerator * reciprocal;
#else
  return numerator / denominator;
#endif
}

/* 2^power, to within a few units in the last place. A positive power may count as 0, and NaN as
 * anything. */
IMG_INLINE float
img_srad_exp2 (float power)
{
  float result;
#ifdef __CUDA_ARCH__
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(power));
  return result;
#else
  /* Unlike exp2f(), this vectorises. The bits of -power are held to those of 0 .. 80, as comparing
   * floats would leave branches; giving 0 at the far end keeps slow subnormal numbers out. */
  const int32_t eighty = 0x42a00000;
  float fall = -power;
  int32_t bits;

  memcpy (&bits, &fall, sizeof bits);
  bits = bits > 0 ? bits : 0;
  bits = bits < eighty ? bits : eighty;
  memcpy (&fall, &bits, sizeof fall);

  int halvings = (int) (fall + 0.5f);
  float u = ((float) halvings - fall) * 0.69314718f;
  float tail = 1.0f / 24 + u * (1.0f / 120 + u * (1.0f / 720));
  bits = (127 - halvings) << 23 & -(halvings < 80);
  memcpy (&result, &bits, sizeof result);
  return result * (1 + u * (1 + u * (0.5f + u * (1.0f / 6 + u * tail))));
#endif
}

IMG_INLINE bool
img_srad_is_gap (float value)
{
  return !img_is_finite (value);
}

/* What a sample offers towards the peak of its entry. */
IMG_INLINE float
img_srad_finite_size (float value)
{
  return img_srad_is_gap (value) ? 0 : fabsf (value);
}

IMG_INLINE ImgSradMeasures
img_srad_first_measures (float peak, bool gaps)
{
  int exponent;
  (void) frexpf (peak, &exponent);
  /* The bound keeps the gain and its reciprocal normal numbers. */
  float gain = ldexpf (IMG_SRAD_CEILING, exponent < -100 ? 100 : -exponent);
  ImgSradMeasures measures = { gain, 1 / gain, 1, gaps, false, 0, 0, 1, 0 };
  return measures;
}

/* A sample as the iterations see it. The second term turns an infinity into NaN. */
IMG_INLINE float
img_srad_scale (float value, float gain)
{
  return value * gain + value * 0;
}

/* d from one sample to another. `gaps` is a constant, false if neither can be a gap. Nothing else
 * in an iteration need know of gaps: their conductance comes out finite, and they stay NaN. */
IMG_INLINE float
img_srad_rise (float from, float to, bool gaps)
{
  float rise = to - from;
  return gaps && isnan (rise) ? 0 : rise;
}

/* The constants of one iteration. */
typedef struct {
  float step; /* lambda / W */
  float numerator; /* step z (1 + z) */
  float z_squared;
  float least; /* step z / (1 + z), below which DPAD's c step never falls */
  float offset, slope; /* the exponential c step is 2^(offset - slope q^2) */
} ImgSradRule;

IMG_INLINE ImgSradRule
img_srad_make_rule (float level, float step)
{
  /* Beyond this, z^2 M could overflow, and c is 1 all but everywhere. */
  float z = img_srad_at_most (level, 1e4f);
  float scale = 1.44269504f / (1 + z); /* log2 (e) */
  ImgSradRule rule = { step, step * z * (1 + z), z * z, step * z / (1 + z), log2f (step) + scale,
    scale / z };
  return rule;
}

/* An iteration beyond the pass's last has step 0, and changes nothing. */
IMG_INLINE ImgSradRule
img_srad_rule (const ImgSradPass *pass, int iteration, float level)
{
  return img_srad_make_rule (
      pass->factor[iteration] * level, iteration < pass->iterations ? pass->step : 0);
}

typedef struct {
  float variance, mean_squared; /* V and M */
} ImgSradMoments;

/* From J, S, G and W. */
IMG_INLINE ImgSradMoments
img_srad_moments (float centre, float sum, float squares, float total)
{
  float mean = total * centre + sum;
  ImgSradMoments moments = { 2 * total * squares - sum * sum, mean * mean };
  return moments;
}

/* c lambda / W. Where it is NaN the sample is a gap or its neighbourhood is flat, and any finite
 * value will do. `coefficient` is a constant. */
IMG_INLINE float
img_srad_conductance (ImgSradMoments moments, ImgSradRule rule, ImgSradCoefficient coefficient)
{
  float variance = moments.variance, mean_squared = moments.mean_squared;

  if (coefficient == IMG_SRAD_RATIONAL)
    return img_srad_at_most (
        img_srad_divide (rule.numerator * mean_squared, rule.z_squared * mean_squared + variance),
        rule.step);
  return img_srad_at_most (
      img_srad_exp2 (rule.offset - rule.slope * img_srad_divide (variance, mean_squared)),
      rule.step);
}

/* A sample's neighbours, as the median sees them. */
typedef struct {
  float sum, squares; /* S and G */
  float contrast; /* positive if some neighbour differs enough for the sample to count */
} ImgSradSurvey;

/* The least ratio - 1 between neighbours that makes them count. In video that is over two levels,
 * exp (2.5 / 255) - 1, or flat surrounds and compression noise would swamp the speckle. */
IMG_INLINE float
img_srad_threshold (ImgSradFormat format)
{
  return format == IMG_SRAD_VIDEO ? 0.009852f : 0;
}

IMG_INLINE ImgSradSurvey
img_srad_survey (
    ImgSradSurvey survey, float centre, float neighbour, float weight, float threshold, bool gaps)
{
  float difference = img_srad_rise (centre, neighbour, gaps);
  float contrast = fabsf (difference) - threshold * img_srad_at_most (centre, neighbour);

  survey.sum += weight * difference;
  survey.squares += weight * difference * difference;
  survey.contrast = contrast > survey.contrast ? contrast : survey.contrast;
  return survey;
}

/* The leading bits of q^2, which sort as it does, or IMG_SRAD_NO_KEY if the sample does not count.
 */
IMG_INLINE uint32_t
img_srad_key (ImgSradSurvey survey, float centre, float total)
{
  ImgSradMoments moments = img_srad_moments (centre, survey.sum, survey.squares, total);
  float ratio = fabsf (img_srad_divide (moments.variance, moments.mean_squared));
  uint32_t bits;

  memcpy (&bits, &ratio, sizeof bits);
  return survey.contrast > 0 && ratio <= FLT_MAX ? bits >> IMG_SRAD_DROPPED_BITS : IMG_SRAD_NO_KEY;
}

/* Where a round counts a key, given the bins that earlier rounds chose. IMG_SRAD_BINS or more means
 * nowhere. */
IMG_INLINE uint32_t
img_srad_bin (uint32_t key, int round, uint32_t chosen)
{
  return (key >> (IMG_SRAD_ROUNDS - 1 - round) * IMG_SRAD_BIN_BITS) - (chosen << IMG_SRAD_BIN_BITS);
}

/* z from the median's key. Log compression and scan conversion have smoothed video already, so its
 * median understates the speckle; the cap spares frames that hold only text and graphics. */
IMG_INLINE float
img_srad_median_level (uint32_t key, ImgSradFormat format)
{
  uint32_t bits = (2 * key + 1) << (IMG_SRAD_DROPPED_BITS - 1);
  float median;

  memcpy (&median, &bits, sizeof median);
  return format == IMG_SRAD_VIDEO ? img_srad_at_most (2 * median, 0.03f) : median;
}

/* z = variance / mean^2, from the sums of J and J^2 over the `count` samples of a region that are
 * not gaps. */
IMG_INLINE float
img_srad_variance_level (double sum, double squares, double count)
{
  double excess = count * squares - sum * sum;
  return excess > 0 ? img_srad_at_most ((float) (excess / (sum * sum)), FLT_MAX) : 0;
}
