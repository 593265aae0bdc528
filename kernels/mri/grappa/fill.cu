/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* GRAPPA on the GPU's tensor cores. A block fills 64 samples of 32 of a cell's targets. Sources and
 * weights are scaled and split into two half-precision parts each. Three of the four products of
 * those parts give the precision of float32. */

#include "kernels/mri/grappa/fill.h"
#include "kernels/num/aside.h"
#include "kernels/num/complex.cuh"
#include "kernels/num/reduce.cuh"

#include <cuda_fp16.h>

constexpr int PROBE_THREADS = 512;
constexpr int THREADS = 4 * WARP;
constexpr int ROWS = IMG_GRAPPA_ROW_BLOCK;
constexpr int TARGETS = IMG_GRAPPA_TARGET_BLOCK;
constexpr int SAMPLES = 64;
constexpr int TILE = 8; /* the targets, and the samples, of one product */
constexpr int DOWN = 2, ACROSS = 4; /* a warp's tiles */
static_assert (ROWS == 8 && TARGETS == 2 * DOWN * TILE && SAMPLES == 2 * ACROSS * TILE);
/* Of a float's bits. Smaller values would need a scale that is itself out of range. */
constexpr unsigned LEAST_EXPONENT = 20;
constexpr const char *WEIGHTS = "GRAPPA's weights";

#define PLAN const __grid_constant__ ImgGrappaFill fill

/* The bits of its modulus. A value that is not finite counts as acquired, but does not set the
 * scale. */
IMG_DEVICE unsigned
size_of (float value)
{
  return img_is_finite (value) ? __float_as_uint (fabsf (value)) : 1;
}

/* Counts a line towards its position. Whoever counts an entry's last line chooses among them, and
 * clears the counts for the next buffer. */
IMG_DEVICE void
count_line (const ImgGrappaFill &fill, unsigned entry, unsigned line, bool is_acquired)
{
  unsigned *counts = fill.counts + entry * IMG_GRAPPA_COUNTS, totals[IMG_GRAPPA_COUNTS];

  if (is_acquired)
    atomicAdd (counts +
            img_lattice_position (&fill.lattice, line % fill.lengths[1], line / fill.lengths[1]),
        1);
  __threadfence ();
  if (atomicAdd (counts + IMG_LATTICE_MAX_FACTOR, 1) + 1 < img_grappa_lines (&fill))
    return;
  __threadfence ();
#pragma unroll
  for (int i = 0; i < IMG_GRAPPA_COUNTS; i++)
    totals[i] = atomicExch (counts + i, 0);
  img_grappa_choose_position (&fill, entry, totals);
}

/* A block takes one line of every coil, and notes its largest exponent. */
static __global__ void
__launch_bounds__ (PROBE_THREADS) probe_lines (PLAN, const float2 *in, float2 *out)
{
  constexpr unsigned BATCH = 8;
  __shared__ unsigned of_warps[PROBE_THREADS / WARP];
  size_t start = img_grappa_entry_start (&fill, blockIdx.y) +
      blockIdx.x % fill.lengths[1] * fill.steps[1] + blockIdx.x / fill.lengths[1] * fill.steps[2];
  unsigned largest = 0;

  for (unsigned coil = threadIdx.y; coil < fill.coils; coil += blockDim.y) {
    size_t line = start + coil * fill.samples;

    for (unsigned first = threadIdx.x; first < fill.lengths[0]; first += BATCH * WARP) {
      const size_t at = line + first * fill.steps[0], step = WARP * fill.steps[0];
      float2 values[BATCH];
#pragma unroll
      for (unsigned i = 0; i < BATCH; i++)
        values[i] = first + i * WARP < fill.lengths[0] ? in[at + i * step] : float2{};
#pragma unroll
      for (unsigned i = 0; i < BATCH; i++) {
        largest = max (largest, max (size_of (values[i].x), size_of (values[i].y)));
        if (out && first + i * WARP < fill.lengths[0])
          out[at + i * step] = values[i];
      }
    }
  }
  const auto larger = [] (unsigned a, unsigned b) { return max (a, b); };
  largest = warp_reduce (largest, larger);
  if (threadIdx.x == 0)
    of_warps[threadIdx.y] = largest;
  __syncthreads ();
  if (threadIdx.y == 0) {
    largest = warp_reduce (threadIdx.x < blockDim.y ? of_warps[threadIdx.x] : 0, larger);
    if (threadIdx.x == 0) {
      fill.acquired[blockIdx.y * img_grappa_lines (&fill) + blockIdx.x] =
          max (largest >> 23, min (largest, 1));
      if (out)
        count_line (fill, blockIdx.y, blockIdx.x, largest != 0);
    }
  }
}

