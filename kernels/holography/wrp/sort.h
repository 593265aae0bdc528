/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* From the points of a buffer to light sources, sorted by recording plane and by tile. */
#pragma once

#include "kernels/holography/propagate/transfer.h"
#include "kernels/holography/wrp/crowding.h"

IMG_BEGIN_DECLS

#define IMG_WRP_TILE 32 /* pixels on a side */
#define IMG_WRP_CELL_WIDTH 8 /* pixels; a cell is as high as a tile */
#define IMG_WRP_TILE_CELLS (IMG_WRP_TILE / IMG_WRP_CELL_WIDTH)
#define IMG_WRP_FILL 0.9 /* the share of the plane's width or height that a fitted cloud takes */

typedef struct {
  uint32_t first, end;
} ImgWrpRange;

typedef struct {
  ImgWrpParams params;
  ImgWrpView view;
  double rotation[3][3]; /* times ImgWrpParams.scale, if that applies */
  const float *points;
  uint32_t count;
  uint32_t splits[2]; /* each point becomes splits[IMG_X] * splits[IMG_Y] consecutive sources */
  const bool *hidden; /* for each point, or NULL without occlusion */
  const ImgCrowdCount *crowd; /* NULL unless crowded points share their light */
  ImgWrpRange piece; /* the sources to sort; a survey takes all the points */
} ImgWrpCloud;

/* Each is a pass over the cloud that finds bounds, and sets part of the pose from them. */
typedef enum {
  IMG_WRP_SURVEY_CENTRE, /* fitting: the cloud as it came */
  IMG_WRP_SURVEY_SCALE, /* fitting: the cloud turned about that centre */
  IMG_WRP_SURVEY_UNTURNED, /* fitting: both in one, if the view does not turn the points */
  IMG_WRP_SURVEY_METRES, /* no fitting: the cloud turned about the origin */
} ImgWrpSurvey;

typedef struct {
  double low[3], high[3]; /* low > high if there are no points */
  float peak; /* the largest amplitude */
  uint32_t non_finite, outside;
} ImgWrpBounds;

/* A point p lies at scale * rotation (p - centre): x and y in pixels from the centre pixel, and z
 * in metres. */
typedef struct {
  double centre[3], scale[3]; /* these come first, and are copied as one */
  float fence[3][2]; /* points whose own x, y or z lies below or above these are strays */
  double source_step[2]; /* between the sources of one point, in its own x and y */
  ImgWrpBounds bounds; /* of the last survey */
  ImgWrpTally tally;
} ImgWrpPose;

/* Where points are recorded: on the plane with a border round it, in slabs of equal thickness that
 * each have a recording plane in the middle. */
typedef struct {
  int border[2], tiles[2];
  int planes;
  double back, thickness; /* the lowest z, and a slab's extent in z */
} ImgWrpCanvas;

typedef struct {
  float x, y; /* in pixels of the canvas */
  float gap; /* the plane's z less the point's */
} __attribute__ ((aligned (16))) ImgWrpSpot;

/* The result, in the back end's memory. A cell is a strip of a tile of one plane; cells go by
 * plane, row and column, and within one the points keep the buffer's order. */
typedef struct {
  ImgWrpPose *pose;
  uint32_t *starts; /* each cell's first spot, and then the number of spots */
  uint32_t *slab_starts; /* the same for whole planes */
  ImgWrpSpot *spots;
  ImgComplex *weights; /* [color][capacity]: amplitude * exp (i (phase + k gap)) */
  void *scratch;
  size_t capacity; /* in points */
} ImgWrpSorted;

typedef struct {
  size_t (*scratch_bytes) (size_t capacity);
  bool (*survey) (
      ImgExec *exec, const ImgWrpCloud *cloud, ImgWrpSurvey survey, const ImgWrpSorted *sorted);
  bool (*sort) (ImgExec *exec, const ImgWrpCloud *cloud, const ImgWrpCanvas *canvas,
      const ImgWrpSorted *sorted);
  /* The indices of `keys`, from the least key up, and stable. They lie in `scratch`, which is that
   * of `capacity` points. NULL on failure. */
  const uint32_t *(*order) (
      ImgExec *exec, const uint32_t *keys, uint32_t count, void *scratch, size_t capacity);
} ImgWrpSortTable;

