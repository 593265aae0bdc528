/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What SRAD's CUDA files share. */
#pragma once

#include "kernels/image/srad/sradsteps.h"
#include "kernels/num/overlap.cuh"

#include <initializer_list>

struct Tally;
struct Sums;

struct Workspace {
  Tally *tallies;
  Sums *sums; /* one for each block or warp */
  size_t most_sums;
  unsigned frames; /* of video, so far */
  bool kernels_await; /* whether await_turn() does anything in the loaded code */
  bool cooperates; /* whether the card can start a block of roi.cu's on each multiprocessor */
  const void *tilings; /* for volume.cu: one for each number of iterations in a pass */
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
bool img_srad_prepare_volumes_cuda (ImgExec *exec, const ImgSradGroup *group, Workspace *workspace);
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

/* A frame is a chain of short kernels. Each may start early, so it calls await_turn(). */
template <typename... Arguments>
static bool
launch_sharing (ImgExec *exec, const ImgSradGroup *group, const char *what,
    void (*kernel) (Arguments...), dim3 blocks, int threads, size_t shared_bytes,
    Arguments... arguments)
{
  return img_cuda_check (exec,
      launch_early (exec, workspace_of (group).kernels_await, kernel, blocks, threads, shared_bytes,
          arguments...),
      what);
}

template <typename... Arguments>
static bool
launch (ImgExec *exec, const ImgSradGroup *group, const char *what, void (*kernel) (Arguments...),
    dim3 blocks, int threads, Arguments... arguments)
{
  return launch_sharing (exec, group, what, kernel, blocks, threads, 0, arguments...);
}
