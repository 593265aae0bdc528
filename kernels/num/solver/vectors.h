/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The vectors of a batch of iterative problems, and each back end's operations on them. Scalars
 * stay in the back end's memory too, so the host never waits for one. */
#pragma once

#include "kernels/num/operator.h"

IMG_BEGIN_DECLS

/* Real inner products of the residual r, the direction p, and the operator's result q for p. In
 * double, where the square of any float is safe. */
typedef struct {
  double rr, pq, rq, qq;
} ImgDots;

IMG_INLINE ImgDots
img_dots_add (ImgDots a, ImgDots b)
{
  ImgDots sum = { a.rr + b.rr, a.pq + b.pq, a.rq + b.rq, a.qq + b.qq };
  return sum;
}

/* A residual below this share of the first is rounding, which a singular system would amplify. */
#define IMG_CG_TOLERANCE 1e-6

/* False for NaN, which so reaches the result. */
IMG_INLINE bool
img_cg_has_converged (ImgDots dots, double first_rr)
{
  return dots.rr <= IMG_CG_TOLERANCE * IMG_CG_TOLERANCE * first_rr || dots.pq <= 0;
}

typedef struct {
  float alpha, beta;
} ImgCgStep;

/* Expanding the next residual's |r - alpha q|^2 spares a second reduction. */
IMG_INLINE ImgCgStep
img_cg_step (ImgDots dots)
{
  double alpha = dots.rr / dots.pq;
  ImgCgStep step = { (float) alpha,
    (float) fmax (0.0, 1 + alpha * (alpha * dots.qq - 2 * dots.rq) / dots.rr) };
  return step;
}

typedef struct {
  bool exists; /* false past the end of a short batch */
  float lambda; /* of conjugate gradients */
  double first_rr;
  float peak; /* the largest modulus in b */
  float norm; /* the largest eigenvalue of A^H A, or a little more */
} ImgSolverEntry;

typedef struct {
  size_t entries, length;
  /* Entries that lie so many apart are one problem, whose first holds its `peak` and `norm`. */
  size_t problems;
  unsigned shares; /* the operator's */
  unsigned parts; /* an entry's inner products are summed in so many, and those in a fixed order */
  ImgComplex *b; /* A^H y; NULL if only conjugate gradients run */
  ImgComplex *x, *r, *p; /* [entries][length]: the result, the residual and the operator's input */
  ImgComplex *q; /* [entries][shares][length]: its output */
  ImgDots *dots; /* [entries][parts] */
  ImgSolverEntry *states;
  bool *active; /* the entry exists and has not converged */
} ImgVectors;

typedef bool (*ImgSteps) (ImgQueue *queue, void *data);

typedef struct {
  unsigned (*count_parts) (const ImgExec *exec, size_t entries, size_t length);
  /* See img_solver_start(). */
  bool (*start) (
      ImgExec *exec, const ImgVectors *vectors, const ImgComplex *b, size_t count, float lambda);
  /* Adds q's shares and lambda p up in the first share, and takes the inner products. */
  bool (*measure) (ImgQueue *queue, const ImgVectors *vectors);
  /* After measure(): a step of conjugate gradients, or one of the power method. */
  bool (*advance) (ImgQueue *queue, const ImgVectors *vectors, bool is_first);
  bool (*normalise) (ImgQueue *queue, const ImgVectors *vectors);
  /* Sets out on a descent from x: p = x, r = 0, and every entry is active. Finds the peak. */
  bool (*restart) (ImgQueue *queue, const ImgVectors *vectors);
  /* A step down the gradient, p - (q - b) / norm, which goes to q's first share. */
  bool (*descend) (ImgQueue *queue, const ImgVectors *vectors);

  /* NULL on the CPU. Makes a CUDA graph of `steps`, which belongs to `exec`, and runs it. */
  void *(*record) (ImgExec *exec, ImgSteps steps, void *data);
  bool (*replay) (ImgExec *exec, void *recording);
} ImgVectorTable;

