/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A scene, and how its work is cut into passes and groups, for both back ends. */
#pragma once

#include "kernels/ultrasound/beamform/scene.h"

IMG_BEGIN_DECLS

/* How a GPU's block takes a brick of several tiles, with windows of the traces in shared memory. */
typedef struct {
  int tile_bits[3]; /* of a warp's tile; those of the scene are then a brick's */
  float reach; /* a little more than the distance from a brick's centre to its corners */
  int pieces; /* of 16 bytes, in a window */
  uint32_t piece_share; /* 2^20 / pieces, rounded up */
  int chunk; /* channels that are copied at once: a power of two, or 0 if there are no bricks */
  size_t bytes; /* of dynamic shared memory */
} ImgBricks;

struct ImgBeamformPlan {
  ImgScene scene;
  ImgWave *host_waves;
  size_t frames, frames_per_pass;
  int transmits, transmits_per_pass; /* silent ones that fill up a group included */
  int group; /* transmits that are summed side by side */
  ImgPair *table;
  const float *gains; /* for each z; NULL if there is no attenuation */

  int group_frames; /* frames that a GPU sums side by side, if a group holds all the transmits */
  int part_bits; /* log2 of the warps that share a tile, to fill a GPU */
  size_t shares; /* into how many partial volumes the groups are dealt, to fill a GPU */
  ImgComplex *partial;
  ImgBricks bricks;
  const uint32_t *order; /* of a GPU's blocks, if it is not that of the tiles */
  bool overlaps; /* whether the sum may start while the table is still being made */
  struct ImgBatch *batch; /* if set, tensor cores take all frames at once, and there is no table */
};

/* The sizes of group that a back end can sum: from 1 up to `largest`, in steps. */
typedef struct {
  size_t largest, step;
} ImgGroupSizes;

/* The part of create() that the back ends share. There are no passes yet, and each wave's
 * `earliest` is left to be filled. */
ImgBeamformPlan *img_beamform_plan_scene (
    ImgExec *exec, const ImgBeamformParams *params, ImgGroupSizes sizes);

/* Makes a scene's tiles twice as large. */
void img_beamform_grow_tiles (ImgScene *scene);

/* Adds the passes and their table to such a plan. */
bool img_beamform_plan_passes (ImgExec *exec, ImgBeamformPlan *plan);

/* Sets a plan's group, its waves and the order of its traces. */
bool img_beamform_plan_waves (
    ImgExec *exec, ImgBeamformPlan *plan, const ImgAcquisition *acquisition, ImgGroupSizes sizes);

/* Moves `pass`, which starts as zeros, on to the next one. Returns false after the last. */
bool img_beamform_next_pass (const ImgBeamformPlan *plan, size_t frames, ImgPass *pass);

IMG_END_DECLS
