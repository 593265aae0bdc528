/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The order of SRAD's steps and the frames that they pass on, for either back end. */

#include "kernels/image/srad/balance.h"
#include "kernels/image/srad/dpad.h"
#include "kernels/num/mapped.h"

/* So that the bytes of a row fit 32 bits. */
#define MAX_AXIS 1000000000
/* A batch is taken in groups, which bounds the scratch memory. */
#define MAX_GROUP_ENTRIES 1024
#define MAX_GROUP_SAMPLES ((size_t) 1 << 26)
_Static_assert(IMG_SRAD_MAX_SERIES % IMG_SRAD_FUSED == 0, "only the last series has a short pass");
/* An axis 1000 times coarser than the finest has no effect worth keeping, and weights that were
 * further apart could overflow. */
#define MIN_WEIGHT 1e-6
/* The sum of the time steps before SRAD measures linear samples again. */
#define FIRST_STAGE_TIME 3.0

struct ImgSradPlan {
  const ImgSradSteps *steps;
  ImgSradGroup group; /* a full one */
  size_t entries, samples; /* in a buffer, and in an entry */
  int axes[IMG_SRAD_AXES]; /* which of the caller's axes each of the grid's is */
  size_t pitch; /* of scratch frames, whose rows are aligned to 16 bytes */
  float *scratch[2]; /* the first is NULL where the output can stand in for it */
  float *negative; /* shared with the back end; NULL unless signs are checked */
  bool has_checked; /* a buffer */
};

/* Moves an axis of length 1, if there is one, to the front. That moves no sample. */
static void
order_axes (const size_t *size, int *axes)
{
  int front = IMG_SRAD_Z;

  for (int axis = IMG_SRAD_X; axis >= IMG_SRAD_Z; axis--)
    if (size[axis] == 1)
      front = axis;
  axes[IMG_SRAD_Z] = front;
  axes[IMG_SRAD_Y] = front == IMG_SRAD_Z ? IMG_SRAD_Y : IMG_SRAD_Z;
  axes[IMG_SRAD_X] = front == IMG_SRAD_X ? IMG_SRAD_Y : IMG_SRAD_X;
}

static ImgSradGrid
make_grid (const ImgSradParams *params, const int *axes)
{
  ImgSradGrid grid = { (int) params->size[axes[IMG_SRAD_Z]], (int) params->size[axes[IMG_SRAD_Y]],
    (int) params->size[axes[IMG_SRAD_X]] };
  double finest = INFINITY, weight[IMG_SRAD_AXES], total = 0;

  for (int axis = 0; axis < IMG_SRAD_AXES; axis++)
    if (params->size[axis] > 1)
      finest = fmin (finest, params->spacing[axis]);
  for (int axis = 0; axis < IMG_SRAD_AXES; axis++) {
    weight[axis] = 1;
    if (params->size[axes[axis]] > 1) {
      weight[axis] = fmax (pow (finest / params->spacing[axes[axis]], 2), MIN_WEIGHT);
      total += 2 * weight[axis];
    }
  }

  double unit = weight[grid.depth > 1 ? IMG_SRAD_Z : IMG_SRAD_Y];
  for (int axis = 0; axis < IMG_SRAD_AXES; axis++)
    grid.weight[axis] = (float) (weight[axis] / unit);
  grid.total = (float) (fmax (total, 2) / unit); /* a lone sample has no axis at all */
  return grid;
}

static bool
allocate_scratch (ImgExec *exec, ImgSradPlan *plan)
{
  const ImgSradGroup *group = &plan->group;
  size_t rows = (size_t) group->entries * group->grid.depth * group->grid.height;
  size_t row_bytes = plan->pitch * sizeof (float);
  bool output_serves = group->format != IMG_SRAD_VIDEO && plan->pitch == (size_t) group->grid.width;

  for (int i = output_serves ? 1 : 0; i < 2; i++) {
    plan->scratch[i] = img_alloc (exec, rows, row_bytes, "a scratch frame");
    /* The padding of rows is read, and must be finite. */
    if (!plan->scratch[i] || !img_zero (exec, plan->scratch[i], rows * row_bytes))
      return false;
  }
  return true;
}

