/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* How tiles on the chip pass on their rims. A reader asks for each quad until it is no longer
 * vacant. A barrier of the grid would take two more trips to the cache.
 *
 * Exchanges take turns among four boxes. With each, a tile vacates its part of the box from two
 * exchanges before, which its neighbours are done with, as they have sent the one between. A fence
 * within each pass orders all this, at a time when other warps can work.
 *
 * No tile can wait for ever. The launch is cooperative, so all tiles run at once. They all make the
 * same exchanges, each sends before it waits, and what it sends is a result of arithmetic. */
#pragma once

#include "kernels/image/srad/band.cuh"

namespace
{

/* Only the rows and columns where tiles overlap have places in a box. */
struct Rims {
  static constexpr int BOXES = 4, OVERLAP = BEFORE + AFTER, STEP_ACROSS = WIDTH - OVERLAP;
  static constexpr unsigned VACANT =
      UINT32_MAX; /* a NaN; those of CUDA's arithmetic are 0x7fffffff */
  Quad *boxes;
  unsigned *exchanges; /* of each tile, so far */
  unsigned step_down, half_row; /* rows from tile to tile, and half of the quads of a row */
  unsigned in_rows, in_box; /* quads: those of the overlapping rows, and all */

  Rims (const ImgSradGrid &grid, int tile_height)
      : boxes (), exchanges (), step_down (tile_height - OVERLAP),
        half_row (img_div_up (grid.width, 2 * QUAD)),
        in_rows (img_div_up (grid.height, step_down) * OVERLAP * 2 * half_row),
        in_box (in_rows + img_div_up (grid.width, STEP_ACROSS) * (OVERLAP / QUAD) * grid.height)
  {
  }

  __device__ unsigned &exchanges_so_far () const
  {
    return exchanges[blockIdx.y * gridDim.x + blockIdx.x];
  }

  /* For a whole block. */
  __device__ __forceinline__ void trade (
      Band &band, const unsigned (&places)[ROWS][QUADS], unsigned exchange) const
  {
    const float vacant = __uint_as_float (VACANT);
    const unsigned halo = band.inside & ~band.owned;
    auto for_quads = [&] (unsigned set, unsigned number, auto use) {
      Quad *box = boxes + (blockIdx.y * BOXES + number % BOXES) * in_box;

      asm("" : "+l"(box)); /* so that each address is one instruction */
      band.for_quads (set, [&] (int r, int q) { use (box + places[r][q], band.rows[r], q); });
    };

    for_quads (band.rim, exchange, [] (Quad *to, Row &row, int q) { send (to, row.quad (q)); });
    for_quads (band.rim, exchange + 2, [&] (Quad *to, Row &, int) {
      send (to, { vacant, vacant, vacant, vacant });
    });
    for (unsigned highest = VACANT; __any_sync (ALL_LANES, highest == VACANT);) {
      for_quads (
          halo, exchange, [] (Quad *from, Row &row, int q) { row.set_quad (q, receive (from)); });
      highest = 0;
#pragma unroll
      for (const Row &row : band.rows)
#pragma unroll
        for (float value : row.at)
          highest = max (highest, __float_as_uint (value));
    }
  }

  /* A row has its even quads first, so that neighbouring lanes have neighbouring places. */
  __device__ __forceinline__ void find_places (
      const Band &band, unsigned (&places)[ROWS][QUADS]) const
  {
    unsigned tile = band.y / step_down, row = band.y % step_down, in_row[QUADS], in_column[QUADS];

#pragma unroll
    for (int q = 0; q < QUADS; q++) {
      const unsigned quad = unsigned (band.x) / QUAD + q, step = STEP_ACROSS / QUAD;

      in_row[q] = quad % 2 * half_row + quad / 2;
      in_column[q] =
          in_rows + (quad / step * (OVERLAP / QUAD) + quad % step) * band.grid.height + band.y;
    }
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
      const unsigned start = (tile * OVERLAP + row) * 2 * half_row;

#pragma unroll
      for (int q = 0; q < QUADS; q++)
        places[r][q] = row < OVERLAP ? start + in_row[q] : in_column[q] + r;
      if (++row == step_down)
        row = 0, tile++;
    }
  }

  __device__ __forceinline__ static void send (Quad *to, const Quad &quad)
  {
    asm volatile("st.relaxed.gpu.global.v4.f32 [%0], { %1, %2, %3, %4 };" ::"l"(to),
        "f"(quad.at[0]), "f"(quad.at[1]), "f"(quad.at[2]), "f"(quad.at[3]));
  }

  __device__ __forceinline__ static Quad receive (const Quad *from)
  {
    Quad quad;

    asm volatile("ld.relaxed.gpu.global.v4.f32 { %0, %1, %2, %3 }, [%4];"
                 : "=f"(quad.at[0]), "=f"(quad.at[1]), "=f"(quad.at[2]), "=f"(quad.at[3])
                 : "l"(from));
    return quad;
  }
};

} // namespace
