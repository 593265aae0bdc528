/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Householder's reduction of Hermitian matrices to real tridiagonal ones, on the GPU. */
#pragma once

#include "kernels/num/eigen/eigen.h"

/* A = trace Q T Q^H, where Q = H_0 H_1 ... and H_j = I - tau_j v_j v_j^H. Each array has an entry
 * for each matrix of the batch. */
struct ImgEigenFactors {
  int size, leading;
  double *traces;
  double *diagonals, *couplings; /* [size]: T[j][j] and T[j + 1][j], the last of which is 0 */
  ImgComplexDouble *taus; /* [size] */
  ImgComplexDouble *reflectors; /* [size][size]: v_j from its element j + 1 on */
  ImgComplexDouble *overlaps; /* [size][32]: -tau_i v_i^H v_j, for the i < j in the group of j */
  double *real_vectors; /* [leading][size], of T */
};

/* 1 / value for a normal number, to a rounding or two, in half the time of a division. */
static __device__ inline double
img_quick_inverse (double value)
{
  double inverse;
  asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(inverse) : "d"(value));
  const double error = fma (-value, inverse, 1.0);
  return fma (inverse, fma (error, error, error), inverse);
}

struct ImgReduction {
  int team; /* blocks to a matrix */
  enum { IN_REGISTERS, IN_SHARED, IN_PLACE } home; /* of the matrix */
  size_t shared_bytes;
  ImgComplexDouble *vectors; /* a step's, for each matrix, if shared memory cannot hold them */
};

bool img_reduction_plan (ImgExec *exec, const ImgEigenParams *params, ImgReduction *plan);
bool img_reduction_run (ImgExec *exec, const ImgReduction *plan, const ImgEigenFactors *factors,
    size_t count, ImgComplexDouble *matrices);
