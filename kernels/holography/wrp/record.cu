/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Recording on the GPU. A warp slides a window along a row of tiles, a cell at each step. It adds
 * the spots of the cell in the window's middle, and those of the cells above and below that reach
 * it. So a spot's row factor is read whole, once for each row of tiles that it lights.
 *
 * The steps of all rows form one sequence, which is cut into a job for each warp. The jobs have
 * equal work, so several may share a crowded step. Each writes the bands that leave its window,
 * and a second kernel adds them in order. */

#include "kernels/holography/wrp/record.h"
#include "kernels/holography/wrp/window.cuh"
#include "kernels/num/complex.cuh"
#include "kernels/num/overlap.cuh"

namespace
{

constexpr int WARPS = 4, RESIDENT_BLOCKS = 3; /* more would leave too few registers for a window */
constexpr int QUEUE = 2 * WARP;
constexpr int FOLD_THREADS = 128, FOLD_ROWS = 8;
constexpr int BAND_PIXELS = BAND * WINDOW_HEIGHT;
constexpr float PEAK = 1024; /* what the largest amplitude becomes, well within fp16's range */
constexpr float OUT_OF_REACH = -4 * IMG_WRP_MAX_REACH;

/* Pixels of a window on either side of its cell. A reach of one more loses at most the last pixel
 * of its tail. Where spots reach farther, the windows beside their own take them too. */
constexpr int MARGIN = (WINDOW_WIDTH - BAND) / 2;
/* A row's steps start this far before its cells, and go on until its last window has left. */
constexpr int STEPS_BEFORE = BANDS, STEPS_AFTER = 2 * BANDS - 1;
static_assert (IMG_WRP_MAX_REACH <= MARGIN + WINDOW_WIDTH && IMG_WRP_MAX_REACH < 2 * WINDOW_HEIGHT);

/* Work is counted in spots of the cells above and below, about half of which reach a window. */
constexpr uint32_t STEP_WORK = 12, LEAST_JOB = 128;
constexpr int SHARE_BITS = 20;

/* What the jobs leave. Job j's band of step t is number t + BANDS j. */
struct Results {
  float2 *bands;
  bool *is_lit; /* a dark band is not written */
  int *first_jobs, *last_jobs; /* of each step */
};

struct Jobs {
  int count;
  int cells, steps; /* of a row */
};

/* Spots wait until there is one for each lane to prepare. */
struct Queue {
  Arrival arrivals[QUEUE];
  Prepared prepared;
};

/* Where a job starts or ends. */
struct Cut {
  int step;
  uint32_t share; /* of that step's spots, in units of 2^-SHARE_BITS */
};

} // namespace

struct ImgWrpRecorder {
  Tables tables[IMG_WRP_MAX_COLORS];
  int jobs;
  Results results;
};

