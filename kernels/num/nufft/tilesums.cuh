/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* How a warp sums one tile of 2^shift images in its registers. */
#pragma once

#include "kernels/num/complex.cuh"
#include "kernels/num/nufft/gridding.h"

constexpr unsigned TILE = IMG_GRID_TILE;
constexpr unsigned TILE_CELLS = TILE * TILE;
/* From so many images on, tensor cores do the sums. */
constexpr unsigned MATRIX_SHIFT = 3;

/* Staged samples are [samples][images], with zeros for the images that a group lacks. Neighbouring
 * samples keep their images in different orders, so that a matrix's rows meet different banks. */
IMG_DEVICE unsigned
staged_index (unsigned rank, unsigned image, unsigned shift)
{
  const unsigned order = shift < MATRIX_SHIFT ? 0 : shift == MATRIX_SHIFT ? rank / 2 % 2 : rank % 4;

  return (rank << shift) + (image ^ 4 * order);
}

IMG_DEVICE void
prefetch (const void *address)
{
  asm volatile("prefetch.global.L2 [%0];" : : "l"(address));
}

/* One lane's run of a tile. A part takes the same share of each. */
template <bool VOLUME> struct Run {
  static constexpr unsigned COUNT = VOLUME ? 4 * IMG_GRID_WIDTH : 4;
  unsigned first, end;

  __device__ Run (const ImgGridding &gridding, unsigned tile, unsigned part, unsigned parts)
  {
    const uint32_t *bounds =
        gridding.starts + img_grid_run_tile (&gridding, tile, threadIdx.x % WARP % COUNT);
    const unsigned length = bounds[1] - bounds[0], step = (length + parts - 1) / parts;

    first = bounds[0] + min (part * step, length);
    end = min (first + step, bounds[1]);
  }
};

/* The lanes are shared out among the images. With few images they take several samples at once. */
class LaneSums
{
public:
  __device__ explicit LaneSums (unsigned images_shift) : shift (images_shift)
  {
  }

  template <bool VOLUME>
  __device__ __forceinline__ void add_runs (const ImgGridding &gridding, Run<VOLUME> own)
  {
    const auto *staged = reinterpret_cast<const float2 *> (gridding.staged);
    const auto *windows = reinterpret_cast<const float4 *> (gridding.windows);
    const unsigned turns = WARP >> shift;

#pragma unroll 1
    for (unsigned run = 0; run < own.COUNT; run++) {
      size_t first = __shfl_sync (ALL_LANES, own.first, run);
      size_t end = __shfl_sync (ALL_LANES, own.end, run);
      prefetch_all (gridding.staged + (first << shift), gridding.staged + (end << shift));
      prefetch_all (gridding.windows + first, gridding.windows + end);
    }
#pragma unroll 1
    for (unsigned run = 0; run < own.COUNT; run++) {
      unsigned first = __shfl_sync (ALL_LANES, own.first, run);
      unsigned end = __shfl_sync (ALL_LANES, own.end, run);

      for (unsigned next = first + turn (); next < end; next += BATCH * turns) {
        float2 values[BATCH];
        float4 along_x[BATCH], along_y[BATCH];
        float along_z[BATCH];

#pragma unroll
        for (unsigned i = 0; i < BATCH; i++) {
          unsigned rank = min (next + i * turns, end - 1);
          values[i] = __ldg (staged + staged_index (rank, image (), shift));
          along_x[i] = __ldg (windows + (4 * rank + (run & 1)));
          along_y[i] = __ldg (windows + (4 * rank + 2 + (run >> 1 & 1)));
          along_z[i] = VOLUME ? __ldg (gridding.depths + (rank * IMG_GRID_WIDTH + (run >> 2))) : 1;
        }
#pragma unroll
        for (unsigned i = 0; i < BATCH; i++)
          add ((next + i * turns < end ? along_z[i] : 0) * values[i], along_x[i], along_y[i]);
      }
    }
  }

