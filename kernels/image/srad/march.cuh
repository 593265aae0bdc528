/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* How SRAD's passes over an image are divided and fed. A warp marches down a strip with
 * all of its state in registers, and finds its neighbours along x by shuffles, so there are no
 * barriers. */
#pragma once

#include "kernels/image/srad/stencil.cuh"

#include <algorithm>
#include <cuda_pipeline_primitives.h>

constexpr int WARPS = 4; /* in a block; one for each scheduler of a multiprocessor */
constexpr int MARCHERS = WARPS * WARP; /* threads in a block */
constexpr int RESIDENT = 3; /* blocks that a multiprocessor holds at least */

/* The work of a launch: each warp takes one run of rows, of one strip, of one entry. */
struct Division {
  int strips, runs, run_length;
  int left, top, bottom; /* where the strips and runs begin, and where the runs end */
  float time; /* in rows, at the full rate of a scheduler */

  __host__ __device__ size_t warps_an_entry () const
  {
    return size_t (strips) * runs;
  }
};

struct Task {
  unsigned index;
  int strip, entry;
  int first, end; /* rows */
};

inline __device__ Task
find_task (const Division &division)
{
  /* The shuffle tells the compiler that the whole warp agrees. */
  unsigned index = blockIdx.x * WARPS + __shfl_sync (ALL_LANES, threadIdx.x / WARP, 0);
  Task task = { index };

  task.strip = index % division.strips, index /= division.strips;
  task.first = division.top + index % division.runs * division.run_length;
  task.end = min (task.first + division.run_length, division.bottom);
  task.entry = index / division.runs;
  return task;
}

/* Each thread's input waits in shared memory, where it is copied AHEAD steps of the march before it
 * is due. Plain loads would hold registers meanwhile, so the compiler would issue them too late. */
template <typename Item, int ITEMS> struct Queue {
  static constexpr int SLOTS = 4, AHEAD = SLOTS - 1;
  unsigned requested;

  __device__ static Item *place (unsigned step, int item)
  {
    __shared__ Item slots[SLOTS][ITEMS][MARCHERS];
    return &slots[step % SLOTS][item][threadIdx.x];
  }

  /* Starts copy (item, to) for each item of a step. */
  template <typename Copy> __device__ __forceinline__ void request (Copy copy)
  {
#pragma unroll
    for (int item = 0; item < ITEMS; item++)
      copy (item, place (requested, item));
    __pipeline_commit ();
    requested++;
  }

  /* Waits for the oldest step, once AHEAD more have been requested. */
  __device__ __forceinline__ void await ()
  {
    __pipeline_wait_prior (AHEAD);
  }

  /* Its places are free until the next request. */
  __device__ __forceinline__ Item *oldest (int item)
  {
    return place (requested - 1 - AHEAD, item);
  }
};

/* Launching */

struct March {
  int strip_width;
  int lead_in; /* rows that a run reads beyond those that it writes */
  float stall; /* what a lone warp waits for each cycle that it issues; other warps can fill it */
  int resident = RESIDENT; /* blocks on a multiprocessor */
};

/* Cuts the rows of a box into the runs that finish soonest. Short runs repeat more work in their
 * lead-in, and long ones leave schedulers with no warp to issue from. */
inline Division
divide_work (const ImgExec *exec, const ImgSradGroup *group, const ImgSradBox &box, March march)
{
  int left = box.first[IMG_SRAD_X] / QUAD * QUAD, top = box.first[IMG_SRAD_Y];
  int rows = box.end[IMG_SRAD_Y] - top;
  Division best = { int (img_div_up (box.end[IMG_SRAD_X] - left, march.strip_width)), 1, rows, left,
    top, top + rows, INFINITY };
  size_t strips = size_t (best.strips) * group->entries;
  size_t schedulers = size_t (exec->multiprocessors) * WARPS;

  for (int load = 1; load <= 16; load++) {
    size_t length = img_div_up (rows, std::max<size_t> (load * schedulers / strips, 1));
    size_t runs = img_div_up (rows, length);
    size_t warps_each = img_div_up (strips * runs, schedulers);
    float time = (warps_each + march.stall * img_div_up (warps_each, march.resident)) *
        (length + march.lead_in);

    if (time < best.time)
      best.time = time, best.runs = int (runs), best.run_length = int (length);
  }
  return best;
}
