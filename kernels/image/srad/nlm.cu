/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Non-local means on the GPU. A block holds a tile and its guide in shared memory, and goes through
 * the window's offsets with no barrier. A lane has four rows of four columns. It sums a patch's
 * column in registers, and five columns with one shuffle, so the last lane of a row has no result.
 * From one offset along x to the next, it reads only the column that is new to it. */

#include "kernels/image/srad/nlm.h"
#include "kernels/image/srad/srad_cuda.cuh"
#include "kernels/num/reduce.cuh"

namespace
{

constexpr int COLUMNS = 4, ROWS = 4; /* of a lane */
constexpr int LANES = 16, BANDS = 8, THREADS = LANES * BANDS; /* along x and y in a block */
constexpr int RIM = IMG_NLM_PATCH - 1, SPAN = LANES * COLUMNS;
constexpr int WIDTH = SPAN - RIM, HEIGHT = BANDS * ROWS;
constexpr int PITCH = SPAN + 2 * IMG_NLM_MAX_RADIUS;
static_assert (PITCH % COLUMNS == 0 && ROWS * PITCH % WARP == LANES, "a warp reads all banks");
static_assert (IMG_NLM_PATCH == 5, "the sums are written out");

/* The guide is scaled, so that w = 2^-(the sum of its squared differences - ALLOWANCE). */
constexpr float LOG2_E = 1.44269504f, ALLOWANCE = 2 * LOG2_E;
constexpr float GAP_DIFFERENCE = 0.24022448f; /* that of a pair with a gap: sqrt (LOG2_E / 25) */

/* A tile's part of one slice, from the first sample that a patch of its first window reaches. */
struct Slice {
  static constexpr int SIZE = (HEIGHT + RIM + 2 * IMG_NLM_MAX_RADIUS) * PITCH;
  float samples[SIZE], guide[SIZE];

  /* A row has each lane's first column first, so that lanes read neighbouring words. */
  __device__ static int place (unsigned y, unsigned x)
  {
    return y * PITCH + x % COLUMNS * (PITCH / COLUMNS) + x / COLUMNS;
  }
};

/* A row's part of the sums in img_nlm_guide(). */
struct Smoothed {
  float centre, sum, weights;
};

__device__ __forceinline__ Smoothed
smooth_row (ImgNlmSource source, const ImgSradGrid &grid, int z, int y, int x)
{
  const bool has_row = unsigned (y) < unsigned (grid.height);
  const float *at = source.data + (ptrdiff_t (z) * grid.height + y) * source.pitch + x;
  Smoothed row = {};

#pragma unroll
  for (int i = -1; i <= 1; i++) {
    const float weight = i ? 1 : 4;
    const float value = img_srad_scale (
        has_row && unsigned (x + i) < unsigned (grid.width) ? at[i] : NAN, source.gain);

    if (i == 0)
      row.centre = value;
    if (!isnan (value))
      row.sum += weight * value, row.weights += weight;
  }
  return row;
}

/* For a whole block. A thread walks down a part of a column. Returns whether there is a gap. */
__device__ __forceinline__ bool
load_slice (Slice &slice, ImgNlmSource source, const ImgSradGrid &grid, int z, int top, int left,
    const ImgNlmRule &rule)
{
  constexpr int RUN = 6;
  const int width = SPAN + 2 * rule.radius, height = HEIGHT + RIM + 2 * rule.radius;
  const int reach = rule.radius + IMG_NLM_PATCH_RADIUS;
  const float scale = sqrtf (rule.slope) / LOG2_E;
  bool gaps = false;

  __syncthreads (); /* the slice before may still be in use */
  for (int x = threadIdx.x, first = 0;; x += THREADS) {
    for (; x >= width; x -= width)
      first += RUN;
    if (first >= height)
      break;

    const int y = min (first, height - RUN);
    Smoothed rows[RUN + 2];
#pragma unroll
    for (int r = 0; r < RUN + 2; r++)
      rows[r] = smooth_row (source, grid, z, top - reach + y + r - 1, left - reach + x);
#pragma unroll
    for (int r = 0; r < RUN; r++) {
      const Smoothed above = rows[r], row = rows[r + 1], below = rows[r + 2];
      const float mean = img_srad_divide (above.sum + 4 * row.sum + below.sum,
          (above.weights + 4 * row.weights + below.weights) * IMG_SRAD_CEILING);

      if (y + r < first)
        continue;
      slice.samples[slice.place (y + r, x)] = row.centre;
      slice.guide[slice.place (y + r, x)] =
          isnan (row.centre) ? NAN : scale * __log2f (fmaxf (mean, IMG_NLM_FLOOR));
      gaps |= isnan (row.centre);
    }
  }
  return __syncthreads_or (gaps);
}

/* A lane's results. The first columns of their patches are its own, and lie two to their left. */
struct Lane {
  /* A column of patches, and of the samples at their centres, less the pivots. */
  struct Column {
    float guide[ROWS + RIM], rises[ROWS];
  };

