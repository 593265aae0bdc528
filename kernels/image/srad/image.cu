/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* SRAD's iterations over images on the GPU, several in each pass. */

#include "kernels/image/srad/convert.h"
#include "kernels/image/srad/march.cuh"
#include "kernels/image/srad/sums.cuh"

namespace
{

/* Of a strip's columns, the first quad and the last one or two only feed the others. A lane has
 * QUADS of them. */
template <int ITERATIONS, int QUADS = 1>
constexpr int STRIP_WIDTH = (WARP * QUADS - 1 - (2 * ITERATIONS + QUAD - 1) / QUAD) * QUAD;
static_assert (IMG_SRAD_FUSED <= QUAD, "the left halo is one quad");

/* Wide strips, for square pixels, repeat fewer columns and take more registers. */
constexpr int WIDE = 2, WIDE_RESIDENT = 2;

/* A pass of a series can do two iterations, once a preview has found the level of the second: the
 * first alone, over just the region, summed and not written. */
constexpr int PAIR = 2;
static_assert (PAIR < IMG_SRAD_FUSED, "only a series has passes of up to a pair");

/* One lane's columns of one frame. */
struct Columns {
  float *top;
  unsigned row_bytes;
  int count; /* that lie inside the frame */

  Columns () = default;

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

    if (aligned)
      store_quad_if (wanted, to, quad);
    else
      for (int i = 0; i < QUAD; i++)
        if (wanted && i < count)
          to[i] = quad.at[i];
  }
};

/* What a stretch of rows needs; each allows for all that those before it do. */
enum Terrain {
  /* Aligned frames, and no iteration at the top or the bottom of the image. In a preview, every
   * result is also one to sum. */
  PLAIN,
  BORDER,
  GAPS,
};

/* One lane's results in a region. All of its columns are summed, each apart, and those outside are
 * dropped at the end, which keeps tests and long chains of additions out of the march. */
struct Share {
  Span columns;
  int first, end; /* rows */
  double values[QUAD], squares[QUAD];
  int counts[QUAD]; /* only where there can be gaps */

  __device__ __forceinline__ void add (const Quad &row, bool gaps)
  {
#pragma unroll
    for (int i = 0; i < QUAD; i++)
      if (!(gaps && isnan (row.at[i]))) {
        double value = row.at[i];

        values[i] += value;
        squares[i] = fma (value, value, squares[i]);
        counts[i] += gaps;
      }
  }

  __device__ __forceinline__ Sums total () const
  {
    Sums sums = {};

#pragma unroll
    for (int i = 0; i < QUAD; i++)
      if (columns.has (i))
        sums = sums + Sums{ values[i], squares[i], double (counts[i]) };
    return sums;
  }
};

/* A warp's iterations over its strip, each feeding the next. Lanes read and write neighbouring
 * quads. If each has several, they change hands in the queue's places. */
template <int ITERATIONS, bool SCALED, ImgSradCoefficient COEFFICIENT, bool PREVIEW,
    Arithmetic ARITHMETIC, int QUADS>
struct Strip {
  /* Rows go in pairs, so that old and new values can swap registers instead of moving. */
  static constexpr int ROWS = 2, LAG = 2 * ITERATIONS, COUNT = QUADS * QUAD;

  const ImgSradGrid &grid;
  const ImgSradPass &pass;
  int first; /* of the rows that this warp writes */
  int last_read;
  Share share;
  Columns from[QUADS], to[QUADS];
  unsigned counts[QUADS]; /* of those rows, or 0 for a quad that this lane does not write */
  float gain, out_gain;
  float weights[COUNT + 1];
  Stage<COEFFICIENT, ARITHMETIC, COUNT> stages[ITERATIONS];
  Queue<Quad, ROWS * QUADS> queue;

  __device__ __forceinline__ void fetch (int y, bool aligned)
  {
    queue.request ([&] (int item, Quad *slot) {
      from[item % QUADS].fetch (min (y + item / QUADS, last_read), slot, aligned);
    });
  }

