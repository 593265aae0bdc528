/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* DPAD on the GPU. Threads march along the slowest axis, each with two columns, and pool windows
 * along x by shuffles and along the march in registers. In an image each warp has a strip of its
 * own; in a volume the warps of a block are the rows of a tile, and meet in shared memory.
 *
 * In an entry with gaps, what lies outside is read as one more gap. In any other it is read as 0
 * and has weight 0, which takes far less arithmetic. `gaps` is always a constant. */

#include "kernels/image/srad/dpad.h"
#include "kernels/image/srad/median.cuh"

namespace
{

constexpr int PAIR = 2, WARPS = THREADS / WARP;
/* An iteration reaches this far back and forwards. Along x that is one lane, and two. */
constexpr int BACK = IMG_DPAD_RADIUS, FORWARD = IMG_DPAD_RADIUS + 1;
constexpr int TILE_WIDTH = (WARP - 3) * PAIR, TILE_HEIGHT = WARPS - BACK - FORWARD;

/* A box, cut into tiles across the march and runs along it. */
struct Tiling {
  ImgSradBox box;
  int tiles_x, tiles_y, run_length;
};

/* A thread's two columns, and the slices of them that it answers for. */
template <bool VOLUME> struct Track {
  static constexpr int ALONG = VOLUME ? IMG_SRAD_Z : IMG_SRAD_Y;
  int x, y = 0, first, end;
  bool inside[PAIR], owned[PAIR];

  __device__ Track (const Tiling &tiling, const ImgSradGrid &grid)
  {
    const ImgSradBox &box = tiling.box;
    /* The shuffle tells the compiler that the whole warp agrees. */
    int warp = __shfl_sync (ALL_LANES, threadIdx.x / WARP, 0);
    int offset = int (threadIdx.x % WARP) * PAIR - BACK;
    unsigned index = VOLUME ? blockIdx.x : blockIdx.x * WARPS + warp;
    bool row_owned = true;

    x = box.first[IMG_SRAD_X] + index % tiling.tiles_x * TILE_WIDTH + offset;
    index /= tiling.tiles_x;
    if (VOLUME) {
      y = box.first[IMG_SRAD_Y] + index % tiling.tiles_y * TILE_HEIGHT + warp - BACK;
      index /= tiling.tiles_y;
      row_owned = unsigned (warp - BACK) < TILE_HEIGHT && y < box.end[IMG_SRAD_Y];
    }
    first = box.first[ALONG] + index * tiling.run_length;
    end = min (first + tiling.run_length, box.end[ALONG]);
    for (int i = 0; i < PAIR; i++) {
      inside[i] = unsigned (x + i) < unsigned (grid.width) && unsigned (y) < unsigned (grid.height);
      owned[i] = row_owned && unsigned (offset) < TILE_WIDTH && x + i < box.end[IMG_SRAD_X];
    }
  }
};

/* A track's place in a frame, one slice after another. */
struct Cursor {
  float *at;
  ptrdiff_t step;

  template <bool VOLUME>
  __device__ Cursor (
      const Track<VOLUME> &track, ImgSradFrame frame, const ImgSradGrid &grid, int slice)
      : step (frame.pitch * (VOLUME ? grid.height : 1))
  {
    at = img_srad_row (frame, &grid, blockIdx.y, 0, 0) + slice * step +
        track.y * ptrdiff_t (frame.pitch) + track.x;
  }

  __device__ float *next ()
  {
    at += step;
    return at - step;
  }
};

/* Joins a line of windows at one position along an axis. */
struct Pooler {
  bool gaps;
  float tap, shares[IMG_DPAD_WIDTH];

  __device__ __forceinline__ Pooler (bool gaps, float tap, int position, int size)
      : gaps (gaps), tap (tap)
  {
    move (position, size);
  }

  __device__ __forceinline__ void move (int position, int size)
  {
    float total = 0;

#pragma unroll
    for (int k = -IMG_DPAD_RADIUS; k <= IMG_DPAD_RADIUS; k++)
      total += shares[IMG_DPAD_RADIUS + k] = k == 0   ? 1
          : unsigned (position + k) < unsigned (size) ? tap
                                                      : 0;
    for (float &share : shares)
      share = img_srad_divide (share, total);
  }

