/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Turns an acquisition and a grid into a scene, and cuts the work into passes. */
#include "kernels/beamform/scene.h"

/* A pass's table is kept near this size: it bounds the memory, and suits a last-level cache. */
#define TABLE_BYTES ((size_t) 32 << 20)
/* The most samples across the probe or a tile that a position can hold beside the record. */
#define MAX_SPAN 32000
/* The most samples between the origin and a voxel or an element. */
#define MAX_RANGE 4e6

static size_t
at_most (size_t value, size_t limit)
{
  return value < limit ? value : limit;
}

static double
samples_per_metre (const ImgAcquisition *acquisition)
{
  return acquisition->sample_rate / acquisition->sound_speed;
}

/* Grows the tile along whichever axis it is shortest, since a compact one has the fewest channels
 * whose aperture covers only part of it. */
static void
shape_tile (ImgScene *scene)
{
  for (int bit = 0; bit < IMG_TILE_BITS; bit++) {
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
  }
}

static bool
init_grid (ImgExec *exec, ImgScene *scene, const ImgBeamformParams *params)
{
  double scale = samples_per_metre (params->acquisition), tiles = 1;

  for (int axis = 0; axis < 3; axis++) {
    const ImgGridAxis *grid = &params->grid[axis];
    scene->grid[axis] = (ImgGridAxis){ grid->size, grid->origin * scale, grid->spacing * scale };
  }
  shape_tile (scene);

  scene->voxels = 1;
  for (int axis = 0; axis < 3; axis++) {
    const ImgGridAxis *grid = &params->grid[axis];
    size_t edge = at_most ((size_t) 1 << scene->tile_bits[axis], grid->size);
    double end = grid->origin + (double) (grid->size - 1) * grid->spacing;
    if (fmax (fabs (grid->origin), fabs (end)) * scale > MAX_RANGE ||
        (double) (edge - 1) * grid->spacing * scale > MAX_SPAN)
      return img_fail (exec, IMG_ERROR_SETTINGS,
          "The grid from %c-min=%g to %c-max=%g is far larger than a record of %g m: expected "
          "lengths in metres",
          'x' + axis, grid->origin, 'x' + axis, end, (double) params->samples / scale);
    scene->tiles[axis] = (uint32_t) img_div_up (grid->size, edge);
    scene->voxels *= grid->size;
    tiles *= scene->tiles[axis];
  }
  if (tiles > INT32_MAX)
    return img_fail (exec, IMG_ERROR_MEMORY, "A grid of %zu x %zu x %zu voxels is too large",
        params->grid[0].size, params->grid[1].size, params->grid[2].size);
  scene->tile_count = (uint32_t) tiles;
  return true;
}

static bool
init_probe (ImgExec *exec, ImgScene *scene, const ImgBeamformParams *params)
{
  const ImgAcquisition *acquisition = params->acquisition;
  size_t count = acquisition->element_count;
  double scale = samples_per_metre (acquisition);
  double secant = params->f_number > 0 ? hypot (1, 0.5 / params->f_number) : 1;
  ImgElement *elements = img_alloc_host (exec, count, sizeof *elements, "the probe");

  if (!elements)
    return false;
  for (size_t i = 0; i < count; i++) {
    elements[i].position = img_vector_scale (acquisition->elements[i], scale);
    elements[i].axis = img_offset (img_vector_scale (acquisition->normals[i], secant));
    scene->probe_centre =
        img_vector_step (scene->probe_centre, 1 / (double) count, elements[i].position);
  }
  for (size_t i = 0; i < count; i++)
    scene->probe_radius = fmax (
        scene->probe_radius, 1 + img_vector_distance (elements[i].position, scene->probe_centre));

  double offset = img_vector_length (scene->probe_centre);
  if (!(2 * scene->probe_radius <= MAX_SPAN && offset <= MAX_RANGE))
    return img_fail (exec, IMG_ERROR_SETTINGS,
        "The acquisition's elements span %g m around a point %g m from the origin: expected "
        "positions in metres, within %g m of each other",
        2 * scene->probe_radius / scale, offset / scale, MAX_SPAN / scale);

  scene->channels = (int) count;
  scene->elements = img_alloc_copy (exec, elements, count, sizeof *elements, "the probe");
  return scene->elements != NULL;
}

