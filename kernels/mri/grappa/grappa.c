/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Chooses GRAPPA's sources for a lattice, and fits their weights on the host. */

#include "kernels/mri/grappa/grappa.h"

#include "kernels/mri/grappa/fill.h"
#include "kernels/num/aside.h"
#include "kernels/num/gram/gram.h"
#include "kernels/num/mapped.h"

#include <omp.h>

enum { AXIS_Z, AXIS_Y, AXIS_X };

/* Sources and targets together. The fit's memory grows with the square of this. */
#define MAX_UNKNOWNS 2560
/* So many of the fit's equations are gathered at a time. */
#define EQUATION_BLOCK 2048

struct ImgGrappa {
  ImgGrappaParams params;
  ImgGrappaFill fill; /* the parts that all slices share */
  uint8_t *acquired_on_host;
};

/* Lays `fill` over an array of these sizes along z, y and x. */
static void
set_axes (ImgGrappaFill *fill, const size_t *sizes, int readout_axis)
{
  const size_t steps[] = { sizes[1] * sizes[2], sizes[2], 1 };
  const int axes[] = { readout_axis, readout_axis == AXIS_X ? AXIS_Y : AXIS_X,
    readout_axis == AXIS_Z ? AXIS_Y : AXIS_Z };

  fill->samples = sizes[0] * steps[0];
  for (int i = 0; i < 3; i++) {
    fill->lengths[i] = (int) sizes[axes[i]];
    fill->steps[i] = steps[axes[i]];
  }
}

/* The lattice's lines that surround a cell. Along an axis where nothing is skipped, these are the
 * cell's own and its two neighbours. */
static void
choose_sources (ImgGrappaFill *fill)
{
  const int *spacing = fill->lattice.spacing;
  const int rows_before = spacing[1] == 1 && fill->lengths[2] > 1;
  const int first = fill->lengths[1] == 1 ? 0 : img_min_int (1 - spacing[0], -1);
  const int last = fill->lengths[1] == 1 ? 0 : 2 * spacing[0] - 1;
  int count = 0;

  for (int row = -rows_before; row <= (fill->lengths[2] > 1); row++) {
    for (int a = first; a <= last; a++) {
      if (img_lattice_modulo (a - row * fill->lattice.shift, spacing[0]) != 0)
        continue;
      fill->sources[count][0] = a;
      fill->sources[count++][1] = row * spacing[1];
    }
  }
  fill->columns = count > 2 ? 3 : 5;
  fill->rows = count * fill->coils;
  fill->targets = (img_lattice_factor (&fill->lattice) - 1) * fill->coils;
}

static ImgGrappaFill
describe_fill (const ImgGrappa *grappa, size_t index, const ImgGrappaSlice *slice)
{
  ImgGrappaFill fill = grappa->fill;

  set_axes (&fill, grappa->params.lengths, slice->readout_axis);
  fill.slice = index;
  fill.lattice = slice->lattice;
  fill.weights = slice->weights;
  fill.largest_weight = slice->largest_weight;
  fill.fewest = slice->fewest;
  choose_sources (&fill);
  return fill;
}

