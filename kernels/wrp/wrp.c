/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Lays out the recording planes and their grids, and runs the steps on either back end. */

#include "kernels/wrp/occlusion.h"
#include "kernels/wrp/record.h"

/* Pixels of canvas round the plane: every point of the plane is recorded whole. */
#define BORDER (IMG_WRP_MAX_REACH + 2)
/* Pixels beyond a point's steepest ray that the pupil's tail still lights. */
#define TAIL 16

struct ImgWrp {
  ImgWrpParams params;
  double max_gap;
  ImgWrpFactors factors[IMG_WRP_MAX_COLORS];
  ImgWrpOccluder *occluder; /* NULL without occlusion */
  ImgWrpRecorder *recorder;
  ImgPropagator *propagator;
  ImgWrpSorted sorted;
  size_t cell_capacity;
  ImgWrpTally tally;
};

/* `overhangs` widens the canvas to the doubled grid, for points beside the plane. */
static void
size_canvas (const ImgOptics *optics, bool overhangs, ImgWrpCanvas *canvas)
{
  for (int axis = IMG_X; axis <= IMG_Y; axis++) {
    canvas->border[axis] = BORDER + (overhangs ? optics->size[axis] / 2 + 1 : 0);
    canvas->tiles[axis] =
        (int) img_div_up (optics->size[axis] + 2 * canvas->border[axis], IMG_WRP_TILE);
  }
}

/* Cuts back .. front into the fewest slabs that keep every point close enough to its plane. */
static bool
slice_canvas (ImgExec *exec, const ImgWrp *self, double back, double front, ImgWrpCanvas *canvas)
{
  const double planes = fmax (1, ceil ((front - back) / (2 * self->max_gap)));
  const double *pitch = self->params.optics.pitch;

  if (planes > IMG_WRP_MAX_PLANES)
    return img_fail (exec, IMG_ERROR_SETTINGS,
        "%s %g m, but at a pixel-pitch of %g m at most %g m can be recorded accurately",
        self->params.fit ? "depth-range is" : "With fit=false the points' depths span",
        front - back, fmin (pitch[IMG_X], pitch[IMG_Y]), 2 * self->max_gap * IMG_WRP_MAX_PLANES);

  if (self->params.planes > 0 && self->params.planes < planes)
    return img_fail (exec, IMG_ERROR_SETTINGS,
        "planes is %d, but a depth of %g m needs at least %g at this pixel-pitch (0: automatic)",
        self->params.planes, front - back, planes);

  canvas->planes = self->params.planes > 0 && front > back ? self->params.planes : (int) planes;
  canvas->back = back;
  canvas->thickness = (front - back) / canvas->planes;
  return true;
}

static bool
lay_out_fitted (ImgExec *exec, const ImgWrp *self, ImgWrpCanvas *canvas)
{
  const double half = self->params.depth_range / 2;

  size_canvas (&self->params.optics, false, canvas);
  return slice_canvas (exec, self, -half, half, canvas);
}

/* Keeps to pitches at which no wave within the pupil is near to evanescent. */
static bool
check_pitch (ImgExec *exec, const ImgOptics *optics, double wavelength)
{
  for (int axis = IMG_X; axis <= IMG_Y; axis++)
    if (optics->pitch[axis] < wavelength)
      return img_fail (exec, IMG_ERROR_SETTINGS,
          "%s is %g m, but must be at least the longest of the wavelengths, %g m",
          axis == IMG_X ? "pixel-pitch" : "pixel-pitch-y", optics->pitch[axis], wavelength);
  return true;
}

ImgWrp *
img_wrp_create (ImgExec *exec, const ImgWrpParams *params)
{
  const ImgOptics *optics = &params->optics;
  double longest = 0;
  for (int color = 0; color < params->colors; color++)
    longest = fmax (longest, params->wavelengths[color]);

  ImgWrp *self = img_alloc_host (exec, 1, sizeof *self, "the hologram plan");
  if (!self || !check_pitch (exec, optics, longest))
    return NULL;
  self->params = *params;
  self->max_gap = img_wrp_max_gap (optics, longest);

  ImgWrpCanvas largest = { .thickness = 2 * self->max_gap };
  size_canvas (optics, true, &largest);
  if (params->fit && !lay_out_fitted (exec, self, &largest))
    return NULL;

  for (int color = 0; color < params->colors; color++)
    if (!img_wrp_factors_init (
            exec, &self->factors[color], optics, params->wavelengths[color], largest.thickness / 2))
      return NULL;

  self->occluder = params->occlusion ? img_wrp_occluder_create (exec) : NULL;
  if (params->occlusion && !self->occluder)
    return NULL;

  const ImgWrpPose unmoved = { 0 };
  self->sorted.pose = img_alloc_copy (exec, &unmoved, 1, sizeof unmoved, "the cloud's pose");
  self->propagator = img_propagator_create (exec, optics);
  self->recorder = IMG_TABLE (img_wrp_record, exec)
                       ->create (exec, self->factors, params->colors, img_wrp_tiles (&largest));
  return self->sorted.pose && self->propagator && self->recorder ? self : NULL;
}

