/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Lays out the recording planes and their grids. */

#include "kernels/holography/wrp/layout.h"

/* Pixels of canvas round the plane: every point of the plane is recorded whole. */
#define BORDER (IMG_WRP_MAX_REACH + 2)
/* Pixels beyond a point's steepest ray that the pupil's tail still lights. */
#define TAIL 16
/* The most pixels between the sources of a picture, at which they still replay as a surface. */
#define SMOOTH_SPACING 2.03
#define ROUGH_SPACING 1.25

/* Times, as multiples of what one sample of the grid adds to the time of a plane. They are a
 * GPU's. Both back ends use them, so that they lay a cloud out alike. */
#define COST_OF_PLANE 5e5 /* whatever its size */
#define COST_OF_TILE 5.0 /* that one point lights */
#define COST_OF_SORT 1.5e6 /* whatever its size */
#define COST_OF_SORTED_POINT 6.0

ImgWrpCanvas
img_wrp_canvas (const ImgOptics *optics, bool overhangs, double back, double front)
{
  ImgWrpCanvas canvas = { .planes = 1, .back = back, .thickness = front - back };

  for (int axis = IMG_X; axis <= IMG_Y; axis++) {
    canvas.border[axis] = BORDER + (overhangs ? optics->size[axis] / 2 + 1 : 0);
    canvas.tiles[axis] =
        (int) img_div_up (optics->size[axis] + 2 * canvas.border[axis], IMG_WRP_TILE);
  }
  return canvas;
}

/* Points with a smooth phase merge once their lattice lies outside the pupil. With any other phase
 * their intensities must merge, which have twice the bandwidth. */
int
img_wrp_choose_splits (const ImgWrpParams *params, ImgWrpPhase phase, int axis)
{
  const ImgOptics *optics = &params->optics;
  const ImgWrpPicture *picture = &params->picture;
  if (!params->fit || picture->size[axis] == 0)
    return 1;

  const double height = IMG_WRP_FILL *
      fmin (optics->size[IMG_X] * optics->pitch[IMG_X] / picture->aspect,
          optics->size[IMG_Y] * optics->pitch[IMG_Y]);
  const double pixels = (axis == IMG_X ? height * picture->aspect : height) / optics->pitch[axis];
  const double widest = phase == IMG_WRP_PHASE_SMOOTH ? SMOOTH_SPACING : ROUGH_SPACING;

  return (int) fmax (1, ceil (pixels / picture->size[axis] / widest));
}

ImgWrpCanvas
img_wrp_slice (const ImgWrpCanvas *canvas, int planes)
{
  ImgWrpCanvas sliced = *canvas;

  sliced.planes = planes;
  sliced.thickness = canvas->thickness * canvas->planes / planes;
  return sliced;
}

static double
thickest_slab (const ImgWrpParams *params, int color)
{
  return 2 * img_wrp_max_gap (&params->optics, params->wavelengths[color]);
}

bool
img_wrp_check_pitch (ImgExec *exec, const ImgWrpParams *params)
{
  double longest = 0;
  for (int color = 0; color < params->colors; color++)
    longest = fmax (longest, params->wavelengths[color]);

  for (int axis = IMG_X; axis <= IMG_Y; axis++)
    if (params->optics.pitch[axis] < longest)
      return img_fail (exec, IMG_ERROR_SETTINGS,
          "%s is %g m, but must be at least the longest of the wavelengths, %g m",
          axis == IMG_X ? "pixel-pitch" : "pixel-pitch-y", params->optics.pitch[axis], longest);
  return true;
}

bool
img_wrp_check_depth (ImgExec *exec, const ImgWrpParams *params, double depth)
{
  const double pitch = fmin (params->optics.pitch[IMG_X], params->optics.pitch[IMG_Y]);
  double slab = INFINITY;
  for (int color = 0; color < params->colors; color++)
    slab = fmin (slab, thickest_slab (params, color));

  const double needed = ceil (depth / slab);
  if (!(needed <= IMG_WRP_MAX_PLANES))
    return img_fail (exec, IMG_ERROR_SETTINGS,
        "%s %g m, but at a pixel-pitch of %g m at most %g m can be recorded accurately",
        params->fit ? "depth-range is" : "With fit=false the points' depths span", depth, pitch,
        slab * IMG_WRP_MAX_PLANES);
  if (params->planes > 0 && params->planes < needed)
    return img_fail (exec, IMG_ERROR_SETTINGS,
        "planes is %d, but a depth of %g m at a pixel-pitch of %g m needs at least %g, or 0 for "
        "automatic",
        params->planes, depth, pitch, needed);
  return true;
}