  /* Without gaps, each window's share follows from its position, and all are kept with a count
   * of 1. Deviations are then taken from the middle one's mean. */
  __device__ __forceinline__ ImgDpadWindow operator() (
      const ImgDpadWindow *line, bool of_samples = false) const
  {
    if (gaps)
      return img_dpad_pool (line, tap);

    ImgDpadWindow middle = line[IMG_DPAD_RADIUS];
    float shift = -0.0f, squares = of_samples ? -0.0f : shares[IMG_DPAD_RADIUS] * middle.scatter;
#pragma unroll
    for (int k : { 0, 1, 3, 4 }) {
      float rise = line[k].mean - middle.mean;

      shift = fmaf (shares[k], rise, shift);
      squares = fmaf (shares[k], fmaf (rise, rise, line[k].scatter), squares);
    }
    return { 1, middle.mean + shift, fmaf (-shift, shift, squares) };
  }
};

/* What a thread knows of its pair in one slice. */
struct Slice {
  float centre[PAIR];
  ImgDpadWindow window[PAIR];
};

__device__ __forceinline__ void
pool_along_x (Slice &slice, const Pooler (&poolers)[PAIR], bool gaps)
{
  ImgDpadWindow line[3 * PAIR];
  auto sample = [&] (float value) {
    return gaps ? img_dpad_sample (value) : ImgDpadWindow{ 1, value, -0.0f };
  };

  for (int i = 0; i < PAIR; i++) {
    line[i] = sample (__shfl_up_sync (ALL_LANES, slice.centre[i], 1));
    line[PAIR + i] = sample (slice.centre[i]);
    line[2 * PAIR + i] = sample (__shfl_down_sync (ALL_LANES, slice.centre[i], 1));
  }
#pragma unroll
  for (int i = 0; i < PAIR; i++)
    slice.window[i] = poolers[i](line + i, true);
}

/* The thread so many rows on, or some thread of the block. Two copies of whatever is exchanged are
 * used by turns, so one barrier in each step is enough. */
__device__ unsigned
rows_on (int rows)
{
  return (threadIdx.x + rows * WARP) % THREADS;
}

__device__ __forceinline__ void
pool_along_y (Slice &slice, const Pooler &pooler, int turn)
{
  __shared__ ImgDpadWindow rows[2][PAIR][THREADS];

  for (int i = 0; i < PAIR; i++)
    rows[turn][i][threadIdx.x] = slice.window[i];
  __syncthreads ();
#pragma unroll
  for (int i = 0; i < PAIR; i++) {
    ImgDpadWindow line[IMG_DPAD_WIDTH];

#pragma unroll
    for (int row = -IMG_DPAD_RADIUS; row <= IMG_DPAD_RADIUS; row++)
      line[IMG_DPAD_RADIUS + row] = row ? rows[turn][i][rows_on (row)] : slice.window[i];
    slice.window[i] = pooler (line);
  }
}

/* Offers one sample of this slice to the rows beside it, and returns the net flux from them into
 * that sample in the slice before. The weights are those of the faces towards them. */
__device__ __forceinline__ float
exchange_along_y (int i, float centre, float conductance, float2 weights, int turn, bool gaps)
{
  __shared__ float2 rows[2][PAIR][THREADS];
  const float2 *before = rows[turn ^ 1][i];
  float2 own = before[threadIdx.x], south = before[rows_on (1)];

  rows[turn][i][threadIdx.x] = { centre, conductance };
  return weights.x * own.y * img_srad_rise (own.x, before[rows_on (-1)].x, gaps) +
      weights.y * south.y * img_srad_rise (own.x, south.x, gaps);
}

/* Calls use (index, slice) with whole windows for the track's slices and `beyond` more. Calls for
 * the four slices before the first come too, and only the last two have the right samples. */
template <bool GAPS, bool VOLUME, typename Use>
__device__ __forceinline__ void
march (
    const Track<VOLUME> &track, const ImgSradGroup &group, ImgSradFrame frame, int beyond, Use use)
{
  const ImgSradGrid &grid = group.grid;
  int start = track.first - BACK, stop = track.end + beyond + IMG_DPAD_RADIUS;
  int size = VOLUME ? grid.depth : grid.height;
  unsigned readable = min (stop, size);
  float gain = frame.scaled ? 1 : group.measures[blockIdx.y].gain;
  float tap_x = img_dpad_tap (&grid, IMG_SRAD_X), coming[IMG_DPAD_WIDTH][PAIR];
  Pooler along_x[PAIR] = { { GAPS, tap_x, track.x, grid.width },
    { GAPS, tap_x, track.x + 1, grid.width } };
  Pooler along_y (GAPS, img_dpad_tap (&grid, IMG_SRAD_Y), track.y, grid.height);
  Pooler along_march (GAPS, img_dpad_tap (&grid, track.ALONG), start - IMG_DPAD_RADIUS, size);
  Cursor cursor (track, img_srad_source (frame, &group.measures[blockIdx.y]), grid, start);
  Slice slices[IMG_DPAD_WIDTH] = {};
  auto fetch = [&] (int index, float *to) {
    const float *from = cursor.next ();
    for (int i = 0; i < PAIR; i++)
      to[i] = track.inside[i] && unsigned (index) < readable ? from[i] : GAPS ? NAN : 0;
  };

#pragma unroll
  for (int k = 0; k < IMG_DPAD_WIDTH; k++)
    fetch (start + k, coming[k]);
  for (int index = start; index < stop;)
  /* Unrolled, the ring of slices stays in registers. */
#pragma unroll
    for (int newest = 0; newest < IMG_DPAD_WIDTH && index < stop; newest++, index++) {
      Slice &slice = slices[newest];

      for (int i = 0; i < PAIR; i++)
        slice.centre[i] =
            GAPS ? img_srad_scale (coming[newest][i], gain) : coming[newest][i] * gain;
      fetch (index + IMG_DPAD_WIDTH, coming[newest]);
      pool_along_x (slice, along_x, GAPS);
      if constexpr (VOLUME)
        pool_along_y (slice, along_y, index & 1);
      /* The shares change only near the ends. */
      if (index <= 2 * IMG_DPAD_RADIUS || index >= size)
        along_march.move (index - IMG_DPAD_RADIUS, size);

      Slice whole = slices[(newest + IMG_DPAD_WIDTH - IMG_DPAD_RADIUS) % IMG_DPAD_WIDTH];
#pragma unroll
      for (int i = 0; i < PAIR; i++) {
        ImgDpadWindow line[IMG_DPAD_WIDTH];
#pragma unroll
        for (int k = 0; k < IMG_DPAD_WIDTH; k++)
          line[k] = slices[(newest + 1 + k) % IMG_DPAD_WIDTH].window[i];
        whole.window[i] = along_march (line);
      }
      use (index - IMG_DPAD_RADIUS, whole);
    }
}

/* A slice's conductances give the flux through the face before each of its samples along each axis.
 * That along the march finishes the slice before. */
template <bool GAPS, bool VOLUME, ImgSradCoefficient COEFFICIENT>
__device__ __forceinline__ void
diffuse_track (const Track<VOLUME> &track, const ImgSradGroup &group, const ImgSradPass &pass,
    ImgSradMeasures measures)
{
  const ImgSradGrid &grid = group.grid;
  auto weight_before = [&] (int axis, int position, int size) {
    return position > 0 && position < size ? grid.weight[axis] : 0;
  };
  float weights_x[PAIR] = { weight_before (IMG_SRAD_X, track.x, grid.width),
    weight_before (IMG_SRAD_X, track.x + 1, grid.width) };
  float2 weights_y = { weight_before (IMG_SRAD_Y, track.y, grid.height),
    weight_before (IMG_SRAD_Y, track.y + 1, grid.height) };
  Cursor cursor (track, pass.to, grid, track.first - 2 * IMG_DPAD_RADIUS - 1);
  ImgSradRule rule = img_dpad_rule (&pass, &measures);
  float out_gain = pass.to.scaled ? 1 : measures.inverse_gain;
  float previous[PAIR] = {}, unfinished[PAIR] = {};

  march<GAPS> (track, group, pass.from, 1, [&] (int index, const Slice &slice) {
    float west = __shfl_up_sync (ALL_LANES, slice.centre[PAIR - 1], 1), west_fluxes[PAIR + 1];
    float *to = cursor.next ();
    bool joined = GAPS || (index > 0 && index < (VOLUME ? grid.depth : grid.height));

#pragma unroll
    for (int i = 0; i < PAIR; i++) {
      float centre = slice.centre[i];
      float conductance =
          img_dpad_conductance (img_dpad_moments (slice.window[i]), rule, COEFFICIENT);
      float flux = joined ? conductance * img_srad_rise (previous[i], centre, GAPS) : 0;
      float finished = unfinished[i] + flux;

      west_fluxes[i] = conductance * weights_x[i] * img_srad_rise (west, centre, GAPS);
      if constexpr (VOLUME)
        finished += exchange_along_y (i, centre, conductance, weights_y, index & 1, GAPS);
      if (track.owned[i] && index > track.first)
        to[i] = finished * out_gain;
      unfinished[i] = centre - flux - west_fluxes[i];
      west = previous[i] = centre;
    }
    west_fluxes[PAIR] = __shfl_down_sync (ALL_LANES, west_fluxes[0], 1);
    for (int i = 0; i < PAIR; i++)
      unfinished[i] += west_fluxes[i + 1];
  });
}

template <bool VOLUME, ImgSradCoefficient COEFFICIENT>
__global__ void
__launch_bounds__ (THREADS, 1)
    diffuse_windows (const ImgSradGroup group, const ImgSradPass pass, const Tiling tiling)
{
  Track<VOLUME> track (tiling, group.grid);

  await_turn ();
  ImgSradMeasures measures = group.measures[blockIdx.y];
  if (measures.gaps)
    diffuse_track<true, VOLUME, COEFFICIENT> (track, group, pass, measures);
  else
    diffuse_track<false, VOLUME, COEFFICIENT> (track, group, pass, measures);
}

__device__ void
count_in (unsigned *bins, uint32_t bin)
{
  if (bin < IMG_SRAD_BINS)
    atomicAdd (&bins[bin], 1);
}

/* The median's first round, which leaves the keys in pass.to for the second. */
template <bool VOLUME>
__global__ void
__launch_bounds__ (THREADS, 1) count_windows (
    const ImgSradGroup group, const ImgSradPass pass, const Tiling tiling, Tally *tallies)
{
  __shared__ unsigned bins[IMG_SRAD_BINS];
  Track<VOLUME> track (tiling, group.grid);
  Cursor cursor (track, pass.to, group.grid, track.first - 2 * IMG_DPAD_RADIUS);
  float flat = img_dpad_flat (group.format);

  auto count = [&] (int index, const Slice &slice) {
    float *to = cursor.next ();

#pragma unroll
    for (int i = 0; i < PAIR; i++) {
      uint32_t key = img_dpad_key (img_dpad_moments (slice.window[i]), slice.centre[i], flat);

      if (track.owned[i] && index >= track.first) {
        to[i] = __uint_as_float (key);
        count_in (bins, img_srad_bin (key, 0, 0));
      }
    }
  };

  clear_bins (bins);
  await_turn ();
  if (group.measures[blockIdx.y].gaps)
    march<true> (track, group, pass.from, 0, count);
  else
    march<false> (track, group, pass.from, 0, count);
  finish_round (bins, tallies[blockIdx.y], 0, 0, IMG_SRAD_FLOAT, &group.measures[blockIdx.y].level);
}

__global__ void
__launch_bounds__ (THREADS, BLOCKS_EACH) recount_windows (
    ImgSradGroup group, ImgSradFrame keys, ImgSradBox region, Tally *tallies, bool first)
{
  static_assert (IMG_SRAD_ROUNDS == 2, "this round is the last");
  __shared__ unsigned bins[IMG_SRAD_BINS];
  int entry = blockIdx.y;

  clear_bins (bins);
  await_turn ();
  uint32_t chosen = tallies[entry].chosen;
  for_each_sample<PLAIN_READS> (
      region,
      [&] (int z, int y, int x) { return img_srad_row (keys, &group.grid, entry, z, y)[x]; },
      [&] (int, int, int, float key) {
        count_in (bins, img_srad_bin (__float_as_uint (key), 1, chosen));
      });
  ImgSradMeasures &measures = group.measures[entry];
  finish_round (bins, tallies[entry], 1, chosen, IMG_SRAD_FLOAT,
      first ? &measures.first_level : &measures.level);
}

/* Cuts the march into the runs that finish soonest: short ones repeat more slices, and long ones
 * leave multiprocessors idle. Returns the blocks to launch. */
dim3
cut_box (const ImgExec *exec, const ImgSradGroup *group, const ImgSradBox &box, Tiling *tiling)
{
  bool volume = group->grid.depth > 1;
  auto extent = [&] (int axis) { return size_t (box.end[axis] - box.first[axis]); };
  size_t slices = extent (volume ? IMG_SRAD_Z : IMG_SRAD_Y), each = volume ? 1 : WARPS;
  size_t tiles_x = img_div_up (extent (IMG_SRAD_X), TILE_WIDTH);
  size_t tiles_y = volume ? img_div_up (extent (IMG_SRAD_Y), TILE_HEIGHT) : 1;
  size_t resident = exec->multiprocessors, least = SIZE_MAX;
  dim3 best;

  for (size_t waves = 1; waves <= 8; waves++) {
    size_t runs = waves * resident / group->entries * each / (tiles_x * tiles_y);
    size_t length = img_div_up (slices, std::max<size_t> (runs, 1));
    size_t blocks = img_div_up (tiles_x * tiles_y * img_div_up (slices, length), each);
    size_t time = img_div_up (blocks * group->entries, resident) * (length + BACK + FORWARD);

    if (time < least) {
      least = time;
      best = dim3 (unsigned (blocks), group->entries);
      *tiling = { box, int (tiles_x), int (tiles_y), int (length) };
    }
  }
  return best;
}

} // namespace

