/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The persistence kernel on the GPU. */

#include "persistence.h"

#include <cuda_runtime.h>

static __global__ void
blend (Persistence filter, const float *in, float *out)
{
  const size_t i = (size_t) blockIdx.x * blockDim.x + threadIdx.x;

  if (i < filter.count)
    out[i] = filter.average[i] = persistence_blend (filter.average[i], in[i], filter.weight);
}

bool
persistence_run_cuda (ImgExec *exec, Persistence filter, const float *in, float *out)
{
  const unsigned threads = 256, blocks = (filter.count + threads - 1) / threads;

  blend<<<blocks, threads, 0, static_cast<cudaStream_t> (exec->stream)>>> (filter, in, out);
  const cudaError_t error = cudaGetLastError ();
  return error == cudaSuccess ||
      img_fail (exec, IMG_ERROR_LIBRARY, "CUDA failed in blend: %s", cudaGetErrorString (error));
}