namespace
{

IMG_DEVICE float
gain_of (const ImgWrpPlane &plane)
{
  return PEAK / fmaxf (plane.pose->bounds.peak, 1e-30f);
}

/* The work of all steps before this one, plus a constant. */
IMG_DEVICE uint32_t
work_before (const ImgWrpPlane &plane, const Jobs &jobs, unsigned step)
{
  const int row = step / jobs.steps, last = plane.tiles[IMG_Y] * jobs.cells;
  const int cell =
      row * jobs.cells + min (max ((int) step - row * jobs.steps - STEPS_BEFORE, 0), jobs.cells);

  return plane.starts[max (cell - jobs.cells, 0)] + 2 * plane.starts[min (cell, last)] +
      plane.starts[min (cell + jobs.cells, last)] + STEP_WORK * step;
}

/* Finds the step in which `work` is reached. Each half of the warp has its own, and each round
 * narrows its search 16 times. */
IMG_DEVICE Cut
find_cut (const ImgWrpPlane &plane, const Jobs &jobs, uint32_t work, unsigned lane)
{
  const unsigned steps = plane.tiles[IMG_Y] * jobs.steps, half = 0xffff << (lane & 16);
  unsigned step = 0;

#pragma unroll 1
  for (int bits = (31 - __clz (steps)) / 4 * 4; bits >= 0; bits -= 4) {
    const unsigned probe = step + (lane % 16 << bits);
    const bool is_before = probe < steps && work_before (plane, jobs, probe) <= work;

    step += (__popc (__ballot_sync (ALL_LANES, is_before) & half) - 1) << bits;
  }
  const uint32_t before = work_before (plane, jobs, step);
  const float share = __fdividef (work - before, work_before (plane, jobs, step + 1) - before);
  return { (int) step, min ((uint32_t) (share * (1 << SHARE_BITS)), 1u << SHARE_BITS) };
}

/* Each of the first 15 lanes gets the spots of one cell that may reach the window at `cell`. */
IMG_DEVICE ImgWrpRange
find_candidates (const ImgWrpPlane &plane, const Jobs &jobs, int cell, int row, int lane)
{
  const int down = lane % 5 - 2, across = lane / 5 - 1;
  const bool is_near = abs (down) <= plane.reach[IMG_Y] / WINDOW_HEIGHT + 1 &&
      abs (across) <= (plane.reach[IMG_X] > MARGIN + 1);

  cell += across * BANDS;
  row += down;
  if (!is_near || (unsigned) cell >= (unsigned) jobs.cells ||
      (unsigned) row >= (unsigned) plane.tiles[IMG_Y])
    return { 0, 0 };
  return { plane.starts[row * jobs.cells + cell], plane.starts[row * jobs.cells + cell + 1] };
}

IMG_DEVICE uint32_t
cut_range (ImgWrpRange range, uint32_t share)
{
  return range.first + (uint32_t) ((uint64_t) (range.end - range.first) * share >> SHARE_BITS);
}

/* Walks the ranges that the lanes hold, a spot for each lane at a time. */
class Candidates
{
public:
  __device__ Candidates (const ImgWrpPlane &plane, ImgWrpRange range, int lane)
      : own (range), holders (__ballot_sync (ALL_LANES, range.first < range.end))
  {
    advance (plane, lane);
  }

  __device__ bool remain () const
  {
    return first < end;
  }

  __device__ bool has_spot (int lane) const
  {
    return first + lane < end;
  }

  /* Reads past the first-level cache, which is kept for the table. */
  __device__ void advance (const ImgWrpPlane &plane, int lane)
  {
    first += WARP;
    if (first >= end && holders != 0) {
      first = __shfl_sync (ALL_LANES, own.first, __ffs (holders) - 1);
      end = __shfl_sync (ALL_LANES, own.end, __ffs (holders) - 1);
      holders &= holders - 1;
    }
    if (has_spot (lane)) {
      spot = __ldcg (reinterpret_cast<const float4 *> (plane.spots) + (first + lane));
      weight = __ldcg (reinterpret_cast<const float2 *> (plane.weights) + (first + lane));
    }
  }

