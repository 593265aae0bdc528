/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Runs the steps on either back end. */

#include "kernels/holography/wrp/layout.h"
#include "kernels/holography/wrp/occlusion.h"
#include "kernels/holography/wrp/raster.h"
#include "kernels/holography/wrp/record.h"
#include "kernels/holography/wrp/strays.h"
#include "kernels/holography/wrp/tally.h"

/* A sorted point takes up to 56 bytes. To bound that memory, a large cloud is taken in pieces whose
 * holograms are added. Pieces grow with the plane, so that their FFTs stay a small part of them. */
#define PIECE_POINTS ((size_t) 1 << 22)
#define PIECE_POINTS_PER_PIXEL 2

struct ImgWrp {
  ImgWrpParams params;
  ImgWrpFactors factors[IMG_WRP_MAX_COLORS];
  ImgWrpCensus *census; /* NULL unless strays are dropped */
  ImgWrpOccluder *occluder; /* NULL without occlusion */
  ImgRasteriser *rasteriser; /* NULL for plain points */
  ImgWrpRecorder *recorder;
  ImgPropagator *propagator;
  ImgWrpSorted sorted;
  size_t cell_capacity;
  bool empty_slabs[IMG_WRP_MAX_PLANES]; /* those of `sorted` that are known to be */
  ImgWrpMailbox *mailbox;
  ImgWrpTally tally;
};

static size_t
count_pixels (const ImgWrp *self)
{
  return (size_t) self->params.optics.size[IMG_X] * self->params.optics.size[IMG_Y];
}

static size_t
largest_piece (const ImgWrp *self)
{
  const size_t points = PIECE_POINTS_PER_PIXEL * count_pixels (self);
  return points > PIECE_POINTS ? points : PIECE_POINTS;
}

/* A fitted cloud's depth is known, so its table need only reach as far as its slabs do. */
static bool
tabulate_color (ImgExec *exec, ImgWrp *self, int color)
{
  const ImgWrpParams *params = &self->params;
  const double wavelength = params->wavelengths[color], depth = params->depth_range;
  const double gap = params->fit ? depth / img_wrp_fewest_planes (params, color, depth) / 2
                                 : img_wrp_max_gap (&params->optics, wavelength);

  return img_wrp_factors_init (exec, &self->factors[color], &params->optics, wavelength, gap);
}

ImgWrp *
img_wrp_create (ImgExec *exec, const ImgWrpParams *params)
{
  const ImgOptics *optics = &params->optics;
  ImgWrp *self = img_alloc_host (exec, 1, sizeof *self, "the hologram plan");
  if (!self || !img_wrp_check_pitch (exec, params) ||
      (params->fit && !img_wrp_check_depth (exec, params, params->depth_range)))
    return NULL;
  self->params = *params;

  for (int color = 0; color < params->colors; color++)
    if (!tabulate_color (exec, self, color))
      return NULL;

  self->occluder = params->occlusion ? img_wrp_occluder_create (exec) : NULL;
  const bool draws = params->scene != IMG_WRP_POINTS;
  self->rasteriser = draws ? img_rasteriser_create (exec, optics) : NULL;
  if ((params->occlusion && !self->occluder) || (draws && !self->rasteriser))
    return NULL;

  const ImgWrpPose unmoved = { 0 };
  ImgWrpSorted *sorted = &self->sorted;
  sorted->pose = img_alloc_copy (exec, &unmoved, 1, sizeof unmoved, "the cloud's pose");
  sorted->slab_starts = img_alloc (exec, IMG_WRP_MAX_PLANES + 1, sizeof (uint32_t), "the slabs");
  if (params->drops_strays)
    self->census = img_alloc (exec, 1, sizeof *self->census, "the census of points");
  if ((params->drops_strays && !self->census) || !sorted->pose || !sorted->slab_starts)
    return NULL;

  const ImgWrpCanvas widest = img_wrp_canvas (optics, !params->fit, 0, 0);
  self->mailbox = IMG_TABLE (img_wrp_tally, exec)->create (exec, &sorted->pose->tally);
  self->propagator = img_propagator_create (exec, optics);
  self->recorder =
      IMG_TABLE (img_wrp_record, exec)->create (exec, self->factors, params->colors, &widest);
  return self->mailbox && self->propagator && self->recorder ? self : NULL;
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

  const size_t roomy = count + count / 4;
  const size_t capacity = roomy < largest_piece (self) ? roomy : largest_piece (self);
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

  for (int axis = IMG_X; axis <= IMG_Y; axis++)
    cloud.splits[axis] = img_wrp_choose_splits (&self->params, view->phase, axis);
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
  for (int axis = IMG_X; axis <= IMG_Y && !self->rasteriser; axis++)
    overhangs |= fmax (-bounds.low[axis], bounds.high[axis]) >
        (optics->size[axis] + 1) * optics->pitch[axis] / 2;

  const bool empty = bounds.low[IMG_Z] > bounds.high[IMG_Z];
  self->tally = pose.tally;
  *canvas = img_wrp_canvas (
      optics, overhangs, empty ? 0 : bounds.low[IMG_Z], empty ? 0 : bounds.high[IMG_Z]);
  return img_wrp_check_depth (exec, &self->params, canvas->thickness);
}