bool
img_dpad_measure_cuda (ImgExec *exec, const ImgSradGroup *group, const ImgSradPass *pass,
    const ImgSradBox *region, bool first)
{
  Tiling tiling;
  dim3 blocks = cut_box (exec, group, *region, &tiling);
  Tally *tallies = workspace_of (group).tallies;

  return launch (exec, group, "DPAD's median",
             group->grid.depth > 1 ? count_windows<true> : count_windows<false>, blocks, THREADS,
             *group, *pass, tiling, tallies) &&
      launch (exec, group, "DPAD's median", recount_windows,
          blocks_for (exec, group, *region, PLAIN_READS), THREADS, *group, pass->to, *region,
          tallies, first);
}

bool
img_dpad_diffuse_cuda (ImgExec *exec, const ImgSradGroup *group, const ImgSradPass *pass)
{
  static constexpr void (*kernels[2][2]) (ImgSradGroup, ImgSradPass, Tiling) = {
    { diffuse_windows<false, IMG_SRAD_RATIONAL>, diffuse_windows<false, IMG_SRAD_EXPONENTIAL> },
    { diffuse_windows<true, IMG_SRAD_RATIONAL>, diffuse_windows<true, IMG_SRAD_EXPONENTIAL> },
  };
  Tiling tiling;
  dim3 blocks = cut_box (exec, group, img_srad_whole (&group->grid), &tiling);

  return launch (exec, group, "DPAD's iterations",
      kernels[group->grid.depth > 1][pass->coefficient], blocks, THREADS, *group, *pass, tiling);
}