ImgSradPlan *
img_srad_create (ImgExec *exec, const ImgSradParams *params, const ImgSradSteps *steps)
{
  ImgSradPlan *plan = img_alloc_host (exec, 1, sizeof *plan, "the SRAD plan");
  if (!plan)
    return NULL;

  plan->samples = 1;
  for (int axis = 0; axis < IMG_SRAD_AXES; axis++) {
    if (params->size[axis] > MAX_AXIS) {
      img_fail (exec, IMG_ERROR_SETTINGS, "Axis %c has %zu samples; expected at most %d",
          "zyx"[axis], params -> size[axis], MAX_AXIS);
      return NULL;
    }
    plan->samples *= params->size[axis];
  }
  plan->steps = steps;
  plan->entries = params->entries;
  order_axes (params->size, plan->axes);

  size_t entries = img_div_up (MAX_GROUP_SAMPLES, plan->samples);
  entries = entries < MAX_GROUP_ENTRIES ? entries : MAX_GROUP_ENTRIES;
  ImgSradGroup *group = &plan->group;
  group->entries = (int) img_div_up (params->entries, img_div_up (params->entries, entries));
  group->grid = make_grid (params, plan->axes);
  group->format = params->format;
  group->coding = params->coding;
  plan->pitch = img_round_up (group->grid.width, 4);

  group->measures = img_alloc (exec, group->entries, sizeof *group->measures, "speckle levels");
  group->shortfalls = img_alloc (
      exec, group->entries * img_nlm_nodes_in_entry (&group->grid), sizeof (float), "local means");
  if (!group->measures || !group->shortfalls || !allocate_scratch (exec, plan))
    return NULL;
  if (params->checks_sign) {
    plan->negative = img_alloc_mapped (exec, sizeof (float), "SRAD's check");
    if (!plan->negative)
      return NULL;
  }
  group->workspace = steps->prepare (exec, group);
  return group->workspace ? plan : NULL;
}

/* Whether q0-mode=auto has linear samples, which are raw speckle and may hold point targets. */
static bool
is_automatic_and_linear (const ImgSradGroup *group, const ImgSradSettings *settings)
{
  return settings->mode == IMG_SRAD_Q0_AUTO && group->format != IMG_SRAD_VIDEO;
}

/* The iteration before which SRAD measures linear samples again. It starts a pass. */
static int
second_stage (const ImgSradSettings *settings)
{
  return IMG_SRAD_FUSED *
      (int) ceil (FIRST_STAGE_TIME / IMG_SRAD_FUSED / fmax (settings->lambda, 1e-6));
}

/* z / level in an iteration. It is known in advance, so iterations can be fused.
 *
 * Raw speckle hides all but the strongest edges, so SRAD first smooths it almost freely, and then
 * lets z drop as fast as the variation of independent samples does. Coarse speckle fades far more
 * slowly, so a second median tells how much is left. Video has been smoothed already, and its z
 * follows the fall of the median as it would be measured. */
static float
level_factor (const ImgSradGroup *group, const ImgSradSettings *settings, int iteration)
{
  const double strength = settings->strength, time = iteration * settings->lambda;

  if (settings->mode == IMG_SRAD_Q0_FIXED)
    return (float) (strength * settings->q0 * settings->q0 *
        (settings->method == IMG_SRAD_METHOD_NLM ? IMG_NLM_LEVEL_OF_Q0 : 1));
  if (settings->method == IMG_SRAD_METHOD_SRAD && is_automatic_and_linear (group, settings)) {
    const int since = iteration - second_stage (settings);

    return (float) (3 * strength *
        (since < 0 ? exp (-2 * time) : 1 / sqrt (1 + since * settings->lambda)));
  }
  if (settings->mode == IMG_SRAD_Q0_ONCE ||
      (settings->mode == IMG_SRAD_Q0_AUTO && settings->method == IMG_SRAD_METHOD_SRAD))
    return (float) (strength / (1 + time));
  return (float) strength;
}

/* Where the samples lie when `remaining` passes are still to come, if any have been run. */
static ImgSradFrame
frame_before (const ImgSradPlan *plan, int remaining, float *out)
{
  float *scratch = plan->scratch[remaining % 2];

  if (remaining == 0 && plan->group.format != IMG_SRAD_VIDEO)
    return (ImgSradFrame){ out, plan->group.grid.width, false };
  return (ImgSradFrame){ scratch ? scratch : out, plan->pitch, remaining > 0 };
}

