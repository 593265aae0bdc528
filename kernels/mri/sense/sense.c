/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Lays out SENSE's grid, and takes the entries through a solver, a group at a time. On the GPU a
 * group's iterations are one CUDA graph, on memory of the plan's own. */

#include "kernels/mri/coil/kspace.h"
#include "kernels/mri/sense/steps.h"
#include "kernels/num/crop/crop.h"
#include "kernels/num/solver/solver.h"

#define GROUP_BYTES ((size_t) 1 << 29) /* of coil images */
#define MAX_GROUP 4096
/* The steps of conjugate gradients ahead of FISTA, which is slow to even out a varying density. */
#define WARM_UP_STEPS 20
#define PARTIAL_FOURIER_STEPS 10

/* Non-Cartesian samples crowd the middle of k-space. That raises the largest magnitude in A^H y, to
 * which the weight of a sparse regulariser is relative. A^H A is 1 where they are at the Nyquist
 * rate, so a fixed weight suits L2. */
static const struct {
  int iterations;
  double lambda, non_cartesian_lambda;
} defaults[] = {
  [IMG_SENSE_L2] = { 30, -1, 0.01 },
  [IMG_SENSE_WAVELET] = { 100, 0.002, 0.0005 },
  [IMG_SENSE_TIME_TV] = { 100, 0.01, 0.003 },
};

struct ImgSense {
  ImgSenseParams params;
  const ImgSenseTable *table;
  ImgSenseOperator *op;
  ImgSolver *solver;
  ImgSparsity sparsity; /* unless the regulariser is L2 */
  void *recording; /* of iterate(), if the back end and the operator allow */
  ImgNoiseCovariance *noise; /* NULL unless lambda comes from it */
  ImgCoilKspace *kspace; /* NULL with gains */
  ImgComplex *adjoint;
  ImgFft *to_spectrum, *to_image; /* for partial Fourier */
};

static ImgSenseGrid
make_grid (const ImgSenseParams *params)
{
  ImgSenseGrid grid = { .samples = 1, .pixels = 1, .outputs = 1 };
  int from = IMG_SENSE_AXES - 1;

  for (int axis = IMG_SENSE_AXES - 1; axis >= 0; axis--) {
    while (from >= 0 && params->axes[from].length == 1)
      from--;
    grid.axes[axis] = from >= 0 ? params->axes[from--] : (ImgSenseAxis){ 1, 1, 1 };
    grid.sample_steps[axis] = grid.samples;
    grid.pixel_steps[axis] = grid.pixels;
    grid.samples *= grid.axes[axis].length;
    grid.pixels *= grid.axes[axis].mapped;
    grid.outputs *= grid.axes[axis].kept;
  }
  return grid;
}

ImgSenseOperator *
img_sense_operator_create (ImgExec *exec, const ImgSenseParams *params, size_t entries)
{
  const ImgSenseGrid grid = make_grid (params);
  ImgSenseOperator op = { { entries, grid.pixels, params->coils * grid.samples, .shares = 1 }, grid,
    params->coils };

  op.entries = img_alloc (exec, entries, sizeof *op.entries, "a SENSE plan");
  op.patterns =
      params->gains ? NULL : img_alloc (exec, entries, grid.samples, "the sampling patterns");
  return exec->status == IMG_OK ? IMG_TABLE (img_sense, exec)->create (exec, &op) : NULL;
}

/* The CPU is fastest on one entry at a time, which then stays in its cache. */
static size_t
choose_group (const ImgExec *exec, const ImgSenseParams *params, size_t noise_bytes)
{
  const size_t bytes = params->coils * make_grid (params).samples * sizeof (ImgComplex);
  const size_t fitting = GROUP_BYTES / (bytes > noise_bytes ? bytes : noise_bytes);

  if (params->regulariser == IMG_SENSE_TIME_TV)
    return params->frames * params->frame_step;
  if (exec->backend == IMG_BACKEND_CPU || fitting == 0)
    return 1;
  return img_div_up (
      params->entries, img_div_up (params->entries, img_min_size (fitting, MAX_GROUP)));
}

