/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Propagation in three kernels, which never store a whole spectrum. The first transforms the lit
 * rows. The second transforms each column, multiplies it by H, transforms it back and keeps the
 * plane's own rows. The third transforms those back and crops them.
 *
 * A line has 256 A samples. DFTs of A samples that lie 256 apart leave A squares of 16 x 16 in
 * shared memory. Half a warp transforms a square, after which entry k of square a is frequency
 * a + A k. Rows keep their frequencies in that order. The DFT's matrix is symmetric, so the same
 * stages in reverse order take the conjugate of a spectrum to the conjugate of its line. */

#include "kernels/holography/lines.cuh"
#include "kernels/holography/propagate/fused.h"
#include "kernels/num/overlap.cuh"

#include <cuda_pipeline_primitives.h>

namespace
{

using SquareCounts = Radices<IMG_GRID_FAST_UNITS>;
constexpr int SIDE = 16, SQUARE = SIDE * SIDE, THREADS = SQUARE;
constexpr int PITCH = SIDE + 1, SQUARE_CELLS = SIDE * PITCH; /* odd, to spread over the banks */
constexpr const char *WHAT = "propagating an optical field";
static_assert (SQUARE == IMG_GRID_UNIT);

struct Line {
  int squares; /* A */
  const float2 *outer; /* [a][256], the factors after the DFT over a */
  const float2 *inner; /* [16][16], those within a square */
};

} // namespace

struct ImgPropagateFused {
  Line row, column;
  ImgGrid grid;
  int size[2]; /* of the plane */
  int lanes; /* the columns of a block */
  int column_blocks;
};

