/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Iterative solvers for an operator A and data y, over a batch. Each starts from b = A^H y, and
 * leaves its result in vectors.x. */
#pragma once

#include "kernels/num/solver/vectors.h"

IMG_BEGIN_DECLS

#define IMG_SOLVER_MAX_ENTRIES 65535

typedef struct {
  ImgOperator *op;
  const ImgVectorTable *table;
  ImgVectors vectors;
  ImgComplex *data; /* A p, if the operator has no normal() */
} ImgSolver;

/* `descends` says whether anything but conjugate gradients is to run. */
ImgSolver *img_solver_create (ImgExec *exec, ImgOperator *op, bool descends);

/* Sets x to 0. `b` has `count` entries, which may be fewer than the operator's. */
bool img_solver_start (
    ImgExec *exec, ImgSolver *solver, const ImgComplex *b, size_t count, float lambda);

/* q = A^H A p */
bool img_solver_apply (ImgQueue *queue, ImgSolver *solver);

/* Minimises |A x - y|^2 + lambda |x|^2, straight after img_solver_start(). */
bool img_solver_conjugate_gradients (ImgQueue *queue, ImgSolver *solver, int iterations);

/* Finds each problem's `norm` by the power method, setting out from x. */
bool img_solver_estimate_norm (ImgQueue *queue, ImgSolver *solver);

typedef enum { IMG_SPARSE_WAVELETS, IMG_SPARSE_DIFFERENCES } ImgSparseKind;

/* A transform T that makes x sparse: the wavelets of each entry, or the cyclic differences between
 * the entries of each problem. */
typedef struct {
  ImgSparseKind kind;
  size_t sizes[3]; /* of an entry: z, y, x */
  float lambda;
  ImgComplex *bands; /* for wavelets */
} ImgSparsity;

/* Allocates what `sparsity` needs, once the rest of it is set. */
bool img_solver_plan_sparsity (ImgExec *exec, const ImgSolver *solver, ImgSparsity *sparsity);

/* Minimises |A x - y|^2 / 2 + lambda max |b| |T x|_1 by FISTA (Beck and Teboulle, 2009), setting
 * out from x. The `norm` must have been set. */
bool img_solver_fista (
    ImgQueue *queue, ImgSolver *solver, const ImgSparsity *sparsity, int iterations);

IMG_END_DECLS
