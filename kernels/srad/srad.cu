/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* SRAD's conversions and measurements on the GPU. In each measurement, the last block to finish
 * draws the conclusion and clears the tally, so nothing waits for the host. */

#include "kernels/srad/srad_cuda.cuh"

#include <algorithm>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

namespace
{

constexpr int THREADS = 512;
constexpr int BLOCKS_EACH = 2; /* on a multiprocessor */
/* Samples that a lane has in flight. */
constexpr int PLAIN_READS = 16, STENCIL_READS = 4;

using Count = unsigned long long;

/* One entry's. */
struct Tally {
  unsigned finished; /* blocks */
  unsigned peak; /* the bits of a float that is not negative, which sort as it does */
  unsigned chosen; /* the bins that hold the median, so far */
  Count rank; /* of the median within them */
  Count bins[IMG_SRAD_BINS];
};

struct Sums {
  double values, squares;
};

__device__ Sums
operator+ (Sums a, Sums b)
{
  return { a.values + b.values, a.squares + b.squares };
}

struct Workspace {
  Tally *tallies;
  Sums *sums; /* one for each block */
};

/* Calls use (z, y, x, read (z, y, x)) for this thread's share of a box. A warp takes a piece of a
 * row at a time, and starts all of its reads before it uses one. */
template <int READS, typename Read, typename Use>
__device__ __forceinline__ void
for_each_sample (const ImgSradBox &box, Read read, Use use)
{
  unsigned pieces = img_div_up (box.end[IMG_SRAD_X] - box.first[IMG_SRAD_X], READS * WARP);
  unsigned height = box.end[IMG_SRAD_Y] - box.first[IMG_SRAD_Y];
  unsigned depth = box.end[IMG_SRAD_Z] - box.first[IMG_SRAD_Z];
  unsigned piece = (blockIdx.x * THREADS + threadIdx.x) / WARP, row = 0, plane = 0;

  for (;; piece += gridDim.x * (THREADS / WARP)) {
    row += piece / pieces, piece %= pieces;
    plane += row / height, row %= height;
    if (plane >= depth)
      return;

    int z = box.first[IMG_SRAD_Z] + plane, y = box.first[IMG_SRAD_Y] + row;
    int x = box.first[IMG_SRAD_X] + piece * READS * WARP + threadIdx.x % WARP;
    decltype (read (0, 0, 0)) values[READS];
#pragma unroll
    for (int i = 0; i < READS; i++)
      values[i] = read (z, y, min (x + i * WARP, box.end[IMG_SRAD_X] - 1));
#pragma unroll
    for (int i = 0; i < READS; i++)
      if (x + i * WARP < box.end[IMG_SRAD_X])
        use (z, y, x + i * WARP, values[i]);
  }
}

size_t
most_blocks (const ImgExec *exec)
{
  return size_t (exec->multiprocessors) * BLOCKS_EACH;
}

/* For for_each_sample(), with an entry for each blockIdx.y. */
dim3
blocks_for (const ImgExec *exec, const ImgSradGroup *group, const ImgSradBox &box, int reads)
{
  size_t pieces = img_div_up (box.end[IMG_SRAD_X] - box.first[IMG_SRAD_X], reads * WARP) *
      (box.end[IMG_SRAD_Y] - box.first[IMG_SRAD_Y]) * (box.end[IMG_SRAD_Z] - box.first[IMG_SRAD_Z]);
  size_t share = std::max<size_t> (most_blocks (exec) / group->entries, 1);

  return dim3 (unsigned (std::min (img_div_up (pieces, THREADS / WARP), share)), group->entries);
}

/* Whether all other blocks of this entry have finished. If so, what they wrote can be read. */
__device__ bool
is_last_block (Tally &tally)
{
  bool last = false;

  __syncthreads ();
  if (threadIdx.x == 0) {
    __threadfence ();
    last = atomicInc (&tally.finished, gridDim.x - 1) == gridDim.x - 1;
    __threadfence ();
  }
  return __syncthreads_or (last);
}

template <ImgSradFormat FORMAT>
__global__ void
__launch_bounds__ (THREADS, BLOCKS_EACH)
    decode_samples (ImgSradGroup group, ImgSradBuffers buffers, ImgSradFrame to, Tally *tallies)
{
  using Reduce = cub::BlockReduce<float, THREADS>;
  __shared__ typename Reduce::TempStorage storage;
  const ImgSradGrid &grid = group.grid;
  int entry = blockIdx.y;
  float peak = 0;

  await_previous_kernel ();
  for_each_sample<PLAIN_READS> (
      img_srad_whole (&grid),
      [&] (int z, int y, int x) {
        size_t row = (size_t (entry) * grid.depth + z) * grid.height + y;
        if constexpr (FORMAT == IMG_SRAD_GREY8)
          return (static_cast<const uint8_t *> (buffers.in) + y * buffers.in_stride)[x];
        else if constexpr (FORMAT == IMG_SRAD_COMPLEX)
          return (static_cast<const float2 *> (buffers.in) + row * grid.width)[x];
        else
          return (static_cast<const float *> (buffers.in) + row * grid.width)[x];
      },
      [&] (int z, int y, int x, auto sample) {
        float value;
        if constexpr (FORMAT == IMG_SRAD_GREY8)
          value = img_srad_from_grey (sample);
        else if constexpr (FORMAT == IMG_SRAD_COMPLEX)
          value = hypotf (sample.x, sample.y);
        else
          value = sample;
        if (FORMAT != IMG_SRAD_FLOAT)
          img_srad_row (to, &grid, entry, z, y)[x] = value;
        peak = fmaxf (peak, img_srad_finite_size (value));
      });

  Tally &tally = tallies[entry];
  peak = Reduce (storage).Reduce (peak, [] (float a, float b) { return fmaxf (a, b); });
  if (threadIdx.x == 0)
    atomicMax (&tally.peak, __float_as_uint (peak));
  if (is_last_block (tally) && threadIdx.x == 0)
    group.measures[entry] = img_srad_first_measures (__uint_as_float (atomicExch (&tally.peak, 0)));
}

__global__ void
__launch_bounds__ (THREADS, BLOCKS_EACH)
    encode_samples (ImgSradGrid grid, ImgSradFrame from, ImgSradBuffers buffers)
{
  await_previous_kernel ();
  for_each_sample<PLAIN_READS> (
      img_srad_whole (&grid),
      [&] (int, int y, int x) { return img_srad_row (from, &grid, 0, 0, y)[x]; },
      [&] (int, int y, int x, float value) {
        (static_cast<uint8_t *> (buffers.out) + y * buffers.out_stride)[x] =
            img_srad_to_grey (value);
      });
}

/* For a whole block: narrows the median down to one of the bins that a round has filled. */
__device__ void
choose_bin (Tally &tally, int round, uint32_t chosen, ImgSradFormat format, float *level)
{
  using Scan = cub::BlockScan<Count, THREADS, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ Scan::TempStorage storage;
  constexpr int EACH = IMG_SRAD_BINS / THREADS;
  Count *bins = tally.bins + threadIdx.x * EACH;
  Count counts[EACH], mine = 0, below, total, rank = tally.rank;

  for (int i = 0; i < EACH; i++)
    mine += counts[i] = __ldcg (bins + i);
  Scan (storage).ExclusiveSum (mine, below, total);
  if (round == 0)
    rank = (total - 1) / 2;
  if (total == 0 && threadIdx.x == 0)
    *level = 0, tally.chosen = 0;

  for (int i = 0; i < EACH; below += counts[i++]) {
    bins[i] = 0;
    if (rank < below || rank - below >= counts[i])
      continue;
    tally.chosen = chosen * IMG_SRAD_BINS + threadIdx.x * EACH + i;
    tally.rank = rank - below;
    if (round == IMG_SRAD_ROUNDS - 1)
      *level = img_srad_median_level (tally.chosen, format);
  }
}

template <bool VOLUME>
__global__ void
__launch_bounds__ (THREADS, BLOCKS_EACH) count_keys (
    ImgSradGroup group, ImgSradFrame frame, ImgSradBox region, int round, Tally *tallies)
{
  __shared__ unsigned bins[IMG_SRAD_BINS];
  const ImgSradGrid &grid = group.grid;
  int entry = blockIdx.y;
  Tally &tally = tallies[entry];

  for (int bin = threadIdx.x; bin < IMG_SRAD_BINS; bin += THREADS)
    bins[bin] = 0;
  __syncthreads ();
  await_previous_kernel ();

  float gain = group.measures[entry].gain, threshold = img_srad_threshold (group.format);
  uint32_t chosen = round > 0 ? tally.chosen : 0;
  for_each_sample<STENCIL_READS> (
      region,
      [&] (int z, int y, int x) {
        const float *at = img_srad_row (frame, &grid, entry, z, y) + x;
        float centre = img_srad_scale (*at, gain);
        ImgSradSurvey survey = {};
        auto along = [&] (int axis, int index, int size, ptrdiff_t step) {
          for (ptrdiff_t offset : { index > 0 ? -step : 0, index < size - 1 ? step : 0 })
            survey = img_srad_survey (
                survey, centre, img_srad_scale (at[offset], gain), grid.weight[axis], threshold);
        };

        along (IMG_SRAD_X, x, grid.width, 1);
        along (IMG_SRAD_Y, y, grid.height, frame.pitch);
        if (VOLUME)
          along (IMG_SRAD_Z, z, grid.depth, frame.pitch * grid.height);
        return img_srad_bin (img_srad_key (survey, centre, grid.total), round, chosen);
      },
      [&] (int, int, int, uint32_t bin) {
        if (bin < IMG_SRAD_BINS)
          atomicAdd (&bins[bin], 1);
      });

  __syncthreads ();
  for (int bin = threadIdx.x; bin < IMG_SRAD_BINS; bin += THREADS)
    if (bins[bin])
      atomicAdd (&tally.bins[bin], Count (bins[bin]));
  if (is_last_block (tally))
    choose_bin (tally, round, chosen, group.format, &group.measures[entry].level);
}

/* In float64 and in a fixed order: the variance is a small difference of these sums. */
__global__ void
__launch_bounds__ (THREADS, BLOCKS_EACH)
    sum_region (ImgSradGroup group, ImgSradFrame frame, ImgSradBox region, Workspace workspace)
{
  using Reduce = cub::BlockReduce<Sums, THREADS>;
  __shared__ Reduce::TempStorage storage;
  auto add = [] (Sums a, Sums b) { return a + b; };
  int entry = blockIdx.y;
  Sums sums = {}, *parts = workspace.sums + entry * gridDim.x;

  await_previous_kernel ();
  float gain = frame.scaled ? 1 : group.measures[entry].gain;
  for_each_sample<PLAIN_READS> (
      region,
      [&] (int z, int y, int x) { return img_srad_row (frame, &group.grid, entry, z, y)[x]; },
      [&] (int, int, int, float sample) {
        double value = img_srad_scale (sample, gain);
        sums = sums + Sums{ value, value * value };
      });
  sums = Reduce (storage).Reduce (sums, add);
  if (threadIdx.x == 0)
    parts[blockIdx.x] = sums;
  if (!is_last_block (workspace.tallies[entry]))
    return;

  sums = {};
  for (unsigned block = threadIdx.x; block < gridDim.x; block += THREADS)
    sums = sums + Sums{ __ldcg (&parts[block].values), __ldcg (&parts[block].squares) };
  sums = Reduce (storage).Reduce (sums, add);
  if (threadIdx.x == 0)
    group.measures[entry].level = img_srad_variance_level (sums.values, sums.squares, &region);
}

const Workspace &
workspace_of (const ImgSradGroup *group)
{
  return *static_cast<const Workspace *> (group->workspace);
}

void *
prepare (ImgExec *exec, const ImgSradGroup *group)
{
  const char *what = "speckle statistics";
  auto *workspace = static_cast<Workspace *> (img_alloc_host (exec, 1, sizeof (Workspace), what));
  if (!workspace)
    return nullptr;

  size_t blocks = std::max<size_t> (most_blocks (exec), group->entries);
  workspace->sums = static_cast<Sums *> (img_alloc (exec, blocks, sizeof (Sums), what));
  workspace->tallies =
      static_cast<Tally *> (img_alloc (exec, group->entries, sizeof (Tally), what));
  bool ready = workspace->sums && workspace->tallies &&
      img_zero (exec, workspace->tallies, group->entries * sizeof (Tally));
  return ready ? workspace : nullptr;
}

bool
decode (ImgExec *exec, const ImgSradGroup *group, const ImgSradBuffers *buffers, ImgSradFrame to)
{
  auto kernel = group->format == IMG_SRAD_GREY8 ? decode_samples<IMG_SRAD_GREY8>
      : group->format == IMG_SRAD_COMPLEX       ? decode_samples<IMG_SRAD_COMPLEX>
                                                : decode_samples<IMG_SRAD_FLOAT>;

  return launch (exec, "SRAD's input", kernel,
      blocks_for (exec, group, img_srad_whole (&group->grid), PLAIN_READS), THREADS, *group,
      *buffers, to, workspace_of (group).tallies);
}

bool
measure_median (
    ImgExec *exec, const ImgSradGroup *group, ImgSradFrame frame, const ImgSradBox *region)
{
  auto kernel = group->grid.depth > 1 ? count_keys<true> : count_keys<false>;

  for (int round = 0; round < IMG_SRAD_ROUNDS; round++)
    if (!launch (exec, "SRAD's median", kernel, blocks_for (exec, group, *region, STENCIL_READS),
            THREADS, *group, frame, *region, round, workspace_of (group).tallies))
      return false;
  return true;
}

bool
measure_variance (
    ImgExec *exec, const ImgSradGroup *group, ImgSradFrame frame, const ImgSradBox *region)
{
  return launch (exec, "SRAD's variance", sum_region,
      blocks_for (exec, group, *region, PLAIN_READS), THREADS, *group, frame, *region,
      workspace_of (group));
}

bool
encode (ImgExec *exec, const ImgSradGroup *group, ImgSradFrame from, const ImgSradBuffers *buffers)
{
  return launch (exec, "SRAD's output", encode_samples,
      blocks_for (exec, group, img_srad_whole (&group->grid), PLAIN_READS), THREADS, group->grid,
      from, *buffers);
}

ImgSradPlan *
create (ImgExec *exec, const ImgSradParams *params)
{
  static const ImgSradSteps steps = { prepare, decode, measure_median, measure_variance,
    img_srad_diffuse_cuda, encode };

  return img_srad_create (exec, params, &steps);
}

bool
copy_plane (ImgExec *exec, const ImgSradBuffers *plane, size_t row_bytes, size_t rows)
{
  return img_cuda_check (exec,
      cudaMemcpy2DAsync (plane->out, plane->out_stride, plane->in, plane->in_stride, row_bytes,
          rows, cudaMemcpyDeviceToDevice, img_stream (exec)),
      "the copy of a colour plane");
}

} // namespace

const ImgSradTable img_srad_cuda = { create, img_srad_run, copy_plane };