static bool
is_head_on (const ImgWrpView *view)
{
  return view->rotate_x == 0 && view->rotate_y == 0;
}

/* Finds the cloud's pose, and the canvas that holds it in one slab. */
static bool
lay_out (ImgExec *exec, ImgWrp *self, const ImgWrpCloud *cloud, ImgWrpCanvas *canvas)
{
  const ImgWrpSortTable *table = IMG_TABLE (img_wrp_sort, exec);

  if (!self->params.fit)
    return table->survey (exec, cloud, IMG_WRP_SURVEY_METRES, &self->sorted) &&
        lay_out_metres (exec, self, canvas);

  const double half = self->params.depth_range / 2;
  *canvas = img_wrp_canvas (&self->params.optics, false, -half, half);
  if (self->census &&
      !IMG_TABLE (img_wrp_strays, exec)->fence (exec, cloud, self->census, self->sorted.pose))
    return false;
  if (is_head_on (&cloud->view) && self->params.scene != IMG_WRP_SPLATS)
    return table->survey (exec, cloud, IMG_WRP_SURVEY_UNTURNED, &self->sorted);
  return table->survey (exec, cloud, IMG_WRP_SURVEY_CENTRE, &self->sorted) &&
      table->survey (exec, cloud, IMG_WRP_SURVEY_SCALE, &self->sorted);
}

/* Where that would be the host's only wait for the GPU, no slab is known to be empty. Nor is it
 * worth asking of fewer than three slabs, since the first and last hold the cloud's ends. */
static bool
find_empty_slabs (ImgExec *exec, ImgWrp *self, int planes)
{
  const bool asks = planes > 2 && (exec->backend == IMG_BACKEND_CPU || !self->params.fit);
  uint32_t starts[IMG_WRP_MAX_PLANES + 1];

  if (asks && !img_download (exec, starts, self->sorted.slab_starts, (planes + 1) * sizeof *starts))
    return false;
  for (int slab = 0; slab < planes; slab++)
    self->empty_slabs[slab] = asks && starts[slab] == starts[slab + 1];
  return true;
}

static bool
sort_piece (ImgExec *exec, ImgWrp *self, const ImgWrpCloud *cloud, const ImgWrpCanvas *canvas)
{
  if ((size_t) img_wrp_plane_cells (canvas) * canvas->planes > INT32_MAX)
    return img_fail (exec, IMG_ERROR_SETTINGS,
        "A hologram of %d x %d pixels has %d planes, but at most %u are allowed at that size",
        self->params.optics.size[IMG_X], self->params.optics.size[IMG_Y], canvas->planes,
        INT32_MAX / img_wrp_plane_cells (canvas));
  return reserve_cells (exec, self, img_wrp_cells (canvas)) &&
      IMG_TABLE (img_wrp_sort, exec)->sort (exec, cloud, canvas, &self->sorted) &&
      find_empty_slabs (exec, self, canvas->planes);
}

/* The first plane of a colour. */
static ImgWrpPlane
make_plane (const ImgWrp *self, const ImgWrpCanvas *canvas, int color, const ImgGrid *grid)
{
  const ImgWrpSorted *sorted = &self->sorted;
  ImgWrpPlane plane = {
    .factors = self->factors[color],
    .color = color,
    .pose = sorted->pose,
    .starts = sorted->starts,
    .spots = sorted->spots,
    .weights = sorted->weights + color * sorted->capacity,
    .grid = *grid,
  };
  const float depth = img_wrp_depth (&plane.factors, (float) (canvas->thickness / 2));

  for (int axis = IMG_X; axis <= IMG_Y; axis++) {
    plane.tiles[axis] = canvas->tiles[axis];
    plane.reach[axis] = img_wrp_reach (&plane.factors, axis, depth);
    plane.shift[axis] = canvas->border[axis] - plane.grid.offset[axis];
  }
  return plane;
}