  /* Where quad q of a lane's pixels lies among those that the lanes have fetched for row r. */
  __device__ __forceinline__ Quad &turned (int r, int q)
  {
    const int lane = threadIdx.x % WARP, index = lane * QUADS + q;

    if (QUADS == 1)
      return *queue.oldest (r);
    return queue.oldest (r * QUADS + lane * QUADS / WARP)[index % WARP - lane];
  }

  /* Feeds in the rows from y on. */
  template <Terrain TERRAIN> __device__ __forceinline__ void advance (int y)
  {
    constexpr bool plain = TERRAIN == PLAIN, gaps = TERRAIN == GAPS;
    constexpr bool aligned = plain || ARITHMETIC == SQUARE;
    Pixels<COUNT> rows[ROWS];

    fetch (y + queue.AHEAD * ROWS, aligned || is_aligned (pass.from));
    queue.await ();
    if (QUADS > 1)
      __syncwarp ();
#pragma unroll
    for (int r = 0; r < ROWS; r++)
#pragma unroll
      for (int q = 0; q < QUADS; q++)
        rows[r].set_quad (q, Quad (turned (r, q)));
#pragma unroll
    for (int r = 0; r < ROWS; r++, y++) {
      if (!SCALED)
        for (float &value : rows[r].at)
          value = gaps ? img_srad_scale (value, gain) : value * gain;
#pragma unroll
      for (int i = 0; i < ITERATIONS; i++)
        stages[i].advance (
            rows[r], weights, plain || (y - 2 * i > 0 && y - 2 * i < grid.height), gaps);
      if (ITERATIONS <= PAIR &&
          ((PREVIEW && plain) || (y - LAG >= share.first && y - LAG < share.end)))
        share.add (rows[r].quad (0), gaps);
      if (!PREVIEW) {
        for (float &value : rows[r].at)
          value *= out_gain;
        if (QUADS > 1) {
#pragma unroll
          for (int q = 0; q < QUADS; q++)
            turned (r, q) = rows[r].quad (q);
          __syncwarp ();
        }
#pragma unroll
        for (int q = 0; q < QUADS; q++)
          to[q].store_if (unsigned (y - LAG - first) < counts[q], y - LAG,
              QUADS > 1 ? Quad (*queue.oldest (r * QUADS + q)) : rows[r].quad (q),
              aligned || is_aligned (pass.to));
      }
    }
  }
};

/* Gives the gaps among the pixels that this lane has written their values from the input. */
__device__ __forceinline__ void
restore_gaps (const ImgSradGroup &group, const ImgSradPass &pass, const Task &task, int x)
{
  constexpr int ROWS = 6; /* in flight */
  const ImgSradGrid &grid = group.grid;
  float *top = img_srad_row (pass.to, &grid, task.entry, 0, 0) + x;
  const float *input = pass.input + (top - pass.to.data);

  asm volatile("" ::: "memory"); /* the compiler does not know what store_quad_if() writes */
#pragma unroll 1
  for (int y = task.first; y < task.end; y += ROWS) {
    Quad results[ROWS], samples[ROWS];
    auto place = [&] (int r, int i) {
      return min (y + r, task.end - 1) * pass.to.pitch + min (i, grid.width - 1 - x);
    };

#pragma unroll
    for (int r = 0; r < ROWS; r++)
#pragma unroll
      for (int i = 0; i < QUAD; i++)
        results[r].at[i] = top[place (r, i)], samples[r].at[i] = input[place (r, i)];
#pragma unroll
    for (int r = 0; r < ROWS; r++)
#pragma unroll
      for (int i = 0; i < QUAD; i++)
        if (isnan (results[r].at[i]))
          top[place (r, i)] = img_srad_restore (group.coding, samples[r].at[i]);
  }
}

