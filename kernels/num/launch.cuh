/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What every CUDA launcher shares. */
#pragma once

#include "kernels/num/kernel.h"

#include <cuda_runtime.h>

#define IMG_DEVICE static __device__ __forceinline__

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = 0xffffffff;

/* Along the grid's x. */
IMG_DEVICE size_t
thread_index ()
{
  return size_t{ blockIdx.x } * blockDim.x + threadIdx.x;
}

static inline cudaStream_t
img_stream (const ImgExec *exec)
{
  return static_cast<cudaStream_t> (exec->stream);
}

static inline bool
img_cuda_check (ImgExec *exec, cudaError_t error, const char *what)
{
  if (error == cudaSuccess)
    return true;
  /* The runtime remembers it for this thread, which may go on to serve another pipeline. */
  (void) cudaGetLastError ();
  return img_fail (exec, error == cudaErrorMemoryAllocation ? IMG_ERROR_MEMORY : IMG_ERROR_LIBRARY,
      "CUDA failed in %s: %s", what, cudaGetErrorString (error));
}

/* Whether the launches since the last check were accepted. */
static inline bool
img_launched (ImgExec *exec, const char *what)
{
  return img_cuda_check (exec, cudaGetLastError (), what);
}

/* Lets `kernel` use `bytes` of dynamic shared memory. The setting belongs to the kernel, so all
 * plans must ask for the same amount. */
template <typename Kernel>
static bool
img_allow_shared (ImgExec *exec, Kernel kernel, size_t bytes, const char *what)
{
  return img_cuda_check (exec,
      cudaFuncSetAttribute (kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, int (bytes)),
      what);
}

/* How many blocks a multiprocessor holds in a cooperative launch: 0 if the card has none. */
template <typename Kernel>
static bool
img_cooperating_blocks (ImgExec *exec, Kernel kernel, int threads, size_t shared_bytes, int *blocks)
{
  const auto check = [&] (cudaError_t error) {
    return img_cuda_check (exec, error, "planning a cooperative launch");
  };
  int device = 0, cooperates = 0;

  *blocks = 0;
  return check (cudaGetDevice (&device)) &&
      check (cudaDeviceGetAttribute (&cooperates, cudaDevAttrCooperativeLaunch, device)) &&
      (!cooperates ||
          check (cudaOccupancyMaxActiveBlocksPerMultiprocessor (
              blocks, kernel, threads, shared_bytes)));
}

/* The driver starts all the blocks or none, whatever else runs on the card. */
template <typename... Parameters, typename... Arguments>
static cudaError_t
img_launch_cooperatively (const ImgExec *exec, void (*kernel) (Parameters...), dim3 blocks,
    dim3 threads, size_t shared_bytes, const Arguments &...arguments)
{
  cudaLaunchAttribute together = { cudaLaunchAttributeCooperative };
  const cudaLaunchConfig_t config = { blocks, threads, shared_bytes, img_stream (exec), &together,
    1 };

  together.val.cooperative = 1;
  return cudaLaunchKernelEx (&config, kernel, arguments...);
}

/* img_alloc() and img_alloc_host(), with the type. */
template <typename Item>
static Item *
img_alloc_as (ImgExec *exec, size_t count, const char *what)
{
  return static_cast<Item *> (img_alloc (exec, count, sizeof (Item), what));
}

template <typename Item>
static Item *
img_alloc_host_as (ImgExec *exec, const char *what)
{
  return static_cast<Item *> (img_alloc_host (exec, 1, sizeof (Item), what));
}