/* Rows r and r + 4 of a slab at one place, as half2: first rounded, then what that left out. */
static __host__ __device__ uint4
split (const float2 (&pair)[2], float scale)
{
  __half2 parts[4];

  for (int i = 0; i < 2; i++) {
    const float2 value = { scale * pair[i].x, scale * pair[i].y };
    parts[i] = __float22half2_rn (value);
    const float2 rounded = __half22float2 (parts[i]);
    parts[i + 2] = __floats2half2_rn (value.x - rounded.x, value.y - rounded.y);
  }
  uint4 bits;
  memcpy (&bits, parts, sizeof bits);
  return bits;
}

/* Eight rows of the sources. The pitch spreads a fragment over the banks. */
using Slab = uint4[ROWS / 2][SAMPLES + 9];

/* A thread's share of the next slab, on its way from global memory. Warp w loads rows w and
 * w + 4. */
template <int COLUMNS> struct SlabShare {
  static constexpr int WIDTH = SAMPLES + COLUMNS - 1, SOURCES = (WIDTH + WARP - 1) / WARP;
  float2 sources[SOURCES][2];

  __device__ __forceinline__ void load (
      const ImgGrappaFill &fill, const float2 *in, const ptrdiff_t *starts, int first_sample)
  {
    int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
    const int first = first_sample - COLUMNS / 2 + lane;
    const ptrdiff_t step = fill.steps[0];

#pragma unroll
    for (int half = 0; half < 2; half++) {
      const ptrdiff_t start = starts[warp + 4 * half];
      const float2 *from = in + first * step + start;
#pragma unroll
      for (int i = 0; i < SOURCES; i++, from += WARP * step) {
        unsigned x = first + i * WARP;
        sources[i][half] = {};
        if ((start >= 0) & (x < fill.lengths[0]) & (lane + i * WARP < WIDTH))
          sources[i][half] = __ldg (from);
      }
    }
  }

  __device__ __forceinline__ void store (Slab &slab, float scale) const
  {
    int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;

#pragma unroll
    for (int i = 0; i < SOURCES; i++) {
      if (lane + i * WARP < WIDTH)
        slab[warp][lane + i * WARP] = split (sources[i], scale);
    }
  }
};

/* Reads a warp's tiles of the weights one column ahead. They are stored split, as
 * [blocks of targets][slabs][columns][tiles][lanes], with a column to spare at the end. */
struct WeightStream {
  static constexpr int COLUMN = TARGETS / TILE * WARP;
  const uint4 *next;
  uint4 tiles[DOWN];

  __device__ __forceinline__ void advance ()
  {
#pragma unroll
    for (int i = 0; i < DOWN; i++)
      tiles[i] = __ldg (next + i * WARP);
    next += COLUMN;
  }
};

/* Adds the product of 8 x 8 complex weights and sources. The matrix's first eight rows make the
 * real parts, from (re, -im), and the others the imaginary parts, from (im, re). */
IMG_DEVICE void
multiply (float4 &sums, uint2 weights, uint2 sources)
{
  const unsigned a[] = { weights.x ^ 0x80000000, __byte_perm (weights.x, 0, 0x1032),
    weights.y ^ 0x80000000, __byte_perm (weights.y, 0, 0x1032) };

#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
      "{%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums.x), "+f"(sums.y), "+f"(sums.z), "+f"(sums.w)
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(sources.x), "r"(sources.y));
#else
#pragma unroll
  for (int half = 0; half < 2; half++)
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, "
        "{%0, %1, %2, %3};"
        : "+f"(sums.x), "+f"(sums.y), "+f"(sums.z), "+f"(sums.w)
        : "r"(a[2 * half]), "r"(a[2 * half + 1]), "r"(half ? sources.y : sources.x));
