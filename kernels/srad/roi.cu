/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* SRAD's iterations over images on the GPU, when each takes its level from the one before.
 *
 * One cooperative launch runs a series of them. A warp works on a patch of 120 x 12 pixels in its
 * registers, and sums the result. At a barrier of the whole grid it learns the next level. If there
 * is a warp for every patch, the patches stay where they are and only their rims go through memory.
 * Otherwise each warp reads and writes several in turn. */

#include "kernels/srad/sums.cuh"

#include <cooperative_groups.h>

namespace
{

constexpr int MOST_WARPS = 16; /* in the one block of a multiprocessor */
/* The first and last lanes, one row above and two below are the halo. */
constexpr int WIDTH = (WARP - 2) * QUAD, HEIGHT = 12, ROWS = HEIGHT + 3;

/* The patches of one entry. */
struct Patches {
  unsigned across, count;
};

/* One lane's part of a patch. */
struct Patch {
  Quad rows[ROWS];
  int x, y; /* of rows[0] */

  __device__ void move_to (unsigned index, Patches patches)
  {
    x = index % patches.across * WIDTH + (int (threadIdx.x % WARP) - 1) * QUAD;
    y = index / patches.across * HEIGHT - 1;
  }

  __device__ static bool is_halo_lane ()
  {
    return (threadIdx.x + 1) % WARP < 2;
  }

  /* These are sets of rows: all that this lane answers for, and those that other warps read. */
  __device__ static unsigned owned ()
  {
    return is_halo_lane () ? 0 : ((1 << HEIGHT) - 1) << 1;
  }
  __device__ static unsigned rim ()
  {
    return owned () & ((threadIdx.x + 2) % WARP < 4 ? ~0u : 1 << 1 | 1 << 2 | 1 << HEIGHT);
  }

  __device__ unsigned inside (const ImgSradGrid &grid) const
  {
    return x >= 0 && x < grid.width ? Span (y, 0, grid.height).bits : 0;
  }

  /* Other blocks have written these rows, so the reads pass by the multiprocessor's cache. */
  __device__ __forceinline__ void load (
      ImgSradFrame frame, const ImgSradGrid &grid, int entry, unsigned wanted, float gain)
  {
    float *top = img_srad_row (frame, &grid, entry, 0, 0) + ptrdiff_t (frame.pitch) * y + x;
    unsigned row_bytes = frame.pitch * sizeof (float);

    wanted &= inside (grid);
    if (!frame.scaled)
      clear ();
    /* Only an iteration leaves the padding of rows fit to be read. */
    if (frame.scaled || grid.width % QUAD == 0) {
#pragma unroll
      for (int r = 0; r < ROWS; r++)
        if (wanted >> r & 1) {
          float4 read = __ldcg (reinterpret_cast<float4 *> (rows_below (top, r, row_bytes)));
          rows[r] = { read.x, read.y, read.z, read.w };
        }
    } else {
#pragma unroll
      for (int r = 0; r < ROWS; r++)
        for (int i = 0; i < QUAD; i++)
          if (wanted >> r & 1 && x + i < grid.width)
            rows[r].at[i] = __ldcg (rows_below (top, r, row_bytes) + i);
    }
    if (!frame.scaled)
      multiply ([&] (float value) { return img_srad_scale (value, gain); });
  }

  /* What lies outside the image is left over from other patches, and must not be scaled twice. */
  __device__ __forceinline__ void clear ()
  {
    multiply ([] (float) { return 0.0f; });
  }

  template <typename Scale> __device__ __forceinline__ void multiply (Scale scale)
  {
#pragma unroll
    for (Quad &row : rows)
      for (float &value : row.at)
        value = scale (value);
  }

  __device__ __forceinline__ void store (
      ImgSradFrame frame, const ImgSradGrid &grid, int entry, unsigned wanted, float inverse_gain)
  {
    float *top = img_srad_row (frame, &grid, entry, 0, 0) + ptrdiff_t (frame.pitch) * y + x;
    unsigned row_bytes = frame.pitch * sizeof (float);

    wanted &= inside (grid);
    if (!frame.scaled)
      multiply ([&] (float value) { return value * inverse_gain; });
    if (is_aligned (frame)) {
#pragma unroll
      for (int r = 1; r <= HEIGHT; r++)
        if (wanted >> r & 1)
          *reinterpret_cast<Quad *> (rows_below (top, r, row_bytes)) = rows[r];
    } else {
#pragma unroll
      for (int r = 1; r <= HEIGHT; r++)
        for (int i = 0; i < QUAD; i++)
          if (wanted >> r & 1 && x + i < grid.width)
            rows_below (top, r, row_bytes)[i] = rows[r].at[i];
    }
    if (!frame.scaled)
      clear ();
  }

  template <ImgSradCoefficient COEFFICIENT, bool GAPS>
  __device__ __forceinline__ void iterate (const ImgSradGrid &grid, ImgSradRule rule)
  {
    Stage<COEFFICIENT> stage = { rule };
    float weights[QUAD + 1];

#pragma unroll
    for (int i = 0; i <= QUAD; i++)
      weights[i] = x + i > 0 && x + i < grid.width ? grid.weight[IMG_SRAD_X] : 0;
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
      Quad row = rows[r];

      stage.advance (
          row, weights, grid.total, unsigned (y + r - 1) < unsigned (grid.height - 1), GAPS);
      if (r > 2)
        rows[r - 2] = row;
    }
  }

