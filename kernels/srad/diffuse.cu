/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* SRAD's iterations on the GPU. A warp marches along the slowest axis with all of its state in
 * registers, and finds its neighbours along x by shuffles, so there are no barriers.
 *
 * When the slice after a sample arrives, that sample's conductance can be computed. It closes the
 * face behind the sample, which finishes the previous slice, and all of the sample's own faces but
 * the one ahead. So an iteration keeps three numbers a sample, and lags its input by two slices. */

#include "kernels/srad/srad_cuda.cuh"

#include <algorithm>
#include <cuda_pipeline_primitives.h>

namespace
{

constexpr int WARPS = 4; /* in a block; one for each scheduler of a multiprocessor */
constexpr int THREADS = WARPS * WARP;
constexpr int RESIDENT = 3; /* blocks that a multiprocessor holds at least */

/* The work of a launch: each warp takes one run of slices, of one tile, of one entry. */
struct Division {
  int tiles_x, tiles_y, runs, run_length;
};

struct Task {
  int tile_x, tile_y, entry;
  int first, end; /* slices */
};

__device__ Task
find_task (const Division &division, int slices)
{
  /* The shuffle tells the compiler that the whole warp agrees. */
  unsigned index = blockIdx.x * WARPS + __shfl_sync (ALL_LANES, threadIdx.x / WARP, 0);
  Task task;

  task.tile_x = index % division.tiles_x, index /= division.tiles_x;
  task.tile_y = index % division.tiles_y, index /= division.tiles_y;
  task.first = index % division.runs * division.run_length;
  task.end = min (task.first + division.run_length, slices);
  task.entry = index / division.runs;
  return task;
}

/* The same column, so many rows down. In these terms it is one instruction. */
__device__ float *
rows_below (float *sample, unsigned rows, unsigned row_bytes)
{
  return reinterpret_cast<float *> (reinterpret_cast<char *> (sample) + size_t (rows) * row_bytes);
}

/* Each thread's input waits in shared memory, where it is copied AHEAD steps of the march before it
 * is due. Plain loads would hold registers meanwhile, so the compiler would issue them too late. */
template <typename Item, int ITEMS> struct Queue {
  static constexpr int SLOTS = 4, AHEAD = SLOTS - 1;
  unsigned requested;

  __device__ static Item *place (unsigned step, int item)
  {
    __shared__ Item slots[SLOTS][ITEMS][THREADS];
    return &slots[step % SLOTS][item][threadIdx.x];
  }

  /* Starts copy (item, to) for each item of a step. */
  template <typename Copy> __device__ __forceinline__ void request (Copy copy)
  {
#pragma unroll
    for (int item = 0; item < ITEMS; item++)
      copy (item, place (requested, item));
    __pipeline_commit ();
    requested++;
  }

  /* The oldest step, once AHEAD more have been requested. */
  __device__ __forceinline__ void take (Item (&items)[ITEMS])
  {
    __pipeline_wait_prior (AHEAD);
#pragma unroll
    for (int item = 0; item < ITEMS; item++)
      items[item] = *place (requested - 1 - AHEAD, item);
  }
};

/* What an iteration remembers of one line of samples along the march. */
struct Trail {
  float centre; /* the newest sample */
  float rise; /* from the one before it */
  float unfinished; /* that one's next value, but for the flux between the two */
};

/* The face between a sample and the next, along an axis across the march. */
struct Face {
  float rise, weighted; /* d and w d */
};

__device__ Face
make_face (float from, float to, float weight)
{
  return { to - from, (to - from) * weight };
}

/* Images */

constexpr int QUAD = 4; /* pixels of a row in each lane */

/* Of a strip's 128 columns, the first quad and the last one or two only feed the others. */
template <int ITERATIONS>
constexpr int STRIP_WIDTH = (WARP - 1 - (2 * ITERATIONS + QUAD - 1) / QUAD) * QUAD;
static_assert (IMG_SRAD_FUSED <= QUAD, "the left halo is one quad");

struct alignas (QUAD * sizeof (float)) Quad {
  float at[QUAD];
};

__device__ bool
is_aligned (ImgSradFrame frame)
{
  return frame.pitch % QUAD == 0;
}

/* One lane's columns of one frame. */
struct Columns {
  float *top;
  unsigned row_bytes;
  int count; /* that lie inside the frame */