#endif
}

/* The warp's samples start at `across`. A tile's even columns take its first four samples, so that
 * four lanes end up with a whole sector of the result. */
template <int COLUMNS>
IMG_DEVICE void
add_slab (const Slab &slab, WeightStream &stream, int across, float4 (&sums)[DOWN][ACROSS])
{
  int lane = threadIdx.x % WARP;

#pragma unroll
  for (int column = 0; column < COLUMNS; column++) {
    const WeightStream weights = stream;
    uint4 sources[ACROSS];

    stream.advance ();
#pragma unroll
    for (int j = 0; j < ACROSS; j++)
      sources[j] = slab[lane % 4][across + j * TILE + lane / 8 + (lane & 4) + column];
#pragma unroll
    for (int term = 0; term < 3; term++) {
#pragma unroll
      for (int i = 0; i < DOWN; i++) {
#pragma unroll
        for (int j = 0; j < ACROSS; j++) {
          const uint4 w = weights.tiles[i], s = sources[j];
          multiply (sums[i][j], term == 0 ? uint2{ w.z, w.w } : uint2{ w.x, w.y },
              term == 1 ? uint2{ s.z, s.w } : uint2{ s.x, s.y });
        }
      }
    }
  }
}

/* The power of two that takes values of this exponent to just within half precision. */
IMG_INLINE float
scale_for (unsigned exponent)
{
  return img_bits_float (
      (2 * 127 + 14 - img_min_int (img_max_int (exponent, LEAST_EXPONENT), 254)) << 23);
}

IMG_INLINE float
weight_scale (const ImgGrappaFill &fill)
{
  return scale_for (img_float_bits (fill.largest_weight) >> 23);
}

IMG_DEVICE unsigned
largest_exponent (const ImgGrappaFill &fill, const uint8_t *acquired, ImgGrappaLine cell)
{
  unsigned largest = 0;

  for (int i = 0; i * fill.coils < fill.rows; i++) {
    unsigned a = cell.a + fill.sources[i][0], b = cell.b + fill.sources[i][1];
    if (a < fill.lengths[1] && b < fill.lengths[2])
      largest = max (largest, unsigned{ acquired[b * fill.lengths[1] + a] });
  }
  return largest;
}

/* The grid counts the pieces of all cells, blocks of targets, and entries. */
template <int COLUMNS>
static __global__ void
__launch_bounds__ (THREADS, 5) fill_cells (PLAN, const float2 *in, float2 *out)
{
  __shared__ Slab slabs[2];
  __shared__ ptrdiff_t starts[TARGETS];
  extern __shared__ ptrdiff_t source_starts[];
  unsigned pieces = (fill.lengths[0] + SAMPLES - 1) / SAMPLES;
  int first_sample = blockIdx.x % pieces * SAMPLES, first_target = blockIdx.y * TARGETS;
  int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
  int down = warp / 2 * DOWN, across = warp % 2 * ACROSS * TILE;
  const uint8_t *acquired = fill.acquired + blockIdx.z * img_grappa_lines (&fill);
  ImgGrappaLine cell = img_grappa_cell (&fill, blockIdx.z, blockIdx.x / pieces);
  const int slab_count = (fill.rows + ROWS - 1) / ROWS;

  for (int row = THREADS - 1 - threadIdx.x; row < slab_count * ROWS; row += THREADS)
    source_starts[row] = img_grappa_source (&fill, cell, row);
  if (threadIdx.x < TARGETS)
    starts[threadIdx.x] = img_grappa_target (&fill, acquired, cell, first_target + threadIdx.x);
  if (!__syncthreads_or (threadIdx.x < TARGETS && starts[threadIdx.x] >= 0))
    return;

  float4 sums[DOWN][ACROSS] = {};
  SlabShare<COLUMNS> next;
  in += img_grappa_entry_start (&fill, blockIdx.z);
  next.load (fill, in, source_starts, first_sample);
  WeightStream stream = { reinterpret_cast<const uint4 *> (fill.weights) +
    blockIdx.y * slab_count * COLUMNS * WeightStream::COLUMN + down * WARP + lane };
  stream.advance ();
  const float scale = scale_for (largest_exponent (fill, acquired, cell));
  for (int slab = 0; slab < slab_count; slab++) {
    next.store (slabs[slab % 2], scale);
    __syncthreads ();
    if (slab + 1 < slab_count)
      next.load (fill, in, source_starts + (slab + 1) * ROWS, first_sample);
    add_slab<COLUMNS> (slabs[slab % 2], stream, across, sums);
  }

  const float2 undo = { 1 / scale, 1 / weight_scale (fill) };
  out += img_grappa_entry_start (&fill, blockIdx.z);
#pragma unroll
  for (int i = 0; i < DOWN; i++) {
    ptrdiff_t start = starts[(down + i) * TILE + lane / 4];
#pragma unroll
    for (int j = 0; j < ACROSS; j++) {
      int x = first_sample + across + j * TILE + lane % 4;
      const float4 sum = sums[i][j];
      if (start >= 0 && x < fill.lengths[0])
        out[start + x * fill.steps[0]] = undo.x * (undo.y * float2{ sum.x, sum.z });
      if (start >= 0 && x + 4 < fill.lengths[0])
        out[start + (x + 4) * fill.steps[0]] = undo.x * (undo.y * float2{ sum.y, sum.w });
    }
  }
}

