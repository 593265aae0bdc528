/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A window of the canvas in a warp's registers. It is a sum of outer products, column factor times
 * row factor, and so a matrix product whose inner axis runs over (spot, real or imaginary). The
 * tensor cores take eight spots at a time, straight from the kernel table. */
#pragma once

#include "kernels/holography/wrp/factors.h"
#include "kernels/num/launch.cuh"

#include <cuda_fp16.h>

/* A window has six bands, side by side, and each is as large as a cell of the sort. */
constexpr int BAND = IMG_WRP_CELL_WIDTH, BANDS = 6;
constexpr int WINDOW_WIDTH = BANDS * BAND, WINDOW_HEIGHT = IMG_WRP_TILE;
constexpr int BATCH = 8; /* spots in one matrix product */
constexpr int LINE = 2 * IMG_WRP_MAX_REACH;
/* q is even, so the other offsets are these in reverse. A table then fits the first-level cache. */
constexpr int OFFSETS = IMG_WRP_OFFSETS / 2;
static_assert (BAND == 8 && WINDOW_HEIGHT == 32);

/* q = value + a per_offset + b (per_depth + a per_both), for fractions a and b of a table step. */
struct __align__ (16) Patch
{
  __half2 value, per_offset, per_depth, per_both;
};

struct Tables {
  const Patch *x, *y; /* [depth][OFFSETS][LINE] */
};

/* A spot that reaches the window. */
struct __align__ (16) Arrival
{
  float x, y; /* from the window's first pixel */
  float depth; /* with the sign of the gap */
  __half2 weight;
};

/* Where a spot's factor along one axis lies in the table. */
struct __align__ (16) Footprint
{
  /* Bit i + 1 is set if patch i is lit. The top three are if the patches run against the pixels. */
  uint64_t bits;
  int patch; /* the first */
  __half2 fractions; /* a and b */
};

/* With w the weight and s the sign of the gap, which conjugates both factors if negative: */
struct __align__ (8) Weight
{
  __half2 to_real; /* (re w, -s im w) */
  __half2 to_imaginary; /* (im w, s re w) */
};

/* A spot for each lane, in shared memory. */
struct Prepared {
  Footprint across[WARP], down[WARP];
  Weight weights[WARP];
};

/* A thread's part of a band, as two fragments of 16 rows. */
struct Band {
  float re[2][4], im[2][4];
};

struct Window {
  Band bands[BANDS];
};

template <typename To, typename From>
IMG_DEVICE To
recast (const From &from)
{
  static_assert (sizeof (To) == sizeof (From));
  To to;
  memcpy (static_cast<void *> (&to), &from, sizeof to);
  return to;
}

/* Each moves 16 bytes in one access. */
template <typename Block>
IMG_DEVICE Block
load_block (const Block *block)
{
  const uint4 bits = *reinterpret_cast<const uint4 *> (block);
  return recast<Block> (bits);
}

template <typename Block>
IMG_DEVICE void
store_block (Block *to, const Block &block)
{
  *reinterpret_cast<uint4 *> (to) = recast<uint4> (block);
}

template <int PIXELS>
IMG_DEVICE Footprint
footprint_of (const ImgWrpFactors &factors, int axis, float depth, float position)
{
  const ImgWrpSpan span = img_wrp_span (&factors, axis, depth, position);
  const bool reverses = span.offset >= OFFSETS;
  const int step = (int) depth, reach = img_wrp_reach (&factors, axis, depth);
  const int line = step * OFFSETS + (reverses ? IMG_WRP_OFFSETS - 1 - span.offset : span.offset);
  const int shift = reverses ? -PIXELS - span.shift : span.shift;
  const int first = min (max (-reach - shift, 0), PIXELS),
            end = min (max (reach - shift, 0), PIXELS);

  return { ((2ull << end) - (2ull << first)) | (reverses ? 7ull << 61 : 0),
    line * LINE + IMG_WRP_MAX_REACH + shift,
    __floats2half2_rn (reverses ? 1 - span.fraction : span.fraction, depth - step) };
}

IMG_DEVICE void
prepare (const ImgWrpFactors &factors, const Arrival &spot, Prepared &prepared, unsigned lane)
{
  const float depth = fabsf (spot.depth);
  const uint32_t weight = recast<uint32_t> (spot.weight), high_sign = 0x80000000;
  const uint32_t conjugates = __float_as_uint (spot.depth) & high_sign;

  store_block (prepared.across + lane, footprint_of<WINDOW_WIDTH> (factors, IMG_X, depth, spot.x));
  store_block (prepared.down + lane, footprint_of<WINDOW_HEIGHT> (factors, IMG_Y, depth, spot.y));
  *reinterpret_cast<uint2 *> (prepared.weights + lane) = { weight ^ high_sign ^ conjugates,
    (weight >> 16 | weight << 16) ^ conjugates };
}

IMG_DEVICE __half2
interpolate (const Patch *patch, bool lit, __half2 fractions)
{
  const Patch p = recast<Patch> (lit ? __ldg (reinterpret_cast<const uint4 *> (patch)) : uint4{});
  const __half2 a = __low2half2 (fractions), b = __high2half2 (fractions);

  return __hfma2 (b, __hfma2 (a, p.per_both, p.per_depth), __hfma2 (a, p.per_offset, p.value));
}