namespace
{

using Layout = ImgPropagateFused;

IMG_DEVICE int
cell_of (int sample)
{
  return sample + sample / SIDE;
}

/* Value i of a thread is entry 16 i + `thread`, before and after. The thread may write its column
 * of the square before and its row after, or the other way round if REVERSED. */
template <bool REVERSED>
IMG_DEVICE void
transform_square (float2 (&values)[SIDE], const Line &line, float2 *square, int thread)
{
  dft (values);
  twiddle (values, line.inner + thread, SIDE);
  store (values, square + thread * (REVERSED ? PITCH : 1), REVERSED ? 1 : PITCH);
  __syncwarp ();
  load (values, square + thread * (REVERSED ? 1 : PITCH), REVERSED ? PITCH : 1);
  dft (values);
}

/* Calls `work (values)` with room for A values. */
template <typename Work>
IMG_DEVICE void
with_values (const Line &line, Work work)
{
  with_radix (SquareCounts (), line.squares, [&] (auto radix) {
    float2 values[radix.value];
    work (values);
  });
}

/* From every 256th sample to the squares. They lie `step` apart, and are zero from `lit` on. */
IMG_DEVICE void
fill_squares (const Line &line, const float2 *samples, int step, int sample, int lit, float2 *cells)
{
  with_values (line, [&] (auto &values) {
    each_of (values, [&] (float2 &value, int a) {
      value = a * SQUARE < lit - sample ? samples[a * step] : float2{};
    });
    dft (values);
    twiddle (values, line.outer + sample, SQUARE);
    store (values, cells + cell_of (sample), SQUARE_CELLS);
  });
}

/* The way back. Sample `first` goes to the start of `out`, and `kept` samples are written. */
template <bool CONJUGATES>
IMG_DEVICE void
empty_squares (const Line &line, const float2 *cells, int sample, int first, unsigned kept,
    bool adds, float2 *out, int step)
{
  const auto is_kept = [=] (int a) { return (unsigned) (a * SQUARE + sample - first) < kept; };
  float2 *samples = out + (sample - first) * step;

  with_values (line, [&] (auto &values) {
    load (values, cells + cell_of (sample), SQUARE_CELLS);
    twiddle (values, line.outer + sample, SQUARE);
    dft (values);
    if (CONJUGATES)
      each_of (values, [] (float2 &value, int) { value = conjugate (value); });
    if (adds)
      each_of (values, [&] (float2 &value, int a) {
        if (is_kept (a))
          value = value + __ldcg (samples + (ptrdiff_t) (a * SQUARE) * step);
      });
    each_of (values, [&] (float2 &value, int a) {
      if (is_kept (a))
        samples[(ptrdiff_t) (a * SQUARE) * step] = value;
    });
  });
}

/* A block takes a row. If A is odd, half a warp transforms a spare square. */
__global__ void
__launch_bounds__ (THREADS, 4) transform_rows (const __grid_constant__ Layout layout, float2 *field)
{
  extern __shared__ float2 cells[];
  await_turn ();
  const Line &line = layout.row;
  const int width = layout.grid.size[IMG_X], thread = threadIdx.x % SIDE;
  float2 *row = field + (size_t) blockIdx.x * width;

  fill_squares (line, row + threadIdx.x, SQUARE, threadIdx.x, layout.grid.lit[IMG_X], cells);
  __syncthreads ();
#pragma unroll 1
  for (int a = threadIdx.x / SIDE; a / 2 * 2 < line.squares; a += THREADS / SIDE) {
    float2 values[SIDE] = {};

    if (a < line.squares)
      load (values, cells + a * SQUARE_CELLS + thread, PITCH);
    transform_square<false> (values, line, cells + a * SQUARE_CELLS, thread);
    if (a < line.squares)
      store (values, row + a * SQUARE + thread, SIDE);
  }
}

__global__ void
__launch_bounds__ (THREADS, 4) restore_rows (
    const __grid_constant__ Layout layout, const float2 *sum, bool adds, float2 *plane)
{
  extern __shared__ float2 cells[];
  await_turn ();
  const Line &line = layout.row;
  const int width = layout.size[IMG_X], thread = threadIdx.x % SIDE;
  const float2 *row =
      sum + (size_t) (blockIdx.x + layout.grid.offset[IMG_Y]) * layout.grid.size[IMG_X];

#pragma unroll 1
  for (int a = threadIdx.x / SIDE; a / 2 * 2 < line.squares; a += THREADS / SIDE) {
    float2 values[SIDE];

    load (values, row + min (a, line.squares - 1) * SQUARE + thread, SIDE);
    transform_square<true> (values, line, cells + a * SQUARE_CELLS, thread);
    store (values, cells + a * SQUARE_CELLS + thread, PITCH);
  }
  __syncthreads ();
  empty_squares<true> (line, cells, threadIdx.x, layout.grid.offset[IMG_X], width, adds,
      plane + (size_t) blockIdx.x * width, 1);
}

/* The lanes of a half warp fall on different banks. */
__host__ __device__ int
cells_of_column (const Layout &layout)
{
  return layout.column.squares * SQUARE_CELLS + SIDE / layout.lanes;
}

/* The values are the frequencies from `row` on, `step` apart, in one column of the spectrum. */
IMG_DEVICE void
filter_and_conjugate (float2 (&values)[SIDE], const ImgTransfer &transfer, const float2 *table,
    int column, int row, int step)
{
  if (table) {
#pragma unroll
    for (int i = 0; i < SIDE; i++)
      values[i] = conjugate (values[i] * table[(row + i * step) * transfer.size[IMG_X] + column]);
    return;
  }

  const float sine_x = img_transfer_index (&transfer, IMG_X, column) * transfer.sine_step[IMG_X];
#pragma unroll
  for (int i = 0; i < SIDE; i++) {
    const float index = (float) row + (float) (i < SIDE / 2 ? i : i - SIDE) * (float) step;
    const ImgComplex h = img_transfer_of (&transfer, sine_x, index * transfer.sine_step[IMG_Y]);

    values[i] = conjugate (values[i] * float2{ h.re, h.im });
  }
}

/* Takes an even number of columns from `left` on, and leaves their conjugates. A thread ends with
 * the cells with which it starts, so the next columns need no barrier. */
IMG_DEVICE void
carry_group (const Layout &layout, const ImgTransfer &transfer, const float2 *table,
    const float2 *field, float2 *sum, int left)
{
  extern __shared__ float2 cells[];
  const Line &line = layout.column;
  const int width = layout.grid.size[IMG_X], lanes = layout.lanes, shift = __ffs (lanes) - 1;
  const int lane = threadIdx.x & (lanes - 1), x = left + lane;
  float2 *own = cells + lane * cells_of_column (layout);
  const int lit = layout.grid.lit[IMG_Y], top = layout.grid.offset[IMG_Y];

  /* All loads are in flight together, and each thread goes on with those that it made. */
#pragma unroll 4
  for (int y = threadIdx.x >> shift; y < lit; y += THREADS >> shift)
    __pipeline_memcpy_async (own + cell_of (y), field + y * width + x, sizeof (float2));
  __pipeline_commit ();
  __pipeline_wait_prior (0);
#pragma unroll 1
  for (int y = threadIdx.x >> shift; y < SQUARE; y += THREADS >> shift)
    fill_squares (line, own + cell_of (y), SQUARE_CELLS, y, lit, own);
  __syncthreads ();

#pragma unroll 1
  for (int index = threadIdx.x / SIDE; index < lanes * line.squares; index += THREADS / SIDE) {
    const int a = index >> shift, thread = threadIdx.x % SIDE;
    const int place = left + (index & (lanes - 1));
    float2 *square = cells + (index & (lanes - 1)) * cells_of_column (layout) + a * SQUARE_CELLS;
    float2 values[SIDE];

    load (values, square + thread, PITCH);
    transform_square<false> (values, line, square, thread);
    filter_and_conjugate (values, transfer, table,
        place / SQUARE + layout.row.squares * (place % SQUARE), a + line.squares * thread,
        line.squares * SIDE);
    transform_square<true> (values, line, square, thread);
    store (values, square + thread, PITCH);
  }
  __syncthreads ();

#pragma unroll 1
  for (int y = threadIdx.x >> shift; y < SQUARE; y += THREADS >> shift)
    empty_squares<false> (
        line, own, y, top, layout.size[IMG_Y], field != sum, sum + top * width + x, width);
}

__global__ void
__launch_bounds__ (THREADS, 3) carry_columns (const __grid_constant__ Layout layout,
    const __grid_constant__ ImgTransfer transfer, const float2 *table, const float2 *field,
    float2 *sum)
{
  await_turn ();
#pragma unroll 1
  for (int left = blockIdx.x * layout.lanes; left < layout.grid.size[IMG_X];
       left += gridDim.x * layout.lanes)
    carry_group (layout, transfer, table, field, sum, left);
}

size_t
row_bytes (const Layout &layout)
{
  return img_round_up (layout.row.squares, 2) * SQUARE_CELLS * sizeof (float2);
}

size_t
column_bytes (const Layout &layout)
{
  return layout.lanes * cells_of_column (layout) * sizeof (float2);
}

bool
is_fast (int length)
{
  return length % SQUARE == 0 && is_among (SquareCounts (), length / SQUARE);
}

} // namespace