static ImgComplex *
keep_weights (ImgExec *exec, const ImgGrappaFill *fill, const ImgComplex *weights)
{
  const size_t pitch = img_round_up (fill->targets, TARGETS), columns = fill->columns;
  const size_t of_block = img_div_up (fill->rows, ROWS) * columns * WeightStream::COLUMN;
  const size_t count = pitch / TARGETS * of_block, padded = count + WeightStream::COLUMN;
  ImgExec aside = img_aside_begin (exec);
  auto *parts = static_cast<uint4 *> (img_alloc_host (&aside, padded, sizeof (uint4), WEIGHTS));

  for (size_t i = 0; parts && i < count; i++) {
    const size_t step = i % of_block / WeightStream::COLUMN, row = step / columns * ROWS + i % 4;
    const ImgComplex *upper = weights + (row * columns + step % columns) * pitch +
        i / of_block * TARGETS + i % WeightStream::COLUMN / 4;
    const ImgComplex *lower = upper + ROWS / 2 * columns * pitch;

    parts[i] = split ({ { upper->re, upper->im }, { lower->re, lower->im } }, weight_scale (*fill));
  }
  void *kept = parts ? img_alloc_copy (exec, parts, padded, sizeof *parts, WEIGHTS) : nullptr;
  return img_aside_end (exec, &aside) ? static_cast<ImgComplex *> (kept) : nullptr;
}

static bool
probe (ImgExec *exec, const ImgGrappaFill *fill, const ImgComplex *in, ImgComplex *out)
{
  probe_lines<<<dim3 (img_grappa_lines (fill), fill->entries),
      dim3 (WARP, img_min_int (fill->coils, PROBE_THREADS / WARP)), 0, img_stream (exec)>>> (
      *fill, reinterpret_cast<const float2 *> (in), reinterpret_cast<float2 *> (out));
  return img_launched (exec, "GRAPPA");
}

static bool
fill_lines (ImgExec *exec, const ImgGrappaFill *fill, const ImgComplex *in, ImgComplex *out)
{
  if (fill->weights) {
    dim3 blocks (img_div_up (fill->lengths[0], SAMPLES) * img_grappa_cells_along (fill, 0) *
            img_grappa_cells_along (fill, 1),
        img_div_up (fill->targets, TARGETS), fill->entries);
    auto kernel = fill->columns == 5 ? fill_cells<5> : fill_cells<3>;
    kernel<<<blocks, THREADS, img_round_up (fill->rows, ROWS) * sizeof (ptrdiff_t),
        img_stream (exec)>>> (
        *fill, reinterpret_cast<const float2 *> (in), reinterpret_cast<float2 *> (out));
  }
  return img_launched (exec, "GRAPPA");
}

const ImgGrappaTable img_grappa_cuda = { keep_weights, probe, fill_lines };