ImgGrappa *
img_grappa_create (ImgExec *exec, const ImgGrappaParams *params)
{
  static const char what[] = "a GRAPPA plan";
  const size_t *lengths = params->lengths, entries = params->entries / params->slices;
  const size_t lines = lengths[0] * lengths[1] * lengths[2] /
      img_min_size (lengths[0], img_min_size (lengths[1], lengths[2]));

  if (params->coils > MAX_UNKNOWNS || entries > UINT16_MAX || lines > INT32_MAX / 4) {
    img_fail (exec, IMG_ERROR_SETTINGS,
        "GRAPPA takes at most %d coils, %d entries of a slice and %d lines, but got %zu, %zu and "
        "%zu",
        MAX_UNKNOWNS, UINT16_MAX, INT32_MAX / 4, params->coils, entries, lines);
    return NULL;
  }
  ImgGrappa *grappa = img_alloc_host (exec, 1, sizeof *grappa, what);
  if (!grappa)
    return NULL;

  const int threads = exec->backend == IMG_BACKEND_CPU ? omp_get_max_threads () : 0;
  const size_t counts_bytes = IMG_GRAPPA_COUNTS * sizeof (unsigned);
  grappa->params = *params;
  grappa->acquired_on_host = img_alloc_host (exec, entries, lines, what);
  grappa->fill = (ImgGrappaFill){
    .coils = (int) params->coils,
    .entries = (unsigned) entries,
    .slices = params->slices,
    .slice_step = params->slice_step,
    .acquired = img_alloc (exec, entries, lines, what),
    .positions = img_alloc (exec, entries, sizeof (int), what),
    .counts = img_alloc (exec, entries, counts_bytes, what),
    .is_lost = img_alloc_mapped (exec, sizeof (int), what),
    .scratch = img_alloc_host (exec, threads * params->coils * IMG_GRAPPA_MAX_SOURCES,
        sizeof (ImgComplex) * IMG_GRAPPA_PITCH, what),
    .threads = threads,
  };
  return exec->status == IMG_OK && img_zero (exec, grappa->fill.counts, entries * counts_bytes)
      ? grappa
      : NULL;
}

/* Brings the pattern of the lines along one axis to the host. */
static bool
fetch_pattern (ImgExec *exec, const ImgGrappa *grappa, ImgGrappaFill *fill, int readout_axis,
    const ImgComplex *in)
{
  set_axes (fill, grappa->params.lengths, readout_axis);
  return IMG_TABLE (img_grappa, exec)->probe (exec, fill, in, NULL) &&
      img_download (
          exec, grappa->acquired_on_host, fill->acquired, fill->entries * img_grappa_lines (fill));
}

static bool
find_lattice (ImgExec *exec, const ImgGrappa *grappa, ImgGrappaFill *fill, const ImgComplex *in,
    ImgGrappaSlice *found)
{
  return fetch_pattern (exec, grappa, fill, found->readout_axis, in) &&
      (img_lattice_find (grappa->acquired_on_host, fill->entries, fill->lengths + 1,
           &found->lattice, &found->fewest) ||
          img_fail (exec, IMG_ERROR_SETTINGS,
              "GRAPPA needs lines that are skipped in a regular pattern, with at least one in %d "
              "acquired along an axis, and this scan has none. Use cudasense",
              IMG_LATTICE_MAX_SPACING));
}

/* Seen along any axis but the readout, gaps are hidden behind acquired samples. */
static bool
find_volume_readout (ImgExec *exec, const ImgGrappa *grappa, ImgGrappaFill *fill,
    const ImgComplex *in, int *readout_axis)
{
  double least = INFINITY;

  for (int axis = AXIS_X; axis >= AXIS_Z; axis--) {
    double samples = 0;

    if (!fetch_pattern (exec, grappa, fill, axis, in))
      return false;
    for (size_t i = 0; i < fill->entries * img_grappa_lines (fill); i++)
      samples += grappa->acquired_on_host[i] ? fill->lengths[0] : 0;
    if (samples < least)
      *readout_axis = axis;
    least = fmin (least, samples);
  }
  return true;
}

/* A plane is first taken as lines of one sample along z, which shows the pattern of its samples. */
static bool
find_plane_readout (ImgExec *exec, const ImgGrappa *grappa, ImgGrappaFill *fill,
    const ImgComplex *in, int *readout_axis)
{
  ImgGrappaSlice points = { AXIS_Z };

  if (!find_lattice (exec, grappa, fill, in, &points))
    return false;
  *readout_axis = points.lattice.spacing[0] == 1                ? AXIS_X
      : points.lattice.spacing[1] == 1 && !points.lattice.shift ? AXIS_Y
                                                                : AXIS_Z;
  return true;
}