  __device__ Columns (ImgSradFrame frame, const ImgSradGrid &grid, int entry, int x)
      : top (img_srad_row (frame, &grid, entry, 0, 0) + x),
        row_bytes (frame.pitch * sizeof (float)), count (grid.width - x)
  {
  }

  __device__ void fetch (unsigned y, Quad *to, bool aligned) const
  {
    const float *from = rows_below (top, y, row_bytes);

    if (aligned)
      __pipeline_memcpy_async (to, from, sizeof *to);
    else
      for (int i = 0; i < QUAD; i++)
        __pipeline_memcpy_async (&to->at[i], from + min (i, count - 1), sizeof (float));
  }

  __device__ void store_if (bool wanted, unsigned y, const Quad &quad, bool aligned) const
  {
    float *to = rows_below (top, y, row_bytes);

    /* As a branch, this would split the loop into parts that cannot be interleaved. */
    if (aligned)
      asm volatile("{ .reg .pred p; setp.ne.b32 p, %0, 0;"
                   "  @p st.global.v4.f32 [%1], { %2, %3, %4, %5 }; }" ::"r"(int (wanted)),
          "l"(to), "f"(quad.at[0]), "f"(quad.at[1]), "f"(quad.at[2]), "f"(quad.at[3]));
    else
      for (int i = 0; i < QUAD; i++)
        if (wanted && i < count)
          to[i] = quad.at[i];
  }
};

/* One iteration over one lane's columns. */
struct Stage {
  ImgSradRule rule;
  Trail trails[QUAD];

