/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The order of propagation's steps, on either back end. A 2D FFT is mostly split into rows and
 * columns, so that rows which are all zero, or which will be cropped, are never transformed. */

#include "kernels/holography/propagate/transfer.h"
#include "kernels/num/fft/plan.h"

/* In wavelengths. Nearer than this, the impulse response is too sharp to sample at any pitch. */
#define NEAR_FIELD 2

typedef struct GridPlans {
  ImgGrid grid;
  ImgFftPlan *lit_rows, *columns, *kept_rows;
  ImgFftPlan *whole; /* if not NULL, it stands for those three */
  ImgPropagateFused *fused; /* and this for all four */
  ImgFftPlan *responses[2][2]; /* by whether x, and whether y, is transformed */
  struct GridPlans *next;
} GridPlans;

struct ImgPropagator {
  ImgOptics optics;
  ImgComplex *sum; /* the first plane, and then the sum of the spectra */
  ImgComplex *addend; /* each further plane */
  ImgComplex *response; /* H, beyond the critical distance */
  size_t capacity; /* the samples in each of those three, once it is allocated */
  GridPlans *known;

  /* Of the sum in progress. */
  GridPlans *plans;
  double wavelength;
  int planes;
};

/* Allocates one of the propagator's arrays, unless it exists. */
static ImgComplex *
provide (ImgExec *exec, const ImgPropagator *self, ImgComplex **array)
{
  if (!*array)
    *array = img_alloc (exec, self->capacity, sizeof (ImgComplex), "the padded optical field");
  return *array;
}

static bool
reserve (ImgExec *exec, ImgPropagator *self, size_t samples)
{
  if (samples > self->capacity) {
    img_free (exec, self->sum);
    img_free (exec, self->addend);
    img_free (exec, self->response);
    self->sum = self->addend = self->response = NULL;
    self->capacity = samples;
  }
  return provide (exec, self, &self->sum) != NULL;
}

ImgPropagator *
img_propagator_create (ImgExec *exec, const ImgOptics *optics)
{
  ImgPropagator *self = img_alloc_host (exec, 1, sizeof *self, "the propagator");
  if (!self)
    return NULL;

  self->optics = *optics;
  return reserve (exec, self, 4 * (size_t) optics->size[IMG_X] * optics->size[IMG_Y]) ? self : NULL;
}

static ImgFftPlan *
plan_lines (ImgExec *exec, int length, int lines, int stride, int distance)
{
  const ImgFftLayout layout = { .stride = stride, .distance = distance };
  const ImgFftPlanParams params = { 1, { length }, lines, layout, layout };

  return img_fft_plan_create (exec, &params);
}

