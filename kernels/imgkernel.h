/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What every kernel shares, in C and in CUDA. */
#pragma once

#include "common/exec/imgexec.h"
#include "config.h"

#include <math.h>

#ifdef __CUDACC__
#define IMG_INLINE static inline __host__ __device__
#else
#define IMG_INLINE static inline __attribute__ ((always_inline))
#endif

/* Compiles a CPU function for AVX-512, AVX2 and the baseline, and picks one at load time. An OpenMP
 * parallel region is not cloned with its function, so this belongs on what the region calls. */
#if defined(__x86_64__) && !defined(__clang__) && __GNUC__ >= 12
#define IMG_VECTORISED \
  __attribute__ ((target_clones ("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define IMG_VECTORISED
#endif

/* The table NAME_cpu or NAME_cuda, for a back end that this build has. */
#if IMG_HAVE_CPU && IMG_HAVE_CUDA
#define IMG_TABLE(name, exec) ((exec)->backend == IMG_BACKEND_CUDA ? &name##_cuda : &name##_cpu)
#elif IMG_HAVE_CUDA
#define IMG_TABLE(name, exec) (&name##_cuda)
#else
#define IMG_TABLE(name, exec) (&name##_cpu)
#endif

#define IMG_PI 3.14159265358979323846

IMG_INLINE size_t
img_div_up (size_t count, size_t step)
{
  return (count + step - 1) / step;
}

IMG_INLINE size_t
img_round_up (size_t count, size_t step)
{
  return img_div_up (count, step) * step;
}

IMG_INLINE ImgComplex
img_complex (float re, float im)
{
  ImgComplex value = { re, im };
  return value;
}

IMG_INLINE ImgComplex
img_mul (ImgComplex a, ImgComplex b)
{
  return img_complex (a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);
}

/* a * conj (b) */
IMG_INLINE ImgComplex
img_mul_conj (ImgComplex a, ImgComplex b)
{
  return img_complex (a.re * b.re + a.im * b.im, a.im * b.re - a.re * b.im);
}