static ImgCoilKspace *
plan_adjoint (ImgExec *exec, const ImgSenseParams *params, const ImgSenseGrid *grid)
{
  ImgFftParams fft = { .entries = 1, .direction = IMG_FFT_INVERSE, .centered = true };
  for (int axis = 0; axis < IMG_SENSE_AXES; axis++) {
    if (grid->axes[axis].length > 1 || axis == IMG_SENSE_AXES - 1)
      fft.axes[fft.rank++] = (ImgFftAxis){ grid->axes[axis].length, grid->axes[axis].mapped, 1 };
  }

  ImgCoilSumParams sum = {
    .entries = params->entries,
    .coils = params->coils,
    .pixels = grid->pixels,
    .rule = IMG_COIL_WEIGHTED,
    .scale = 1,
    .weights = params->weights,
  };
  return img_coil_kspace_create (exec, &fft, &sum);
}

static ImgFft *
plan_image_fft (ImgExec *exec, const ImgSenseOperator *op, ImgFftDirection direction)
{
  ImgFftParams fft = { op->base.entries, IMG_SENSE_AXES, .direction = direction, .centered = true };

  for (int axis = 0; axis < IMG_SENSE_AXES; axis++)
    fft.axes[axis] = (ImgFftAxis){ op->grid.axes[axis].mapped, op->grid.axes[axis].mapped, 1 };
  return img_fft_create (exec, &fft);
}

static bool
plan_sparsity (ImgExec *exec, ImgSense *self)
{
  const ImgSenseAxis *axes = self->op->grid.axes;
  const bool is_wavelet = self->params.regulariser == IMG_SENSE_WAVELET;

  self->sparsity = (ImgSparsity){ is_wavelet ? IMG_SPARSE_WAVELETS : IMG_SPARSE_DIFFERENCES,
    { axes[0].mapped, axes[1].mapped, axes[2].mapped }, (float) self->params.lambda };
  return img_solver_plan_sparsity (exec, self->solver, &self->sparsity);
}

static bool
do_step (ImgQueue *queue, const ImgSense *self, ImgSenseJob job)
{
  job.op = *self->op;
  job.vectors = self->solver->vectors;
  return self->table->each (queue, &job);
}

static bool
iterate (ImgQueue *queue, void *data)
{
  const ImgSense *self = data;
  const ImgSenseParams *params = &self->params;
  ImgSolver *solver = self->solver;

  if (self->noise &&
      !(img_solver_apply (queue, solver) && solver->table->measure (queue, &solver->vectors) &&
          self->table->choose_lambda (queue, &solver->vectors, self->noise)))
    return false;
  if (params->regulariser == IMG_SENSE_L2)
    return img_solver_conjugate_gradients (queue, solver, params->iterations);

  const bool has_norm = params->gains
      ? img_solver_conjugate_gradients (queue, solver, WARM_UP_STEPS) &&
          img_solver_estimate_norm (queue, solver)
      : do_step (queue, self, (ImgSenseJob){ IMG_SENSE_BOUND });
  return has_norm && img_solver_fista (queue, solver, &self->sparsity, params->iterations);
}

/* Imposes the phase of the middle of k-space and the samples in turn (POCS). */
static bool
fill_partial_fourier (ImgQueue *queue, const ImgSense *self, size_t count)
{
  ImgSolver *solver = self->solver;
  const ImgVectors *v = &solver->vectors;
  bool going =
      solver->table->restart (queue, v) && do_step (queue, self, (ImgSenseJob){ IMG_SENSE_BOUND });

  for (int i = 0; going && i < 2 * IMG_SENSE_AXES; i++)
    going = do_step (queue, self, (ImgSenseJob){ IMG_SENSE_REACH, .axis = i / 2, .side = i % 2 });
  going = going && img_fft_run (queue->exec, self->to_spectrum, v->x, v->p, count) &&
      do_step (queue, self, (ImgSenseJob){ IMG_SENSE_WINDOW }) &&
      img_fft_run (queue->exec, self->to_image, v->p, v->r, count) &&
      do_step (queue, self, (ImgSenseJob){ IMG_SENSE_IMPOSE });
  for (int done = 0; going && done < PARTIAL_FOURIER_STEPS; done++)
    going = img_solver_apply (queue, solver) && solver->table->descend (queue, v) &&
        do_step (queue, self, (ImgSenseJob){ IMG_SENSE_TAKE_AND_IMPOSE });
  return going;
}