  float4 spot = {}; /* an ImgWrpSpot */
  float2 weight = {};

private:
  ImgWrpRange own;
  uint32_t holders, first = 0, end = 0;
};

template <int PIXELS>
IMG_DEVICE bool
is_in_reach (const ImgWrpFactors &factors, int axis, float depth, float position)
{
  const float middle = (PIXELS - 1) / 2.0f;

  return fabsf (position - middle) <=
      middle + floorf (img_wrp_half_width (depth * factors.spread[axis]));
}

/* Queues those of the warp's candidates that reach the window, and returns how many did. */
IMG_DEVICE int
enqueue (const ImgWrpFactors &factors, const Candidates &next, float2 corner, float gain,
    Queue &queue, uint32_t tail, unsigned lane)
{
  const float depth = img_wrp_depth (&factors, next.spot.z);
  const Arrival spot = { next.spot.x - corner.x, next.spot.y - corner.y,
    copysignf (depth, next.spot.z),
    __floats2half2_rn (gain * next.weight.x, gain * next.weight.y) };
  const bool reaches = (int) next.has_spot (lane) &
      (int) is_in_reach<WINDOW_WIDTH> (factors, IMG_X, depth, spot.x) &
      (int) is_in_reach<WINDOW_HEIGHT> (factors, IMG_Y, depth, spot.y);
  const uint32_t votes = __ballot_sync (ALL_LANES, reaches);

  if (reaches)
    store_block (&queue.arrivals[(tail + __popc (votes & ((1u << lane) - 1))) % QUEUE], spot);
  return __popc (votes);
}

/* Adds the spots of the lanes' ranges to the window. False if none reached it. */
IMG_DEVICE bool
add_spots (const ImgWrpPlane &plane, const Tables &tables, ImgWrpRange range, float2 corner,
    float gain, Queue &queue, unsigned lane, Window &window)
{
  Candidates next (plane, range, lane);
  int tail = 0;

  for (int head = 0; head < tail || next.remain (); head += WARP) {
    for (; tail - head < WARP && next.remain (); next.advance (plane, lane))
      tail += enqueue (plane.factors, next, corner, gain, queue, tail, lane);

    const int count = min (tail - head, WARP);
    Arrival spot = { OUT_OF_REACH, OUT_OF_REACH, 0, __float2half2_rn (0) };
    __syncwarp ();
    if ((int) lane < count)
      spot = load_block (&queue.arrivals[(head + lane) % QUEUE]);
    prepare (plane.factors, spot, queue.prepared, lane);
    __syncwarp ();
#pragma unroll 1
    for (int first = 0; first < count; first += BATCH)
      add_batch (tables, queue.prepared, first, lane, window);
  }
  return tail > 0;
}

__global__ void
__launch_bounds__ (WARPS *WARP, RESIDENT_BLOCKS)
    record_jobs (const __grid_constant__ ImgWrpPlane plane, const __grid_constant__ Tables tables,
        const __grid_constant__ Jobs jobs, const __grid_constant__ Results results)
{
  __shared__ Queue queues[WARPS];
  const unsigned lane = threadIdx.x % WARP, warp = __shfl_sync (ALL_LANES, threadIdx.x / WARP, 0);
  const int job = warp * gridDim.x + blockIdx.x; /* few jobs still spread over the card */

  await_turn ();
  const float gain = gain_of (plane);
  const uint32_t none = work_before (plane, jobs, 0);
  const uint32_t all = work_before (plane, jobs, plane.tiles[IMG_Y] * jobs.steps) - none;
  const uint32_t quota = max (all / jobs.count + 1, LEAST_JOB);
  if (job * quota > all)
    return;

  const Cut cut = find_cut (plane, jobs, none + min ((job + lane / 16) * quota, all), lane);
  const int first = __shfl_sync (ALL_LANES, cut.step, 0),
            last = __shfl_sync (ALL_LANES, cut.step, 16);
  int row = first / jobs.steps, cell = first - row * jobs.steps - STEPS_BEFORE, lit_bands = 0;
  ImgWrpRange upcoming = find_candidates (plane, jobs, cell, row, lane);
  Window window = {};

#pragma unroll 1
  for (int step = first + lane; step < last; step += WARP)
    results.last_jobs[step] = results.first_jobs[step + 1] = job;

#pragma unroll 1
  for (int step = first; step < last + BANDS; step++) {
    if (step <= last) {
      const float2 corner = { (float) (cell * BAND - MARGIN), (float) (row * WINDOW_HEIGHT) };
      ImgWrpRange range = upcoming;

      if (step == first)
        range.first = cut_range (upcoming, __shfl_sync (ALL_LANES, cut.share, 0));
      if (step == last)
        range.end = cut_range (upcoming, __shfl_sync (ALL_LANES, cut.share, 16));
      if (++cell == jobs.cells + STEPS_AFTER) {
        cell = -STEPS_BEFORE;
        row++;
      }
      upcoming = find_candidates (plane, jobs, cell, row, lane);
      if (add_spots (plane, tables, range, corner, gain, queues[warp], lane, window))
        lit_bands = BANDS;
    }

    const size_t band = step + BANDS * job;
    if (lane == 0)
      results.is_lit[band] = lit_bands > 0;
    if (lit_bands > 0) {
      slide (window, lane, results.bands + band * BAND_PIXELS);
      lit_bands--;
    }
  }
}

/* Adds what the jobs left for a column of `ROWS` pixels of the canvas, which lie in one band. */
template <int ROWS>
IMG_DEVICE void
add_bands (const Jobs &jobs, const Results &results, uint32_t x, uint32_t y, float2 (&sums)[ROWS])
{
  const int step = y / WINDOW_HEIGHT * jobs.steps + STEPS_BEFORE + (x + MARGIN) / BAND;
  const float2 *pixel = results.bands + y % WINDOW_HEIGHT * BAND + (x + MARGIN) % BAND;
  const int last = results.last_jobs[step];

  for (int job = results.first_jobs[step - (BANDS - 1)]; job <= last; job += 2) {
    const size_t band = step + BANDS * job;
    const bool is_lit[] = { results.is_lit[band], job < last && results.is_lit[band + BANDS] };
    float2 terms[2][ROWS];

#pragma unroll
    for (int i = 0; i < 2 * ROWS; i++)
      terms[i / ROWS][i % ROWS] = is_lit[i / ROWS]
          ? __ldcs (pixel + (band + i / ROWS * BANDS) * BAND_PIXELS + i % ROWS * BAND)
          : float2{};
#pragma unroll
    for (int i = 0; i < ROWS; i++)
      sums[i] = sums[i] + terms[0][i] + terms[1][i];
  }
}

/* Each pixel of the grid sums every pixel of the canvas that falls on it. A thread takes `ROWS` of
 * them, which must divide the grid's height and its shift. */
template <int ROWS>
__global__ void
fold_bands (const __grid_constant__ ImgWrpPlane plane, const __grid_constant__ Jobs jobs,
    const __grid_constant__ Results results, float2 *out)
{
  const uint32_t width = plane.grid.size[IMG_X], height = plane.grid.size[IMG_Y];
  const uint32_t columns = jobs.cells * BAND, rows = plane.tiles[IMG_Y] * WINDOW_HEIGHT;
  const uint32_t grid_x = blockIdx.x * FOLD_THREADS + threadIdx.x, grid_y = blockIdx.y * ROWS;
  const uint32_t first_x = (grid_x + plane.shift[IMG_X]) % width;
  float2 sums[ROWS] = {};

  await_turn ();
  if (grid_x >= (uint32_t) plane.written[IMG_X])
    return;

  const float scale = 1 / gain_of (plane);
  for (uint32_t y = (grid_y + plane.shift[IMG_Y]) % height; y < rows; y += height)
    for (uint32_t x = first_x; x < columns; x += width)
      add_bands (jobs, results, x, y, sums);
#pragma unroll
  for (int i = 0; i < ROWS; i++)
    out[(size_t) (grid_y + i) * width + grid_x] = scale * sums[i];
}

/* `near` is the line at the patch's first corner. */
Patch
make_patch (const ImgWrpLine *near, int entry)
{
  const ImgWrpLine *far = near + IMG_WRP_OFFSETS + 1;
  const auto blend = [=] (float near0, float near1, float far0, float far1) {
    return __floats2half2_rn (near0 * near[0].re[entry] + near1 * near[1].re[entry] +
            far0 * far[0].re[entry] + far1 * far[1].re[entry],
        near0 * near[0].im[entry] + near1 * near[1].im[entry] + far0 * far[0].im[entry] +
            far1 * far[1].im[entry]);
  };

  return { blend (1, 0, 0, 0), blend (-1, 1, 0, 0), blend (-1, 0, 1, 0), blend (1, -1, -1, 1) };
}

const Patch *
upload_table (ImgExec *exec, const ImgWrpLine *lines, int depths)
{
  const char *what = "the kernel table";
  const size_t count = (size_t) (depths - 1) * OFFSETS * LINE;
  Patch *patches = static_cast<Patch *> (img_alloc_host (exec, count, sizeof (Patch), what));
  if (!patches)
    return nullptr;

  Patch *patch = patches;
  for (int depth = 0; depth < depths - 1; depth++)
    for (int offset = 0; offset < OFFSETS; offset++)
      for (int j = -IMG_WRP_MAX_REACH; j < IMG_WRP_MAX_REACH; j++)
        *patch++ =
            make_patch (lines + depth * (IMG_WRP_OFFSETS + 1) + offset, IMG_WRP_LINE_CENTRE + j);

  const void *table = img_alloc_copy (exec, patches, count, sizeof (Patch), what);
  img_free (exec, patches);
  return static_cast<const Patch *> (table);
}

Jobs
jobs_of (const ImgWrpRecorder *self, const int *tiles)
{
  const int cells = tiles[IMG_X] * IMG_WRP_TILE_CELLS;

  return { self->jobs, cells, STEPS_BEFORE + cells + STEPS_AFTER };
}

ImgWrpRecorder *
create (ImgExec *exec, const ImgWrpFactors *factors, int colors, const ImgWrpCanvas *widest)
{
  auto *self = img_alloc_host_as<ImgWrpRecorder> (exec, "the recorder");
  if (!self)
    return nullptr;

  for (int color = 0; color < colors; color++) {
    const ImgWrpLine *const *lines = factors[color].lines;
    Tables &tables = self->tables[color];

    tables.x = upload_table (exec, lines[IMG_X], factors[color].depths);
    tables.y = lines[IMG_Y] == lines[IMG_X]
        ? tables.x
        : upload_table (exec, lines[IMG_Y], factors[color].depths);
    if (!tables.x || !tables.y)
      return nullptr;
  }

  self->jobs = exec->multiprocessors * RESIDENT_BLOCKS * WARPS;
  /* Only enough for the queues, and what a block reserves. The rest caches the table. */
  const int shared_percent =
      100 * RESIDENT_BLOCKS * (WARPS * sizeof (Queue) + 1024) / exec->shared_bytes;
  const cudaError_t error = cudaFuncSetAttribute (
      record_jobs, cudaFuncAttributePreferredSharedMemoryCarveout, shared_percent);
  if (!img_cuda_check (exec, error, "planning the recorder"))
    return nullptr;

  const size_t steps = (size_t) widest->tiles[IMG_Y] * jobs_of (self, widest->tiles).steps;
  const size_t bands = steps + BANDS * self->jobs;
  const char *what = "the recording plane";
  Results &results = self->results;
  results = { img_alloc_as<float2> (exec, bands * BAND_PIXELS, what),
    img_alloc_as<bool> (exec, bands, what), img_alloc_as<int> (exec, steps, what),
    img_alloc_as<int> (exec, steps, what) };
  return results.bands && results.is_lit && results.first_jobs && results.last_jobs ? self
                                                                                    : nullptr;
}

bool
run (ImgExec *exec, ImgWrpRecorder *self, const ImgWrpPlane *plane, ImgComplex *out)
{
  const Jobs jobs = jobs_of (self, plane->tiles);
  const bool is_aligned = (plane->grid.size[IMG_Y] | plane->shift[IMG_Y]) % FOLD_ROWS == 0;
  const dim3 fold_blocks (img_div_up (plane->written[IMG_X], FOLD_THREADS),
      img_div_up (plane->written[IMG_Y], is_aligned ? FOLD_ROWS : 1));
  const auto fold = is_aligned ? fold_bands<FOLD_ROWS> : fold_bands<1>;

  chained (exec, record_jobs, jobs.count / WARPS, WARPS * WARP) (
      *plane, self->tables[plane->color], jobs, self->results);
  chained (exec, fold, fold_blocks, FOLD_THREADS) (
      *plane, jobs, self->results, reinterpret_cast<float2 *> (out));
  return img_launched (exec, "recording the points");
}

} // namespace

const ImgWrpRecordTable img_wrp_record_cuda = { create, run };