  /* Calls `use (image, cell, sum)` once in the warp for each. */
  template <typename Use> __device__ __forceinline__ void finish (Use use)
  {
    for (unsigned distance = WARP / 2; distance >> shift != 0; distance /= 2) {
#pragma unroll
      for (float2 &cell : cells) {
        cell.x += __shfl_down_sync (ALL_LANES, cell.x, distance);
        cell.y += __shfl_down_sync (ALL_LANES, cell.y, distance);
      }
    }
    if (turn () == 0) {
#pragma unroll
      for (unsigned cell = 0; cell < TILE_CELLS; cell++)
        use (image (), cell, cells[cell]);
    }
  }

private:
  __device__ unsigned image () const
  {
    return threadIdx.x & ((1U << shift) - 1);
  }

  /* Which of the lanes that share its image this is. */
  __device__ unsigned turn () const
  {
    return threadIdx.x % WARP >> shift;
  }

  template <typename Item> IMG_DEVICE void prefetch_all (const Item *first, const Item *end)
  {
    constexpr unsigned LINE = 128 / sizeof (Item);

#pragma unroll 1
    for (const Item *item = first + threadIdx.x % WARP * LINE; item < end; item += WARP * LINE)
      prefetch (item);
  }

  __device__ __forceinline__ void add (float2 value, float4 along_x, float4 along_y)
  {
    const float x[] = { along_x.x, along_x.y, along_x.z, along_x.w };
    const float y[] = { along_y.x, along_y.y, along_y.z, along_y.w };

#pragma unroll
    for (unsigned row = 0; row < TILE; row++) {
      float2 weighted = y[row] * value;
#pragma unroll
      for (unsigned column = 0; column < TILE; column++) {
        float2 &cell = cells[row * TILE + column];
        cell = { fmaf (weighted.x, x[column], cell.x), fmaf (weighted.y, x[column], cell.y) };
      }
    }
  }

  /* So many samples are loaded before any is used, to hide the wait for them. */
  static constexpr unsigned BATCH = 3;
  unsigned shift;
  float2 cells[TILE_CELLS] = {};
};

#if __CUDA_ARCH__ >= 800
/* The sums are a product of matrices: [cells][samples] of the windows, by [samples][images]. Tensor
 * cores read only 11 bits of a number, so each is split into those and the rest, and three products
 * stand for one. */