extern const ImgWrpSortTable img_wrp_sort_cpu, img_wrp_sort_cuda;

IMG_INLINE uint32_t
img_wrp_plane_cells (const ImgWrpCanvas *canvas)
{
  return (uint32_t) canvas->tiles[IMG_X] * IMG_WRP_TILE_CELLS * canvas->tiles[IMG_Y];
}

IMG_INLINE uint32_t
img_wrp_cells (const ImgWrpCanvas *canvas)
{
  return img_wrp_plane_cells (canvas) * canvas->planes;
}

IMG_INLINE double
img_wrp_plane_z (const ImgWrpCanvas *canvas, int plane)
{
  return canvas->back + (plane + 0.5) * canvas->thickness;
}

/* How many of `count` ascending values are less than `limit`. */
IMG_INLINE uint32_t
img_wrp_count_below (const uint32_t *values, uint32_t count, uint32_t limit)
{
  uint32_t low = 0;
  while (low < count) {
    const uint32_t middle = low + (count - low) / 2;
    if (values[middle] < limit)
      low = middle + 1;
    else
      count = middle;
  }
  return low;
}

IMG_INLINE const float *
img_wrp_point (const ImgWrpCloud *cloud, uint32_t index)
{
  return cloud->points + (size_t) index * cloud->params.fields;
}

/* Whether a point has a position, at least one amplitude, and a phase if that is used. */
IMG_INLINE bool
img_wrp_is_finite (const ImgWrpCloud *cloud, const float *point)
{
  const int fields = cloud->params.fields;
  bool finite = true, lit = fields == 3;

  for (int axis = 0; axis < 3; axis++)
    finite &= img_is_finite (point[axis]);
  for (int field = 3; field < fields && field < 6; field++)
    lit |= img_is_finite (point[field]);
  if (cloud->view.phase == IMG_WRP_PHASE_FILE)
    finite &= img_is_finite (point[6]);
  return finite & lit;
}

/* A colour that is not finite is dark. */
IMG_INLINE float
img_wrp_amplitude (const ImgWrpCloud *cloud, const float *point, int color)
{
  const int fields = cloud->params.fields;
  const float amplitude =
      fields == 3 ? 1 : point[fields == 4 ? 3 : 3 + cloud->params.primaries[color]];

  return img_is_finite (amplitude) ? amplitude : 0;
}

/* One coordinate of a point turned about `centre`. */
IMG_INLINE double
img_wrp_turn (const ImgWrpCloud *cloud, const double *centre, const float *point, int axis)
{
  const double *row = cloud->rotation[axis];
  return row[0] * (point[0] - centre[0]) + row[1] * (point[1] - centre[1]) +
      row[2] * (point[2] - centre[2]);
}

/* One coordinate of a point that is not fitted, in metres. */
IMG_INLINE double
img_wrp_metres (const ImgWrpCloud *cloud, const float *point, int axis)
{
  const double *origin = cloud->view.origin;
  const double centre[3] = { -origin[0], -origin[1], -origin[2] };

  return img_wrp_turn (cloud, centre, point, axis);
}

/* Whether a point is a stray or, if it is not fitted, more than the plane's size from the axis.
 * A surface may reach the plane from any distance. */
IMG_INLINE bool
img_wrp_is_outside (const ImgWrpCloud *cloud, const ImgWrpPose *pose, const float *point)
{
  const ImgOptics *optics = &cloud->params.optics;
  const bool has_limit = !cloud->params.fit && cloud->params.scene == IMG_WRP_POINTS;
  bool outside = false;

  if (cloud->params.drops_strays)
    for (int axis = 0; axis < 3; axis++)
      outside |= (point[axis] < pose->fence[axis][0]) | (point[axis] > pose->fence[axis][1]);
  for (int axis = IMG_X; axis <= IMG_Y && has_limit; axis++)
    outside |=
        fabs (img_wrp_metres (cloud, point, axis)) > optics->size[axis] * optics->pitch[axis];
  return outside;
}

