/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The fit's steps on the GPU. The brightness and the cuts are found and used there. */

#include "kernels/holography/slm/fused.h"
#include "kernels/num/overlap.cuh"
#include "kernels/num/reduce.cuh"

namespace
{

constexpr int THREADS = 256, CELL_THREADS = 512, JUDGE_THREADS = 512;
constexpr int LOADS = 4; /* that a thread has in flight */

/* A block takes a cell of one colour, and each of its warps a row at a time. */
__global__ void
__launch_bounds__ (CELL_THREADS) measure_cells (ImgSlmPlane first)
{
  __shared__ uint32_t bins[IMG_METER_BINS];
  await_turn ();
  const int width = first.size[IMG_X], height = first.size[IMG_Y];
  const int left = img_slm_cell_edge (width, blockIdx.x);
  const int right = img_slm_cell_edge (width, blockIdx.x + 1);
  const int top = img_slm_cell_edge (height, blockIdx.y);
  const int bottom = img_slm_cell_edge (height, blockIdx.y + 1);
  ImgSlmCell cell = {};
  float peak = 0;

  for (int bin = threadIdx.x; bin < IMG_METER_BINS; bin += CELL_THREADS)
    bins[bin] = 0;
  __syncthreads ();

  for (int y = top + threadIdx.x / WARP; y < bottom; y += CELL_THREADS / WARP) {
    const ImgComplex *row = first.field + img_slm_index (&first, 0, blockIdx.z * height + y);

    for (int x = left + threadIdx.x % WARP; x < right; x += LOADS * WARP) {
      ImgComplex values[LOADS];
#pragma unroll
      for (int i = 0; i < LOADS; i++)
        values[i] = img_slm_sample (row, min (x + i * WARP, right - 1));
#pragma unroll
      for (int i = 0; i < LOADS; i++) {
        if (x + i * WARP >= right)
          break;
        const float magnitude = img_slm_polar (values[i]).magnitude;
        atomicAdd (&bins[__float_as_uint (magnitude) >> IMG_METER_SHIFT], 1u);
        peak = fmaxf (peak, magnitude);
        cell.light += magnitude;
        cell.sum = img_add_scaled (cell.sum, 1, values[i]);
      }
    }
  }

  /* The barriers in these also complete the bins. */
  cell.light = block_reduce (cell.light, Add ());
  cell.sum.re = block_reduce (cell.sum.re, Add ());
  cell.sum.im = block_reduce (cell.sum.im, Add ());
  if (threadIdx.x == 0)
    first.scene->cells[blockIdx.z * IMG_SLM_CELLS + blockIdx.y * IMG_SLM_THUMBNAIL + blockIdx.x] =
        cell;
  peak = warp_max (peak);
  if (threadIdx.x % WARP == 0)
    atomicMax (&first.scene->peak, __float_as_uint (peak));
  for (int bin = threadIdx.x; bin < IMG_METER_BINS; bin += CELL_THREADS)
    if (bins[bin] != 0)
      atomicAdd (&first.scene->bins[bin], bins[bin]);
}

/* One thread judges, so the others bring the scene near to it. They also clear the bins. */
__global__ void
__launch_bounds__ (JUDGE_THREADS) judge_scene (ImgSlmPlane first, int colors, ImgSlmOptions options)
{
  constexpr int WORDS = sizeof (ImgSlmScene) / sizeof (uint32_t);
  static_assert (offsetof (ImgSlmScene, bins) == 0);
  __shared__ ImgSlmScene scene;
  await_turn ();
  auto *far = reinterpret_cast<uint32_t *> (first.scene);
  auto *near = reinterpret_cast<uint32_t *> (&scene);

#pragma unroll
  for (int word = 0; word < WORDS; word += JUDGE_THREADS)
    if (word + threadIdx.x < WORDS)
      near[word + threadIdx.x] = far[word + threadIdx.x];
  __syncthreads ();
  first.scene = &scene;
  if (threadIdx.x == 0)
    img_slm_judge (&first, colors, &options);
  __syncthreads ();
  for (int word = threadIdx.x; word < WORDS; word += JUDGE_THREADS)
    far[word] = word < IMG_METER_BINS ? 0 : near[word];
}

__global__ void
start_phases (ImgSlmPlane plane)
{
  const int x = blockIdx.x * THREADS + threadIdx.x;
  const ImgSlmStart start = img_slm_start_of (&plane);

  if (x < plane.size[IMG_X])
    img_slm_start (&plane, &start, x, blockIdx.y);
}

__global__ void
update_phases (ImgSlmPlane plane, float momentum)
{
  const int x = blockIdx.x * THREADS + threadIdx.x;

  if (x < plane.size[IMG_X])
    img_slm_update (&plane, img_slm_index (&plane, x, blockIdx.y), momentum);
}

dim3
blocks_for (const ImgSlmPlane *plane)
{
  return dim3 (img_div_up (plane->size[IMG_X], THREADS), plane->size[IMG_Y]);
}

bool
judge (ImgExec *exec, const ImgSlmPlane *first, int colors, const ImgSlmOptions *options)
{
  const dim3 cells (IMG_SLM_THUMBNAIL, IMG_SLM_THUMBNAIL, colors);

  chained (exec, measure_cells, cells, CELL_THREADS) (*first);
  chained (exec, judge_scene, 1, JUDGE_THREADS) (*first, colors, *options);
  return img_launched (exec, "measuring an optical field");
}

bool
start (ImgExec *exec, const ImgSlmPlane *plane)
{
  start_phases<<<blocks_for (plane), THREADS, 0, img_stream (exec)>>> (*plane);
  return img_launched (exec, "starting a hologram's phases");
}

bool
update (ImgExec *exec, const ImgSlmPlane *plane, float momentum)
{
  update_phases<<<blocks_for (plane), THREADS, 0, img_stream (exec)>>> (*plane, momentum);
  return img_launched (exec, "optimising a hologram");
}

} // namespace

const ImgSlmFitTable img_slm_fit_cuda = { judge, start, update, img_slm_fused_run };