static void *
replace (ImgExec *exec, void *old, size_t count, size_t size)
{
  img_free (exec, old);
  return img_alloc (exec, count, size, "the sorted points");
}

/* Grows with room to spare, so that a stream whose counts vary soon stops allocating. */
static bool
reserve_points (ImgExec *exec, ImgWrp *self, size_t count)
{
  ImgWrpSorted *sorted = &self->sorted;
  if (count <= sorted->capacity)
    return true;

  const size_t capacity = count + count / 4;
  const size_t scratch_bytes = IMG_TABLE (img_wrp_sort, exec)->scratch_bytes (capacity);
  sorted->spots = replace (exec, sorted->spots, capacity, sizeof *sorted->spots);
  sorted->weights =
      replace (exec, sorted->weights, capacity * self->params.colors, sizeof *sorted->weights);
  sorted->scratch = replace (exec, sorted->scratch, scratch_bytes, 1);
  sorted->capacity = sorted->spots && sorted->weights && sorted->scratch ? capacity : 0;
  return sorted->capacity > 0;
}

static bool
reserve_cells (ImgExec *exec, ImgWrp *self, size_t cells)
{
  if (cells > self->cell_capacity) {
    self->sorted.starts = replace (exec, self->sorted.starts, cells + 1, sizeof (uint32_t));
    self->cell_capacity = self->sorted.starts ? cells : 0;
  }
  return self->cell_capacity > 0;
}

static ImgWrpCloud
make_cloud (const ImgWrp *self, const ImgWrpView *view, const float *points, size_t count)
{
  const double cos_x = cos (view->rotate_x), sin_x = sin (view->rotate_x);
  const double cos_y = cos (view->rotate_y), sin_y = sin (view->rotate_y);
  ImgWrpCloud cloud = {
    .params = self->params,
    .view = *view,
    .rotation = {
      { cos_y, 0, sin_y },
      { sin_x * sin_y, cos_x, -sin_x * cos_y },
      { -cos_x * sin_y, sin_x, cos_x * cos_y },
    },
    .points = points,
    .count = (uint32_t) count,
  };
  const double *scale = self->params.scale;

  if (!self->params.fit && (scale[IMG_X] != 0 || scale[IMG_Y] != 0 || scale[IMG_Z] != 0))
    for (int row = 0; row < 3; row++)
      for (int axis = 0; axis < 3; axis++)
        cloud.rotation[row][axis] *= scale[axis];
  return cloud;
}

static bool
lay_out_metres (ImgExec *exec, ImgWrp *self, ImgWrpCanvas *canvas)
{
  const ImgOptics *optics = &self->params.optics;
  ImgWrpPose pose;
  if (!img_download (exec, &pose, self->sorted.pose, sizeof pose))
    return false;

  const ImgWrpBounds bounds = pose.bounds;
  bool overhangs = false;
  for (int axis = IMG_X; axis <= IMG_Y; axis++)
    overhangs |= fmax (-bounds.low[axis], bounds.high[axis]) >
        (optics->size[axis] + 1) * optics->pitch[axis] / 2;

  const bool empty = bounds.low[IMG_Z] > bounds.high[IMG_Z];
  self->tally = pose.tally;
  size_canvas (optics, overhangs, canvas);
  return slice_canvas (
      exec, self, empty ? 0 : bounds.low[IMG_Z], empty ? 0 : bounds.high[IMG_Z], canvas);
}

/* Finds the cloud's pose, and the canvas that holds it. */
static bool
lay_out (ImgExec *exec, ImgWrp *self, const ImgWrpCloud *cloud, ImgWrpCanvas *canvas)
{
  const ImgWrpSortTable *table = IMG_TABLE (img_wrp_sort, exec);

  if (!self->params.fit)
    return table->survey (exec, cloud, IMG_WRP_SURVEY_METRES, &self->sorted) &&
        lay_out_metres (exec, self, canvas);
  return table->survey (exec, cloud, IMG_WRP_SURVEY_CENTRE, &self->sorted) &&
      table->survey (exec, cloud, IMG_WRP_SURVEY_SCALE, &self->sorted) &&
      lay_out_fitted (exec, self, canvas);
}

/* The first length from `size` on that transforms fast: a power of two times a small factor.
 * Columns have less choice, since cuFFT takes two passes over memory for most strided lengths. */
static double
fast_length (int axis, double size)
{
  static const int factors[2][5] = { [IMG_X] = { 1, 3, 5, 9 }, [IMG_Y] = { 1, 3 } };
  double best = INFINITY;

  for (const int *factor = factors[axis]; *factor; factor++)
    best = fmin (best, *factor * exp2 (fmax (0, ceil (log2 (size / *factor)))));
  return best;
}