/* Takes a video frame in. The median comes with that, unless the samples are then changed. */
static bool
begin_video (ImgExec *exec, const ImgSradPlan *plan, const ImgSradSettings *settings,
    const ImgSradVideo *video, ImgSradFrame room, const ImgSradBox *region)
{
  const ImgSradFrame spare = { plan->scratch[room.data == plan->scratch[0]], plan->pitch };
  const ImgSradRemap remap = { settings->linear_video ? IMG_SRAD_TO_BRIGHTNESS : IMG_SRAD_UNCHANGED,
    settings->areas };

  return plan->steps->decode_video (
             exec, &plan->group, video, room, spare, settings->linear_video ? NULL : region) &&
      ((remap.curve == IMG_SRAD_UNCHANGED && remap.areas.count == 0) ||
          plan->steps->remap (exec, &plan->group, room, &remap));
}

/* Takes the input in, and sets pass->from to where the first of `passes` finds it. Measures SRAD's
 * first median, if the filter or the search for point targets needs it. */
static bool
begin (ImgExec *exec, const ImgSradPlan *plan, const ImgSradGroup *group,
    const ImgSradSettings *settings, const ImgSradBuffers *buffers, int passes, ImgSradPass *pass)
{
  static const ImgSradRemap square = { IMG_SRAD_SQUARE };
  const ImgSradSteps *steps = plan->steps;
  const bool holds = is_automatic_and_linear (group, settings) && settings->iterations > 0;
  const bool measures = (holds && !group->coding.intensity) ||
      (settings->method == IMG_SRAD_METHOD_SRAD &&
          (settings->mode == IMG_SRAD_Q0_AUTO || settings->mode == IMG_SRAD_Q0_ONCE));
  const ImgSradBox *region = measures ? &settings->region : NULL;
  ImgSradFrame room = frame_before (plan, passes + holds, buffers->out);

  room.scaled = false;
  pass->from = img_srad_is_direct (group)
      ? (ImgSradFrame){ (float *) buffers->in, group->grid.width }
      : room;
  if (buffers->video ? !begin_video (exec, plan, settings, buffers->video, room, region)
                     : !steps->decode (exec, group, buffers->in, pass->from, room.data,
                           settings->iterations > 0 ? plan->negative : NULL))
    return false;
  if (group->coding.power != IMG_SRAD_MAGNITUDE && !steps->remap (exec, group, room, &square))
    return false;
  if (region && group->format != IMG_SRAD_VIDEO &&
      !steps->measure_median (exec, group, pass->from, region))
    return false;
  if (!holds)
    return true;

  pass->to = frame_before (plan, passes, buffers->out);
  if (!steps->hold_targets (exec, group, pass))
    return false;
  pass->from = pass->to;
  return true;
}

/* The pass that starts at `iteration`, after whatever its mode measures each time. */
static bool
run_pass (ImgExec *exec, const ImgSradSteps *steps, const ImgSradGroup *group,
    const ImgSradSettings *settings, ImgSradPass *pass, int iteration)
{
  const ImgSradBox *region = &settings->region;
  bool automatic = settings->mode == IMG_SRAD_Q0_AUTO;
  bool median = settings->mode == IMG_SRAD_Q0_MEDIAN;

  if (settings->method == IMG_SRAD_METHOD_NLM)
    return (settings->mode == IMG_SRAD_Q0_FIXED ||
               steps->measure_nlm (exec, group, pass, region)) &&
        steps->average_nlm (exec, group, pass, settings->radius) &&
        (group->format == IMG_SRAD_VIDEO || steps->balance_nlm (exec, group, pass));
  if (settings->mode == IMG_SRAD_Q0_ROI &&
      !steps->measure_variance (exec, group, pass->from, region))
    return false;
  if (settings->method == IMG_SRAD_METHOD_SRAD) {
    median |= is_automatic_and_linear (group, settings) && iteration == second_stage (settings);
    return (!median || steps->measure_median (exec, group, pass->from, region)) &&
        steps->diffuse (exec, group, pass);
  }
  median |= settings->mode == IMG_SRAD_Q0_ONCE && iteration == 0;
  if ((automatic || median) &&
      !steps->measure_dpad (exec, group, pass, region, automatic && iteration == 0))
    return false;
  pass->limits = img_dpad_limits (settings, group->format, iteration);
  return steps->diffuse_dpad (exec, group, pass);
}