  float guide[COLUMNS][ROWS + RIM];
  float pivots[ROWS]; /* the least sample of each row, which keeps flat images exactly flat */
  float weights[COLUMNS][ROWS], rises[COLUMNS][ROWS];

  __device__ __forceinline__ static int corner ()
  {
    return threadIdx.x / LANES * ROWS * PITCH + threadIdx.x % LANES;
  }

  __device__ __forceinline__ static float sample (const Slice &slice, int at, int r, int x)
  {
    return slice.samples[at + slice.place (r + IMG_NLM_PATCH_RADIUS, x + IMG_NLM_PATCH_RADIUS)];
  }

  __device__ __forceinline__ void start (const Slice &slice, int radius)
  {
    const int at = corner () + radius * PITCH;

#pragma unroll
    for (int c = 0; c < COLUMNS; c++) {
#pragma unroll
      for (int r = 0; r < ROWS + RIM; r++)
        guide[c][r] = slice.guide[at + slice.place (r, radius + c)];
#pragma unroll
      for (int r = 0; r < ROWS; r++) {
        const float own = sample (slice, at, r, radius + c);

        pivots[r] = radius == 0 ? 0 : c == 0 ? own : fminf (pivots[r], own);
        weights[c][r] = isnan (own) ? own : 0;
        rises[c][r] = 0;
      }
    }
  }

  __device__ __forceinline__ Column read (const Slice &slice, int at, int x) const
  {
    Column column;

#pragma unroll
    for (int r = 0; r < ROWS + RIM; r++)
      column.guide[r] = slice.guide[at + slice.place (r, x)];
#pragma unroll
    for (int r = 0; r < ROWS; r++)
      column.rises[r] = sample (slice, at, r, x) - pivots[r];
    return column;
  }

  /* Over the five rows of each of the four patches, which share their partial sums. */
  template <bool GAPS>
  __device__ __forceinline__ static void sum_columns (
      const float *own, const float *other, float (&sums)[ROWS])
  {
    auto add = [&] (float sum, int r) {
      const float difference =
          GAPS && isnan (own[r] - other[r]) ? GAP_DIFFERENCE : own[r] - other[r];
      return fmaf (difference, difference, sum);
    };
    const float middle = add (add (-ALLOWANCE / IMG_NLM_PATCH, 3), 4);
    const float upper = add (add (middle, 2), 1), lower = add (add (middle, 5), 6);

    sums[0] = add (upper, 0), sums[1] = add (upper, 5);
    sums[2] = add (lower, 2), sums[3] = add (lower, 7);
  }

  template <bool GAPS> __device__ __forceinline__ void add (int c, int r, float excess, float rise)
  {
    const float weight = __saturatef (img_srad_exp2 (-excess));

    if (!(GAPS && isnan (rise)))
      weights[c][r] += weight, rises[c][r] += weight * rise;
  }

