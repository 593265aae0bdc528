/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* From Hopper on, a kernel may start while the one before it still runs. That hides its launch and
 * its set-up, which are much of a short kernel's time. */
#pragma once

#include "kernels/num/launch.cuh"

/* In a kernel that may start early, a thread calls this before it reads what the kernel before
 * writes, or writes what that one uses. Some thread always does, so that kernels end in order. */
IMG_DEVICE void
await_turn ()
{
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize ();
#endif
}

/* Lets the next kernel start now, and run up to its await_turn(). A kernel that may itself start
 * early calls this only after its own wait, so the next may at once read all that is older. Blocks
 * that fill a multiprocessor only in part are placed unevenly when they start this early. */
IMG_DEVICE void
admit_next ()
{
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion ();
#endif
}

/* The driver may have loaded older code than the card could run, and that does not wait. */
static inline bool
can_start_early (const void *kernel)
{
  cudaFuncAttributes code = {};

  return cudaFuncGetAttributes (&code, kernel) == cudaSuccess && code.ptxVersion >= 90;
}

/* `early` is for plans that have asked about the loaded code once. */
template <typename... Parameters, typename... Arguments>
static cudaError_t
launch_early (const ImgExec *exec, bool early, void (*kernel) (Parameters...), dim3 blocks,
    dim3 threads, size_t shared_bytes, const Arguments &...arguments)
{
  cudaLaunchAttribute attribute = { cudaLaunchAttributeProgrammaticStreamSerialization };
  const cudaLaunchConfig_t config = { blocks, threads, shared_bytes, img_stream (exec), &attribute,
    early };

  attribute.val.programmaticStreamSerializationAllowed = 1;
  return cudaLaunchKernelEx (&config, kernel, arguments...);
}

/* Stands for kernel<<<...>>>, early if it can be, and img_launched() reports its failure. */
template <typename... Parameters>
static auto
chained (const ImgExec *exec, void (*kernel) (Parameters...), dim3 blocks, dim3 threads,
    size_t shared_bytes = 0)
{
  return [=] (Parameters... arguments) {
    launch_early (exec, can_start_early (reinterpret_cast<const void *> (kernel)), kernel, blocks,
        threads, shared_bytes, arguments...);
  };
}