/* The result is defined on the doubled grid. But while no light can wrap round into the plane, any
 * grid gives that result, so a short distance needs only a little padding. */
static ImgGrid
choose_grid (
    const ImgOptics *optics, const ImgWrpCanvas *canvas, double wavelength, double distance)
{
  const double front = canvas->back + canvas->planes * canvas->thickness;
  const double longest =
      fmax (fabs (distance), fmax (fabs (distance - canvas->back), fabs (distance - front)));
  ImgGrid grid;

  for (int axis = IMG_X; axis <= IMG_Y; axis++) {
    const int size = optics->size[axis], border = canvas->border[axis];
    const double spill = border - BORDER + longest * img_wrp_spread (optics, wavelength, axis);

    grid.size[axis] = (int) fmin (2 * size, fast_length (axis, size + spill + TAIL));
    const int centred = (grid.size[axis] - size) / 2;
    grid.offset[axis] = border < centred ? border : centred;
  }
  grid.rows = (int) fmin (grid.size[IMG_Y], optics->size[IMG_Y] + 2 * canvas->border[IMG_Y]);
  return grid;
}

/* The first plane of a colour. */
static ImgWrpPlane
make_plane (const ImgWrp *self, const ImgWrpCanvas *canvas, int color, double distance)
{
  const ImgWrpSorted *sorted = &self->sorted;
  ImgWrpPlane plane = {
    .factors = self->factors[color],
    .color = color,
    .pose = sorted->pose,
    .starts = sorted->starts,
    .spots = sorted->spots,
    .weights = sorted->weights + color * sorted->capacity,
    .grid = choose_grid (&self->params.optics, canvas, self->params.wavelengths[color], distance),
  };
  const float depth = img_wrp_depth (&plane.factors, (float) (canvas->thickness / 2));

  for (int axis = IMG_X; axis <= IMG_Y; axis++) {
    plane.tiles[axis] = canvas->tiles[axis];
    plane.neighbours[axis] = img_wrp_reach (&plane.factors, axis, depth) / IMG_WRP_TILE + 1;
    plane.shift[axis] = canvas->border[axis] - plane.grid.offset[axis];
  }
  return plane;
}

static bool
make_color (ImgExec *exec, ImgWrp *self, const ImgWrpCanvas *canvas, int color, double distance,
    ImgComplex *out)
{
  ImgPropagator *propagator = self->propagator;
  ImgWrpPlane plane = make_plane (self, canvas, color, distance);

  if (!img_propagator_begin (
          exec, propagator, &plane.grid, self->params.wavelengths[color], distance))
    return false;
  for (int index = 0; index < canvas->planes && !img_cancelled (exec); index++) {
    ImgComplex *field = img_propagator_input (exec, propagator);

    if (!field || !IMG_TABLE (img_wrp_record, exec)->run (exec, self->recorder, &plane, field) ||
        !img_propagator_add (exec, propagator, distance - img_wrp_plane_z (canvas, index)))
      return false;
    plane.starts += img_wrp_tiles (canvas);
  }
  return img_propagator_finish (exec, propagator, out);
}

bool
img_wrp_run (ImgExec *exec, ImgWrp *self, const ImgWrpView *view, const float *points, size_t count,
    ImgComplex *hologram)
{
  const ImgWrpParams *params = &self->params;
  const size_t pixels = (size_t) params->optics.size[IMG_X] * params->optics.size[IMG_Y];

  if (count == 0)
    return img_zero (exec, hologram, params->colors * pixels * sizeof *hologram);
  if (count > IMG_WRP_MAX_POINTS)
    return img_fail (exec, IMG_ERROR_SETTINGS, "A cloud has %zu points, but at most %d are allowed",
        count, IMG_WRP_MAX_POINTS);

  ImgWrpCloud cloud = make_cloud (self, view, points, count);
  ImgWrpCanvas canvas = { 0 };
  if (!reserve_points (exec, self, count) || !lay_out (exec, self, &cloud, &canvas) ||
      (self->occluder && !img_wrp_occlude (exec, self->occluder, &cloud, self->sorted.pose)) ||
      !reserve_cells (exec, self, img_wrp_cells (&canvas)) ||
      !IMG_TABLE (img_wrp_sort, exec)->sort (exec, &cloud, &canvas, &self->sorted))
    return false;

  for (int color = 0; color < params->colors; color++)
    if (!make_color (exec, self, &canvas, color, view->distance, hologram + color * pixels))
      return false;
  return true;
}

bool
img_wrp_get_tally (ImgExec *exec, ImgWrp *self, bool wait, ImgWrpTally *tally)
{
  if ((wait || exec->backend == IMG_BACKEND_CPU) &&
      !img_download (exec, &self->tally, &self->sorted.pose->tally, sizeof self->tally))
    return false;
  *tally = self->tally;
  return true;
}
