/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* An image in the chip's registers. Each multiprocessor holds a tile, and each of its warps a band
 * of the tile's rows. Bands meet in shared memory in every iteration. A tile has the halo for a
 * pass. blockIdx.x is the tile, and blockIdx.y the entry. The image has square quads, and is at
 * least as high as a tile. */
#pragma once

#include "kernels/image/srad/convert.h"
#include "kernels/image/srad/sums.cuh"

namespace
{

constexpr int QUADS = 2, COUNT = QUADS * QUAD; /* in a lane's part of a row */
constexpr int ROWS = 5, MOST_WARPS = 16;
constexpr int BEFORE = IMG_SRAD_FUSED, AFTER = 2 * IMG_SRAD_FUSED; /* the halo along each axis */
constexpr int WIDTH = WARP * COUNT;
static_assert (BEFORE % QUAD == 0, "tiles answer for whole quads");

using Row = Pixels<COUNT>;

__host__ __device__ int
count_tiles (int size, int tile)
{
  return size <= tile ? 1 : (size - BEFORE - AFTER - 1) / (tile - BEFORE - AFTER) + 1;
}

/* The indices along one axis that a tile answers for. It needs no halo at the image's border. */
struct Extent {
  int origin, first, end;

  __device__ Extent (int index, int size, int tile)
      : origin (index * (tile - BEFORE - AFTER)), first (index > 0 ? origin + BEFORE : 0),
        end (origin + tile < size ? origin + tile - AFTER : size)
  {
  }
};

/* Sets of a lane's quads along one axis, or of its rows. */
struct Roles {
  unsigned inside; /* in the image, and in the tile or its halo */
  unsigned owned;
  unsigned inner; /* owned, and in no other tile's halo */

  __device__ Roles (int origin, Extent extent, int size)
      : inside (Span (origin, extent.first - BEFORE, min (extent.end + AFTER, size)).bits),
        owned (Span (origin, extent.first, extent.end).bits),
        inner (Span (origin, extent.first + (extent.first > 0 ? AFTER : 0),
            extent.end - (extent.end < size ? BEFORE : 0))
                   .bits)
  {
  }

  /* Bit r * QUADS + q is for quad q of row r. */
  __device__ static unsigned cross (unsigned rows, unsigned columns)
  {
    unsigned quads = 0, all = 0;

#pragma unroll
    for (int q = 0; q < QUADS; q++)
      quads |= (columns >> q * QUAD & 1) << q;
#pragma unroll
    for (int r = 0; r < ROWS; r++)
      all |= (rows >> r & 1) << r * QUADS;
    return all * quads;
  }
};

/* A row of each warp, for the warps above and below. */
struct Ledge {
  Quad quads[QUADS][MOST_WARPS * WARP];

  __device__ __forceinline__ void put (const Row &row)
  {
#pragma unroll
    for (int q = 0; q < QUADS; q++)
      quads[q][threadIdx.x] = row.quad (q);
  }

  __device__ __forceinline__ Row get (int thread) const
  {
    Row row;

#pragma unroll
    for (int q = 0; q < QUADS; q++)
      row.set_quad (q, Quad (quads[q][thread]));
    return row;
  }
};

struct Ledges {
  Ledge firsts, lasts, conductances;
};

/* One lane's part of a tile. */
struct Band {
  const ImgSradGrid &grid;
  int x, y; /* of rows[0] */
  /* Sets of quads: those that this lane holds, those that it answers for, and those of them that
   * other tiles read. */
  unsigned inside, owned, rim;
  Row rows[ROWS] = {};

  __device__ __forceinline__ explicit Band (const ImgSradGrid &grid) : grid (grid)
  {
    const int height = blockDim.x / WARP * ROWS;
    const int tiles = count_tiles (grid.width, WIDTH);
    const Extent across (blockIdx.x % tiles, grid.width, WIDTH);
    const Extent down (blockIdx.x / tiles, grid.height, height);

    x = across.origin + threadIdx.x % WARP * COUNT;
    /* The last tile ends with the image, so that no band has the border within it. */
    y = min (down.origin, grid.height - height) + threadIdx.x / WARP * ROWS;
    const Roles columns (x, across, grid.width), lines (y, down, grid.height);
    inside = Roles::cross (lines.inside, columns.inside);
    owned = Roles::cross (lines.owned, columns.owned);
    rim = owned & ~Roles::cross (lines.inner, columns.inner);
  }

  /* Keeps the compiler from holding on to what it has worked out from the band's place. Through the
   * iterations, that would cost registers that they need. */
  __device__ __forceinline__ void forget ()
  {
    asm volatile("" : "+r"(owned), "+r"(inside), "+r"(x), "+r"(y));
  }

  /* Calls use (r, q) for each of a set of quads. */
  template <typename Use>
  __device__ __forceinline__ static void for_quads (unsigned wanted, Use use)
  {
#pragma unroll
    for (int r = 0; r < ROWS; r++)
#pragma unroll
      for (int q = 0; q < QUADS; q++)
        if (wanted >> (r * QUADS + q) & 1)
          use (r, q);
  }