IMG_INLINE ImgWrpBounds
img_wrp_bounds_empty (void)
{
  const ImgWrpBounds bounds = { { INFINITY, INFINITY, INFINITY },
    { -INFINITY, -INFINITY, -INFINITY }, 0, 0, 0 };
  return bounds;
}

IMG_INLINE void
img_wrp_bounds_merge (ImgWrpBounds *bounds, const ImgWrpBounds *other)
{
  for (int axis = 0; axis < 3; axis++) {
    const double low = other->low[axis], high = other->high[axis];
    bounds->low[axis] = low < bounds->low[axis] ? low : bounds->low[axis];
    bounds->high[axis] = high > bounds->high[axis] ? high : bounds->high[axis];
  }
  bounds->peak = other->peak > bounds->peak ? other->peak : bounds->peak;
  bounds->non_finite += other->non_finite;
  bounds->outside += other->outside;
}

/* How far from its centre a splat is plain to see, along its longest axis. */
IMG_INLINE float
img_wrp_splat_reach (const float *splat)
{
  const float *size = splat + IMG_WRP_SPLAT_SIZE, faint = 0.03f;
  const float longest = fmaxf (fabsf (size[0]), fmaxf (fabsf (size[1]), fabsf (size[2])));
  const float opacity = img_clamp (splat[IMG_WRP_SPLAT_OPACITY], faint, 1);
  const float reach = longest * sqrtf (2 * logf (opacity / faint));

  return img_is_finite (reach) ? reach : 0;
}

/* Widens `bounds` to hold a point. */
IMG_INLINE void
img_wrp_survey_point (const ImgWrpCloud *cloud, const ImgWrpPose *pose, ImgWrpSurvey survey,
    uint32_t index, ImgWrpBounds *bounds)
{
  const float *point = img_wrp_point (cloud, index);
  if (!img_wrp_is_finite (cloud, point)) {
    bounds->non_finite++;
    return;
  }
  if (img_wrp_is_outside (cloud, pose, point)) {
    bounds->outside++;
    return;
  }

  ImgWrpBounds own = img_wrp_bounds_empty ();
  for (int axis = 0; axis < 3; axis++)
    own.low[axis] = own.high[axis] = survey == IMG_WRP_SURVEY_METRES
        ? img_wrp_metres (cloud, point, axis)
        : survey == IMG_WRP_SURVEY_SCALE ? img_wrp_turn (cloud, pose->centre, point, axis)
                                         : point[axis];
  if (cloud->params.scene == IMG_WRP_SPLATS && survey == IMG_WRP_SURVEY_SCALE) {
    const float reach = img_wrp_splat_reach (point);

    for (int axis = IMG_X; axis <= IMG_Y; axis++) {
      own.low[axis] -= reach;
      own.high[axis] += reach;
    }
  }
  for (int color = 0; color < cloud->params.colors; color++) {
    const float amplitude = fabsf (img_wrp_amplitude (cloud, point, color));
    own.peak = amplitude > own.peak ? amplitude : own.peak;
  }
  img_wrp_bounds_merge (bounds, &own);
}

/* Scales x and y alike to the plane, with +y up, and z to the depth range. */
IMG_INLINE void
img_wrp_fit (const ImgWrpParams *params, ImgWrpPose *pose)
{
  const ImgOptics *optics = &params->optics;
  double reach[3];
  for (int axis = 0; axis < 3; axis++)
    reach[axis] = fmax (0.0, fmax (-pose->bounds.low[axis], pose->bounds.high[axis]));

  /* An extent that is only rounding error must not be blown up. */
  const double flat = 1e-6 * fmax (reach[IMG_X], fmax (reach[IMG_Y], reach[IMG_Z]));
  const double planes = fmax (reach[IMG_X] / (optics->size[IMG_X] * optics->pitch[IMG_X]),
      reach[IMG_Y] / (optics->size[IMG_Y] * optics->pitch[IMG_Y]));
  const double metres = fmax (reach[IMG_X], reach[IMG_Y]) > flat ? IMG_WRP_FILL / 2 / planes : 0;

  pose->scale[IMG_X] = metres / optics->pitch[IMG_X];
  pose->scale[IMG_Y] = -metres / optics->pitch[IMG_Y];
  pose->scale[IMG_Z] = reach[IMG_Z] > flat ? params->depth_range / 2 / reach[IMG_Z] : 0;
}