/* SCALED needs pass.from.scaled. Unless the region is empty, each warp of a pass of up to a pair
 * leaves the sums of its results there. */
template <int ITERATIONS, bool SCALED, ImgSradCoefficient COEFFICIENT, bool PREVIEW,
    Arithmetic ARITHMETIC = GENERAL, int QUADS = 1>
__global__ void
__launch_bounds__ (MARCHERS, QUADS > 1 ? WIDE_RESIDENT : RESIDENT)
    diffuse_image (const ImgSradGroup group, const ImgSradPass pass, const Division division,
        const ImgSradBox region, Sums *totals, Tally *tallies)
{
  const ImgSradGrid &grid = group.grid;
  Task task = find_task (division);
  if (task.entry >= group.entries)
    return;

  constexpr int WIDTH = STRIP_WIDTH<ITERATIONS, QUADS>;
  const int lane = threadIdx.x % WARP, left = division.left + task.strip * WIDTH;
  const int x = left + (lane * QUADS - 1) * QUAD;
  auto column = [&] (int q) { return left + (q * WARP + lane - 1) * QUAD; };
  auto writes = [&] (int q) {
    return column (q) >= left && column (q) < min (left + WIDTH, grid.width);
  };
  int y = max (task.first - ITERATIONS, 0), end = task.end + 2 * ITERATIONS;
  Strip<ITERATIONS, SCALED, COEFFICIENT, PREVIEW, ARITHMETIC, QUADS> strip = { grid, pass,
    task.first, min (end, grid.height) - 1,
    { { x, region.first[IMG_SRAD_X], writes (0) ? region.end[IMG_SRAD_X] : 0 },
        max (task.first, region.first[IMG_SRAD_Y]), min (task.end, region.end[IMG_SRAD_Y]) } };
#pragma unroll
  for (int q = 0; q < QUADS; q++) {
    int inside_x = clamp_index (column (q), grid.width) / QUAD * QUAD;

    strip.from[q] = { pass.from, grid, task.entry, inside_x };
    strip.to[q] = { pass.to, grid, task.entry, inside_x };
    strip.counts[q] = writes (q) ? task.end - task.first : 0;
  }
#pragma unroll
  for (int i = 0; i <= strip.COUNT; i++)
    strip.weights[i] = x + i > 0 && x + i < grid.width ? grid.weight[IMG_SRAD_X] : 0;

  await_turn ();
  ImgSradMeasures measures = group.measures[task.entry];
  if (!SCALED && !pass.from.scaled)
    for (Columns &from : strip.from)
      from.top += measures.shift;
  for (int step = 0; step < strip.queue.AHEAD; step++)
    strip.fetch (y + step * strip.ROWS, is_aligned (pass.from));
  strip.gain = pass.from.scaled ? 1 : measures.gain;
  strip.out_gain = pass.to.scaled ? 1 : measures.inverse_gain;
#pragma unroll
  for (int i = 0; i < ITERATIONS; i++)
    strip.stages[i].set_rule (
        img_srad_rule (
            &pass, i, ITERATIONS == PAIR && i > 0 ? measures.next_level : measures.level),
        grid);

  if (measures.gaps)
#pragma unroll 1
    for (; y < end; y += strip.ROWS)
      strip.template advance<GAPS> (y);

  bool aligned = is_aligned (pass.from) && (PREVIEW || is_aligned (pass.to));
  int plain_first = PREVIEW ? task.first + strip.LAG : strip.LAG - 1;
  int plain_end =
      aligned ? min (PREVIEW ? end + 1 - strip.ROWS : end, grid.height + 1 - strip.ROWS) : 0;
  for (; y < end; y += strip.ROWS) {
    if (y >= plain_first)
#pragma unroll 1
      for (; y < plain_end; y += strip.ROWS)
        strip.template advance<PLAIN> (y);
    if (y < end)
      strip.template advance<BORDER> (y);
  }
  __pipeline_wait_prior (0);
  if (ITERATIONS != PAIR && !PREVIEW && pass.input) {
    if (x == 0 && task.first == 0)
      tallies[task.entry].range = {};
#pragma unroll 1
    for (int q = 0; q < QUADS; q++)
      if (writes (q) && measures.restores)
        restore_gaps (group, pass, task, column (q));
  }
  if (ITERATIONS <= PAIR && !is_empty (region))
    totals[task.index] = warp_total (strip.share.total (), measures.gaps);
}

