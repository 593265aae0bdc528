/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What SRAD's two CUDA files share. */
#pragma once

#include "kernels/imgcuda.cuh"
#include "kernels/srad/sradsteps.h"

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = 0xffffffff;

bool img_srad_diffuse_cuda (ImgExec *exec, const ImgSradGroup *group, const ImgSradPass *pass);

static inline __device__ int
clamp_index (int index, int size)
{
  return max (0, min (index, size - 1));
}

/* Every kernel calls this before it touches memory; see launch(). */
static inline __device__ void
await_previous_kernel ()
{
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize ();
#endif
}

/* A frame is a chain of short kernels. From compute capability 9.0 each may start while the one
 * before it drains, provided that it was compiled to wait for that one's results. */
template <typename... Arguments>
static bool
launch (ImgExec *exec, const char *what, void (*kernel) (Arguments...), dim3 blocks, int threads,
    Arguments... arguments)
{
  cudaFuncAttributes compiled;
  if (!img_cuda_check (exec, cudaFuncGetAttributes (&compiled, kernel), what))
    return false;

  cudaLaunchAttribute overlap = {};
  overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  overlap.val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchConfig_t config = { blocks, dim3 (threads), 0, img_stream (exec), &overlap,
    compiled.ptxVersion >= 90 ? 1u : 0u };
  return img_cuda_check (exec, cudaLaunchKernelEx (&config, kernel, arguments...), what);
}
