/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The order of propagation's steps, on either back end. A 2D FFT is mostly split into rows and
 * columns, so that rows which are all zero, or which will be cropped, are never transformed. */

#include "kernels/fft/plan.h"
#include "kernels/propagate/transfer.h"

#include <string.h>

typedef struct GridPlans {
  ImgGrid grid;
  ImgFftPlan *lit_rows, *columns, *kept_rows;
  ImgFftPlan *whole; /* if not NULL, it stands for those three */
  struct GridPlans *next;
} GridPlans;

struct ImgPropagator {
  ImgOptics optics;
  ImgComplex *sum; /* the first plane, and then the sum of the spectra */
  ImgComplex *addend; /* each further plane */
  GridPlans *known;

  /* Of the sum in progress. */
  const GridPlans *plans;
  double wavelength, band_distance;
  int planes;
};

static ImgComplex *
alloc_grid (ImgExec *exec, const ImgOptics *optics)
{
  return img_alloc (exec, 4 * (size_t) optics->size[IMG_X] * optics->size[IMG_Y],
      sizeof (ImgComplex), "the padded optical field");
}

ImgPropagator *
img_propagator_create (ImgExec *exec, const ImgOptics *optics)
{
  ImgPropagator *self = img_alloc_host (exec, 1, sizeof *self, "the propagator");
  if (!self)
    return NULL;

  self->optics = *optics;
  self->sum = alloc_grid (exec, optics);
  return self->sum ? self : NULL;
}

static ImgFftPlan *
plan_lines (ImgExec *exec, int length, int lines, int stride, int distance)
{
  const ImgFftLayout layout = { .stride = stride, .distance = distance };
  const ImgFftPlanParams params = { 1, { length }, lines, layout, layout };

  return img_fft_plan_create (exec, &params);
}

/* Lengths at which cuFFT's strided plan takes two to four times as long as its whole 2D plan. */
static bool
has_slow_columns (int height)
{
  return height == 1080 || height == 1728 || height == 1792 || height == 1920 || height == 2560 ||
      height > 4096;
}

static bool
make_plans (ImgExec *exec, const ImgGrid *grid, int kept, GridPlans *plans)
{
  const int width = grid->size[IMG_X], height = grid->size[IMG_Y];

  plans->grid = *grid;
  if (has_slow_columns (height)) {
    const ImgFftPlanParams params = { .rank = 2, .size = { height, width }, .batch = 1 };

    plans->whole = img_fft_plan_create (exec, &params);
    return plans->whole != NULL;
  }

  plans->columns = plan_lines (exec, height, width, width, 1);
  plans->kept_rows = plan_lines (exec, width, kept, 1, width);
  plans->lit_rows =
      grid->rows == kept ? plans->kept_rows : plan_lines (exec, width, grid->rows, 1, width);
  return plans->columns && plans->kept_rows && plans->lit_rows;
}

static const GridPlans *
find_plans (ImgExec *exec, ImgPropagator *self, const ImgGrid *grid)
{
  for (const GridPlans *plans = self->known; plans; plans = plans->next)
    if (memcmp (&plans->grid, grid, sizeof *grid) == 0)
      return plans;

  GridPlans *plans = img_alloc_host (exec, 1, sizeof *plans, "the FFT plans");
  if (!plans || !make_plans (exec, grid, self->optics.size[IMG_Y], plans))
    return NULL;

  plans->next = self->known;
  self->known = plans;
  return plans;
}

bool
img_propagator_begin (ImgExec *exec, ImgPropagator *self, const ImgGrid *grid, double wavelength,
    double band_distance)
{
  self->wavelength = wavelength;
  self->band_distance = band_distance;
  self->planes = 0;
  self->plans = find_plans (exec, self, grid);
  return self->plans != NULL;
}

ImgComplex *
img_propagator_input (ImgExec *exec, ImgPropagator *self)
{
  if (self->planes == 0)
    return self->sum;
  if (!self->addend)
    self->addend = alloc_grid (exec, &self->optics);
  return self->addend;
}

static ImgTransfer
make_transfer (const ImgPropagator *self, double distance)
{
  const ImgGrid *grid = &self->plans->grid;
  const double waves = distance / self->wavelength;
  ImgTransfer transfer = {
    .waves = (float) waves,
    .axial_turns = (float) (waves - rint (waves)),
    .gain = (float) (1 / ((double) grid->size[IMG_X] * grid->size[IMG_Y])),
  };

  for (int axis = IMG_X; axis <= IMG_Y; axis++) {
    const double pitch = self->optics.pitch[axis];
    const double sine_step = self->wavelength / (grid->size[axis] * pitch);
    /* Steeper rays would cross more than the plane's width, and wrap round the doubled grid
     * (Matsushima and Shimobaba, Optics Express 17, 19662, 2009). */
    const double steepest = 1 / hypot (self->band_distance / (self->optics.size[axis] * pitch), 1);

    transfer.size[axis] = grid->size[axis];
    transfer.sine_step[axis] = (float) sine_step;
    transfer.band[axis] = (int) fmin (steepest / sine_step, grid->size[axis]);
  }
  return transfer;
}

static bool
transform (ImgExec *exec, ImgFftPlan *plan, ImgComplex *data, ImgFftDirection direction)
{
  return img_fft_plan_run (exec, plan, data, data, direction);
}

static bool
to_spectrum (ImgExec *exec, const GridPlans *plans, ImgComplex *field)
{
  if (plans->whole)
    return transform (exec, plans->whole, field, IMG_FFT_FORWARD);
  return transform (exec, plans->lit_rows, field, IMG_FFT_FORWARD) &&
      transform (exec, plans->columns, field, IMG_FFT_FORWARD);
}

/* Only the plane's own rows are sure to be right afterwards. */
static bool
from_spectrum (ImgExec *exec, const GridPlans *plans, ImgComplex *spectrum)
{
  ImgComplex *kept = spectrum + (size_t) plans->grid.offset[IMG_Y] * plans->grid.size[IMG_X];

  if (plans->whole)
    return transform (exec, plans->whole, spectrum, IMG_FFT_INVERSE);
  return transform (exec, plans->columns, spectrum, IMG_FFT_INVERSE) &&
      transform (exec, plans->kept_rows, kept, IMG_FFT_INVERSE);
}

bool
img_propagator_add (ImgExec *exec, ImgPropagator *self, double distance)
{
  const ImgTransfer transfer = make_transfer (self, distance);
  ImgComplex *field = self->planes++ == 0 ? self->sum : self->addend;

  return to_spectrum (exec, self->plans, field) &&
      IMG_TABLE (img_propagate, exec)->filter (exec, &transfer, field, self->sum);
}

bool
img_propagator_finish (ImgExec *exec, ImgPropagator *self, bool adds, ImgComplex *out)
{
  const ImgGrid *grid = &self->plans->grid;

  return from_spectrum (exec, self->plans, self->sum) &&
      IMG_TABLE (img_propagate, exec)->crop (exec, &self->optics, grid, self->sum, adds, out);
}

bool
img_propagator_run (ImgExec *exec, ImgPropagator *self, const ImgComplex *in, ImgComplex *out,
    double wavelength, double distance)
{
  const int *size = self->optics.size;
  const ImgGrid grid = { .size = { 2 * size[IMG_X], 2 * size[IMG_Y] }, .rows = size[IMG_Y] };

  return img_propagator_begin (exec, self, &grid, wavelength, distance) &&
      IMG_TABLE (img_propagate, exec)->pad (exec, &self->optics, &grid, in, self->sum) &&
      img_propagator_add (exec, self, distance) && img_propagator_finish (exec, self, false, out);
}
