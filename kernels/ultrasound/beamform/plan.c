/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Turns an acquisition and a grid into a scene, and cuts the work into passes. */
#include "kernels/ultrasound/beamform/plan.h"
#include "kernels/ultrasound/beamform/aperture.h"

/* A pass's table suits a last-level cache, and is large enough to be worth a launch. */
#define MOST_TABLE_BYTES ((size_t) 32 << 20)
#define LEAST_TABLE_BYTES ((size_t) 4 << 20)
/* The most samples across the probe or a tile that a position can hold beside the record. */
#define MAX_SPAN 32000
/* The most samples between the origin and a voxel or an element. */
#define MAX_RANGE 4e6
/* The most gain by depth, which keeps the output finite. */
#define MAX_GAIN_DB 200

/* A tile grows along whichever axis it is shortest, since a compact one has the fewest channels
 * whose aperture covers only part of it. */
void
img_beamform_grow_tiles (ImgScene *scene)
{
  int best = 0;
  double shortest = INFINITY;

  for (int axis = 0; axis < 3; axis++) {
    double length = ldexp (scene->grid[axis].spacing, scene->tile_bits[axis]);
    if (scene->grid[axis].size > 1U << scene->tile_bits[axis] && length < 0.99 * shortest) {
      shortest = length;
      best = axis;
    }
  }
  scene->tile_bits[best]++;
  scene->tile_count = 1;
  for (int axis = 0; axis < 3; axis++) {
    scene->tiles[axis] =
        (uint32_t) img_div_up (scene->grid[axis].size, (size_t) 1 << scene->tile_bits[axis]);
    scene->tile_count *= scene->tiles[axis];
  }
}

static bool
init_grid (ImgExec *exec, ImgScene *scene, const ImgBeamformParams *params)
{
  double scale = img_samples_per_metre (params->acquisition), tiles = 1;

  for (int axis = 0; axis < 3; axis++) {
    const ImgGridAxis *grid = &params->grid[axis];
    scene->grid[axis] = (ImgGridAxis){ grid->size, grid->origin * scale, grid->spacing * scale };
  }
  for (int bit = 0; bit < IMG_TILE_BITS; bit++)
    img_beamform_grow_tiles (scene);

  scene->voxels = 1;
  for (int axis = 0; axis < 3; axis++) {
    const ImgGridAxis *grid = &params->grid[axis];
    size_t edge = img_min_size ((size_t) 1 << scene->tile_bits[axis], grid->size);
    double end = grid->origin + (double) (grid->size - 1) * grid->spacing;
    if (fmax (fabs (grid->origin), fabs (end)) * scale > MAX_RANGE ||
        (double) (edge - 1) * grid->spacing * scale > MAX_SPAN)
      return img_fail (exec, IMG_ERROR_SETTINGS,
          "The grid from %c-min=%g to %c-max=%g is far larger than a record of %g m: expected "
          "lengths in metres",
          'x' + axis, grid->origin, 'x' + axis, end, (double) params->samples / scale);
    scene->voxels *= grid->size;
    tiles *= scene->tiles[axis];
  }
  if (tiles > INT32_MAX)
    return img_fail (exec, IMG_ERROR_MEMORY, "A grid of %zu x %zu x %zu voxels is too large",
        params->grid[0].size, params->grid[1].size, params->grid[2].size);
  return true;
}

static bool
init_extents (ImgExec *exec, ImgScene *scene, const ImgAcquisition *acquisition)
{
  size_t count = acquisition->element_count;
  ImgVector *extents = img_alloc_host (exec, count, sizeof *extents, "the probe");

  if (!extents)
    return false;
  for (size_t i = 0; i < count; i++)
    extents[i] = img_vector_scale (acquisition->extents[i], img_samples_per_metre (acquisition));
  scene->extents = img_alloc_copy (exec, extents, count, sizeof *extents, "the probe");
  return scene->extents != NULL;
}