/* Whether the back end takes the iterations a series at a time. */
static bool
goes_in_series (
    const ImgSradSteps *steps, const ImgSradGroup *group, const ImgSradSettings *settings)
{
  if (settings->method != IMG_SRAD_METHOD_SRAD || settings->iterations == 0)
    return false;
  if (settings->mode == IMG_SRAD_Q0_ROI)
    return steps->track;
  return steps->diffuse_series && settings->mode != IMG_SRAD_Q0_MEDIAN && group->grid.depth == 1;
}

/* Whether one series takes a video frame in and out by itself. */
static bool
is_whole_video_series (
    const ImgSradSteps *steps, const ImgSradGroup *group, const ImgSradSettings *settings)
{
  return group->format == IMG_SRAD_VIDEO && goes_in_series (steps, group, settings) &&
      settings->mode != IMG_SRAD_Q0_ROI && settings->iterations <= IMG_SRAD_MAX_SERIES &&
      settings->areas.count == 0;
}

/* All iterations. Leaves in pass->from their result. */
static bool
run_series (ImgExec *exec, const ImgSradPlan *plan, const ImgSradGroup *group,
    const ImgSradSettings *settings, int fused, ImgSradPass *pass, const ImgSradBuffers *buffers)
{
  const ImgSradSteps *steps = plan->steps;
  const bool tracks = settings->mode == IMG_SRAD_Q0_ROI;
  const int second = is_automatic_and_linear (group, settings) ? second_stage (settings) : -1;
  float *out = buffers->out;

  pass->iterations = fused;
  for (int i = 0; i < fused; i++)
    pass->factor[i] = level_factor (group, settings, i);
  for (int done = 0, end; done < settings->iterations && !img_cancelled (exec); done = end) {
    end = img_min_int (settings->iterations, done + IMG_SRAD_MAX_SERIES);
    if (done < second)
      end = img_min_int (end, second);
    if (done == second && !steps->measure_median (exec, group, pass->from, &settings->region))
      return false;

    int remaining = (int) img_div_up (settings->iterations - end, fused);
    pass->to = frame_before (plan, remaining, out);
    if (remaining == 0 && !tracks && img_srad_is_direct (group))
      pass->input = buffers->in;
    ImgSradSeries series = { *pass, frame_before (plan, remaining + 1, out),
      frame_before (plan, remaining + 2, out), (int) img_div_up (end - done, fused), end - done,
      settings->region };
    if (is_whole_video_series (steps, group, settings))
      series.video = buffers->video;
    if (settings->mode == IMG_SRAD_Q0_FIXED)
      series.region = (ImgSradBox){ 0 };
    for (int i = done; i < end; i++)
      series.factor[i - done] = level_factor (group, settings, i);
    if (!(tracks ? steps->track : steps->diffuse_series) (exec, group, &series))
      return false;
    pass->from = pass->to;
  }
  return true;
}

static int
iterations_in_a_pass (const ImgExec *exec, const ImgSradSteps *steps, const ImgSradGroup *group,
    const ImgSradSettings *settings)
{
  if (settings->method != IMG_SRAD_METHOD_SRAD || settings->mode == IMG_SRAD_Q0_MEDIAN)
    return 1;
  if (settings->mode == IMG_SRAD_Q0_ROI)
    return steps->fused_in_series && settings->coefficient == IMG_SRAD_RATIONAL
        ? steps->fused_in_series (exec, group, &settings->region)
        : 1;
  if (group->grid.depth == 1)
    return IMG_SRAD_FUSED;
  return steps->fused_in_volumes ? steps->fused_in_volumes (exec, group) : 1;
}

