/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* SRAD's iterations on the GPU, when each takes its level from the one before.
 *
 * Images that fit in the chip's registers stay there through a whole series, a patch of 120 x 12
 * pixels in each warp. One barrier of the grid an iteration passes on the sums of the region and
 * the rims of the patches. Larger images, and volumes, stream through memory in passes. */

#include "kernels/image/srad/sums.cuh"

#include <cooperative_groups.h>

namespace
{

constexpr int MOST_WARPS = 16; /* in the one block of a multiprocessor */
/* The first and last lanes, one row above and two below are the halo. */
constexpr int WIDTH = (WARP - 2) * QUAD, HEIGHT = 12, ROWS = HEIGHT + 3;

/* One lane's part of a patch. A warp too many has one beyond the image. */
struct Patch {
  const ImgSradGrid &grid;
  int x, y; /* of rows[0] */
  /* Sets of rows: those in the image, those that this lane answers for, and those of them that
   * other warps read. */
  unsigned inside, owned, rim;
  Quad rows[ROWS] = {};

  __device__ __forceinline__ explicit Patch (const ImgSradGrid &grid) : grid (grid)
  {
    /* The shuffle tells the compiler that the whole warp agrees. */
    unsigned index = __shfl_sync (ALL_LANES, (blockIdx.x * blockDim.x + threadIdx.x) / WARP, 0);
    unsigned across = (grid.width - 1) / WIDTH + 1;
    int lane = threadIdx.x % WARP;

    x = index % across * WIDTH + (lane - 1) * QUAD;
    y = index / across * HEIGHT - 1;
    inside = x >= 0 && x < grid.width ? Span (y, 0, grid.height).bits : 0;
    owned = lane > 0 && lane < WARP - 1 ? inside & Span (0, 1, HEIGHT + 1).bits : 0;
    rim = lane == 1 || lane == WARP - 2 ? owned : owned & (1 << 1 | 1 << 2 | 1 << HEIGHT);
  }

  /* Calls use (row, its place in the frame) for each of a set of rows. */
  template <typename Use>
  __device__ __forceinline__ void for_rows (ImgSradFrame frame, unsigned wanted, Use use)
  {
    float *at = img_srad_row (frame, &grid, blockIdx.y, 0, 0) + ptrdiff_t (frame.pitch) * y + x;

#pragma unroll
    for (int r = 0; r < ROWS; r++, at += frame.pitch)
      if (wanted >> r & 1)
        use (rows[r], at);
  }

  /* Other blocks write these rows, so the reads pass by the multiprocessor's cache. */
  __device__ __forceinline__ void read_quads (ImgSradFrame frame, unsigned wanted)
  {
    for_rows (frame, wanted, [] (Quad &row, float *at) {
      float4 read = __ldcg (reinterpret_cast<float4 *> (at));
      row = { read.x, read.y, read.z, read.w };
    });
  }

  __device__ __forceinline__ void write_quads (ImgSradFrame frame, unsigned wanted)
  {
    for_rows (frame, wanted, [] (Quad &row, float *at) { *reinterpret_cast<Quad *> (at) = row; });
  }

  __device__ __forceinline__ void load (ImgSradFrame frame, float gain)
  {
    if (grid.width % QUAD == 0)
      read_quads (frame, inside);
    else
      for_rows (frame, inside, [&] (Quad &row, float *at) {
        for (int i = 0; i < QUAD; i++)
          row.at[i] = x + i < grid.width ? __ldcg (at + i) : 0;
      });
#pragma unroll
    for (Quad &row : rows)
      for (float &value : row.at)
        value = img_srad_scale (value, frame.scaled ? 1 : gain);
  }

  __device__ __forceinline__ void store (ImgSradFrame frame, float inverse_gain)
  {
#pragma unroll
    for (Quad &row : rows)
      for (float &value : row.at)
        value *= frame.scaled ? 1 : inverse_gain;
    if (is_aligned (frame))
      write_quads (frame, owned);
    else
      for_rows (frame, owned, [&] (Quad &row, float *at) {
        for (int i = 0; i < QUAD; i++)
          if (x + i < grid.width)
            at[i] = row.at[i];
      });
  }

  template <ImgSradCoefficient COEFFICIENT>
  __device__ __forceinline__ void iterate (ImgSradRule rule, bool gaps)
  {
    Stage<COEFFICIENT> stage = {};
    float weights[QUAD + 1];

    stage.set_rule (rule, grid);
#pragma unroll
    for (int i = 0; i <= QUAD; i++)
      weights[i] = x + i > 0 && x + i < grid.width ? grid.weight[IMG_SRAD_X] : 0;
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
      Quad row = rows[r];

      stage.advance (row, weights, unsigned (y + r - 1) < grid.height - 1u, gaps);
      if (r > 2)
        rows[r - 2] = row;
    }
  }

  /* Each column is summed in float32 about one of its own samples, so that what rounds is the
   * spread and not the mean, and goes on in float64. */
  __device__ __forceinline__ Sums sum_about_pivots (Span columns, Span lines) const
  {
    Quad pivots = rows[1], values = {}, squares = {};
    double count = __popc (lines.bits);
    Sums sums = {};

    if (!lines.has (1))
#pragma unroll
      for (int r = 2; r <= HEIGHT; r++)
        if (lines.has (r))
          pivots = rows[r];
#pragma unroll
    for (int r = 2; r <= HEIGHT; r++)
      if (lines.has (r))
        for (int i = 0; i < QUAD; i++) {
          float rise = rows[r].at[i] - pivots.at[i];
          values.at[i] += rise;
          squares.at[i] = fmaf (rise, rise, squares.at[i]);
        }
#pragma unroll
    for (int i = 0; i < QUAD; i++) {
      double pivot = pivots.at[i], rises = values.at[i], sum = count * pivot + rises;

      if (columns.has (i))
        sums = sums + Sums{ sum, pivot * (sum + rises) + squares.at[i] };
    }
    return sums;
  }

