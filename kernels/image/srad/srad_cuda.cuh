/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What SRAD's CUDA files share. */
#pragma once

#include "kernels/image/srad/sradsteps.h"
#include "kernels/num/launch.cuh"

#include <initializer_list>

struct Tally;
struct Sums;

struct Workspace {
  Tally *tallies;
  Sums *sums; /* one for each block or warp */
  size_t most_sums;
  unsigned frames; /* of video, so far */
  bool kernels_await; /* whether await_previous_kernel() does anything in the loaded code */
  bool cooperates; /* whether the card can start a block of roi.cu's on each multiprocessor */
  /* For resident.cu. */
  int tile_warps; /* 0 if the images cannot stay on the chip */
  void *boxes; /* see rims.cuh */
  unsigned *exchanges;
  unsigned *rounds; /* the bins of each round of a video frame's median */
};

static inline const Workspace &
workspace_of (const ImgSradGroup *group)
{
  return *static_cast<const Workspace *> (group->workspace);
}

bool img_srad_check_cooperation_cuda (ImgExec *exec, bool *cooperates);
bool img_srad_prepare_tiles_cuda (ImgExec *exec, const ImgSradGroup *group, Workspace *workspace);
bool img_srad_measure_median_cuda (
    ImgExec *exec, const ImgSradGroup *group, ImgSradFrame frame, const ImgSradBox *region);
bool img_srad_measure_variance_cuda (
    ImgExec *exec, const ImgSradGroup *group, ImgSradFrame frame, const ImgSradBox *region);
bool img_srad_diffuse_cuda (ImgExec *exec, const ImgSradGroup *group, const ImgSradPass *pass);
/* That of a full pass of img_srad_diffuse_cuda() over images, in rows that a warp marches over. */
float img_srad_time_of_pass_cuda (const ImgExec *exec, const ImgSradGroup *group);
bool img_srad_diffuse_volume_cuda (
    ImgExec *exec, const ImgSradGroup *group, const ImgSradPass *pass);
bool img_srad_diffuse_series_cuda (
    ImgExec *exec, const ImgSradGroup *group, const ImgSradSeries *series);
bool img_srad_track_cuda (ImgExec *exec, const ImgSradGroup *group, const ImgSradSeries *series);
int img_srad_fused_in_volumes_cuda (const ImgExec *exec, const ImgSradGroup *group);
int img_srad_fused_in_series_cuda (
    const ImgExec *exec, const ImgSradGroup *group, const ImgSradBox *region);
int img_srad_fused_in_image_series_cuda (
    const ImgExec *exec, const ImgSradGroup *group, const ImgSradBox *region);
bool img_srad_track_image_cuda (
    ImgExec *exec, const ImgSradGroup *group, const ImgSradSeries *series);
bool img_srad_track_volume_cuda (
    ImgExec *exec, const ImgSradGroup *group, const ImgSradSeries *series);

static inline __device__ int
clamp_index (int index, int size)
{
  return max (0, min (index, size - 1));
}

/* Every kernel calls this before it touches memory; see launch_sharing(). */
static inline __device__ void
await_previous_kernel ()
{
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize ();
#endif
}

/* Lets the next kernel's blocks start, up to their wait. Blocks that fill a multiprocessor only in
 * part would be placed unevenly, so this suits only a kernel that a sweep follows. */
static inline __device__ void
admit_next_kernel ()
{
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion ();
#endif
}

/* A frame is a chain of short kernels. Each may start while the one before it drains, provided that
 * it waits for that one's results. */
template <typename... Arguments>
static bool
launch_sharing (ImgExec *exec, const ImgSradGroup *group, const char *what,
    void (*kernel) (Arguments...), dim3 blocks, int threads, size_t shared_bytes,
    Arguments... arguments)
{
  cudaLaunchAttribute overlap = {};
  overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  overlap.val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchConfig_t config = { blocks, dim3 (threads), shared_bytes, img_stream (exec), &overlap,
    workspace_of (group).kernels_await ? 1u : 0u };

  return img_cuda_check (exec, cudaLaunchKernelEx (&config, kernel, arguments...), what);
}

template <typename... Arguments>
static bool
launch (ImgExec *exec, const ImgSradGroup *group, const char *what, void (*kernel) (Arguments...),
    dim3 blocks, int threads, Arguments... arguments)
{
  return launch_sharing (exec, group, what, kernel, blocks, threads, 0, arguments...);
}