extern const ImgVectorTable img_vectors_cpu, img_vectors_cuda;

IMG_INLINE ImgComplex *
img_vectors_q (const ImgVectors *v, size_t entry)
{
  return v->q + entry * v->shares * v->length;
}

IMG_INLINE ImgSolverEntry *
img_vectors_problem (const ImgVectors *v, size_t entry)
{
  return v->states + (unsigned) entry % (unsigned) v->problems;
}

/* For the CPU: what measure() left. */
static inline ImgDots
img_vectors_dots (const ImgVectors *v, size_t entry)
{
  ImgDots dots = { 0 };

  for (size_t part = 0; part < v->parts; part++)
    dots = img_dots_add (dots, v->dots[entry * v->parts + part]);
  return dots;
}

IMG_INLINE void
img_vectors_start_entry (const ImgVectors *v, size_t entry, size_t count, float lambda)
{
  const ImgSolverEntry state = { entry < count, lambda };

  v->states[entry] = state;
  v->active[entry] = state.exists;
}

IMG_INLINE void
img_vectors_start_at (const ImgVectors *v, size_t index, ImgComplex b)
{
  img_store (v->x + index, img_complex (0, 0));
  img_store (v->r + index, b);
  img_store (v->p + index, b);
  if (v->b)
    img_store (v->b + index, b);
}

IMG_INLINE void
img_vectors_advance_at (const ImgVectors *v, size_t entry, size_t i, ImgCgStep step)
{
  const size_t index = entry * v->length + i;
  const ImgComplex x = img_load (v->x + index), p = img_load (v->p + index);
  const ImgComplex r = img_add_scaled (
      img_load (v->r + index), -step.alpha, img_load (img_vectors_q (v, entry) + i));

  img_store (v->x + index, img_add_scaled (x, step.alpha, p));
  img_store (v->r + index, r);
  img_store (v->p + index, img_add_scaled (r, step.beta, p));
}

/* The power method comes from below. A descent is stable for as long as it is a quarter short. */
IMG_INLINE float
img_power_norm (ImgDots dots)
{
  return dots.pq > 0 ? (float) (1.1 * dots.qq / dots.pq) : 0;
}

IMG_INLINE void
img_vectors_normalise_at (const ImgVectors *v, size_t entry, size_t i, ImgDots dots)
{
  const ImgComplex q = img_load (img_vectors_q (v, entry) + i);
  const double scale = dots.qq > 0 ? 1 / sqrt (dots.qq) : 0;

  img_store (
      v->p + entry * v->length + i, img_complex ((float) (q.re * scale), (float) (q.im * scale)));
}

/* Returns the modulus of b. */
IMG_INLINE float
img_vectors_restart_at (const ImgVectors *v, size_t index)
{
  const ImgComplex b = img_load (v->b + index);

  img_store (v->p + index, img_load (v->x + index));
  img_store (v->r + index, img_complex (0, 0));
  return hypotf (b.re, b.im);
}

IMG_INLINE float
img_vectors_step_size (const ImgVectors *v, size_t entry)
{
  const float norm = img_vectors_problem (v, entry)->norm;

  return norm > 0 ? 1 / norm : 0;
}

IMG_INLINE ImgComplex
img_vectors_descended (const ImgVectors *v, size_t entry, size_t i, float step)
{
  const ImgComplex *q = img_vectors_q (v, entry) + i;
  ImgComplex downhill = img_load (v->b + entry * v->length + i);
  const ImgComplex p = img_load (v->p + entry * v->length + i);

#ifdef __CUDA_ARCH__
#pragma unroll 8
#endif
  for (unsigned share = 0; share < v->shares; share++)
    downhill = img_add_scaled (downhill, -1, img_load (q + share * v->length));
  return img_add_scaled (p, step, downhill);
}

IMG_INLINE void
img_vectors_descend_at (const ImgVectors *v, size_t entry, size_t i, float step)
{
  img_store (img_vectors_q (v, entry) + i, img_vectors_descended (v, entry, i, step));
}

IMG_END_DECLS