/* Returns the greatest slowness. */
static double
init_media (ImgScene *scene, const ImgAcquisition *acquisition)
{
  double depth = 0, slowest = 1;

  for (size_t i = 0; i <= IMG_MAX_LAYERS; i++) {
    ImgMedium *medium = &scene->media[i];
    *medium = (ImgMedium){ i > 0 ? medium[-1].bottom : -FLT_MAX, FLT_MAX, 1 };
    if (i >= acquisition->layer_count)
      continue;
    depth += acquisition->layers[i].thickness;
    medium->bottom = (float) (depth * img_samples_per_metre (acquisition));
    medium->slowness = (float) (acquisition->sound_speed / acquisition->layers[i].sound_speed);
    slowest = fmax (slowest, medium->slowness);
  }
  scene->media_count = acquisition->layer_count > 0 ? (int) acquisition->layer_count + 1 : 0;
  return slowest;
}

static bool
init_probe (ImgExec *exec, ImgScene *scene, const ImgBeamformParams *params)
{
  const ImgAcquisition *acquisition = params->acquisition;
  size_t count = acquisition->element_count;
  double scale = img_samples_per_metre (acquisition);
  double secant = params->f_number > 0 ? hypot (1, 0.5 / params->f_number) : 1;
  ImgElement *elements = img_alloc_host (exec, count, sizeof *elements, "the probe");

  if (!elements)
    return false;
  for (size_t i = 0; i < count; i++) {
    elements[i].position = img_vector_scale (acquisition->elements[i], scale);
    elements[i].axis =
        img_offset (img_vector_scale (img_acquisition_facing (acquisition, i), secant));
    scene->probe_centre =
        img_vector_step (scene->probe_centre, 1 / (double) count, elements[i].position);
  }
  for (size_t i = 0; i < count; i++)
    scene->probe_radius = fmax (scene->probe_radius,
        1 + img_vector_distance (elements[i].position, scene->probe_centre) +
            scale * img_vector_length (img_acquisition_extent (acquisition, i)));

  double offset = img_vector_length (scene->probe_centre);
  double slowest = init_media (scene, acquisition);
  scene->probe_radius *= slowest;
  if (!(2 * scene->probe_radius <= MAX_SPAN && offset <= MAX_RANGE))
    return img_fail (exec, IMG_ERROR_SETTINGS,
        "The acquisition's elements span %g m around a point %g m from the origin: expected "
        "positions in metres, within %g m of each other",
        2 * scene->probe_radius / scale / slowest, offset / scale, MAX_SPAN / scale / slowest);

  scene->channels = (int) acquisition->channel_count;
  scene->element_count = (int) count;
  scene->elements = img_alloc_copy (exec, elements, count, sizeof *elements, "the probe");
  return scene->elements && (!acquisition->extents || init_extents (exec, scene, acquisition));
}

/* Makes up for the loss on the way there and back, or only back if every transmit is passive. */
static bool
init_gains (ImgExec *exec, ImgBeamformPlan *plan, const ImgBeamformParams *params)
{
  const ImgAcquisition *acquisition = params->acquisition;
  const ImgGridAxis *z = &params->grid[2];
  double decibels = params->attenuation * img_acquisition_echo_frequency (acquisition) * 1e-4;
  double ways = 1;

  if (params->attenuation == 0)
    return true;
  for (size_t t = 0; t < acquisition->transmit_count; t++)
    ways = acquisition->transmits[t].kind == IMG_TRANSMIT_PASSIVE ? ways : 2;
  plan->scene.passive_loss =
      (float) ((ways - 1) * decibels * log (10) / 20 / img_samples_per_metre (acquisition));

  float *gains = img_alloc_host (exec, z->size, sizeof *gains, "the gains");
  if (!gains)
    return false;
  for (size_t i = 0; i < z->size; i++) {
    double depth = fmax (z->origin + (double) i * z->spacing, 0);
    gains[i] = (float) pow (10, fmin (ways * depth * decibels, MAX_GAIN_DB) / 20);
  }
  plan->gains = img_alloc_copy (exec, gains, z->size, sizeof *gains, "the gains");
  return plan->gains != NULL;
}

/* The size of the parts of `count` things, if the parts are as few as can be, and then as even. */
static size_t
even_share (size_t count, size_t most)
{
  return img_div_up (count, img_div_up (count, most));
}

