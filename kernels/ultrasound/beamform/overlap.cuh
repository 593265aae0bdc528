/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* From Hopper on, a kernel may start while the one before it in the stream still runs. That hides
 * its launch and its set-up, which are much of a small image's time. */
#pragma once

#include "kernels/num/launch.cuh"

IMG_DEVICE void
admit_later_kernel ()
{
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion ();
#endif
}

/* Such a kernel calls this before it writes anything, or reads what the earlier one writes. */
IMG_DEVICE void
await_earlier_kernel ()
{
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize ();
#endif
}

template <typename... Parameters, typename... Arguments>
static void
launch_early (const ImgExec *exec, bool early, void (*kernel) (Parameters...), dim3 blocks,
    dim3 threads, size_t shared_bytes, const Arguments &...arguments)
{
  cudaLaunchAttribute attribute = { cudaLaunchAttributeProgrammaticStreamSerialization };
  const cudaLaunchConfig_t config = { blocks, threads, shared_bytes, img_stream (exec), &attribute,
    early };

  attribute.val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchKernelEx (&config, kernel, arguments...);
}