  /* The lane's first column meets others[phase], and so on in a ring. */
  template <bool GAPS>
  __device__ __forceinline__ void add_offset (const Column (&others)[COLUMNS], int phase)
  {
    auto next = [] (float value) { return __shfl_down_sync (ALL_LANES, value, 1); };
    float sums[COLUMNS][ROWS];

#pragma unroll
    for (int c = 0; c < COLUMNS; c++)
      sum_columns<GAPS> (guide[c], others[(phase + c) % COLUMNS].guide, sums[c]);
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
      const float left = sums[0][r] + sums[1][r], right = sums[2][r] + sums[3][r],
                  four = left + right;
      const float patches[] = { four + next (sums[0][r]), sums[1][r] + right + next (left),
        right + next (left + sums[2][r]), sums[3][r] + next (four) };

#pragma unroll
      for (int c = 0; c < COLUMNS; c++)
        add<GAPS> (c, r, patches[c], others[(phase + c) % COLUMNS].rises[r]);
    }
  }

  /* One row of the window. */
  template <bool GAPS>
  __device__ __forceinline__ void add_row (const Slice &slice, int at, int radius)
  {
    Column others[COLUMNS];

#pragma unroll
    for (int c = 0; c < COLUMNS - 1; c++)
      others[c] = read (slice, at, c);
#pragma unroll 1
    for (int pairs = radius;; at++)
#pragma unroll
      for (int phase = 0; phase < COLUMNS; phase++) {
        others[(phase + COLUMNS - 1) % COLUMNS] = read (slice, at, phase + COLUMNS - 1);
        add_offset<GAPS> (others, phase);
        if (phase % 2 == 0 && pairs-- == 0)
          return;
      }
  }

  template <bool GAPS> __device__ __forceinline__ void add_slice (const Slice &slice, int radius)
  {
#pragma unroll 1
    for (int y = 0; y <= 2 * radius; y++)
      add_row<GAPS> (slice, corner () + y * PITCH, radius);
  }
};

/* The column and row of a slice's tile. Those on the border take longer, so they come first. */
__device__ uint2
find_tile (unsigned index, unsigned across, unsigned down)
{
  uint2 tile = { index % across, index / across };

  if (across > 2 && tile.y >= 2) {
    const unsigned rest = index - 2 * across, sides = 2 * (down - 2), inner = rest - sides;

    tile = rest < sides ? uint2{ rest % 2, 2 + rest / 2 }
                        : uint2{ 2 + inner % (across - 2), 2 + inner / (across - 2) };
  }
  return { (tile.x + across - 1) % across, (tile.y + down - 1) % down };
}

/* blockIdx.x counts the tiles of all slices, and blockIdx.y the entries. */
__global__ void
__launch_bounds__ (THREADS, 3) average (
    const ImgSradGroup group, const ImgSradPass pass, int radius, unsigned across, unsigned down)
{
  __shared__ Slice slice;
  const ImgSradGrid &grid = group.grid;
  const int entry = blockIdx.y, z = blockIdx.x / across / down;
  const uint2 tile = find_tile (blockIdx.x % (across * down), across, down);
  const int left = tile.x * WIDTH, top = tile.y * HEIGHT;

  await_turn ();
  const ImgNlmSource source = img_nlm_source (&group, pass.from, entry);
  /* The shuffle tells the compiler that the whole warp agrees. */
  const ImgNlmRule rule =
      img_nlm_rule (&pass, __shfl_sync (ALL_LANES, group.measures[entry].level, 0), radius);
  Lane lane;

  bool gaps = load_slice (slice, source, grid, z, top, left, rule);
  lane.start (slice, rule.radius);
#pragma unroll 1
  for (int i = 0; i <= 2 * rule.slice_radius; i++) {
    if (!img_srad_contains (&grid, z + img_nlm_slice_offset (i), 0, 0))
      continue;
    if (i > 0)
      gaps |= load_slice (slice, source, grid, z + img_nlm_slice_offset (i), top, left, rule);
    if (gaps)
      lane.add_slice<true> (slice, rule.radius);
    else
      lane.add_slice<false> (slice, rule.radius);
  }

  const float gain = pass.to.scaled ? 1 : group.measures[entry].inverse_gain;
  const int x = threadIdx.x % LANES * COLUMNS, y = top + threadIdx.x / LANES * ROWS;
#pragma unroll
  for (int r = 0; r < ROWS; r++)
#pragma unroll
    for (int c = 0; c < COLUMNS; c++)
      if (x < WIDTH && img_srad_contains (&grid, z, y + r, left + x + c))
        img_srad_row (pass.to, &grid, entry, z, y + r)[left + x + c] =
            gain * img_nlm_mean (lane.weights[c][r], lane.rises[c][r], lane.pivots[r]);
}

