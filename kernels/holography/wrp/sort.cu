/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Surveying and sorting on the GPU. The pose stays in device memory from one kernel to the next,
 * and the radix sort is stable, so that sums are always made in the same order. */

#include "kernels/holography/wrp/sort.cuh"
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
  ImgSortPairs pairs; /* of cells and indices */
  ImgScratch parts;

  Scratch (void *base, size_t capacity) : parts{ static_cast<char *> (base) }
  {
    const auto take = [&] (size_t size) { return img_scratch_take (&parts, size); };

    block_bounds = static_cast<ImgWrpBounds *> (take (MAX_SURVEY_BLOCKS * sizeof *block_bounds));
    for (int i = 0; i < 2; i++) {
      pairs.keys[i] = static_cast<uint32_t *> (take (capacity * sizeof (uint32_t)));
      pairs.values[i] = static_cast<uint32_t *> (take (capacity * sizeof (uint32_t)));
    }
    pairs.scratch_bytes = img_sort_scratch_bytes (capacity);
    pairs.scratch = take (pairs.scratch_bytes);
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

  chained (exec, find_cells, img_div_up (count, THREADS), THREADS) (
      *cloud, *canvas, sorted->pose, scratch.pairs.keys[0], scratch.pairs.values[0]);
  if (!img_sort_pairs (exec, &scratch.pairs, count, key_bits, "sorting the points"))
    return false;

  chained (exec, emit_spots, search_blocks (*canvas) + img_div_up (count, THREADS), THREADS) (
      *cloud, *canvas, scratch.pairs.keys[0], scratch.pairs.values[0], *sorted);
  return img_launched (exec, "placing the points");
}

const uint32_t *
order (ImgExec *exec, const uint32_t *keys, uint32_t count, void *memory, size_t capacity)
{
  Scratch scratch (memory, capacity);

  number_keys<<<img_div_up (count, THREADS), THREADS, 0, img_stream (exec)>>> (
      keys, count, scratch.pairs.keys[0], scratch.pairs.values[0]);
  return img_sort_pairs (exec, &scratch.pairs, count, 32, "sorting by depth")
      ? scratch.pairs.values[0]
      : nullptr;
}

} // namespace

size_t
img_sort_scratch_bytes (size_t capacity)
{
  cub::DoubleBuffer<uint32_t> keys, values;
  size_t bytes = 0;

  cub::DeviceRadixSort::SortPairs (nullptr, bytes, keys, values, uint32_t (capacity));
  return bytes;
}

bool
img_sort_pairs (ImgExec *exec, ImgSortPairs *pairs, uint32_t count, int bits, const char *what)
{
  cub::DoubleBuffer<uint32_t> keys (pairs->keys[0], pairs->keys[1]);
  cub::DoubleBuffer<uint32_t> values (pairs->values[0], pairs->values[1]);
  const cudaError_t error = cub::DeviceRadixSort::SortPairs (
      pairs->scratch, pairs->scratch_bytes, keys, values, count, 0, bits, img_stream (exec));

  *pairs = { { keys.Current (), keys.Alternate () }, { values.Current (), values.Alternate () },
    pairs->scratch, pairs->scratch_bytes };
  return img_cuda_check (exec, error, what);
}

const ImgWrpSortTable img_wrp_sort_cuda = { scratch_bytes, survey, sort, order };
