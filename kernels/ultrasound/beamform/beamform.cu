/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Delay and sum on the GPU: chooses the path and its kernel, and runs the passes. */
#include "kernels/num/overlap.cuh"
#include "kernels/ultrasound/beamform/batch.h"
#include "kernels/ultrasound/beamform/bricks.h"
#include "kernels/ultrasound/beamform/sum.cuh"

#include <algorithm>

namespace
{

using namespace img_sum;

constexpr int WARPS_THAT_FILL_A_MULTIPROCESSOR = 32;
/* With fewer warps than this, they share their tiles' channels, as long as each keeps a round. */
constexpr int WARPS_THAT_KEEP_A_MULTIPROCESSOR_BUSY = 12;

/* The half-precision path takes each echo's whole path in single precision. Its positions stay
 * exact enough for this many samples, and its phase errs by up to 4e-4 after this many periods. */
constexpr double LONGEST_HALF_PATH = 4000;
constexpr double MOST_HALF_PERIODS = 500;

__global__ void
add_shares (const ImgComplex *partial, size_t shares, size_t voxels, ImgComplex *out)
{
  const size_t voxel = thread_index ();
  ImgComplex total = {};

  if (voxel >= voxels)
    return;
  for (size_t share = 0; share < shares; share++)
    total = img_add_scaled (total, 1, partial[(blockIdx.y * shares + share) * voxels + voxel]);
  out[blockIdx.y * voxels + voxel] = total;
}

__global__ void
amplify (const float *gains, size_t slice, size_t depth, size_t count, ImgComplex *out)
{
  const size_t i = thread_index ();

  if (i < count)
    out[i] = img_add_scaled ({}, gains[i / slice % depth], out[i]);
}

/* A block takes a tile. */
__global__ void
find_earliest (const __grid_constant__ ImgScene scene, const ImgWave wave)
{
  const ImgTile tile = img_scene_tile (&scene, blockIdx.x);
  const ImgVoxel voxel = img_scene_voxel (&scene, &tile, threadIdx.x);
  double soonest = INFINITY;
  int earliest = 0;

  for (int element = 0; element < scene.element_count; element++) {
    const double time =
        img_arrival_wavelet_time (&scene, scene.media_count, &wave, element, voxel.position);
    if (time < soonest) {
      soonest = time;
      earliest = element;
    }
  }
  if (voxel.exists)
    wave.earliest[voxel.index] = earliest;
}

/* A small image has too few tiles to fill the GPU. Its groups then run side by side, and if that is
 * not enough, so do parts of its channels. */
bool
spread_out (ImgExec *exec, ImgBeamformPlan *plan)
{
  const size_t warps =
      plan->scene.tile_count * img_div_up (plan->frames_per_pass, plan->group_frames);
  const size_t groups = img_div_up (plan->transmits_per_pass, plan->group);
  const size_t wanted =
      img_div_up (WARPS_THAT_FILL_A_MULTIPROCESSOR * exec->multiprocessors, warps);
  const size_t enough = WARPS_THAT_KEEP_A_MULTIPROCESSOR_BUSY * exec->multiprocessors;

  plan->shares = img_div_up (groups, img_div_up (groups, wanted));
  while (warps * plan->shares << plan->part_bits < enough && 2 << plan->part_bits <= WARPS &&
      2 * WARP << plan->part_bits <= plan->scene.channels)
    plan->part_bits++;
  if (plan->shares == 1)
    return true;
  plan->partial = static_cast<ImgComplex *> (img_alloc (exec, plan->shares * plan->frames_per_pass,
      plan->scene.voxels * sizeof (ImgComplex), "partial images"));
  return plan->partial != nullptr;
}

bool
suits_half_precision (const ImgScene &scene)
{
  double square = 0;

  for (int axis = 0; axis < 3; axis++) {
    const ImgGridAxis &grid = scene.grid[axis];
    const double first = grid.origin - img_vector_along (scene.probe_centre, axis);
    square += pow (fmax (fabs (first), fabs (first + (grid.size - 1) * grid.spacing)), 2);
  }
  const double longest = sqrt (square) + scene.probe_radius;
  return scene.method == IMG_METHOD_DAS && scene.traces.interpolation == IMG_INTERPOLATION_LINEAR &&
      longest <= LONGEST_HALF_PATH && longest * scene.traces.frequency <= MOST_HALF_PERIODS;
}

Kernel
choose_kernel (const ImgBeamformPlan &plan)
{
  const ImgScene &scene = plan.scene;
  const int members = plan.group * plan.group_frames;

  if (scene.traces.form == IMG_ENTRY_HALF)
    return half_brick_kernel (plan.group, plan.group_frames);
  if (plan.bricks.chunk)
    return float_brick_kernel (scene.method, members);
  return scene.method == IMG_METHOD_DAS ? tile_kernel (scene, members)
                                        : coherence_tile_kernel (scene, members);
}

/* A trace is a whole number of pieces. In fp16, a slope must stay under 8, and the demodulator may
 * treble a sample. */
bool
plan_half_precision (ImgExec *exec, ImgBeamformPlan *plan)
{
  ImgTraces *traces = &plan->scene.traces;

  traces->entries += traces->entries % 2;
  plan->scene.transmit_entries = traces->entries * traces->channels;
  return img_traces_scale (exec, traces, plan->frames, img_traces_are_rf (traces) ? 0 : 1);
}

/* From Hopper on, the bricks' set-up overlaps the tabulation. The two kernels must split a
 * multiprocessor's memory alike, or the bricks would crowd onto those that finish first. */
bool
plan_bricks (ImgExec *exec, ImgBeamformPlan *plan, int arch)
{
  img_bricks_plan (plan, arch);
  plan->overlaps = arch >= 900;
  return !plan->overlaps ||
      (img_traces_make_room_cuda (exec) &&
          img_cuda_check (exec,
              cudaFuncSetAttribute (choose_kernel (*plan),
                  cudaFuncAttributePreferredSharedMemoryCarveout, cudaSharedmemCarveoutMaxShared),
              "planning the sum"));
}

bool
plan_frame_by_frame (ImgExec *exec, ImgBeamformPlan *plan, int arch)
{
  const ImgEntryForm form = plan->scene.traces.form;
  const bool takes_bricks = img_bricks_suit (plan, form, arch);

  return (form != IMG_ENTRY_HALF || plan_half_precision (exec, plan)) &&
      img_beamform_plan_passes (exec, plan) && spread_out (exec, plan) &&
      (!takes_bricks || plan_bricks (exec, plan, arch)) && order_blocks (exec, plan);
}

ImgBeamformPlan *
create (ImgExec *exec, const ImgBeamformParams *params)
{
  const bool is_cubic = params->interpolation == IMG_INTERPOLATION_CUBIC;
  const bool is_das = params->method == IMG_METHOD_DAS;
  ImgBeamformPlan *plan = img_beamform_plan_scene (exec, params,
      { size_t (is_cubic ? LARGEST_CUBIC_GROUP : LARGEST_GROUP), size_t (is_das ? 1 : 2) });
  cudaFuncAttributes code;

  if (!plan ||
      !img_cuda_check (exec, cudaFuncGetAttributes (&code, add_shares), "planning the sum"))
    return nullptr;
  for (int t = 0; t < plan->transmits; t++)
    if (plan->host_waves[t].kind == IMG_WAVE_WAVELETS && !plan->host_waves[t].repeats)
      find_earliest<<<plan->scene.tile_count, IMG_TILE_VOXELS, 0, img_stream (exec)>>> (
          plan->scene, plan->host_waves[t]);

  const int arch = 10 * code.ptxVersion;
  if (params->precision == IMG_PRECISION_FAST && suits_half_precision (plan->scene) &&
      img_bricks_suit (plan, IMG_ENTRY_HALF, arch))
    plan->scene.traces.form = IMG_ENTRY_HALF;
  const bool made = img_launched (exec, "the search for transmit times") &&
      (!is_das || img_batch_create (exec, plan, params->precision, &plan->batch)) &&
      (plan->batch || plan_frame_by_frame (exec, plan, arch));
  return made ? plan : nullptr;
}

void
launch_sum (ImgExec *exec, const ImgBeamformPlan &plan, const ImgPass &pass, ImgComplex *out)
{
  const dim3 blocks (count_blocks (plan), img_div_up (pass.frames, plan.group_frames), plan.shares);
  const size_t bytes = std::max (
      plan.bricks.bytes, gathering_bytes (plan.group * plan.group_frames, plan.part_bits));
  const Job job = { pass, plan.group, plan.group_frames, plan.part_bits, plan.table, out,
    plan.bricks, plan.order };

  launch_early (exec, plan.overlaps, choose_kernel (plan), blocks, dim3 (WARP, WARPS), bytes,
      plan.scene, job);
}

bool
sum_frame_by_frame (
    ImgExec *exec, ImgBeamformPlan *plan, size_t frames, const void *in, ImgComplex *out)
{
  ImgScene &scene = plan->scene;
  const cudaStream_t stream = img_stream (exec);

  if (scene.traces.peaks.largest &&
      !img_peaks_find_cuda (exec, &scene.traces.peaks, frames, static_cast<const float *> (in)))
    return false;
  for (ImgPass pass = {}; img_beamform_next_pass (plan, frames, &pass);) {
    ImgComplex *volumes = out + pass.first_frame * scene.voxels;
    if (!img_traces_tabulate_cuda (exec, &scene.traces, in, &pass, plan->table))
      return false;
    launch_sum (exec, *plan, pass, plan->partial ? plan->partial : volumes);
    if (plan->partial && pass.first_transmit + pass.transmits == plan->transmits)
      add_shares<<<dim3 (img_div_up (scene.voxels, 256), pass.frames), 256, 0, stream>>> (
          plan->partial, plan->shares, scene.voxels, volumes);
  }
  return true;
}

bool
run (ImgExec *exec, ImgBeamformPlan *plan, size_t frames, const void *in, ImgComplex *out)
{
  const size_t depth = plan->scene.grid[2].size, count = frames * plan->scene.voxels;

  if (!(plan->batch ? img_batch_run (exec, plan->batch, frames, in, out)
                    : sum_frame_by_frame (exec, plan, frames, in, out)))
    return false;
  if (plan->gains)
    amplify<<<img_div_up (count, 256), 256, 0, img_stream (exec)>>> (
        plan->gains, plan->scene.voxels / depth, depth, count, out);
  return img_launched (exec, "delay and sum");
}

} /* namespace */

const ImgBeamformTable img_beamform_cuda = { create, run };