/* A block for each entry, which has `count` totals. */
__global__ void
__launch_bounds__ (THREADS) conclude (ImgSradMeasures *measures, const Sums *totals, unsigned count,
    const ImgSradBox region, bool preview)
{
  Sums sums = {};

  await_turn ();
  bool gaps = measures[blockIdx.x].gaps;
#pragma unroll 4
  for (unsigned i = threadIdx.x; i < count; i += THREADS)
    sums = sums + totals[blockIdx.x * count + i];
  sums = block_total (sums, true);
  if (threadIdx.x == 0)
    (preview ? measures[blockIdx.x].next_level : measures[blockIdx.x].level) =
        level_of (sums, region, gaps);
}

template <int ITERATIONS>
Division
divide_image (const ImgExec *exec, const ImgSradGroup *group, const ImgSradBox &box)
{
  return divide_work (
      exec, group, box, { STRIP_WIDTH<ITERATIONS>, 3 * ITERATIONS, ITERATIONS <= PAIR ? 4 : 0.3f });
}

template <int ITERATIONS>
size_t
count_totals (const ImgExec *exec, const ImgSradGroup *group, const ImgSradBox &box)
{
  return divide_image<ITERATIONS> (exec, group, box).warps_an_entry ();
}

/* A single iteration waits for memory, so neither multiplying scaled samples by 1 nor a longer
 * chain costs it anything. It may end a series of square pixels, whose bits it must then give. */
template <int ITERATIONS, ImgSradCoefficient COEFFICIENT, bool PREVIEW,
    Arithmetic ARITHMETIC = GENERAL, int QUADS = 1>
auto
choose_by_scale (const ImgSradPass *pass)
{
  if constexpr (ITERATIONS == 1 && !PREVIEW)
    return diffuse_image < 1, false, COEFFICIENT, false,
           COEFFICIENT == IMG_SRAD_RATIONAL ? CHAINED : GENERAL > ;
  else
    return pass->from.scaled
        ? diffuse_image<ITERATIONS, true, COEFFICIENT, PREVIEW, ARITHMETIC, QUADS>
        : diffuse_image<ITERATIONS, false, COEFFICIENT, PREVIEW, ARITHMETIC, QUADS>;
}

/* The figures fit the times of an H200. */
Division
divide_widely (const ImgExec *exec, const ImgSradGroup *group)
{
  Division division = divide_work (exec, group, img_srad_whole (&group->grid),
      { STRIP_WIDTH<IMG_SRAD_FUSED, WIDE>, 3 * IMG_SRAD_FUSED + 6, 0.7f, WIDE_RESIDENT });

  division.time *= 1.6f;
  return division;
}

/* Only the rational coefficient goes in pairs. */
template <int ITERATIONS, bool PREVIEW>
auto
choose_kernel (const ImgSradPass *pass)
{
  if constexpr (ITERATIONS != PAIR && !PREVIEW)
    if (pass->coefficient == IMG_SRAD_EXPONENTIAL)
      return choose_by_scale<ITERATIONS, IMG_SRAD_EXPONENTIAL, PREVIEW> (pass);
  return choose_by_scale<ITERATIONS, IMG_SRAD_RATIONAL, PREVIEW> (pass);
}