/* Leaves the sum of the planes' spectra in the propagator. */
static bool
record_planes (ImgExec *exec, ImgWrp *self, const ImgWrpCanvas *canvas, const ImgWrpWork *work,
    double distance)
{
  ImgPropagator *propagator = self->propagator;
  ImgWrpPlane plane = make_plane (self, canvas, work->color, &work->grid);

  if (!img_propagator_begin (exec, propagator, &plane.grid, self->params.wavelengths[work->color]))
    return false;
  for (int slab = 0; slab < canvas->planes && !img_cancelled (exec); slab++) {
    /* The first plane starts the sum, even if it is dark. */
    if (slab > 0 && self->empty_slabs[slab])
      continue;

    ImgComplex *field = img_propagator_input (exec, propagator, plane.written);
    plane.starts = self->sorted.starts + (size_t) slab * img_wrp_plane_cells (canvas);
    if (!field || !IMG_TABLE (img_wrp_record, exec)->run (exec, self->recorder, &plane, field) ||
        !img_propagator_add (exec, propagator, distance - img_wrp_plane_z (canvas, slab)))
      return false;
  }
  return true;
}

/* A shorter wavelength makes do with fewer planes, which may be worth sorting again for. */
static bool
make_piece (ImgExec *exec, ImgWrp *self, const ImgWrpCloud *cloud, const ImgWrpCanvas *whole,
    ImgComplex *hologram)
{
  const ImgWrpParams *params = &self->params;
  const double distance = cloud->view.distance;
  ImgWrpWork work = { .depth = whole->thickness, .points = cloud->piece.end - cloud->piece.first };

  for (work.color = 0; work.color < params->colors; work.color++) {
    ImgComplex *out = hologram + work.color * count_pixels (self);

    work.grid = img_wrp_choose_grid (params, whole, params->wavelengths[work.color], distance);
    const ImgWrpCanvas canvas = img_wrp_slice (whole, img_wrp_choose_planes (params, &work));
    if (canvas.planes != work.sorted_planes && !sort_piece (exec, self, cloud, &canvas))
      return false;
    if (!record_planes (exec, self, &canvas, &work, distance) ||
        !img_propagator_finish (exec, self->propagator, cloud->piece.first > 0, out))
      return false;
    work.sorted_planes = canvas.planes;
  }
  return true;
}

/* Seen head-on, no pixel of a picture lies behind another. */
static bool
may_hide_points (const ImgWrp *self, const ImgWrpView *view)
{
  return self->occluder && !(self->params.picture.size[IMG_X] > 0 && is_head_on (view));
}

bool
img_wrp_run (ImgExec *exec, ImgWrp *self, const ImgWrpView *view, const float *points, size_t count,
    ImgComplex *hologram)
{
  if (count == 0)
    return img_zero (exec, hologram, self->params.colors * count_pixels (self) * sizeof *hologram);

  ImgWrpCloud cloud = make_cloud (self, view, points, count);
  const size_t given = count * cloud.splits[IMG_X] * cloud.splits[IMG_Y];
  if (given > IMG_WRP_MAX_POINTS)
    return img_fail (exec, IMG_ERROR_SETTINGS, "A cloud has %zu points, but at most %d are allowed",
        given, IMG_WRP_MAX_POINTS);

  const size_t sources = self->rasteriser ? count_pixels (self) : given;
  const size_t piece = img_div_up (sources, img_div_up (sources, largest_piece (self)));
  ImgWrpCanvas whole = { 0 };
  if (!reserve_points (exec, self, piece) || !lay_out (exec, self, &cloud, &whole) ||
      (self->rasteriser && !img_rasterise (exec, self->rasteriser, &cloud, self->sorted.pose)) ||
      (may_hide_points (self, view) &&
          !img_wrp_occlude (exec, self->occluder, &cloud, self->sorted.pose)))
    return false;

  for (size_t first = 0; first < sources && !img_cancelled (exec); first += piece) {
    cloud.piece.first = (uint32_t) first;
    cloud.piece.end = (uint32_t) (first + piece < sources ? first + piece : sources);
    if (!make_piece (exec, self, &cloud, &whole, hologram))
      return false;
  }
  return true;
}

bool
img_wrp_get_tally (ImgExec *exec, ImgWrp *self, ImgWrpTally *tally)
{
  /* Without `fit`, the tally came with the bounds. */
  if (self->params.fit &&
      !IMG_TABLE (img_wrp_tally, exec)->poll (exec, self->mailbox, &self->tally))
    return false;
  *tally = self->tally;
  return true;
}

bool
img_wrp_copy_tally (ImgExec *exec, const ImgWrp *self, ImgWrpTally *to)
{
  return img_copy (exec, to, &self->sorted.pose->tally, sizeof *to);
}