template <unsigned SHIFT> class MatrixSums
{
public:
  __device__ explicit MatrixSums (unsigned)
  {
  }

  /* The runs are laid end to end, and each lane looks up one of the next 32 samples. */
  template <bool VOLUME>
  __device__ __forceinline__ void add_runs (const ImgGridding &gridding, Run<VOLUME> own)
  {
    constexpr unsigned SPAN = VOLUME ? WARP : Run<VOLUME>::COUNT;
    const unsigned lane = threadIdx.x % WARP;
    unsigned reach = lane < own.COUNT ? own.end - own.first : 0;

#pragma unroll
    for (unsigned distance = 1; distance < SPAN; distance *= 2) {
      const unsigned before = __shfl_up_sync (ALL_LANES, reach, distance);
      reach += lane >= distance ? before : 0;
    }
    const unsigned total = __shfl_sync (ALL_LANES, reach, SPAN - 1);

    for (unsigned done = 0; done < total; done += WARP) {
      const unsigned place = min (done + lane, total - 1);
      unsigned run = 0;

#pragma unroll
      for (unsigned step = SPAN / 2; step > 0; step /= 2)
        run += __shfl_sync (ALL_LANES, reach, run + step - 1) <= place ? step : 0;
      const unsigned rank = __shfl_sync (ALL_LANES, own.end - reach, run) + place;
      float weight = VOLUME ? __ldg (gridding.depths + (rank * IMG_GRID_WIDTH + run / 4)) : 1;

      prefetch (gridding.windows + rank);
#pragma unroll
      for (unsigned image = 0; image < 1U << SHIFT; image += 16)
        prefetch (gridding.staged + ((rank << SHIFT) + image));
      weight = done + lane < total ? weight : 0;
#pragma unroll 1
      for (unsigned first = 0; first < min (total - done, WARP); first += 8)
        add_eight (gridding, first, 4 * rank + run % 4, weight);
    }
  }

  template <typename Use> __device__ __forceinline__ void finish (Use use)
  {
    const unsigned lane = threadIdx.x % WARP;

#pragma unroll
    for (unsigned octet = 0; octet < OCTETS; octet++) {
#pragma unroll
      for (unsigned i = 0; i < 4; i++)
        use (8 * octet + lane % 4 * 2 + i % 2, (lane / 16 * 2 + i / 2) * TILE + lane / 4 % TILE,
            float2{ sums[octet][0][i], sums[octet][1][i] });
    }
  }

private:
  static constexpr unsigned OCTETS = (1U << SHIFT) / 8;

  IMG_DEVICE float rest_of (float value)
  {
    return value - __uint_as_float (__float_as_uint (value) & 0xffffe000);
  }

  IMG_DEVICE void multiply (float (&sum)[4], const float (&a)[4], float b0, float b1)
  {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
        "{%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
        : "r"(__float_as_uint (a[0])), "r"(__float_as_uint (a[1])), "r"(__float_as_uint (a[2])),
        "r"(__float_as_uint (a[3])), "r"(__float_as_uint (b0)), "r"(__float_as_uint (b1)));
  }

  /* Adds the samples of eight lanes from `first` on. A lane loads two of them, for two cells, one
   * above the other, and for one image in eight. A code is 4 rank + run % 4. */
  __device__ __forceinline__ void add_eight (
      const ImgGridding &gridding, unsigned first, unsigned own_code, float own_weight)
  {
    const unsigned lane = threadIdx.x % WARP;
    const auto *staged = reinterpret_cast<const float2 *> (gridding.staged);
    float windows[4], rests[4];
    float2 values[OCTETS][2];

#pragma unroll
    for (unsigned half = 0; half < 2; half++) {
      const unsigned from = first + 4 * half + lane % 4;
      const unsigned code = __shfl_sync (ALL_LANES, own_code, from), rank = code / 4;
      const ImgGridWindow &window = gridding.windows[rank];
      const float x = __ldg (window.x + code % 2 * TILE + lane / 4 % TILE) *
          __shfl_sync (ALL_LANES, own_weight, from);
      const float2 y = __ldg (reinterpret_cast<const float2 *> (window.y) + (code & 2) + lane / 16);

#pragma unroll
      for (unsigned octet = 0; octet < OCTETS; octet++)
        values[octet][half] = __ldg (
            staged + staged_index (rank, 8 * (octet % 2) + lane / 4, SHIFT) + octet / 2 * 16);
      windows[2 * half] = x * y.x;
      windows[2 * half + 1] = x * y.y;
    }
#pragma unroll
    for (unsigned i = 0; i < 4; i++)
      rests[i] = rest_of (windows[i]);
#pragma unroll
    for (unsigned i = 0; i < 2 * OCTETS; i++) {
      const float2 *pair = values[i / 2];
      const float b0 = i % 2 ? pair[0].y : pair[0].x, b1 = i % 2 ? pair[1].y : pair[1].x;

      multiply (sums[i / 2][i % 2], rests, b0, b1);
      multiply (sums[i / 2][i % 2], windows, rest_of (b0), rest_of (b1));
      multiply (sums[i / 2][i % 2], windows, b0, b1);
    }
  }

  float sums[OCTETS][2][4] = {}; /* the real parts, and then the imaginary ones */
};
#else
template <unsigned SHIFT> using MatrixSums = LaneSums;
#endif