/* A pass, which then sets the levels from the region unless that is empty. */
template <int ITERATIONS, bool PREVIEW = false>
bool
launch_image (
    ImgExec *exec, const ImgSradGroup *group, const ImgSradPass *pass, const ImgSradBox &region)
{
  Division division =
      divide_image<ITERATIONS> (exec, group, PREVIEW ? region : img_srad_whole (&group->grid));
  Sums *totals = workspace_of (group).sums;
  auto kernel = choose_kernel<ITERATIONS, PREVIEW> (pass);

  if constexpr (ITERATIONS == IMG_SRAD_FUSED)
    if (pass->coefficient == IMG_SRAD_RATIONAL && has_square_quads (group->grid)) {
      kernel = choose_by_scale<ITERATIONS, IMG_SRAD_RATIONAL, false, SQUARE> (pass);
      if (Division wide = divide_widely (exec, group); wide.time < division.time) {
        kernel = choose_by_scale<ITERATIONS, IMG_SRAD_RATIONAL, false, SQUARE, WIDE> (pass);
        division = wide;
      }
    }
  size_t blocks = img_div_up (division.warps_an_entry () * group->entries, WARPS);
  return launch (exec, group, "SRAD's iterations", kernel, unsigned (blocks), MARCHERS, *group,
             *pass, division, region, totals, workspace_of (group).tallies) &&
      (is_empty (region) ||
          launch (exec, group, "SRAD's variance", conclude, group->entries, THREADS,
              group->measures, static_cast<const Sums *> (totals),
              unsigned (division.warps_an_entry ()), region, PREVIEW));
}

} // namespace

bool
img_srad_diffuse_cuda (ImgExec *exec, const ImgSradGroup *group, const ImgSradPass *pass)
{
  if (group->grid.depth > 1)
    return img_srad_diffuse_volume_cuda (exec, group, pass);
  return pass->iterations <= 1 ? launch_image<1> (exec, group, pass, {})
                               : launch_image<IMG_SRAD_FUSED> (exec, group, pass, {});
}

float
img_srad_time_of_pass_cuda (const ImgExec *exec, const ImgSradGroup *group)
{
  return divide_image<IMG_SRAD_FUSED> (exec, group, img_srad_whole (&group->grid)).time;
}

/* A pair repeats an iteration over the strips of the region. It saves a trip through memory, which
 * is worth less if the cache serves it, or if the image leaves its strips part empty. The shares
 * are where the two break even on an H200. */
int
img_srad_fused_in_image_series_cuda (
    const ImgExec *exec, const ImgSradGroup *group, const ImgSradBox *region)
{
  Division preview = divide_image<1> (exec, group, *region);
  double repeated = double (preview.strips) * STRIP_WIDTH<1> * (preview.bottom - preview.top);
  double pixels = double (group->grid.height) * group->grid.width;
  double bytes = 2 * sizeof (float) * pixels * group->entries;
  double fill = double (group->grid.width) / img_round_up (group->grid.width, STRIP_WIDTH<PAIR>);
  double share =
      bytes <= exec->l2_bytes ? 0.2 : fill * (bytes <= 1.3 * exec->l2_bytes ? 0.75 : 1.1);

  return repeated <= share * pixels && has_room_for (group, preview.warps_an_entry ()) ? PAIR : 1;
}

bool
img_srad_track_image_cuda (ImgExec *exec, const ImgSradGroup *group, const ImgSradSeries *series)
{
  ImgSradBox whole = img_srad_whole (&group->grid);
  size_t totals = series->pass.iterations == PAIR ? count_totals<PAIR> (exec, group, whole)
                                                  : count_totals<1> (exec, group, whole);

  return track_in_passes (
      exec, group, series, totals, [&] (const ImgSradPass &pass, const ImgSradBox &region) {
        if (pass.iterations < PAIR)
          return launch_image<1> (exec, group, &pass, region);
        return launch_image<1, true> (exec, group, &pass, series->region) &&
            launch_image<PAIR> (exec, group, &pass, region);
      });
}
