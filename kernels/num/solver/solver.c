/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "kernels/num/solver/solver.h"

#include "kernels/num/solver/shrink.h"

#define POWER_STEPS 8

ImgSolver *
img_solver_create (ImgExec *exec, ImgOperator *op, bool descends)
{
  const char *what = "the solver's vectors";
  const size_t entries = op->entries, bytes = op->inputs * sizeof (ImgComplex);
  ImgSolver *self = img_alloc_host (exec, 1, sizeof *self, what);

  if (entries > IMG_SOLVER_MAX_ENTRIES)
    img_fail (exec, IMG_ERROR_SETTINGS, "%zu images are to be solved together, but the most is %d",
        entries, IMG_SOLVER_MAX_ENTRIES);
  if (exec->status != IMG_OK)
    return NULL;

  ImgVectors *v = &self->vectors;
  self->op = op;
  self->table = IMG_TABLE (img_vectors, exec);
  self->data =
      op->normal ? NULL : img_alloc (exec, entries, op->outputs * sizeof (ImgComplex), what);
  *v = (ImgVectors){ entries, op->inputs, entries, op->normal ? op->shares : 1,
    self->table->count_parts (exec, entries, op->inputs) };
  v->b = descends ? img_alloc (exec, entries, bytes, what) : NULL;
  v->x = img_alloc (exec, entries, bytes, what);
  v->r = img_alloc (exec, entries, bytes, what);
  v->p = img_alloc (exec, entries, bytes, what);
  v->q = img_alloc (exec, entries, v->shares * bytes, what);
  v->dots = img_alloc (exec, entries, v->parts * sizeof *v->dots, what);
  v->states = img_alloc (exec, entries, sizeof *v->states, what);
  v->active = img_alloc (exec, entries, sizeof *v->active, what);
  return exec->status == IMG_OK ? self : NULL;
}

bool
img_solver_start (ImgExec *exec, ImgSolver *self, const ImgComplex *b, size_t count, float lambda)
{
  return self->table->start (exec, &self->vectors, b, count, lambda);
}

bool
img_solver_apply (ImgQueue *queue, ImgSolver *self)
{
  ImgOperator *op = self->op;
  const ImgVectors *v = &self->vectors;

  /* A recording must be whole, since it serves later runs. */
  if (!queue->graph && img_cancelled (queue->exec))
    return false;
  if (op->normal)
    return op->normal (queue, op, v->p, v->q, v->active);
  return op->forward (queue->exec, op, v->p, self->data) &&
      op->adjoint (queue->exec, op, self->data, v->q);
}

bool
img_solver_conjugate_gradients (ImgQueue *queue, ImgSolver *self, int iterations)
{
  bool going = true;

  for (int done = 0; going && done < iterations; done++)
    going = img_solver_apply (queue, self) && self->table->measure (queue, &self->vectors) &&
        self->table->advance (queue, &self->vectors, done == 0);
  return going;
}

bool
img_solver_estimate_norm (ImgQueue *queue, ImgSolver *self)
{
  bool going = self->table->restart (queue, &self->vectors);

  for (int done = 0; going && done < POWER_STEPS; done++)
    going = img_solver_apply (queue, self) && self->table->measure (queue, &self->vectors) &&
        self->table->normalise (queue, &self->vectors);
  return going;
}

/* Wavelets are taken in a plane, and those of a volume in each of its three directions in turn.
 * Their lattice moves from one step to the next, or it would show as blocks in the image. */
static ImgWaveletPlanes
choose_planes (const size_t *sizes, int step)
{
  const size_t strides[3] = { sizes[1] * sizes[2], sizes[2], 1 };
  const int across = sizes[0] >= IMG_WAVELET_CELL ? step % 3 : 0;
  const int down = across == 0 ? 1 : 0, along = across == 2 ? 1 : 2;

  return (ImgWaveletPlanes){ sizes[across], strides[across],
    { { (int) sizes[down], 3 * step % IMG_WAVELET_CELL, strides[down] },
        { (int) sizes[along], (5 * step + step / IMG_WAVELET_CELL * 3) % IMG_WAVELET_CELL,
            strides[along] } } };
}

bool
img_solver_plan_sparsity (ImgExec *exec, const ImgSolver *self, ImgSparsity *sparsity)
{
  size_t most = 0;

  if (sparsity->kind != IMG_SPARSE_WAVELETS)
    return true;
  if (self->vectors.length > IMG_WAVELET_MAX_PIXELS)
    return img_fail (exec, IMG_ERROR_SETTINGS,
        "The image has %zu pixels, but wavelets take at most %d", self->vectors.length,
        IMG_WAVELET_MAX_PIXELS);
  for (int step = 0; step < 3; step++) {
    const ImgWaveletPlanes planes = choose_planes (sparsity->sizes, step);
    const size_t padded = planes.count * img_wavelet_padded (planes.axes[0].size) *
        img_wavelet_padded (planes.axes[1].size);

    most = padded > most ? padded : most;
  }
  sparsity->bands =
      img_alloc (exec, self->vectors.entries, most * sizeof (ImgComplex), "the wavelets");
  return sparsity->bands != NULL;
}

bool
img_solver_fista (ImgQueue *queue, ImgSolver *self, const ImgSparsity *sparsity, int iterations)
{
  const ImgShrinkTable *shrink = IMG_TABLE (img_shrink, queue->exec);
  bool going = self->table->restart (queue, &self->vectors);
  double t = 1;

  for (int done = 0; going && done < iterations; done++) {
    const double next = (1 + sqrt (1 + 4 * t * t)) / 2;
    const ImgShrink job = { self->vectors, sparsity->lambda, (float) ((t - 1) / next),
      choose_planes (sparsity->sizes, done), sparsity->bands };

    going = img_solver_apply (queue, self) &&
        (sparsity->kind == IMG_SPARSE_WAVELETS ? shrink->wavelets (queue, &job)
                                               : self->table->descend (queue, &self->vectors) &&
                    shrink->differences (queue, &job));
    t = next;
  }
  return going;
}