  /* Takes row y of the iterate, and leaves in its place row y - 2 of the next. `weights` are those
   * of the faces left of each pixel and right of the last, and 0 at the image's border. `joined`
   * says whether rows y - 1 and y both lie in the image. */
  __device__ __forceinline__ void advance (
      Quad &row, const float (&weights)[QUAD + 1], float total, bool joined)
  {
    float west = __shfl_up_sync (ALL_LANES, trails[QUAD - 1].centre, 1);
    float east = __shfl_down_sync (ALL_LANES, trails[0].centre, 1);
    float conductance[QUAD + 1], partial[QUAD];
    Face faces[QUAD + 1];

#pragma unroll
    for (int i = 0; i <= QUAD; i++)
      faces[i] = make_face (
          i > 0 ? trails[i - 1].centre : west, i < QUAD ? trails[i].centre : east, weights[i]);
#pragma unroll
    for (int i = 0; i < QUAD; i++) {
      Trail &trail = trails[i];
      Face left = faces[i], right = faces[i + 1];
      float rise = joined ? row.at[i] - trail.centre : 0;
      float behind = trail.rise + left.weighted;
      float squares = fmaf (rise, rise,
          fmaf (right.weighted, right.rise,
              fmaf (left.weighted, left.rise, trail.rise * trail.rise)));

      conductance[i] = img_srad_conductance (
          img_srad_moments (trail.centre, right.weighted - behind + rise, squares, total), rule);
      partial[i] = fmaf (-conductance[i], behind, trail.centre);
      trail.centre = row.at[i];
      row.at[i] = fmaf (conductance[i], trail.rise, trail.unfinished);
      trail.rise = rise;
    }
    conductance[QUAD] = __shfl_down_sync (ALL_LANES, conductance[0], 1);
#pragma unroll
    for (int i = 0; i < QUAD; i++)
      trails[i].unfinished = fmaf (conductance[i + 1], faces[i + 1].weighted, partial[i]);
  }
};

/* A warp's iterations over its strip, each feeding the next. */
template <int ITERATIONS, bool SCALED> struct Strip {
  /* Rows go in pairs, so that old and new values can swap registers instead of moving. */
  static constexpr int ROWS = 2, LAG = 2 * ITERATIONS;

  const ImgSradGrid &grid;
  const ImgSradPass &pass;
  Columns from, to;
  int first; /* of the rows that this lane writes */
  unsigned count;
  int last_read;
  float gain, out_gain;
  float weights[QUAD + 1];
  Stage stages[ITERATIONS];
  Queue<Quad, ROWS> queue;

  __device__ __forceinline__ void fetch (int y, bool aligned)
  {
    queue.request ([&] (int r, Quad *slot) { from.fetch (min (y + r, last_read), slot, aligned); });
  }

  /* Feeds in the rows from y on. PLAIN promises aligned frames, and that no iteration is at the top
   * or the bottom of the image. */
  template <bool PLAIN> __device__ __forceinline__ void advance (int y)
  {
    Quad rows[ROWS];

    fetch (y + queue.AHEAD * ROWS, PLAIN || is_aligned (pass.from));
    queue.take (rows);
#pragma unroll
    for (int r = 0; r < ROWS; r++, y++) {
      if (!SCALED)
        for (float &value : rows[r].at)
          value = img_srad_scale (value, gain);
#pragma unroll
      for (int i = 0; i < ITERATIONS; i++)
        stages[i].advance (
            rows[r], weights, grid.total, PLAIN || (y - 2 * i > 0 && y - 2 * i < grid.height));
      for (float &value : rows[r].at)
        value *= out_gain;
      to.store_if (
          unsigned (y - LAG - first) < count, y - LAG, rows[r], PLAIN || is_aligned (pass.to));
    }
  }
};

/* SCALED is pass.from.scaled. */
template <int ITERATIONS, bool SCALED>
__global__ void
__launch_bounds__ (THREADS, RESIDENT)
    diffuse_image (const ImgSradGroup group, const ImgSradPass pass, const Division division)
{
  const ImgSradGrid &grid = group.grid;
  Task task = find_task (division, grid.height);
  if (task.entry >= group.entries)
    return;

  int offset = (int (threadIdx.x % WARP) - 1) * QUAD;
  int x = task.tile_x * STRIP_WIDTH<ITERATIONS> + offset;
  bool writes = offset >= 0 && offset < STRIP_WIDTH<ITERATIONS> && x < grid.width;
  int inside_x = clamp_index (x, grid.width) / QUAD * QUAD;
  int y = max (task.first - ITERATIONS, 0), end = task.end + 2 * ITERATIONS;
  Strip<ITERATIONS, SCALED> strip = { grid, pass, { pass.from, grid, task.entry, inside_x },
    { pass.to, grid, task.entry, inside_x }, task.first,
    writes ? unsigned (task.end - task.first) : 0, min (end, grid.height) - 1 };
#pragma unroll
  for (int i = 0; i <= QUAD; i++)
    strip.weights[i] = x + i > 0 && x + i < grid.width ? grid.weight[IMG_SRAD_X] : 0;

  await_previous_kernel ();
  ImgSradMeasures measures = group.measures[task.entry];
  for (int step = 0; step < strip.queue.AHEAD; step++)
    strip.fetch (y + step * strip.ROWS, is_aligned (pass.from));
  strip.gain = measures.gain;
  strip.out_gain = pass.to.scaled ? 1 : measures.inverse_gain;
#pragma unroll
  for (int i = 0; i < ITERATIONS; i++)
    strip.stages[i].rule = img_srad_rule (&pass, i, measures.level);

  bool aligned = is_aligned (pass.from) && is_aligned (pass.to);
  int plain_end = aligned ? min (end, grid.height + 1 - strip.ROWS) : 0;
  for (; y < end; y += strip.ROWS) {
    if (y > strip.LAG - 2)
#pragma unroll 1
      for (; y < plain_end; y += strip.ROWS)
        strip.template advance<true> (y);
    if (y < end)
      strip.template advance<false> (y);
  }
  __pipeline_wait_prior (0);
}

/* Volumes */

/* A lane holds one column of a tile's rows, with a halo of one before and two after, as are the
 * lanes themselves. Coordinates are clamped, which makes every difference across the border 0. */
constexpr int TILE_WIDTH = WARP - 3, TILE_HEIGHT = 8, TILE_ROWS = TILE_HEIGHT + 3;

/* Takes plane z, and leaves in rows 1 .. TILE_HEIGHT plane z - 2 of the next iterate. */
__device__ __forceinline__ void
advance_tile (Trail (&trails)[TILE_ROWS], float (&plane)[TILE_ROWS], const ImgSradGrid &grid,
    ImgSradRule rule)
{
  float weight_x = grid.weight[IMG_SRAD_X], weight_y = grid.weight[IMG_SRAD_Y];
  Face above = make_face (trails[0].centre, trails[1].centre, weight_y);

  trails[0].centre = plane[0];
#pragma unroll
  for (int i = 1; i < TILE_ROWS - 1; i++) {
    Trail &trail = trails[i];
    Face left = make_face (__shfl_up_sync (ALL_LANES, trail.centre, 1), trail.centre, weight_x);
    Face right = make_face (trail.centre, __shfl_down_sync (ALL_LANES, trail.centre, 1), weight_x);
    Face below = make_face (trail.centre, trails[i + 1].centre, weight_y);
    float rise = plane[i] - trail.centre;
    float behind = trail.rise + left.weighted + above.weighted;
    float squares = trail.rise * trail.rise + left.weighted * left.rise +
        right.weighted * right.rise + above.weighted * above.rise + below.weighted * below.rise +
        rise * rise;
    float sum = right.weighted + below.weighted - behind + rise;
    float conductance =
        img_srad_conductance (img_srad_moments (trail.centre, sum, squares, grid.total), rule);
    float finished = trail.unfinished + conductance * trail.rise;

    trails[i - 1].unfinished += conductance * above.weighted;
    if (i <= TILE_HEIGHT)
      trail.unfinished = trail.centre - conductance * behind +
          __shfl_down_sync (ALL_LANES, conductance, 1) * right.weighted;
    trail.centre = plane[i];
    trail.rise = rise;
    plane[i] = finished;
    above = below;
  }
  trails[TILE_ROWS - 1].centre = plane[TILE_ROWS - 1];
}

__global__ void
__launch_bounds__ (THREADS, RESIDENT)
    diffuse_volume (const ImgSradGroup group, const ImgSradPass pass, const Division division)
{
  const ImgSradGrid &grid = group.grid;
  Task task = find_task (division, grid.depth);
  if (task.entry >= group.entries)
    return;

  int offset = int (threadIdx.x % WARP) - 1;
  int x = task.tile_x * TILE_WIDTH + offset, y = task.tile_y * TILE_HEIGHT;
  int rows_out = offset >= 0 && offset < TILE_WIDTH && x < grid.width ? grid.height - y : 0;
  unsigned from_bytes = pass.from.pitch * sizeof (float), to_bytes = pass.to.pitch * sizeof (float);
  Trail trails[TILE_ROWS] = {};
  Queue<float, TILE_ROWS> queue = {};
  auto fetch = [&] (int z) {
    int plane = clamp_index (min (z, task.end + 1), grid.depth);
    float *from =
        img_srad_row (pass.from, &grid, task.entry, plane, 0) + clamp_index (x, grid.width);

    queue.request ([&] (int i, float *slot) {
      __pipeline_memcpy_async (
          slot, rows_below (from, clamp_index (y + i - 1, grid.height), from_bytes), sizeof *slot);
    });
  };

  await_previous_kernel ();
  for (int step = 0; step < queue.AHEAD; step++)
    fetch (task.first - 1 + step);
  ImgSradMeasures measures = group.measures[task.entry];
  ImgSradRule rule = img_srad_rule (&pass, 0, measures.level);
  float out_gain = pass.to.scaled ? 1 : measures.inverse_gain;

  for (int z = task.first - 1; z < task.end + 2; z++) {
    float plane[TILE_ROWS];

    fetch (z + queue.AHEAD);
    queue.take (plane);
    if (!pass.from.scaled)
      for (float &value : plane)
        value = img_srad_scale (value, measures.gain);
    advance_tile (trails, plane, grid, rule);
    if (z - 2 < task.first)
      continue;

    float *to = img_srad_row (pass.to, &grid, task.entry, z - 2, y) + x;
#pragma unroll
    for (int i = 0; i < TILE_HEIGHT; i++)
      if (i < rows_out)
        *rows_below (to, i, to_bytes) = plane[i + 1] * out_gain;
  }
  __pipeline_wait_prior (0);
}

/* Launching */

struct March {
  int tile_width, tile_height;
  int lead_in; /* slices that a run reads beyond those that it writes */
  float stall; /* what a lone warp waits for each cycle that it issues; other warps can fill it */
};

/* Cuts the slices into the runs that finish soonest. Short runs repeat more work in their lead-in,
 * and long ones leave schedulers with no warp to issue from. */
Division
divide_work (const ImgExec *exec, const ImgSradGroup *group, March march)
{
  const ImgSradGrid &grid = group->grid;
  int slices = grid.depth > 1 ? grid.depth : grid.height;
  Division best = { int (img_div_up (grid.width, march.tile_width)),
    grid.depth > 1 ? int (img_div_up (grid.height, march.tile_height)) : 1, 1, slices };
  size_t tiles = size_t (best.tiles_x) * best.tiles_y * group->entries;
  size_t schedulers = size_t (exec->multiprocessors) * WARPS;
  float least = INFINITY;

  for (int load = 1; load <= 16; load++) {
    size_t length = img_div_up (slices, std::max<size_t> (load * schedulers / tiles, 1));
    size_t runs = img_div_up (slices, length);
    size_t warps_each = img_div_up (tiles * runs, schedulers);
    float time =
        (warps_each + march.stall * img_div_up (warps_each, RESIDENT)) * (length + march.lead_in);

    if (time < least)
      least = time, best.runs = int (runs), best.run_length = int (length);
  }
  return best;
}

bool
launch_march (ImgExec *exec, void (*kernel) (ImgSradGroup, ImgSradPass, Division),
    const ImgSradGroup *group, const ImgSradPass *pass, March march)
{
  Division division = divide_work (exec, group, march);
  size_t warps = size_t (division.tiles_x) * division.tiles_y * division.runs * group->entries;

  return launch (exec, "SRAD's iterations", kernel, unsigned (img_div_up (warps, WARPS)), THREADS,
      *group, *pass, division);
}

} // namespace

bool
img_srad_diffuse_cuda (ImgExec *exec, const ImgSradGroup *group, const ImgSradPass *pass)
{
  if (group->grid.depth > 1)
    return launch_march (exec, diffuse_volume, group, pass, { TILE_WIDTH, TILE_HEIGHT, 3, 2 });
  if (pass->iterations <= 1)
    return launch_march (exec, pass->from.scaled ? diffuse_image<1, true> : diffuse_image<1, false>,
        group, pass, { STRIP_WIDTH<1>, 1, 3, 4 });
  return launch_march (exec,
      pass->from.scaled ? diffuse_image<IMG_SRAD_FUSED, true>
                        : diffuse_image<IMG_SRAD_FUSED, false>,
      group, pass, { STRIP_WIDTH<IMG_SRAD_FUSED>, 1, 3 * IMG_SRAD_FUSED, 0.3f });
}