  /* Of rows[0] in a frame. With square quads, the pitch of every frame is the width. */
  __device__ size_t corner () const
  {
    return (size_t (blockIdx.y) * grid.height + y) * grid.width + x;
  }

  __device__ __forceinline__ void load (const float *frame)
  {
    const float *at = frame + corner ();

    for_quads (inside, [&] (int r, int q) {
      rows[r].set_quad (q, Quad (reinterpret_cast<const Quad *> (at + r * grid.width)[q]));
    });
  }

  __device__ __forceinline__ void multiply (float gain)
  {
#pragma unroll
    for (Row &row : rows)
#pragma unroll
      for (float &value : row.at)
        value *= gain;
  }

  __device__ __forceinline__ void scale (float gain)
  {
#pragma unroll
    for (Row &row : rows)
#pragma unroll
      for (float &value : row.at)
        value = img_srad_scale (value, gain);
  }

  __device__ __forceinline__ void restore_gaps (const float *input, ImgSradCoding coding)
  {
    const float *at = input + corner ();

    for_quads (owned, [&] (int r, int q) {
      const Quad samples = reinterpret_cast<const Quad *> (at + r * grid.width)[q];

#pragma unroll
      for (int i = 0; i < QUAD; i++)
        if (float &value = rows[r].at[q * QUAD + i]; isnan (value))
          value = img_srad_restore (coding, samples.at[i]);
    });
  }

  /* For a whole block. The rows go by way of a ledge, so that neighbouring lanes write neighbouring
   * quads, which saves 2 us of a full-HD frame. */
  __device__ __forceinline__ void store (float *frame, Ledges &ledges) const
  {
    const int lane = threadIdx.x % WARP, first = threadIdx.x - lane;
    float *at = frame + corner () + lane * (QUAD - COUNT);
    unsigned wanted[QUADS];

#pragma unroll
    for (int q = 0; q < QUADS; q++)
      wanted[q] = __shfl_sync (ALL_LANES, owned, (q * WARP + lane) / QUADS) >> lane % QUADS;
    __syncthreads ();
#pragma unroll
    for (int r = 0; r < ROWS; r++, at += grid.width) {
      Ledge &ledge = r % 2 ? ledges.lasts : ledges.firsts;

      ledge.put (rows[r]);
      __syncwarp ();
#pragma unroll
      for (int q = 0; q < QUADS; q++)
        store_quad_if (wanted[q] >> r * QUADS & 1, at + q * WARP * QUAD,
            Quad (ledge.quads[lane % QUADS][first + (q * WARP + lane) / QUADS]));
    }
  }

  __device__ __forceinline__ void show_edges (Ledges &ledges) const
  {
    ledges.firsts.put (rows[0]);
    ledges.lasts.put (rows[ROWS - 1]);
  }

  /* The rows beyond those that were shown. At the tile's border, the outermost repeats. */
  __device__ __forceinline__ static Row row_above (const Ledges &ledges)
  {
    const bool is_top = threadIdx.x < WARP;
    return (is_top ? ledges.firsts : ledges.lasts).get (threadIdx.x - (is_top ? 0 : WARP));
  }

  __device__ __forceinline__ static Row row_below (const Ledges &ledges)
  {
    return (thread_below () == threadIdx.x ? ledges.lasts : ledges.firsts).get (thread_below ());
  }

  __device__ __forceinline__ static unsigned thread_below ()
  {
    return threadIdx.x + (threadIdx.x + WARP < blockDim.x ? WARP : 0);
  }

  /* The edges must have been shown, and are again afterwards. A thread that `fences` does so
   * between two barriers, while other warps have work. */
  template <bool GAPS>
  __device__ __forceinline__ void iterate (
      Ledges &ledges, const ImgSradRule &rule, const float (&weights)[COUNT + 1], bool fences)
  {
    Stage<IMG_SRAD_RATIONAL, SQUARE, COUNT> stage = {};

    stage.set_rule (rule, grid);
    __syncthreads ();
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %0, 0; @p fence.acq_rel.gpu; }" ::"r"(int (fences))
                 : "memory");
    const Row above = row_above (ledges), below = row_below (ledges);
#pragma unroll
    for (int i = 0; i < COUNT; i++)
      stage.trails[i] = { rows[0].at[i], img_srad_rise (above.at[i], rows[0].at[i], GAPS) };
#pragma unroll
    for (int r = 1; r <= ROWS; r++) {
      Row row = r < ROWS ? rows[r] : below;
      const Row conductances = stage.advance (row, weights, true, GAPS);

      if (r == 1)
        ledges.conductances.put (conductances);
      else
        rows[r - 2] = row;
      if (r == 2) {
        __syncthreads ();
        ledges.firsts.put (row);
      }
    }

    const Row beyond = ledges.conductances.get (thread_below ());
#pragma unroll
    for (int i = 0; i < COUNT; i++)
      rows[ROWS - 1].at[i] = fmaf (beyond.at[i], stage.trails[i].rise, stage.trails[i].unfinished);
    ledges.lasts.put (rows[ROWS - 1]);
  }
};

} // namespace
