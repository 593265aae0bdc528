/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The vector operations on the GPU. One kernel leaves each block's inner products, and every block
 * of the next adds them up in the same order. */

#include "kernels/num/complex.cuh"
#include "kernels/num/solver/dots.cuh"

#include <algorithm>

namespace
{

constexpr size_t BLOCKS_TO_FILL = 8; /* for each multiprocessor */
constexpr const char *WHAT = "an iterative solver";

__global__ void
start_vectors (const ImgVectors v, const ImgComplex *b, size_t count, float lambda)
{
  const size_t i = thread_index (), index = blockIdx.y * v.length + i;

  if (i == 0)
    img_vectors_start_entry (&v, blockIdx.y, count, lambda);
  if (blockIdx.y < count && i < v.length)
    img_vectors_start_at (&v, index, img_load (b + index));
}

__device__ double
dot (float2 a, float2 b)
{
  return double{ a.x } * b.x + double{ a.y } * b.y;
}

__global__ void
measure_vectors (const ImgVectors v)
{
  await_turn ();
  const float lambda = v.states[blockIdx.y].lambda;
  if (!v.active[blockIdx.y])
    return;
  const auto *residuals = reinterpret_cast<const float2 *> (v.r + blockIdx.y * v.length);
  const auto *directions = reinterpret_cast<const float2 *> (v.p + blockIdx.y * v.length);
  auto *sums = reinterpret_cast<float2 *> (img_vectors_q (&v, blockIdx.y));

  ImgDots dots = {};
  for (size_t i = thread_index (); i < v.length; i += gridDim.x * BATCH_THREADS) {
    float2 r = residuals[i], p = directions[i], q = lambda * p;
#pragma unroll 8
    for (unsigned share = 0; share < v.shares; share++)
      q = q + sums[share * v.length + i];
    sums[i] = q;
    dots = img_dots_add (dots, { dot (r, r), dot (p, q), dot (r, q), dot (q, q) });
  }
  dots = sum_over_block (dots);
  if (threadIdx.x == 0)
    v.dots[blockIdx.y * gridDim.x + blockIdx.x] = dots;
}

/* An entry that has converged keeps its inner products, and so comes to the same verdict again. */
__global__ void
advance_vectors (const ImgVectors v, bool is_first)
{
  await_turn ();
  ImgSolverEntry &state = v.states[blockIdx.y];
  if (!state.exists)
    return;

  const ImgDots dots = sum_parts (v);
  const bool converged = img_cg_has_converged (dots, is_first ? dots.rr : state.first_rr);
  if (thread_index () == 0) {
    v.active[blockIdx.y] = !converged;
    if (is_first)
      state.first_rr = dots.rr;
  }
  if (converged)
    return;

  const ImgCgStep step = img_cg_step (dots);
  for (size_t i = thread_index (); i < v.length; i += gridDim.x * BATCH_THREADS)
    img_vectors_advance_at (&v, blockIdx.y, i, step);
}

__global__ void
normalise_vectors (const ImgVectors v)
{
  await_turn ();
  if (!v.active[blockIdx.y])
    return;

  const ImgDots dots = sum_parts (v);
  if (thread_index () < WARP)
    raise_to_warp_max (&img_vectors_problem (&v, blockIdx.y)->norm, img_power_norm (dots));
  for (size_t i = thread_index (); i < v.length; i += gridDim.x * BATCH_THREADS)
    img_vectors_normalise_at (&v, blockIdx.y, i, dots);
}

__global__ void
restart_vectors (const ImgVectors v)
{
  await_turn ();
  float peak = 0;

  if (!v.states[blockIdx.y].exists)
    return;
  if (thread_index () == 0)
    v.active[blockIdx.y] = true;
  for (size_t i = thread_index (); i < v.length; i += gridDim.x * BATCH_THREADS)
    peak = fmaxf (peak, img_vectors_restart_at (&v, blockIdx.y * v.length + i));
  raise_to_warp_max (&img_vectors_problem (&v, blockIdx.y)->peak, peak);
}

__global__ void
descend_vectors (const ImgVectors v)
{
  const float step = img_vectors_step_size (&v, blockIdx.y);
  const bool active = v.active[blockIdx.y];

  await_turn ();
  admit_next ();
  if (const size_t i = thread_index (); active && i < v.length)
    img_vectors_descend_at (&v, blockIdx.y, i, step);
}

unsigned
count_parts (const ImgExec *exec, size_t entries, size_t length)
{
  return std::min ({ img_div_up (length, BATCH_THREADS), size_t{ BATCH_THREADS },
      img_div_up (BLOCKS_TO_FILL * exec->multiprocessors, entries) });
}

bool
start (ImgExec *exec, const ImgVectors *v, const ImgComplex *b, size_t count, float lambda)
{
  start_vectors<<<batch_blocks (v->length, v->entries), BATCH_THREADS, 0, img_stream (exec)>>> (
      *v, b, count, lambda);
  return img_launched (exec, WHAT);
}

/* Launches a block for each part. */
template <auto KERNEL, typename... Arguments>
bool
in_parts (ImgQueue *queue, const ImgVectors *v, Arguments... arguments)
{
  return img_enqueue (
      queue, KERNEL, dim3 (v->parts, v->entries), BATCH_THREADS, 0, *v, arguments...);
}

bool
descend (ImgQueue *queue, const ImgVectors *v)
{
  return img_enqueue (
      queue, descend_vectors, batch_blocks (v->length, v->entries), BATCH_THREADS, 0, *v);
}

void *
record (ImgExec *exec, ImgSteps steps, void *data)
{
  cudaGraph_t graph;
  cudaGraphExec_t recording = nullptr;
  const auto destroy = [] (void *made) {
    cudaGraphExecDestroy (static_cast<cudaGraphExec_t> (made));
  };

  if (!img_cuda_check (exec, cudaGraphCreate (&graph, 0), WHAT))
    return nullptr;
  ImgQueue queue = { exec, graph };
  const bool made = steps (&queue, data) &&
      img_cuda_check (exec, cudaGraphInstantiateWithFlags (&recording, graph, 0), WHAT);
  cudaGraphDestroy (graph);
  return made && img_own (exec, recording, destroy) ? recording : nullptr;
}

bool
replay (ImgExec *exec, void *recording)
{
  return img_cuda_check (
      exec, cudaGraphLaunch (static_cast<cudaGraphExec_t> (recording), img_stream (exec)), WHAT);
}

} // namespace

const ImgVectorTable img_vectors_cuda = { count_parts, start, in_parts<measure_vectors>,
  in_parts<advance_vectors, bool>, in_parts<normalise_vectors>, in_parts<restart_vectors>, descend,
  record, replay };