ImgSense *
img_sense_create (ImgExec *exec, const ImgSenseParams *params)
{
  const bool is_l2 = params->regulariser == IMG_SENSE_L2;
  const size_t noise_bytes = is_l2 && params->lambda < 0 && !params->gains
      ? IMG_NOISE_PARTS * sizeof (ImgNoiseCovariance)
      : 0;
  const size_t group = choose_group (exec, params, noise_bytes);
  ImgSense *self = img_alloc_host (exec, 1, sizeof *self, "a SENSE plan");

  if (!self)
    return NULL;
  self->params = *params;
  if (params->iterations == 0)
    self->params.iterations = defaults[params->regulariser].iterations;
  if (params->lambda < 0)
    self->params.lambda = params->gains ? defaults[params->regulariser].non_cartesian_lambda
                                        : defaults[params->regulariser].lambda;
  self->table = IMG_TABLE (img_sense, exec);
  self->op = img_sense_operator_create (exec, params, group);
  self->solver = self->op
      ? img_solver_create (exec, &self->op->base, !is_l2 || params->partial_fourier)
      : NULL;
  if (!self->solver || (!is_l2 && !plan_sparsity (exec, self)))
    return NULL;

  if (params->regulariser == IMG_SENSE_TIME_TV)
    self->solver->vectors.problems = params->frame_step;
  if (noise_bytes > 0)
    self->noise = img_alloc (exec, group, noise_bytes, "the noise");
  if (!params->gains) {
    self->kspace = plan_adjoint (exec, params, &self->op->grid);
    self->adjoint = img_alloc (
        exec, params->entries * self->op->grid.pixels, sizeof (ImgComplex), "the aliased images");
  }
  if (params->partial_fourier) {
    self->to_spectrum = plan_image_fft (exec, self->op, IMG_FFT_FORWARD);
    self->to_image = plan_image_fft (exec, self->op, IMG_FFT_INVERSE);
  }
  if (exec->status == IMG_OK && self->op->base.is_recordable)
    self->recording = self->solver->table->record (exec, iterate, self);
  return exec->status == IMG_OK ? self : NULL;
}

static bool
crop (ImgExec *exec, const ImgSense *self, size_t count, ImgComplex *out)
{
  const ImgSenseAxis *axes = self->op->grid.axes;
  const ImgCropParams params = { count, { axes[0].mapped, axes[1].mapped, axes[2].mapped },
    { axes[0].kept, axes[1].kept, axes[2].kept } };

  return IMG_TABLE (img_crop, exec)->run (exec, &params, self->solver->vectors.x, out);
}

static bool
solve (ImgExec *exec, ImgSense *self, const ImgComplex *kspace, const ImgComplex *adjoint,
    ImgComplex *out)
{
  const ImgSenseParams *params = &self->params;
  const ImgOperator *op = &self->op->base;
  const bool has_own_lambda = params->regulariser == IMG_SENSE_L2 && params->lambda >= 0;
  ImgQueue queue = { exec };
  bool going = true;

  for (size_t first = 0; going && first < params->entries; first += op->entries) {
    const size_t count = img_min_size (params->entries - first, op->entries);

    going = img_solver_start (exec, self->solver, adjoint + first * op->inputs, count,
                has_own_lambda ? (float) params->lambda : 0) &&
        self->table->select (exec, self->op, params, first, count,
            kspace ? kspace + first * op->outputs : NULL, self->noise) &&
        (self->recording ? self->solver->table->replay (exec, self->recording)
                         : iterate (&queue, self)) &&
        (!params->partial_fourier || !kspace || fill_partial_fourier (&queue, self, count)) &&
        crop (exec, self, count, out + first * self->op->grid.outputs);
  }
  return going;
}

bool
img_sense_run (ImgExec *exec, ImgSense *self, const ImgComplex *in, ImgComplex *out)
{
  /* A cancel leaves the right-hand side unwritten. */
  return img_coil_kspace_run (exec, self->kspace, in, self->adjoint) && !img_cancelled (exec) &&
      solve (exec, self, in, self->adjoint, out);
}

bool
img_sense_solve (ImgExec *exec, ImgSense *self, const ImgComplex *adjoint, ImgComplex *out)
{
  return solve (exec, self, NULL, adjoint, out);
}
