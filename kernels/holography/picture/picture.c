/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Plans the resampling of a frame, and runs the steps on either back end. */

#include "kernels/holography/picture/resample.h"
#include "kernels/holography/wrp/layout.h"

#define MAX_SIDE 65536

struct ImgPicture {
  ImgWrpParams params;
  ImgPictureResampler resampler;
  ImgPropagator *propagator;
};

/* How a frame lies on the hologram along one axis. */
typedef struct {
  int pixels, frame_pixels;
  double scale; /* pixels of the hologram in one of the frame */
  double middle; /* the place in the frame that lies on the hologram's axis */
} Placement;

static Placement
place_frame (const ImgWrpParams *params, const ImgPictureFormat *format, int axis)
{
  const ImgOptics *optics = &params->optics;
  const int frame_pixels = format->size[axis], centre = frame_pixels / 2;
  if (!params->fit)
    return (Placement){ optics->size[axis], frame_pixels, 1, centre };

  const double row_height = IMG_WRP_FILL *
      fmin (optics->size[IMG_X] * optics->pitch[IMG_X] / format->size[IMG_X] / format->pixel_aspect,
          optics->size[IMG_Y] * optics->pitch[IMG_Y] / format->size[IMG_Y]);
  const double metres = axis == IMG_X ? row_height * format->pixel_aspect : row_height;
  return (Placement){ optics->size[axis], frame_pixels, metres / optics->pitch[axis],
    (frame_pixels - 1) / 2.0 };
}

/* Half the base of the tent that weights a run: a pixel of whichever grid is coarser. */
static double
tent_radius (const Placement *placement)
{
  return fmax (1, 1 / placement->scale);
}

/* Fills in the run of one lit pixel. Its weights add up to the share of the pixel that the picture
 * covers, so the picture keeps its brightness up to its edge. */
static int
weigh_run (const Placement *placement, const ImgPictureAxis *axis, int index, float *weights)
{
  const int centre = placement->pixels / 2, last = placement->frame_pixels - 1;
  const double radius = tent_radius (placement), half = 0.5 / placement->scale;
  const double place = placement->middle + (axis->first + index - centre) / placement->scale;
  const double covered = (fmin (place + half, last + 0.5) - fmax (place - half, -0.5)) / (2 * half);
  const double peak = fmin (fmax (place, 0), last);
  const int start = (int) fmin (fmax (floor (peak - radius) + 1, 0), last + 1 - axis->taps);
  double sum = 0;

  for (int tap = 0; tap < axis->taps; tap++)
    sum += fmax (0, radius - fabs (start + tap - peak));
  for (int tap = 0; tap < axis->taps; tap++)
    weights[(size_t) tap * axis->count + index] =
        (float) (fmax (0, covered) * fmax (0, radius - fabs (start + tap - peak)) / sum);
  return start;
}

static bool
plan_axis (ImgExec *exec, const Placement *placement, ImgPictureAxis *axis)
{
  const int centre = placement->pixels / 2;
  const double left = centre - (placement->middle + 0.5) * placement->scale;
  const double right = left + placement->frame_pixels * placement->scale;

  axis->first = (int) fmax (0, floor (left + 0.5));
  axis->count = (int) fmax (1, fmin (placement->pixels, ceil (right + 0.5)) - axis->first);
  axis->taps = (int) fmin (placement->frame_pixels, ceil (2 * tent_radius (placement)));

  const char *what = "the picture's weights";
  const size_t entries = (size_t) axis->taps * axis->count;
  int *starts = img_alloc_host (exec, axis->count, sizeof *starts, what);
  float *weights = img_alloc_host (exec, entries, sizeof *weights, what);
  if (!starts || !weights)
    return false;

  for (int index = 0; index < axis->count; index++)
    starts[index] = weigh_run (placement, axis, index, weights);
  axis->starts = img_alloc_copy (exec, starts, axis->count, sizeof *starts, what);
  axis->weights = img_alloc_copy (exec, weights, entries, sizeof *weights, what);
  img_free (exec, weights);
  img_free (exec, starts);
  return axis->starts && axis->weights;
}

