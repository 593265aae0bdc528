/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Surveying and sorting on the GPU. The pose stays in device memory from one kernel to the next,
 * and the radix sort is stable, so that sums are always made in the same order. */

#include "kernels/holography/wrp/sort.h"
#include "kernels/num/overlap.cuh"

#include <cub/block/block_reduce.cuh>
#include <cub/device/device_radix_sort.cuh>

#include <algorithm>

namespace
{

constexpr int THREADS = 256;
constexpr size_t MAX_SURVEY_BLOCKS = 512;

/* How the scratch memory is shared out. */
struct Scratch {
  ImgWrpBounds *block_bounds;
  cub::DoubleBuffer<uint32_t> cells, indices;
  void *radix;
  size_t radix_bytes = 0;
  ImgScratch parts;

  Scratch (void *base, size_t capacity) : parts{ static_cast<char *> (base) }
  {
    const auto take = [&] (size_t size) { return img_scratch_take (&parts, size); };

    block_bounds = static_cast<ImgWrpBounds *> (take (MAX_SURVEY_BLOCKS * sizeof *block_bounds));
    for (int i = 0; i < 2; i++) {
      cells.d_buffers[i] = static_cast<uint32_t *> (take (capacity * sizeof (uint32_t)));
      indices.d_buffers[i] = static_cast<uint32_t *> (take (capacity * sizeof (uint32_t)));
    }
    cub::DeviceRadixSort::SortPairs (nullptr, radix_bytes, cells, indices, (uint32_t) capacity);
    radix = take (radix_bytes);
  }
};

/* The union of the bounds of a block's threads; valid in its first thread. */
__device__ ImgWrpBounds
merge_block (const ImgWrpBounds &own)
{
  using Reduce = cub::BlockReduce<ImgWrpBounds, THREADS>;
  __shared__ Reduce::TempStorage storage;

  return Reduce (storage).Reduce (own, [] (ImgWrpBounds a, const ImgWrpBounds &b) {
    img_wrp_bounds_merge (&a, &b);
    return a;
  });
}

__global__ void
survey_points (const __grid_constant__ ImgWrpCloud cloud, const ImgWrpPose *__restrict__ pose,
    ImgWrpSurvey kind, ImgWrpBounds *block_bounds)
{
  await_turn ();
  ImgWrpBounds bounds = img_wrp_bounds_empty ();

  for (uint32_t i = blockIdx.x * THREADS + threadIdx.x; i < cloud.count; i += gridDim.x * THREADS)
    img_wrp_survey_point (&cloud, pose, kind, i, &bounds);
  bounds = merge_block (bounds);
  if (threadIdx.x == 0)
    block_bounds[blockIdx.x] = bounds;
}

__global__ void
finish_survey (const __grid_constant__ ImgWrpCloud cloud, ImgWrpSurvey kind,
    const ImgWrpBounds *block_bounds, int blocks, ImgWrpPose *pose)
{
  await_turn ();
  ImgWrpBounds bounds = img_wrp_bounds_empty ();

  for (int i = threadIdx.x; i < blocks; i += THREADS)
    img_wrp_bounds_merge (&bounds, &block_bounds[i]);
  bounds = merge_block (bounds);
  if (threadIdx.x == 0)
    img_wrp_survey_finish (&cloud, kind, &bounds, pose);
}

__global__ void
find_cells (const __grid_constant__ ImgWrpCloud cloud, const __grid_constant__ ImgWrpCanvas canvas,
    const ImgWrpPose *pose, uint32_t *cells, uint32_t *indices)
{
  await_turn ();
  const uint32_t i = blockIdx.x * THREADS + threadIdx.x, index = cloud.piece.first + i;

  if (index < cloud.piece.end) {
    cells[i] = img_wrp_cell (&cloud, pose, &canvas, index);
    indices[i] = index;
  }
}

__host__ __device__ uint32_t
search_blocks (const ImgWrpCanvas &canvas)
{
  return img_wrp_cells (&canvas) / THREADS + 1;
}

/* A thread of the first blocks finds where a cell starts. One of the others writes a spot. */
__global__ void
emit_spots (const __grid_constant__ ImgWrpCloud cloud, const __grid_constant__ ImgWrpCanvas canvas,
    const uint32_t *cells, const uint32_t *indices, const __grid_constant__ ImgWrpSorted sorted)
{
  await_turn ();
  const bool searches = blockIdx.x < search_blocks (canvas);
  const uint32_t i = (blockIdx.x - (searches ? 0 : search_blocks (canvas))) * THREADS + threadIdx.x;
  const uint32_t count = cloud.piece.end - cloud.piece.first;

  if (searches && i <= img_wrp_cells (&canvas)) {
    const uint32_t start = img_wrp_count_below (cells, count, i);

    sorted.starts[i] = start;
    if (i % img_wrp_plane_cells (&canvas) == 0)
      sorted.slab_starts[i / img_wrp_plane_cells (&canvas)] = start;
  }
  if (!searches && i < count && cells[i] < img_wrp_cells (&canvas))
    img_wrp_emit (&cloud, &canvas, &sorted, indices[i], cells[i], i);
}

__global__ void
number_keys (const uint32_t *keys, uint32_t count, uint32_t *copies, uint32_t *indices)
{
  const uint32_t i = blockIdx.x * THREADS + threadIdx.x;

  if (i < count) {
    copies[i] = keys[i];
    indices[i] = i;
  }
}

size_t
scratch_bytes (size_t capacity)
{
  return Scratch (nullptr, capacity).parts.used;
}

bool
survey (ImgExec *exec, const ImgWrpCloud *cloud, ImgWrpSurvey kind, const ImgWrpSorted *sorted)
{
  const Scratch scratch (sorted->scratch, sorted->capacity);
  const int blocks = std::min (img_div_up (cloud->count, THREADS), MAX_SURVEY_BLOCKS);

  chained (exec, survey_points, blocks, THREADS) (*cloud, sorted->pose, kind, scratch.block_bounds);
  chained (exec, finish_survey, 1, THREADS) (
      *cloud, kind, scratch.block_bounds, blocks, sorted->pose);
  return img_launched (exec, "finding the bounds of the points");
}

bool
sort (
    ImgExec *exec, const ImgWrpCloud *cloud, const ImgWrpCanvas *canvas, const ImgWrpSorted *sorted)
{
  Scratch scratch (sorted->scratch, sorted->capacity);
  const uint32_t cells = img_wrp_cells (canvas), count = cloud->piece.end - cloud->piece.first;
  const int key_bits = 32 - __builtin_clz (cells);
  const cudaStream_t stream = img_stream (exec);

  chained (exec, find_cells, img_div_up (count, THREADS), THREADS) (
      *cloud, *canvas, sorted->pose, scratch.cells.Current (), scratch.indices.Current ());
  const cudaError_t error = cub::DeviceRadixSort::SortPairs (scratch.radix, scratch.radix_bytes,
      scratch.cells, scratch.indices, count, 0, key_bits, stream);
  if (!img_cuda_check (exec, error, "sorting the points"))
    return false;

  chained (exec, emit_spots, search_blocks (*canvas) + img_div_up (count, THREADS), THREADS) (
      *cloud, *canvas, scratch.cells.Current (), scratch.indices.Current (), *sorted);
  return img_launched (exec, "placing the points");
}

const uint32_t *
order (ImgExec *exec, const uint32_t *keys, uint32_t count, void *memory, size_t capacity)
{
  Scratch scratch (memory, capacity);

  number_keys<<<img_div_up (count, THREADS), THREADS, 0, img_stream (exec)>>> (
      keys, count, scratch.cells.Current (), scratch.indices.Current ());
  const cudaError_t error = cub::DeviceRadixSort::SortPairs (scratch.radix, scratch.radix_bytes,
      scratch.cells, scratch.indices, count, 0, 32, img_stream (exec));
  return img_cuda_check (exec, error, "sorting by depth") ? scratch.indices.Current () : nullptr;
}

} // namespace

const ImgWrpSortTable img_wrp_sort_cuda = { scratch_bytes, survey, sort, order };