bool
img_propagate_fused_plan (
    ImgExec *exec, const ImgOptics *optics, const ImgGrid *grid, ImgPropagateFused **fused)
{
  /* Four columns fill a sector of 32 bytes. */
  Layout layout = { { grid->size[IMG_X] / SQUARE }, { grid->size[IMG_Y] / SQUARE }, *grid,
    { optics->size[IMG_X], optics->size[IMG_Y] }, 4 };
  if (column_bytes (layout) > exec->shared_bytes)
    layout.lanes = 2;
  if (!is_fast (grid->size[IMG_X]) || !is_fast (grid->size[IMG_Y]) ||
      column_bytes (layout) > exec->shared_bytes)
    return true;

  layout.row.outer = make_factors (exec, layout.row.squares, SQUARE);
  layout.column.outer = make_factors (exec, layout.column.squares, SQUARE);
  layout.row.inner = layout.column.inner = make_factors (exec, SIDE, SIDE);
  *fused = img_alloc_host_as<ImgPropagateFused> (exec, "the FFT plans");
  if (!*fused || !layout.row.outer || !layout.column.outer || !layout.row.inner ||
      !img_allow_shared (exec, carry_columns, exec->shared_bytes, WHAT))
    return false;
  layout.column_blocks = img_min_int (grid->size[IMG_X] / layout.lanes,
      count_resident (exec, carry_columns, THREADS, column_bytes (layout)));
  **fused = layout;
  return layout.column_blocks > 0;
}

bool
img_propagate_fused_add (ImgExec *exec, const ImgPropagateFused *fused, const ImgTransfer *transfer,
    const ImgComplex *table, ImgComplex *field, ImgComplex *sum)
{
  const Layout &layout = *fused;
  auto *samples = reinterpret_cast<float2 *> (field);

  chained (exec, transform_rows, layout.grid.lit[IMG_Y], THREADS, row_bytes (layout)) (
      layout, samples);
  chained (exec, carry_columns, layout.column_blocks, THREADS, column_bytes (layout)) (layout,
      *transfer, reinterpret_cast<const float2 *> (table), samples,
      reinterpret_cast<float2 *> (sum));
  return img_launched (exec, WHAT);
}

bool
img_propagate_fused_finish (ImgExec *exec, const ImgPropagateFused *fused, const ImgComplex *sum,
    bool adds, ImgComplex *plane)
{
  const Layout &layout = *fused;

  chained (exec, restore_rows, layout.size[IMG_Y], THREADS, row_bytes (layout)) (
      layout, reinterpret_cast<const float2 *> (sum), adds, reinterpret_cast<float2 *> (plane));
  return img_launched (exec, WHAT);
}