int
img_wrp_fewest_planes (const ImgWrpParams *params, int color, double depth)
{
  if (depth == 0)
    return 1;
  return params->planes > 0 ? params->planes
                            : (int) fmax (1, ceil (depth / thickest_slab (params, color)));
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

/* The first length from `size` on that suits the GPU's own kernels, if any is at most `most`. */
static int
fused_length (double size, int most)
{
  static const int units[] = { IMG_GRID_FAST_UNITS, 0 };
  const int *count = units;

  while (*count && *count * IMG_GRID_UNIT < size)
    count++;
  return *count * IMG_GRID_UNIT <= most ? *count * IMG_GRID_UNIT : 0;
}

/* The grid that serves at any distance. Half of it reaches from every pixel of the hologram to the
 * far side of the light on a recording plane, as the impulse response must. */
static double
full_length (const ImgWrpParams *params, const ImgWrpCanvas *canvas, int axis)
{
  const int size = params->optics.size[axis];
  const double farthest = params->fit ? (1 + IMG_WRP_FILL) / 2 * size : size;
  const double needed = 2 * (farthest + canvas->border[axis]) + TAIL;

  return needed <= 2 * size ? 2 * size : fast_length (IMG_X, needed);
}

/* While no light can wrap round into the plane, any grid gives the same result, so a short distance
 * needs only a little padding. */
ImgGrid
img_wrp_choose_grid (
    const ImgWrpParams *params, const ImgWrpCanvas *canvas, double wavelength, double distance)
{
  const ImgOptics *optics = &params->optics;
  const double front = canvas->back + canvas->planes * canvas->thickness;
  const double longest =
      fmax (fabs (distance), fmax (fabs (distance - canvas->back), fabs (distance - front)));
  ImgGrid grid;
  int fused[2];

  for (int axis = IMG_X; axis <= IMG_Y; axis++) {
    const int size = optics->size[axis], border = canvas->border[axis];
    const double spill = border - BORDER + longest * img_wrp_spread (optics, wavelength, axis);
    const double needed = size + spill + TAIL;

    grid.size[axis] = (int) (needed <= 2 * size ? fmin (2 * size, fast_length (axis, needed))
                                                : full_length (params, canvas, axis));
    fused[axis] = fused_length (needed, 2 * size);
  }
  for (int axis = IMG_X; axis <= IMG_Y; axis++) {
    const int size = optics->size[axis], border = canvas->border[axis];

    if (fused[IMG_X] > 0 && fused[IMG_Y] > 0)
      grid.size[axis] = fused[axis];
    grid.offset[axis] = img_min_int (border, (grid.size[axis] - size) / 2);
    grid.lit[axis] = img_min_int (grid.size[axis], size + 2 * border);
  }
  return grid;
}

/* Each plane takes a forward FFT. In return, points lie nearer to theirs and light fewer tiles. */
static double
cost (const ImgWrpParams *params, const ImgWrpWork *work, int planes)
{
  const double mean_gap = work->depth / planes / 4;
  double tiles = 1, samples = 1;

  for (int axis = IMG_X; axis <= IMG_Y; axis++) {
    const double spread = img_wrp_spread (&params->optics, params->wavelengths[work->color], axis);

    tiles *= 1 + 2.0 * img_wrp_half_width ((float) (mean_gap * spread)) / IMG_WRP_TILE;
    samples *= work->grid.size[axis];
  }
  return planes * (COST_OF_PLANE + samples) + (double) work->points * tiles * COST_OF_TILE;
}

int
img_wrp_choose_planes (const ImgWrpParams *params, const ImgWrpWork *work)
{
  const int fewest = img_wrp_fewest_planes (params, work->color, work->depth);
  if (params->planes > 0)
    return fewest;

  int best = fewest;
  while (best < IMG_WRP_MAX_PLANES && cost (params, work, best + 1) < cost (params, work, best))
    best++;

  const double sort = COST_OF_SORT + (double) work->points * COST_OF_SORTED_POINT;
  const bool keeps_order = work->sorted_planes >= fewest &&
      cost (params, work, work->sorted_planes) < cost (params, work, best) + sort;
  return keeps_order ? work->sorted_planes : best;
}