static ImgFftPlan *
plan_whole (ImgExec *exec, int width, int height)
{
  const ImgFftPlanParams params = { .rank = 2, .size = { height, width }, .batch = 1 };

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
make_plans (ImgExec *exec, const ImgOptics *optics, const ImgGrid *grid, GridPlans *plans)
{
  const ImgPropagateTable *table = IMG_TABLE (img_propagate, exec);
  const int width = grid->size[IMG_X], height = grid->size[IMG_Y];
  const int lit = grid->lit[IMG_Y], kept = optics->size[IMG_Y];

  plans->grid = *grid;
  if (table->plan_fused && !table->plan_fused (exec, optics, grid, &plans->fused))
    return false;
  if (plans->fused)
    return true;
  if (has_slow_columns (height)) {
    plans->whole = plan_whole (exec, width, height);
    return plans->whole != NULL;
  }

  plans->columns = plan_lines (exec, height, width, width, 1);
  plans->kept_rows = plan_lines (exec, width, kept, 1, width);
  plans->lit_rows = lit == kept ? plans->kept_rows : plan_lines (exec, width, lit, 1, width);
  return plans->columns && plans->kept_rows && plans->lit_rows;
}

static GridPlans *
find_plans (ImgExec *exec, ImgPropagator *self, const ImgGrid *grid)
{
  for (GridPlans *plans = self->known; plans; plans = plans->next)
    if (memcmp (&plans->grid, grid, sizeof *grid) == 0)
      return plans;

  GridPlans *plans = img_alloc_host (exec, 1, sizeof *plans, "the FFT plans");
  if (!plans || !make_plans (exec, &self->optics, grid, plans))
    return NULL;

  plans->next = self->known;
  self->known = plans;
  return plans;
}

bool
img_propagator_begin (ImgExec *exec, ImgPropagator *self, const ImgGrid *grid, double wavelength)
{
  self->wavelength = wavelength;
  self->planes = 0;
  self->plans = find_plans (exec, self, grid);
  return self->plans && reserve (exec, self, (size_t) grid->size[IMG_X] * grid->size[IMG_Y]);
}

ImgComplex *
img_propagator_input (ImgExec *exec, ImgPropagator *self, int written[2])
{
  const GridPlans *plans = self->plans;

  memcpy (written, plans->fused ? plans->grid.lit : plans->grid.size, sizeof plans->grid.size);
  return self->planes == 0 ? self->sum : provide (exec, self, &self->addend);
}

static ImgResponse
make_response (const ImgPropagator *self, double distance)
{
  const ImgGrid *grid = &self->plans->grid;
  const double waves = distance / self->wavelength;
  ImgResponse response = { .transfer = {
                               .waves = (float) waves,
                               .axial_turns = (float) (waves - rint (waves)),
                               .gain =
                                   (float) (1 / ((double) grid->size[IMG_X] * grid->size[IMG_Y])),
                           } };

  for (int axis = IMG_X; axis <= IMG_Y; axis++) {
    const double pitch = self->optics.pitch[axis] / self->wavelength;
    const double half_grid = grid->size[axis] * pitch / 2;
    /* The sine of the ray that crosses half of the grid, and of that at the Nyquist frequency. */
    const double crossing = half_grid / hypot (half_grid, waves), steepest = 1 / (2 * pitch);

    response.transfer.size[axis] = grid->size[axis];
    response.transfer.sine_step[axis] = (float) (1 / (2 * half_grid));
    response.pitch[axis] = (float) pitch;
    response.spatial[axis] = crossing < steepest && fabs (waves) >= NEAR_FIELD;
  }
  return response;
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

/* Leaves H in self->response. */
static bool
tabulate_response (ImgExec *exec, ImgPropagator *self, const ImgResponse *response)
{
  const int width = response->transfer.size[IMG_X], height = response->transfer.size[IMG_Y];
  const bool along_x = response->spatial[IMG_X], along_y = response->spatial[IMG_Y];
  ImgFftPlan **plan = &self->plans->responses[along_x][along_y];

  if (!*plan && along_x && along_y)
    *plan = plan_whole (exec, width, height);
  else if (!*plan)
    *plan = along_x ? plan_lines (exec, width, height, 1, width)
                    : plan_lines (exec, height, width, width, 1);
  return *plan && provide (exec, self, &self->response) &&
      IMG_TABLE (img_propagate, exec)->respond (exec, response, self->response) &&
      transform (exec, *plan, self->response, IMG_FFT_FORWARD);
}

bool
img_propagator_add (ImgExec *exec, ImgPropagator *self, double distance)
{
  const ImgResponse response = make_response (self, distance);
  const bool far = response.spatial[IMG_X] || response.spatial[IMG_Y];
  ImgComplex *field = self->planes++ == 0 ? self->sum : self->addend;
  if (far && !tabulate_response (exec, self, &response))
    return false;

  const ImgPropagateTable *table = IMG_TABLE (img_propagate, exec);
  const ImgComplex *h = far ? self->response : NULL;
  if (self->plans->fused)
    return table->add_fused (exec, self->plans->fused, &response.transfer, h, field, self->sum);
  return to_spectrum (exec, self->plans, field) &&
      table->filter (exec, &response.transfer, h, field, self->sum);
}

bool
img_propagator_finish (ImgExec *exec, ImgPropagator *self, bool adds, ImgComplex *out)
{
  const ImgPropagateTable *table = IMG_TABLE (img_propagate, exec);
  const GridPlans *plans = self->plans;

  if (plans->fused)
    return table->finish_fused (exec, plans->fused, self->sum, adds, out);
  return from_spectrum (exec, plans, self->sum) &&
      table->crop (exec, &self->optics, &plans->grid, self->sum, adds, out);
}

bool
img_propagator_run (ImgExec *exec, ImgPropagator *self, const ImgComplex *in, ImgComplex *out,
    double wavelength, double distance)
{
  const int *size = self->optics.size;
  const ImgGrid grid = { .size = { 2 * size[IMG_X], 2 * size[IMG_Y] },
    .lit = { size[IMG_X], size[IMG_Y] } };

  return img_propagator_begin (exec, self, &grid, wavelength) &&
      IMG_TABLE (img_propagate, exec)->pad (exec, &self->optics, &grid, in, self->sum) &&
      img_propagator_add (exec, self, distance) && img_propagator_finish (exec, self, false, out);
}