static const float *
tabulate_srgb (ImgExec *exec)
{
  float table[IMG_PICTURE_LEVELS + 2];

  for (int step = 0; step < IMG_PICTURE_LEVELS + 2; step++) {
    const double level = (double) step / IMG_PICTURE_LEVELS;
    table[step] = (float) (level <= 0.04045 ? level / 12.92 : pow ((level + 0.055) / 1.055, 2.4));
  }
  return img_alloc_copy (exec, table, 1, sizeof table, "the table of intensities");
}

ImgPicture *
img_picture_create (ImgExec *exec, const ImgWrpParams *params, const ImgPictureFormat *format)
{
  if (format->size[IMG_X] > MAX_SIDE || format->size[IMG_Y] > MAX_SIDE) {
    img_fail (exec, IMG_ERROR_SETTINGS,
        "The picture has %d x %d pixels, but expected at most %d on a side", format->size[IMG_X],
        format->size[IMG_Y], MAX_SIDE);
    return NULL;
  }

  ImgPicture *self = img_alloc_host (exec, 1, sizeof *self, "the hologram plan");
  if (!self || !img_wrp_check_pitch (exec, params))
    return NULL;

  ImgPictureResampler *resampler = &self->resampler;
  self->params = *params;
  resampler->format = *format;
  resampler->colors = params->colors;
  for (int color = 0; color < params->colors; color++)
    memcpy (resampler->to_level[color], format->to_rgb[params->primaries[color]],
        sizeof format->to_rgb[0]);
  for (int axis = IMG_X; axis <= IMG_Y; axis++) {
    const Placement placement = place_frame (params, format, axis);

    if (!plan_axis (exec, &placement, &resampler->axes[axis]))
      return NULL;
  }

  resampler->intensities = tabulate_srgb (exec);
  resampler->rows = img_alloc (exec, (size_t) format->size[IMG_Y] * resampler->axes[IMG_X].count,
      params->colors * sizeof (float), "the picture's amplitudes");
  self->propagator = img_propagator_create (exec, &params->optics);
  return resampler->intensities && resampler->rows && self->propagator ? self : NULL;
}

static bool
make_color (ImgExec *exec, ImgPicture *self, const ImgWrpView *view, int color, ImgComplex *out)
{
  const ImgPictureTable *table = IMG_TABLE (img_picture, exec);
  const ImgOptics *optics = &self->params.optics;
  const double wavelength = self->params.wavelengths[color];
  ImgPictureLight light = { .grid.size = { optics->size[IMG_X], optics->size[IMG_Y] },
    .written = { optics->size[IMG_X], optics->size[IMG_Y] },
    .color = color,
    .is_diffuse = view->phase == IMG_WRP_PHASE_RANDOM,
    .seed = view->seed };
  if (view->distance == 0)
    return table->emit (exec, &self->resampler, &light, out);

  const ImgWrpCanvas flat = img_wrp_canvas (optics, false, 0, 0);
  light.grid = img_wrp_choose_grid (&self->params, &flat, wavelength, view->distance);
  light.grid.offset[IMG_X] = light.grid.offset[IMG_Y] = 0;
  memcpy (light.grid.lit, optics->size, sizeof optics->size);
  if (!img_propagator_begin (exec, self->propagator, &light.grid, wavelength))
    return false;

  ImgComplex *plane = img_propagator_input (exec, self->propagator, light.written);
  return plane && table->emit (exec, &self->resampler, &light, plane) &&
      img_propagator_add (exec, self->propagator, view->distance) &&
      img_propagator_finish (exec, self->propagator, false, out);
}

bool
img_picture_run (ImgExec *exec, ImgPicture *self, const ImgWrpView *view,
    const ImgPictureFrame *frame, ImgComplex *hologram)
{
  const int *size = self->params.optics.size;

  if (!IMG_TABLE (img_picture, exec)->read_rows (exec, &self->resampler, frame))
    return false;
  for (int color = 0; color < self->params.colors && !img_cancelled (exec); color++)
    if (!make_color (
            exec, self, view, color, hologram + (size_t) color * size[IMG_X] * size[IMG_Y]))
      return false;
  return true;
}
