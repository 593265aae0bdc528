/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A hologram takes some thirty short kernels. From Hopper on, each may be set up while the one
 * before it drains. */
#pragma once

#include "kernels/num/queue.cuh"

/* Stands for kernel<<<...>>>, and img_launched() reports its failure. The kernel must call
 * await_turn() in all its threads, before it touches global memory. */
template <typename... Parameters> struct ChainedLaunch {
  void (*kernel) (Parameters...);
  cudaLaunchConfig_t config;

  void operator() (Parameters... arguments)
  {
    void *pointers[] = { &arguments... };
    cudaFuncAttributes code = {};
    cudaLaunchAttribute overlap = { cudaLaunchAttributeProgrammaticStreamSerialization };

    /* The driver may have loaded older code than the card could run, and that does not wait. */
    overlap.val.programmaticStreamSerializationAllowed = 1;
    config.attrs = &overlap;
    config.numAttrs = cudaFuncGetAttributes (&code, kernel) == cudaSuccess && code.ptxVersion >= 90;
    cudaLaunchKernelExC (&config, reinterpret_cast<const void *> (kernel), pointers);
  }
};

template <typename... Parameters>
static ChainedLaunch<Parameters...>
chained (const ImgExec *exec, void (*kernel) (Parameters...), dim3 blocks, dim3 threads,
    size_t shared_bytes = 0)
{
  return { kernel, { blocks, threads, shared_bytes, img_stream (exec) } };
}