IMG_INLINE void
img_wrp_survey_finish (
    const ImgWrpCloud *cloud, ImgWrpSurvey survey, const ImgWrpBounds *bounds, ImgWrpPose *pose)
{
  const ImgWrpParams *params = &cloud->params;

  pose->bounds = *bounds;
  if (survey != IMG_WRP_SURVEY_CENTRE) {
    pose->tally.points += cloud->count;
    pose->tally.non_finite += bounds->non_finite;
    pose->tally.outside += bounds->outside;
  }
  if (survey == IMG_WRP_SURVEY_CENTRE || survey == IMG_WRP_SURVEY_UNTURNED) {
    for (int axis = 0; axis < 3; axis++)
      pose->centre[axis] = (bounds->low[axis] + bounds->high[axis]) / 2;
    for (int axis = IMG_X; axis <= IMG_Y && params->picture.size[axis] > 0; axis++)
      pose->source_step[axis] = (bounds->high[axis] - bounds->low[axis]) /
          ((double) params->picture.size[axis] * cloud->splits[axis]);
  }
  for (int axis = 0; axis < 3 && survey == IMG_WRP_SURVEY_UNTURNED; axis++) {
    const double centre = bounds->low[axis] <= bounds->high[axis] ? pose->centre[axis] : 0;

    pose->bounds.low[axis] = bounds->low[axis] - centre;
    pose->bounds.high[axis] = bounds->high[axis] - centre;
  }
  if (survey == IMG_WRP_SURVEY_SCALE || survey == IMG_WRP_SURVEY_UNTURNED) {
    img_wrp_fit (params, pose);
  } else if (survey == IMG_WRP_SURVEY_METRES) {
    for (int axis = 0; axis < 3; axis++)
      pose->centre[axis] = -cloud->view.origin[axis];
    pose->scale[IMG_X] = 1 / params->optics.pitch[IMG_X];
    pose->scale[IMG_Y] = 1 / params->optics.pitch[IMG_Y];
    pose->scale[IMG_Z] = 1;
  }
}

/* The index of the point that a source comes from. */
IMG_INLINE uint32_t
img_wrp_owner (const ImgWrpCloud *cloud, uint32_t source)
{
  const uint32_t sources = cloud->splits[IMG_X] * cloud->splits[IMG_Y];
  return sources > 1 ? source / sources : source;
}

/* Finds a source's x and y in pixels of the canvas, and its z. The sources of one point cover its
 * pixel of the picture evenly. */
IMG_INLINE void
img_wrp_place (const ImgWrpCloud *cloud, const ImgWrpPose *pose, const ImgWrpCanvas *canvas,
    uint32_t source, double place[3])
{
  const float *point = img_wrp_point (cloud, img_wrp_owner (cloud, source));
  double centre[3] = { pose->centre[IMG_X], pose->centre[IMG_Y], pose->centre[IMG_Z] };

  for (int axis = IMG_X; axis <= IMG_Y; axis++) {
    const uint32_t splits = cloud->splits[axis];

    if (splits > 1) {
      centre[axis] -= (source % splits - (splits - 1) / 2.0) * pose->source_step[axis];
      source /= splits;
    }
  }
  for (int axis = 0; axis < 3; axis++) {
    const int shift =
        axis == IMG_Z ? 0 : cloud->params.optics.size[axis] / 2 + canvas->border[axis];
    place[axis] = pose->scale[axis] * img_wrp_turn (cloud, centre, point, axis) + shift;
  }
}

