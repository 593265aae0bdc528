/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The batch path's products. A warp keeps its patch's sums, for up to 64 frames, in registers.
 *
 * A patch mostly needs only a *window* of four rows from a channel, and each term weighs two of
 * them. That is the pattern which sparse tensor cores take. A step is the product
 *
 *   (16 voxels) x (re and im, 4 channels, 4 rows)  times  (the same) x (8 frames)
 *
 * for each octet of frames, and for the real and the imaginary part of the sums. */
#pragma once

#include "kernels/ultrasound/beamform/batchterms.cuh"

#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1205
#define SPARSE_MMA "mma.sp::ordered_metadata"
#else
#define SPARSE_MMA "mma.sp"
#endif

namespace img_batch
{

/* Needs no wait for a load. Only one thread adds to a place, so the order is fixed. */
IMG_DEVICE void
add_to (float2 *place, float2 sum)
{
#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1201
  atomicAdd (place, sum);
#else
  atomicAdd (&place->x, sum.x);
  atomicAdd (&place->y, sum.y);
#endif
}

/* An octet of a step's windows. Lane l gives the address of row l of the right operand. */
IMG_DEVICE uint4
load_windows (uint32_t address)
{
  uint4 b;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(b.x), "=r"(b.y), "=r"(b.z), "=r"(b.w)
               : "r"(address)
               : "memory");
  return b;
}

/* A left operand. Lane 4 g + q gives a pair of weights for channel q: in x and y for the real parts
 * under its two voxels, and in z and w for the imaginary ones. Each channel has four bits of `rows`
 * that name its pair's rows, with the second voxel's in the upper half. */
struct Weights {
#if __CUDA_ARCH__ >= 800
  uint4 pairs;
  uint32_t rows;

  __device__ __forceinline__ Weights (uint4 pairs, uint32_t rows) : pairs (pairs), rows (rows)
  {
  }

  __device__ __forceinline__ void add_product (float (&sums)[4], uint4 b) const
  {
    asm volatile(SPARSE_MMA ".sync.aligned.m16n8k32.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, "
                            "{%4, %5, %6, %7}, {%8, %9, %10, %11}, {%0, %1, %2, %3}, %12, 0;"
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                 : "r"(pairs.x), "r"(pairs.y), "r"(pairs.z), "r"(pairs.w), "r"(b.x), "r"(b.y),
                 "r"(b.z), "r"(b.w), "r"(rows));
  }
#else
  /* Turing has no sparse product. It fills in the zeros, and takes two channels' parts at a time.
   */
  uint32_t dense[4][OWN_VOXELS];

  __device__ __forceinline__ Weights (uint4 pairs, uint32_t rows)
  {
    const uint32_t own[] = { pairs.x, pairs.y, pairs.z, pairs.w };
#pragma unroll
    for (int i = 0; i < 4 * OWN_VOXELS; i++) {
      const int k = i / 2, voxel = i % 2, channel = k % 2 * 2 + threadIdx.x / 2 % 2;
      const uint64_t pair = __shfl_sync (ALL_LANES, own[k / 2 * 2 + voxel], channel, STEP);
      const int first = rows >> (16 * voxel + 4 * channel) & 3;
      dense[k][voxel] = (uint32_t) (pair << 16 * first >> 32 * (threadIdx.x % 2));
    }
  }

  __device__ __forceinline__ void add_product (float (&sums)[4], uint4 b) const
  {
    const uint32_t parts[] = { b.x, b.y, b.z, b.w };
#pragma unroll
    for (int k = 0; k < 4; k++)
      asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, "
          "{%0, %1, %2, %3};"
          : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
          : "r"(dense[k][0]), "r"(dense[k][1]), "r"(parts[k]));
  }
#endif
};

/* A lane's share of one window from each channel of a step. */
struct Windows {
  uint4 weights[2]; /* rounded, and their remainders: re of both voxels, and then im */
  uint32_t rows;
  uint32_t address; /* of its row of the right operand */
};