/* The distances of an entry's sites wait in the frame that the pass will overwrite. There are no
 * more sites than samples. */
__device__ float *
distances_of (const ImgSradGroup &group, const ImgSradPass &pass, int entry)
{
  return img_srad_row (pass.to, &group.grid, entry, 0, 0);
}

constexpr int SITES = 4; /* in a block */

/* A warp for each site, with a lane for each sample of its patch. */
__global__ void
__launch_bounds__ (SITES *WARP)
    measure_sites (const ImgSradGroup group, const ImgSradPass pass, const ImgNlmLattice lattice)
{
  const int entry = blockIdx.y, site = blockIdx.x * SITES + threadIdx.x / WARP;
  const int lane = threadIdx.x % WARP;
  ImgNlmSite sums = {};

  await_turn ();
  if (site >= lattice.total)
    return;
  if (lane < IMG_NLM_PATCH * IMG_NLM_PATCH)
    img_nlm_add_to_site (
        &sums, &group.grid, img_nlm_source (&group, pass.from, entry), &lattice, site, lane);
#pragma unroll
  for (int down = 0; down < 2; down++)
    sums.squares[down] = warp_sum (sums.squares[down]),
    sums.pairs[down] = warp_sum (sums.pairs[down]);
  if (lane == 0)
    distances_of (group, pass, entry)[site] = img_nlm_site_distance (sums, group.format);
}

constexpr int COUNTERS = 512; /* threads */

/* A block for each entry. */
__global__ void
__launch_bounds__ (COUNTERS)
    find_quartile (const ImgSradGroup group, const ImgSradPass pass, int total)
{
  constexpr int EACH = IMG_NLM_MAX_SITES / COUNTERS, BITS = 32;
  __shared__ int counts[BITS];
  float distances[EACH];

  if (threadIdx.x < BITS)
    counts[threadIdx.x] = 0;
  __syncthreads ();
  await_turn ();
#pragma unroll
  for (int i = 0; i < EACH; i++) {
    const int site = i * COUNTERS + threadIdx.x;

    distances[i] = site < total ? distances_of (group, pass, blockIdx.x)[site] : 0;
  }
  auto count_below = [&] (uint32_t bound, int bit) {
    int count = 0;
#pragma unroll
    for (float distance : distances)
      count += __popc (__ballot_sync (ALL_LANES, img_nlm_is_below (distance, bound)));
    if (threadIdx.x % WARP == 0)
      atomicAdd (&counts[bit], count);
    __syncthreads ();
    return counts[bit];
  };

  const int sites = count_below (UINT32_MAX, BITS - 1);
  uint32_t quartile = 0;
#pragma unroll 1
  for (int bit = BITS - 2; bit >= 0; bit--)
    if (count_below (quartile | 1u << bit, bit) <= (sites - 1) / 4)
      quartile |= 1u << bit;
  if (threadIdx.x == 0)
    group.measures[blockIdx.x].level = img_nlm_level (quartile, sites, group.format);
}

} // namespace

bool
img_nlm_measure_cuda (
    ImgExec *exec, const ImgSradGroup *group, const ImgSradPass *pass, const ImgSradBox *region)
{
  const ImgNlmLattice lattice = img_nlm_lattice (region);
  const char *what = "the level of non-local means";

  return launch (exec, group, what, measure_sites,
             dim3 (unsigned (img_div_up (lattice.total, SITES)), group->entries), SITES * WARP,
             *group, *pass, lattice) &&
      launch (
          exec, group, what, find_quartile, group->entries, COUNTERS, *group, *pass, lattice.total);
}

bool
img_nlm_average_cuda (ImgExec *exec, const ImgSradGroup *group, const ImgSradPass *pass, int radius)
{
  const unsigned across = unsigned (img_div_up (group->grid.width, WIDTH));
  const unsigned down = unsigned (img_div_up (group->grid.height, HEIGHT));

  return launch (exec, group, "non-local means", average,
      dim3 (across * down * group->grid.depth, group->entries), THREADS, *group, *pass, radius,
      across, down);
}