/* A source's cell, or img_wrp_cells() if it is left out. */
IMG_INLINE uint32_t
img_wrp_cell (
    const ImgWrpCloud *cloud, const ImgWrpPose *pose, const ImgWrpCanvas *canvas, uint32_t source)
{
  const uint32_t index = img_wrp_owner (cloud, source);
  const float *point = img_wrp_point (cloud, index);
  if (!img_wrp_is_finite (cloud, point) || img_wrp_is_outside (cloud, pose, point) ||
      (cloud->hidden && cloud->hidden[index]))
    return img_wrp_cells (canvas);

  double place[3];
  img_wrp_place (cloud, pose, canvas, source, place);
  /* Only the sources of a picture's dark corners can lie off the canvas. */
  for (int axis = IMG_X; axis <= IMG_Y; axis++)
    if (!(place[axis] >= 0 && place[axis] < canvas->tiles[axis] * IMG_WRP_TILE))
      return img_wrp_cells (canvas);

  const int column = (int) place[IMG_X] / IMG_WRP_CELL_WIDTH;
  const int row = (int) place[IMG_Y] / IMG_WRP_TILE;
  int plane = 0;
  if (canvas->planes > 1) {
    const double slabs = (place[IMG_Z] - canvas->back) / canvas->thickness;
    plane = slabs > 0 ? (slabs < canvas->planes ? (int) slabs : canvas->planes - 1) : 0;
  }
  return ((uint32_t) plane * canvas->tiles[IMG_Y] + row) * canvas->tiles[IMG_X] *
      IMG_WRP_TILE_CELLS +
      column;
}

IMG_INLINE ImgCrowdPatch
img_wrp_crowd_patch (const ImgWrpCloud *cloud, const ImgWrpPose *pose, const float *point)
{
  float place[2];

  for (int axis = IMG_X; axis <= IMG_Y; axis++)
    place[axis] = (float) (pose->scale[axis] * img_wrp_turn (cloud, pose->centre, point, axis));
  return img_crowd_patch (&cloud->params.optics, place);
}

/* Uniform in 0..1: the output function of SplitMix64. */
IMG_INLINE double
img_wrp_random (int seed, uint32_t index)
{
  uint64_t bits = ((uint64_t) seed << 32 | index) + 0x9e3779b97f4a7c15u;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9u;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111ebu;
  return (uint32_t) (bits >> 40) * 0x1p-24;
}

/* Writes a source, which lies in `cell`, to place `slot` of the result. A gap is thousands of
 * wavelengths, so the phase stays in double precision until its whole turns are gone. */
IMG_INLINE void
img_wrp_emit (const ImgWrpCloud *cloud, const ImgWrpCanvas *canvas, const ImgWrpSorted *sorted,
    uint32_t source, uint32_t cell, uint32_t slot)
{
  double place[3];
  img_wrp_place (cloud, sorted->pose, canvas, source, place);

  const float *point = img_wrp_point (cloud, img_wrp_owner (cloud, source));
  const ImgWrpPhase phase = cloud->view.phase;
  const double z = place[IMG_Z];
  const double plane_z = img_wrp_plane_z (canvas, (int) (cell / img_wrp_plane_cells (canvas)));
  const ImgWrpSpot spot = { (float) place[IMG_X], (float) place[IMG_Y], (float) (plane_z - z) };

  /* A smooth phase is that of a plane wave along +z, whose phase is 0 at z = 0. */
  const double path = phase == IMG_WRP_PHASE_SMOOTH ? plane_z : plane_z - z;
  double own_turns = 0;
  if (phase == IMG_WRP_PHASE_RANDOM)
    own_turns = img_wrp_random (cloud->view.seed, source);
  else if (phase == IMG_WRP_PHASE_FILE)
    own_turns = point[6] * (0.5 / IMG_PI);

  const float share = cloud->crowd
      ? img_crowd_share (cloud->crowd, img_wrp_crowd_patch (cloud, sorted->pose, point),
            cloud->params.fields > 3)
      : 1;

  sorted->spots[slot] = spot;
  for (int color = 0; color < cloud->params.colors; color++) {
    const double turns = own_turns + path / cloud->params.wavelengths[color];
    const ImgComplex phasor = img_optics_phasor ((float) (turns - rint (turns)));
    const float amplitude = share * img_wrp_amplitude (cloud, point, color);

    sorted->weights[color * sorted->capacity + slot] =
        img_complex (amplitude * phasor.re, amplitude * phasor.im);
  }
}

IMG_END_DECLS