static bool
run_group (ImgExec *exec, const ImgSradPlan *plan, const ImgSradGroup *group,
    const ImgSradSettings *settings, const ImgSradBuffers *buffers)
{
  const ImgSradSteps *steps = plan->steps;
  int fused = iterations_in_a_pass (exec, steps, group, settings);
  int passes = settings->iterations > 0 ? (int) img_div_up (settings->iterations, fused) : 1;
  ImgSradPass pass = { .step = (float) (settings->lambda / group->grid.total),
    .coefficient = settings->coefficient };

  if (is_whole_video_series (steps, group, settings)) {
    pass.from = frame_before (plan, passes, NULL);
    pass.from.scaled = false;
    return run_series (exec, plan, group, settings, fused, &pass, buffers);
  }
  if (!begin (exec, plan, group, settings, buffers, passes, &pass))
    return false;

  if (goes_in_series (steps, group, settings)) {
    if (!run_series (exec, plan, group, settings, fused, &pass, buffers))
      return false;
    passes = 0;
  }
  for (int done = 0; passes-- > 0 && !img_cancelled (exec); done += fused) {
    pass.to = frame_before (plan, passes, buffers->out);
    pass.iterations = passes > 0 ? fused : settings->iterations - done;
    for (int i = 0; i < pass.iterations; i++)
      pass.factor[i] = level_factor (group, settings, done + i);
    if (!run_pass (exec, steps, group, settings, &pass, done))
      return false;
    pass.from = pass.to;
  }
  if (!buffers->video)
    return pass.input || steps->encode (exec, group, buffers->in, buffers->out);

  static const ImgSradRemap back = { IMG_SRAD_FROM_BRIGHTNESS };
  return img_cancelled (exec) ||
      ((!settings->linear_video || steps->remap (exec, group, pass.from, &back)) &&
          steps->encode_video (exec, &plan->group, pass.from, buffers->video));
}

static size_t
sample_bytes (ImgSradFormat format)
{
  if (format == IMG_SRAD_INT16)
    return sizeof (int16_t);
  return format == IMG_SRAD_COMPLEX ? sizeof (ImgComplex) : sizeof (float);
}

bool
img_srad_run (ImgExec *exec, ImgSradPlan *plan, const ImgSradSettings *settings,
    const ImgSradBuffers *buffers)
{
  ImgSradSettings ordered = *settings;
  ImgSradGroup group = plan->group;
  size_t in_bytes = plan->samples * sample_bytes (group.format);

  for (int axis = 0; axis < IMG_SRAD_AXES; axis++) {
    ordered.region.first[axis] = settings->region.first[plan->axes[axis]];
    ordered.region.end[axis] = settings->region.end[plan->axes[axis]];
  }
  /* Non-local means is one pass. With no iterations, SRAD's pass copies the samples for it. */
  if (settings->method == IMG_SRAD_METHOD_NLM && settings->iterations > 0)
    ordered.iterations = 1;
  else if (settings->method == IMG_SRAD_METHOD_NLM)
    ordered.method = IMG_SRAD_METHOD_SRAD;
  if (group.coding.power == IMG_SRAD_POWER_AS_AMPLITUDE &&
      (settings->mode == IMG_SRAD_Q0_FIXED || settings->iterations == 0))
    group.coding.power = IMG_SRAD_MAGNITUDE, group.coding.intensity = false;
  if (buffers->video) {
    /* Linear brightness is filtered as an array of whole numbers would be. */
    group.format = settings->linear_video ? IMG_SRAD_INT16 : IMG_SRAD_VIDEO;
    return run_group (exec, plan, &group, &ordered, buffers);
  }
  for (size_t first = 0; first < plan->entries && !img_cancelled (exec); first += group.entries) {
    ImgSradBuffers part = *buffers;

    part.in = (const char *) buffers->in + first * in_bytes;
    part.out = (char *) buffers->out + first * plan->samples * sizeof (float);
    if (plan->entries - first < (size_t) group.entries)
      group.entries = (int) (plan->entries - first);
    if (!run_group (exec, plan, &group, &ordered, &part))
      return false;
  }

  /* One wait lets the caller refuse a stream before anything has come of it. */
  bool waits = plan->negative && !plan->has_checked;
  plan->has_checked = true;
  return !waits || img_wait (exec);
}

float
img_srad_take_negative (ImgSradPlan *plan)
{
  volatile float *shared = plan->negative;
  float negative = shared ? *shared : 0;

  if (negative < 0)
    *shared = 0;
  return negative;
}
