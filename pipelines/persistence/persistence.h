/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The kernel of the persistence element, for the CPU and for CUDA. */
#pragma once

#include <common/exec/imgexec.h>
#include <math.h>

IMG_BEGIN_DECLS

typedef struct {
  size_t count; /* of floats in a frame */
  float weight; /* of the earlier frames */
  float *average; /* of the earlier frames, in the back end's memory */
} Persistence;

/* average = weight * average + (1 - weight) * in, and out = average. */
bool persistence_run_cpu (ImgExec *exec, Persistence filter, const float *in, float *out);
bool persistence_run_cuda (ImgExec *exec, Persistence filter, const float *in, float *out);

#ifdef __CUDACC__
#define PERSISTENCE_INLINE static inline __device__
#else
#define PERSISTENCE_INLINE static inline
#endif

/* An average that is not finite starts afresh, so that one bad sample does not stay for ever. */
PERSISTENCE_INLINE float
persistence_blend (float average, float sample, float weight)
{
  return isfinite (average) ? weight * average + (1 - weight) * sample : sample;
}

IMG_END_DECLS