bool
img_grappa_inspect (
    ImgExec *exec, ImgGrappa *grappa, size_t index, const ImgComplex *in, ImgGrappaSlice *slice)
{
  ImgGrappaFill fill = grappa->fill;
  ImgGrappaSlice found = *slice;

  fill.slice = index;
  if (!(grappa->params.lengths[AXIS_Z] > 1 ? find_volume_readout : find_plane_readout) (
          exec, grappa, &fill, in, &found.readout_axis) ||
      !find_lattice (exec, grappa, &fill, in, &found))
    return false;
  if (found.fewest == 0 && slice->fewest > 0)
    return true;
  if (found.readout_axis != slice->readout_axis ||
      memcmp (&found.lattice, &slice->lattice, sizeof found.lattice) != 0) {
    img_free (exec, found.weights);
    found.weights = NULL;
  }
  *slice = found;
  return true;
}

/* The places in the calibration data at which a cell and all its sources fit. */
typedef struct {
  int first[3], count[3];
} Places;

static bool
find_places (ImgExec *exec, const ImgGrappaFill *fit, bool has_readout, Places *places)
{
  for (int axis = 0; axis < 3; axis++) {
    int before = has_readout ? fit->columns / 2 : 0, after = before;

    if (axis > 0) {
      before = 0;
      after = fit->lattice.spacing[axis - 1] - 1;
      for (int i = 0; i < fit->rows / fit->coils; i++) {
        before = img_max_int (before, -fit->sources[i][axis - 1]);
        after = img_max_int (after, fit->sources[i][axis - 1]);
      }
    }
    places->first[axis] = before;
    places->count[axis] = fit->lengths[axis] - before - after;
    if (places->count[axis] < 1)
      return img_fail (exec, IMG_ERROR_SETTINGS,
          "With one line in %d acquired, GRAPPA needs at least %d calibration lines, but there are "
          "%d",
          img_lattice_factor (&fit->lattice), before + after + 1, fit->lengths[axis]);
  }
  return true;
}

/* `equations` is [sources, then targets][count]. */
static void
gather_equations (const ImgGrappaFill *fit, const Places *places, const ImgComplex *calibration,
    size_t first, size_t count, ImgComplex *equations)
{
  const int sources = fit->rows * fit->columns;

#pragma omp parallel for schedule(static)
  for (int unknown = 0; unknown < sources + fit->targets; unknown++) {
    const ImgGrappaLine corner = { places->first[1], places->first[2] };
    const int along =
        places->first[0] + (unknown < sources ? unknown % fit->columns - fit->columns / 2 : 0);
    const ImgComplex *line = calibration +
        (unknown < sources ? img_grappa_source (fit, corner, unknown / fit->columns)
                           : img_grappa_target (fit, NULL, corner, unknown - sources));

    for (size_t i = 0; i < count; i++) {
      const size_t place = first + i, cell = place / places->count[0];
      const int x = along + (int) (place % places->count[0]);

      equations[unknown * count + i] = x >= 0 && x < fit->lengths[0]
          ? line[x * fit->steps[0] + cell % places->count[1] * fit->steps[1] +
                cell / places->count[1] * fit->steps[2]]
          : img_complex (0, 0);
    }
  }
}

/* With L L^H the regularised sums of the sources, a target's weights are its row of the sums times
 * L^-H L^-1. */