/* A lane's share of a patch's sums. */
template <int Octets, bool Split> struct Sums {
  static constexpr int PITCH = pitch_for (Octets, Split);

  float values[Octets][2][4];

  /* Takes the terms in the window from pair `first` on. `slot` is where the lane's part of its
   * channel is staged. */
  static __device__ __forceinline__ Windows take (
      const Term (&terms)[OWN_VOXELS], uint32_t first, uint32_t slot, uint32_t pairs, int lane)
  {
    uint32_t parts[2][2][OWN_VOXELS] = {}, rows = 0;

#pragma unroll
    for (int i = 0; i < OWN_VOXELS; i++) {
      const ImgComplex phasor = terms[i].phasor;
      const float2 shares = terms[i].shares;
      const bool taken = terms[i].pair - first < WINDOW_PAIRS;
      rows += min (terms[i].pair - first, WINDOW_PAIRS - 1U) << 16 * i;
#pragma unroll
      for (int part = 0; part < 2; part++) {
        if (Split) {
          const float factor = !taken ? 0 : part ? phasor.im : phasor.re;
          const __half2 rounded = __floats2half2_rn (factor * shares.x, factor * shares.y);
          parts[0][part][i] = bits_of (rounded);
          parts[1][part][i] = remainder_of (factor * shares.x, factor * shares.y, rounded);
        } else {
          const __half2 both = __floats2half2_rn (phasor.re, phasor.im);
          const __half2 pair = halves_of (taken ? bits_of (__float22half2_rn (shares)) : 0);
          parts[0][part][i] =
              bits_of (__hmul2_rn (pair, part ? __high2half2 (both) : __low2half2 (both)));
        }
      }
    }
    /* Rows r and r + 1 are named by r + 4 (r + 1). */
    rows = warp_reduce<STEP> (rows * (5 << 4 * (lane % STEP)), Add ()) + 0x44444444;
    const uint32_t address = slot + min (first + lane / STEP % 4, pairs) * PITCH;
    const auto gathered = [&] (int k) {
      return uint4{ parts[k][0][0], parts[k][0][1], parts[k][1][0], parts[k][1][1] };
    };
    return { { gathered (0), gathered (1) }, rows,
      __shfl_sync (ALL_LANES, address, lane / 16 * 16 + lane % 4 * STEP + lane / 4 % STEP) };
  }

  __device__ __forceinline__ void add (const Windows &windows)
  {
    constexpr uint32_t SIGNS = 0x80008000;
    constexpr int LOADS = Octets << Split, AHEAD = 2;
    const auto weights = [&] (int k, int part) {
      const uint4 w = windows.weights[k];
      return Weights (
          part ? uint4{ w.z, w.w, w.x, w.y } : uint4{ w.x, w.y, w.z ^ SIGNS, w.w ^ SIGNS },
          windows.rows);
    };
    const Weights rounded[] = { weights (0, 0), weights (0, 1) };
    const Weights remainders[] = { Split ? weights (1, 0) : rounded[0],
      Split ? weights (1, 1) : rounded[1] };
    uint4 samples[LOADS];

    /* The product of the two remainders is too small to matter. */
#pragma unroll
    for (int i = -AHEAD; i < LOADS; i++) {
      if (i + AHEAD < LOADS)
        samples[i + AHEAD] = load_windows (windows.address + (i + AHEAD) * sizeof (Octet));
      if (i < 0)
        continue;
#pragma unroll
      for (int n = 0; n < (Split && i % 2 == 0 ? 4 : 2); n++)
        (n < 2 ? rounded : remainders)[n % 2].add_product (values[i >> Split][n % 2], samples[i]);
    }
  }

  /* Moves the sums to the output, or adds them if some are `stored` there already. A lane has
   * frames 2 q and 2 q + 1 of each octet. */
  template <bool Plain>
  __device__ __forceinline__ void store (const ImgBatch &batch, const Slice &slice,
      const View<Plain> &view, bool stored, ImgComplex *out)
  {
    const size_t pitch = batch.scene.voxels;
    const int q = own_thread () % STEP, frames = slice.frames - 2 * q;
    float2 *to[OWN_VOXELS];
    int own_frames[OWN_VOXELS];

#pragma unroll
    for (int v = 0; v < OWN_VOXELS; v++) {
      const ImgVoxel voxel = img_scene_voxel (&batch.scene, &view.tile, view.own_voxel (batch, v));
      to[v] = reinterpret_cast<float2 *> (out + (slice.first_frame + 2 * q) * pitch + voxel.index);
      own_frames[v] = voxel.exists ? frames : 0;
    }
    const auto put_all = [&] (auto put) {
#pragma unroll
      for (int i = 0; i < 2 * Octets; i++) {
        const int frame = i / 2 * OCTET + i % 2;
        const float scale = view.scales[frame + 2 * q];
#pragma unroll
        for (int v = 0; v < OWN_VOXELS; v++) {
          const auto &parts = values[i / 2];
          if (frame < own_frames[v])
            put (to[v], { scale * parts[0][2 * v + i % 2], scale * parts[1][2 * v + i % 2] });
          to[v] += i % 2 ? (OCTET - 1) * pitch : pitch;
          asm volatile("" : "+l"(to[v])); /* lest all addresses be held at once */
        }
      }
    };
    if (stored)
      put_all ([] (float2 *place, float2 sum) { add_to (place, sum); });
    else
      put_all ([] (float2 *place, float2 sum) { *place = sum; });
    memset (values, 0, sizeof values);
  }
};

} /* namespace img_batch */