static void
init_aperture (ImgScene *scene, const ImgBeamformParams *params)
{
  static const struct {
    float floor, flat;
  } windows[] = {
    [IMG_WINDOW_NONE] = { 1, 0 },
    [IMG_WINDOW_HANN] = { 0, 0 },
    [IMG_WINDOW_HAMMING] = { 0.08F, 0 },
    [IMG_WINDOW_TUKEY] = { 0, 0.5F },
  };

  scene->cone = (float) (4 * params->f_number * params->f_number);
  scene->window_floor = windows[params->window].floor;
  scene->window_flat = windows[params->window].flat;
}

/* The beam is the narrowest cone, about the mean ray, that holds the rays to the focus from all
 * the elements that face it. */
static void
shape_beam (ImgWave *wave, const ImgAcquisition *acquisition, ImgVector focus)
{
  ImgVector sum = { 0, 0, 0 };
  double cosine = 0.999;

  for (size_t i = 0; i < acquisition->element_count; i++) {
    ImgVector ray = img_vector_unit (img_vector_sub (focus, acquisition->elements[i]));
    if (img_vector_dot (ray, acquisition->normals[i]) > 0)
      sum = img_vector_step (sum, 1, ray);
  }
  /* A ring of elements round the focus has no mean ray. */
  wave->direction = img_vector_length (sum) > 0 ? img_vector_unit (sum) : img_vector (0, 0, 1);
  for (size_t i = 0; i < acquisition->element_count; i++) {
    ImgVector ray = img_vector_unit (img_vector_sub (focus, acquisition->elements[i]));
    if (img_vector_dot (ray, acquisition->normals[i]) > 0)
      cosine = fmin (cosine, img_vector_dot (ray, wave->direction));
  }
  wave->secant = 1 / fmax (cosine, 0.1);
  wave->tangent = sqrt (wave->secant * wave->secant - 1);
  wave->waist = acquisition->sample_rate / acquisition->center_frequency * wave->secant /
      wave->tangent; /* wavelength / sine */
}

static void
init_source (ImgWave *wave, const ImgAcquisition *acquisition, ImgVector source)
{
  wave->centre = img_vector_scale (source, samples_per_metre (acquisition));
  if (img_acquisition_is_focus (acquisition, source)) {
    wave->kind = IMG_WAVE_FOCUSED;
    wave->centre_time = img_vector_length (wave->centre);
    shape_beam (wave, acquisition, source);
  } else {
    wave->kind = IMG_WAVE_SPHERE;
    wave->centre_time = -img_vector_length (wave->centre);
  }
}

static bool
init_wavelets (
    ImgExec *exec, const ImgScene *scene, ImgWave *wave, const double *seconds, double sample_rate)
{
  double *delays = img_alloc_host (exec, scene->channels, sizeof *delays, "transmit delays");

  if (!delays)
    return false;
  for (int i = 0; i < scene->channels; i++)
    delays[i] = seconds[i] * sample_rate;
  wave->kind = IMG_WAVE_WAVELETS;
  wave->delays = img_alloc_copy (exec, delays, scene->channels, sizeof *delays, "transmit delays");
  wave->earliest = img_alloc (exec, scene->voxels, sizeof *wave->earliest, "transmit times");
  return wave->delays && wave->earliest;
}

static bool
init_wave (ImgExec *exec, const ImgScene *scene, ImgWave *wave, const ImgAcquisition *acquisition,
    const ImgTransmit *transmit)
{
  double start = transmit->start_time * acquisition->sample_rate;

  wave->record_time = start - (scene->traces.interpolation == IMG_INTERPOLATION_NEAREST ? 0.5 : 0);
  wave->mixer_time = img_traces_are_rf (&scene->traces) ? start : 0;
  switch (transmit->kind) {
    case IMG_TRANSMIT_PLANE:
      wave->kind = IMG_WAVE_PLANE;
      wave->direction = img_transmit_direction (transmit);
      break;
    case IMG_TRANSMIT_SOURCE:
      init_source (wave, acquisition, transmit->source);
      break;
    case IMG_TRANSMIT_ELEMENT:
      wave->kind = IMG_WAVE_SPHERE;
      wave->centre = img_vector_scale (
          acquisition->elements[transmit->element], samples_per_metre (acquisition));
      break;
    case IMG_TRANSMIT_DELAYS:
      return init_wavelets (exec, scene, wave, transmit->delays, acquisition->sample_rate);
  }
  return true;
}