  __device__ __forceinline__ void add_to (Sums &sums, const ImgSradBox &region, bool gaps) const
  {
    Span columns (x, region, IMG_SRAD_X), lines (y, region, IMG_SRAD_Y);

    if (is_halo_lane () || columns.bits % (1 << QUAD) == 0)
      return;
#pragma unroll
    for (int r = 1; r <= HEIGHT; r++)
      if (lines.has (r))
        add_quad (sums, rows[r], columns, gaps);
  }
};

/* For a whole block. If each warp read the totals, they would queue for the same few lines. */
__device__ __forceinline__ float
share_level (const Sums *totals, const ImgSradBox &region, bool gaps)
{
  __shared__ float shared;

  if (threadIdx.x < WARP) {
    float level = level_of_blocks (totals, region, gaps);
    if (threadIdx.x == 0)
      shared = level;
  }
  __syncthreads ();
  return shared;
}

template <ImgSradCoefficient COEFFICIENT, bool GAPS>
__device__ __forceinline__ void
run_series (const ImgSradGrid &grid, const ImgSradSeries &series, Patches patches, int entry,
    ImgSradMeasures measures, Sums *all_totals)
{
  unsigned warps = gridDim.x * (blockDim.x / WARP);
  /* The shuffle tells the compiler that the whole warp agrees. */
  unsigned warp = __shfl_sync (ALL_LANES, (blockIdx.x * blockDim.x + threadIdx.x) / WARP, 0);
  bool stays = patches.count <= warps;
  Patch patch = {};
  auto totals = [&] (int i) { return all_totals + (i % 2 * gridDim.y + blockIdx.y) * gridDim.x; };

  for (int i = 0;; i++) {
    ImgSradPass pass = img_srad_series_pass (&series, i);
    bool last = i == series.iterations - 1;
    Sums sums = {};

    /* A warp too many takes an empty patch, beyond the image. */
    for (unsigned index = warp; index == warp || index < patches.count; index += warps) {
      /* Turning back finds the latest patches still in the cache. */
      patch.move_to (stays || i % 2 ? index : patches.count - 1 - index, patches);
      patch.load (pass.from, grid, entry, stays && i > 0 ? ~patch.owned () : ~0u, measures.gain);
      if (i > 0 && index == warp)
        measures.level = share_level (totals (i - 1), series.region, GAPS);
      patch.iterate<COEFFICIENT, GAPS> (grid, img_srad_rule (&pass, 0, measures.level));
      patch.add_to (sums, series.region, GAPS);
      patch.store (pass.to, grid, entry, stays && !last ? patch.rim () : patch.owned (),
          measures.inverse_gain);
    }
    if (last)
      return;
    store_block_total (sums, totals (i) + blockIdx.x, GAPS);
    cooperative_groups::this_grid ().sync ();
  }
}

/* The first level has been measured. */
template <ImgSradCoefficient COEFFICIENT>
__global__ void
__launch_bounds__ (MOST_WARPS *WARP, 1) track_images (const ImgSradGroup group,
    const ImgSradSeries series, const Patches patches, int first_entry, Sums *totals)
{
  int entry = first_entry + blockIdx.y;
  ImgSradMeasures measures = group.measures[entry];

  if (measures.gaps)
    run_series<COEFFICIENT, true> (group.grid, series, patches, entry, measures, totals);
  else
    run_series<COEFFICIENT, false> (group.grid, series, patches, entry, measures, totals);
}

/* For no more entries than there are multiprocessors. */
bool
launch_entries (
    ImgExec *exec, const ImgSradGroup *group, const ImgSradSeries *series, int first, int entries)
{
  size_t across = img_div_up (group->grid.width, WIDTH);
  Patches patches = { unsigned (across),
    unsigned (across * img_div_up (group->grid.height, HEIGHT)) };
  size_t share = exec->multiprocessors / entries;
  /* The same number for each of the four schedulers. */
  size_t warps = std::min<size_t> (img_round_up (img_div_up (patches.count, share), 4), MOST_WARPS);
  size_t blocks = std::min (img_div_up (patches.count, warps), share);
  auto kernel = series->pass.coefficient == IMG_SRAD_RATIONAL ? track_images<IMG_SRAD_RATIONAL>
                                                              : track_images<IMG_SRAD_EXPONENTIAL>;
  cudaLaunchAttribute together = { cudaLaunchAttributeCooperative };
  together.val.cooperative = 1;
  cudaLaunchConfig_t config = { dim3 (unsigned (blocks), entries), dim3 (unsigned (warps * WARP)),
    0, img_stream (exec), &together, 1 };

  return img_cuda_check (exec,
      cudaLaunchKernelEx (
          &config, kernel, *group, *series, patches, first, workspace_of (group).sums),
      "SRAD's iterations");
}

} // namespace

bool
img_srad_track_cuda (ImgExec *exec, const ImgSradGroup *group, const ImgSradSeries *series)
{
  if (group->grid.depth > 1)
    return img_srad_track_volume_cuda (exec, group, series);
  if (!img_srad_measure_variance_cuda (exec, group, series->pass.from, &series->region))
    return false;
  for (int first = 0; first < group->entries; first += exec->multiprocessors)
    if (!launch_entries (
            exec, group, series, first, std::min (group->entries - first, exec->multiprocessors)))
      return false;
  return true;
}