static bool
solve (ImgExec *aside, const ImgGrappaFill *fit, const ImgGram *all, double lambda,
    ImgComplex *weights)
{
  static const char what[] = "GRAPPA's fit";
  const size_t size = (size_t) fit->rows * fit->columns;
  const size_t pitch = img_round_up (fit->targets, IMG_GRAPPA_TARGET_BLOCK);
  ImgGram gram = { (int) size, 0, img_alloc_host (aside, size * size, sizeof *gram.sums, what) };
  ImgComplexDouble *inverse = img_alloc_host (aside, size * size, sizeof *inverse, what);
  ImgComplexDouble *solved = img_alloc_host (aside, size * fit->targets, sizeof *solved, what);
  double trace = 0;

  if (aside->status != IMG_OK)
    return false;
  for (size_t i = 0; i < size; i++) {
    memcpy (gram.sums + i * size, all->sums + i * all->size, size * sizeof *gram.sums);
    trace += gram.sums[i * size + i].re;
  }
  for (size_t i = 0; i < size; i++)
    gram.sums[i * size + i].re += lambda * trace / (double) size;
  img_gram_invert_cholesky (&gram, 0, inverse);

#pragma omp parallel for schedule(static)
  for (size_t target = 0; target < (size_t) fit->targets; target++) {
    ImgComplexDouble *row = solved + target * size;

    for (size_t j = 0; j < size; j++) {
      const ImgComplexDouble part =
          img_dot_double (all->sums + (size + target) * all->size, inverse + j * size, j + 1);
      for (size_t i = 0; i <= j; i++)
        row[i] = img_add_product_double (row[i], part, inverse[j * size + i]);
    }
    for (size_t i = 0; i < size; i++)
      weights[i * pitch + target] = img_complex ((float) row[i].re, (float) row[i].im);
  }
  return true;
}

bool
img_grappa_fit (ImgExec *exec, const ImgGrappa *grappa, const ImgComplex *calibration,
    const size_t *sizes, ImgGrappaSlice *slice)
{
  static const char what[] = "GRAPPA's fit";
  ImgGrappaFill fit = describe_fill (grappa, 0, slice);
  const bool has_readout = fit.lengths[0] >= fit.columns;
  ImgGram gram = { fit.rows * fit.columns + fit.targets };
  Places places;

  if (gram.size > MAX_UNKNOWNS)
    return img_fail (exec, IMG_ERROR_SETTINGS,
        "With this sampling, GRAPPA takes at most %d coils, not %d; put cudacoilcompress first",
        MAX_UNKNOWNS / (gram.size / fit.coils), fit.coils);
  set_axes (&fit, sizes, slice->readout_axis);
  if (!find_places (exec, &fit, has_readout, &places))
    return false;

  const size_t count = (size_t) places.count[0] * places.count[1] * places.count[2];
  const size_t weight_count = img_grappa_count_weights (&fit);
  ImgExec aside = img_aside_begin (exec);
  ImgComplex *weights = img_alloc_host (&aside, weight_count, sizeof *weights, what);
  ImgComplex *equations = img_alloc_host (
      &aside, img_min_size (count, EQUATION_BLOCK) * gram.size, sizeof *equations, what);
  gram.sums = img_alloc_host (&aside, (size_t) gram.size * gram.size, sizeof *gram.sums, what);

  bool going = aside.status == IMG_OK;
  for (size_t first = 0; going && first < count; first += EQUATION_BLOCK) {
    const size_t block = img_min_size (count - first, EQUATION_BLOCK);
    gather_equations (&fit, &places, calibration, first, block, equations);
    going = img_gram_add (exec, &gram, equations, block, true);
  }
  img_free (exec, slice->weights);
  going = going && solve (&aside, &fit, &gram, grappa->params.lambda, weights);
  fit.largest_weight = 0;
  for (size_t i = 0; going && i < weight_count; i++)
    fit.largest_weight = fmaxf (fit.largest_weight, hypotf (weights[i].re, weights[i].im));
  slice->largest_weight = fit.largest_weight;
  slice->weights = going ? IMG_TABLE (img_grappa, exec)->keep_weights (exec, &fit, weights) : NULL;
  return img_aside_end (exec, &aside) && slice->weights;
}

bool
img_grappa_run (ImgExec *exec, ImgGrappa *grappa, size_t index, const ImgGrappaSlice *slice,
    const ImgComplex *in, ImgComplex *out)
{
  const ImgGrappaTable *table = IMG_TABLE (img_grappa, exec);
  const ImgGrappaFill fill = describe_fill (grappa, index, slice);

  return table->probe (exec, &fill, in, out) && table->fill (exec, &fill, in, out);
}

bool
img_grappa_has_lost_lattice (const ImgGrappa *grappa)
{
  return *(const volatile int *) grappa->fill.is_lost != 0;
}