/* Every eighth pixel of the factors of four spots. The cache serves a quarter of a warp at a time,
 * so each quarter reads one spot. */
template <int COUNT>
IMG_DEVICE void
look_up (const Patch *table, const Footprint *footprints, unsigned lane, __half2 (&factor)[COUNT])
{
  const Footprint footprint = load_block (footprints + lane / 8);
  const unsigned reversal = footprint.bits >> 61, own = lane % 8 ^ reversal;
  const uint64_t lit = footprint.bits >> own;
  const uint32_t halves[] = { (uint32_t) lit, (uint32_t) (lit >> 32) };
  const Patch *patches = table + (footprint.patch + (int) own);
  uint32_t values[COUNT];

#pragma unroll
  for (int i = 0; i < COUNT; i++)
    values[i] = recast<uint32_t> (
        interpolate (patches + 8 * i, halves[i / 4] & 2u << i % 4 * 8, footprint.fractions));
#pragma unroll
  for (int i = 0; i < COUNT; i++) {
    const uint32_t along = values[i], against = values[COUNT - 1 - i];
    factor[i] = recast<__half2> (reversal ? against : along);
  }
}

/* The instruction's layout gives a lane spot lane % 4, and pixel lane / 4 of each eight. */
IMG_DEVICE __half2
deal (__half2 value, unsigned lane)
{
  return recast<__half2> (
      __shfl_sync (ALL_LANES, recast<uint32_t> (value), lane % 4 * 8 + lane / 4));
}

/* (re q) (m0, m1) + (im q) (m1, -m0). Its dot product with the unconjugated row factor is the real
 * part of the pixel for m = to_real, and the imaginary part for m = to_imaginary. */
IMG_DEVICE __half2
weigh (__half2 q, __half2 m)
{
  const __half2 turned = __halves2half2 (__high2half (m), __hneg (__low2half (m)));

  return __hfma2 (__high2half2 (q), turned, __hmul2 (__low2half2 (q), m));
}

/* sums += A B, for a 16 x 16 A and a 16 x 8 B. a0, a1 and b0 are of one spot, the rest of another.
 */
IMG_DEVICE void
multiply_add (
    float (&sums)[4], __half2 a0, __half2 a1, __half2 a2, __half2 a3, __half2 b0, __half2 b1)
{
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
      "{%8, %9}, {%0, %1, %2, %3};"
#else
  asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%8}, "
      "{%0, %1, %2, %3};\n"
      "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%6, %7}, {%9}, "
      "{%0, %1, %2, %3};"
#endif
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(recast<uint32_t> (a0)), "r"(recast<uint32_t> (a1)), "r"(recast<uint32_t> (a2)),
      "r"(recast<uint32_t> (a3)), "r"(recast<uint32_t> (b0)), "r"(recast<uint32_t> (b1)));
}

/* Adds the BATCH prepared spots from `first` on, in two halves of four. */
IMG_DEVICE void
add_batch (const Tables &tables, const Prepared &prepared, int first, unsigned lane, Window &window)
{
  __half2 across[2][BANDS], down[2][4];
  Weight weights[2];

#pragma unroll
  for (int half = 0; half < 2; half++) {
    look_up (tables.x, prepared.across + first + 4 * half, lane, across[half]);
    look_up (tables.y, prepared.down + first + 4 * half, lane, down[half]);
  }
#pragma unroll
  for (int half = 0; half < 2; half++) {
    const uint2 bits =
        *reinterpret_cast<const uint2 *> (prepared.weights + first + 4 * half + lane % 4);

    weights[half] = recast<Weight> (bits);
#pragma unroll
    for (__half2 &value : down[half])
      value = deal (value, lane);
#pragma unroll
    for (__half2 &value : across[half])
      value = deal (value, lane);
  }

#pragma unroll
  for (int m = 0; m < 2; m++) {
    __half2 re[4], im[4];

#pragma unroll
    for (int i = 0; i < 4; i++) {
      re[i] = weigh (down[i / 2][2 * m + i % 2], weights[i / 2].to_real);
      im[i] = weigh (down[i / 2][2 * m + i % 2], weights[i / 2].to_imaginary);
    }
#pragma unroll
    for (int n = 0; n < BANDS; n++) {
      multiply_add (window.bands[n].re[m], re[0], re[1], re[2], re[3], across[0][n], across[1][n]);
      multiply_add (window.bands[n].im[m], im[0], im[1], im[2], im[3], across[0][n], across[1][n]);
    }
  }
}

/* Writes the first band, as [row][BAND], and moves the window on by one. */
IMG_DEVICE void
slide (Window &window, unsigned lane, float2 *out)
{
#pragma unroll
  for (int eighth = 0; eighth < 4; eighth++) {
    const float *re = &window.bands[0].re[eighth / 2][eighth % 2 * 2];
    const float *im = &window.bands[0].im[eighth / 2][eighth % 2 * 2];

    __stcg (reinterpret_cast<float4 *> (out) + eighth * WARP + lane,
        float4{ re[0], im[0], re[1], im[1] });
  }
#pragma unroll
  for (int n = 0; n < BANDS; n++)
    window.bands[n] = n + 1 < BANDS ? window.bands[n + 1] : Band{};
}