  __device__ __forceinline__ Sums sum (const ImgSradBox &region, bool gaps) const
  {
    Span columns (x, region.first[IMG_SRAD_X], owned ? region.end[IMG_SRAD_X] : 0);
    Span lines (
        y, max (region.first[IMG_SRAD_Y], y + 1), min (region.end[IMG_SRAD_Y], y + 1 + HEIGHT));
    Sums sums = {};

    if (!gaps)
      return lines.bits ? sum_about_pivots (columns, lines) : sums;
#pragma unroll
    for (int r = 1; r <= HEIGHT; r++)
      if (lines.has (r))
        add_quad (sums, rows[r], columns, true);
    return sums;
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
run_series (Patch &patch, const ImgSradSeries &series, Sums *all_totals)
{
  ImgSradFrame rims = series.even;

  for (int i = 0;; i++) {
    /* Totals, like rims, alternate between two places, as a block may be an iteration ahead. */
    Sums *totals = all_totals + (i % 2 * gridDim.y + blockIdx.y) * gridDim.x;
    Sums sums = block_total (patch.sum (series.region, GAPS), GAPS);

    if (threadIdx.x == 0)
      totals[blockIdx.x] = sums;
    cooperative_groups::this_grid ().sync ();
    patch.read_quads (rims, i > 0 ? patch.inside & ~patch.owned : 0);
    float level = share_level (totals, series.region, GAPS);
    patch.iterate<COEFFICIENT> (img_srad_rule (&series.pass, 0, level), GAPS);
    if (i == series.iterations - 1)
      return;
    rims.data = img_srad_series_pass (&series, i).to.data;
    patch.write_quads (rims, patch.rim);
  }
}

/* blockIdx.y is the entry. */
template <ImgSradCoefficient COEFFICIENT>
__global__ void
__launch_bounds__ (MOST_WARPS *WARP, 1)
    track_on_chip (const ImgSradGroup group, const ImgSradSeries series, Sums *totals)
{
  ImgSradMeasures measures = group.measures[blockIdx.y];
  Patch patch (group.grid);

  patch.load (img_srad_source (series.pass.from, &measures), measures.gain);
  if (measures.gaps)
    run_series<COEFFICIENT, true> (patch, series, totals);
  else
    run_series<COEFFICIENT, false> (patch, series, totals);
  patch.store (series.pass.to, measures.inverse_gain);
}

size_t
count_patches (const ImgSradGrid &grid)
{
  return img_div_up (grid.width, WIDTH) * img_div_up (grid.height, HEIGHT);
}

bool
fits_on_chip (const ImgExec *exec, const ImgSradGroup *group)
{
  return workspace_of (group).cooperates &&
      count_patches (group->grid) <= size_t (exec->multiprocessors / group->entries) * MOST_WARPS;
}

} // namespace

bool
img_srad_check_cooperation_cuda (ImgExec *exec, bool *cooperates)
{
  *cooperates = true;
  for (auto kernel : { track_on_chip<IMG_SRAD_RATIONAL>, track_on_chip<IMG_SRAD_EXPONENTIAL> }) {
    int blocks;

    if (!img_cooperating_blocks (exec, kernel, MOST_WARPS * WARP, 0, &blocks))
      return false;
    *cooperates &= blocks > 0;
  }
  return true;
}

int
img_srad_fused_in_series_cuda (
    const ImgExec *exec, const ImgSradGroup *group, const ImgSradBox *region)
{
  return group->grid.depth > 1 || fits_on_chip (exec, group)
      ? 1
      : img_srad_fused_in_image_series_cuda (exec, group, region);
}

bool
img_srad_track_cuda (ImgExec *exec, const ImgSradGroup *group, const ImgSradSeries *series)
{
  if (group->grid.depth > 1)
    return img_srad_track_volume_cuda (exec, group, series);
  if (!fits_on_chip (exec, group))
    return img_srad_track_image_cuda (exec, group, series);

  size_t patches = count_patches (group->grid), share = exec->multiprocessors / group->entries;
  /* The same number for each of the four schedulers. */
  size_t warps = img_round_up (img_div_up (patches, share), 4);
  auto kernel = series->pass.coefficient == IMG_SRAD_RATIONAL ? track_on_chip<IMG_SRAD_RATIONAL>
                                                              : track_on_chip<IMG_SRAD_EXPONENTIAL>;
  const dim3 blocks (unsigned (img_div_up (patches, warps)), group->entries);
  cudaError_t error = img_launch_cooperatively (
      exec, kernel, blocks, unsigned (warps * WARP), 0, *group, *series, workspace_of (group).sums);
  if (error != cudaErrorCooperativeLaunchTooLarge)
    return img_cuda_check (exec, error, "SRAD's iterations");

  /* This process has the use of only some multiprocessors, as under MPS. */
  (void) cudaGetLastError ();
  static_cast<Workspace *> (group->workspace)->cooperates = false;
  return img_srad_track_image_cuda (exec, group, series);
}