static bool
init_waves (ImgExec *exec, ImgBeamformPlan *plan, const ImgAcquisition *acquisition)
{
  size_t count = acquisition->transmit_count;
  ImgWave *waves = img_alloc_host (exec, count, sizeof *waves, "the transmits");

  if (!waves)
    return false;
  for (size_t i = 0; i < count; i++)
    if (!init_wave (exec, &plan->scene, &waves[i], acquisition, &acquisition->transmits[i]))
      return false;
  plan->host_waves = waves;
  plan->scene.waves = img_alloc_copy (exec, waves, count, sizeof *waves, "the transmits");
  return plan->scene.waves != NULL;
}

/* The size of the parts of `count` things, if the parts are as few as can be, and then as even. */
static size_t
even_share (size_t count, size_t most)
{
  return img_div_up (count, img_div_up (count, most));
}

static bool
init_passes (ImgExec *exec, ImgBeamformPlan *plan, int largest_group)
{
  const ImgTraces *traces = &plan->scene.traces;
  size_t entries = (size_t) traces->entries * plan->scene.channels;
  size_t bytes = sizeof (ImgPair) * traces->pairs * entries;
  size_t group = even_share (plan->transmits, at_most (largest_group, UINT32_MAX / entries));
  size_t groups = img_div_up (plan->transmits, group);
  size_t groups_per_pass = even_share (groups, img_div_up (TABLE_BYTES, group * bytes));
  size_t frames_that_fit = img_div_up (TABLE_BYTES, plan->transmits * bytes);

  plan->scene.transmit_entries = (uint32_t) entries;
  plan->group = (int) group;
  plan->transmits_per_pass = (int) at_most (groups_per_pass * group, plan->transmits);
  plan->frames_per_pass = even_share (plan->frames, at_most (frames_that_fit, UINT16_MAX));

  /* A last group that is short may be read in full. */
  size_t transmits = (plan->frames_per_pass - 1) * plan->transmits + groups_per_pass * group;
  plan->table = img_alloc (exec, transmits, bytes, "the traces");
  return plan->table && img_zero (exec, plan->table, transmits * bytes);
}

ImgBeamformPlan *
img_beamform_plan_new (ImgExec *exec, const ImgBeamformParams *params, int largest_group)
{
  ImgBeamformPlan *plan = img_alloc_host (exec, 1, sizeof *plan, "the beamformer");

  if (!plan || !img_traces_init (exec, &plan->scene.traces, params))
    return NULL;
  plan->frames = params->frames;
  plan->transmits = (int) params->acquisition->transmit_count;
  plan->scene.radians_per_sample = (float) (2 * IMG_PI * plan->scene.traces.frequency);
  init_aperture (&plan->scene, params);

  bool made = init_probe (exec, &plan->scene, params) && init_grid (exec, &plan->scene, params) &&
      init_waves (exec, plan, params->acquisition) && init_passes (exec, plan, largest_group);
  return made ? plan : NULL;
}

bool
img_beamform_next_pass (const ImgBeamformPlan *plan, ImgPass *pass)
{
  pass->first_trace += pass->traces;
  pass->first_transmit += pass->transmits;
  if (pass->first_transmit == plan->transmits) {
    pass->first_transmit = 0;
    pass->first_frame += pass->frames;
  }
  pass->frames = at_most (plan->frames - pass->first_frame, plan->frames_per_pass);
  pass->transmits =
      (int) at_most (plan->transmits - pass->first_transmit, plan->transmits_per_pass);
  pass->traces = pass->frames * pass->transmits * plan->scene.channels;
  return pass->frames > 0;
}