/* Beside the input and two outputs, this keeps the memory within three times input plus output. */
static size_t
table_budget (const ImgBeamformPlan *plan)
{
  const ImgTraces *traces = &plan->scene.traces;
  size_t in =
      img_traces_sample_bytes (traces) * traces->samples * traces->channels * traces->transmits;
  size_t bytes = plan->frames * (2 * in + plan->scene.voxels * sizeof (ImgComplex));

  return bytes < LEAST_TABLE_BYTES ? LEAST_TABLE_BYTES : img_min_size (bytes, MOST_TABLE_BYTES);
}

/* How many things of `bytes` each go into the table: at least one. */
static size_t
count_that_fits (const ImgBeamformPlan *plan, size_t bytes)
{
  return bytes < table_budget (plan) ? table_budget (plan) / bytes : 1;
}

bool
img_beamform_plan_passes (ImgExec *exec, ImgBeamformPlan *plan)
{
  size_t bytes = img_traces_entry_bytes (&plan->scene.traces) * plan->scene.transmit_entries;
  size_t group = plan->group, groups = img_div_up (plan->transmits, group);
  size_t groups_per_pass = even_share (groups, count_that_fits (plan, group * bytes));
  size_t frames_that_fit = count_that_fits (plan, groups * group * bytes);

  plan->transmits_per_pass = (int) img_min_size (groups_per_pass * group, plan->transmits);
  plan->frames_per_pass = even_share (plan->frames, img_min_size (frames_that_fit, UINT16_MAX));
  plan->group_frames = (int) even_share (plan->frames_per_pass, plan->group_frames);

  /* A last group that is short may be read in full. */
  size_t frames = img_round_up (plan->frames_per_pass, plan->group_frames);
  size_t transmits = (frames - 1) * plan->transmits + groups_per_pass * group;
  plan->table = img_alloc (exec, transmits, bytes, "the traces");
  return plan->table && img_zero (exec, plan->table, transmits * bytes);
}

ImgBeamformPlan *
img_beamform_plan_scene (ImgExec *exec, const ImgBeamformParams *params, ImgGroupSizes sizes)
{
  ImgBeamformPlan *plan = img_alloc_host (exec, 1, sizeof *plan, "the beamformer");

  if (!plan || !img_traces_init (exec, &plan->scene.traces, params))
    return NULL;
  ImgScene *scene = &plan->scene;
  plan->frames = params->frames;
  scene->radians_per_sample = (float) (2 * IMG_PI * scene->traces.frequency);
  scene->transmit_entries = (uint32_t) scene->traces.entries * scene->traces.channels;
  scene->method = params->method;

  sizes.largest = img_min_size (sizes.largest, UINT32_MAX / scene->transmit_entries);
  bool made = init_probe (exec, scene, params) && img_aperture_init (exec, scene, params) &&
      init_grid (exec, scene, params) && init_gains (exec, plan, params) &&
      img_beamform_plan_waves (exec, plan, params->acquisition, sizes) &&
      (params->method == IMG_METHOD_DAS ||
          img_traces_scale (exec, &scene->traces, plan->frames, 0));
  if (!made)
    return NULL;
  bool shares_frames = plan->transmits == plan->group && sizes.step == 1;
  plan->group_frames =
      shares_frames ? (int) even_share (plan->frames, sizes.largest / plan->group) : 1;
  return plan;
}

bool
img_beamform_next_pass (const ImgBeamformPlan *plan, size_t frames, ImgPass *pass)
{
  pass->first_trace += pass->traces;
  pass->first_transmit += pass->transmits;
  if (pass->first_transmit == plan->transmits) {
    pass->first_transmit = 0;
    pass->first_frame += pass->frames;
  }
  pass->frames = img_min_size (frames - pass->first_frame, plan->frames_per_pass);
  pass->transmits =
      (int) img_min_size (plan->transmits - pass->first_transmit, plan->transmits_per_pass);
  pass->traces = pass->frames * pass->transmits * plan->scene.channels;
  return pass->frames > 0;
}
