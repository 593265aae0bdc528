/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The geometry of the batch path. A block owns a tile, and each of its warps a *patch* of it.
 *
 * A thread for each channel first bounds the rows that the tile needs from its trace, and the block
 * lists the channels that need any. The warps then go down that list, four channels a *step*. Lane
 * 4 g + q works out the terms of the step's channel q, for voxels g and g + 8 of its patch.
 *
 * A term weighs a pair of neighbouring rows. A cubic one has two pairs, which are summed apart.
 * Plain is for linear interpolation, and point elements with no window and no layers. */
#pragma once

#include "kernels/num/reduce.cuh"
#include "kernels/ultrasound/beamform/aperture.h"
#include "kernels/ultrasound/beamform/arrival.h"
#include "kernels/ultrasound/beamform/batch.cuh"

namespace img_batch
{

constexpr int TILE_VOXELS = 1 << TILE_BITS;
constexpr int WARPS = 1 << (TILE_BITS - PATCH_BITS), THREADS = WARPS * WARP;
constexpr int STEP = 4; /* channels */
constexpr int OWN_VOXELS = 2; /* of a lane */
constexpr int WINDOW_PAIRS = 3; /* a product takes four rows of each channel */
constexpr uint32_t NO_PAIR = 0xc0000000; /* after any pair, and before any once it is signed */
constexpr float UNHEARD = -1e6F; /* a position that no record holds */

/* A float's bits grow by 1 for each 1 that is added to this one. */
constexpr float COUNTER = 0x1.8p23F;
constexpr int COUNTER_BITS = 0x4b400000;

/* A voxel under one transmit. Its position counts from the tile's origin. */
struct Target {
  ImgSpot spot;
  float position, phase, weight;
};

/* An ImgFront, with its position in two parts. */
struct __attribute__ ((aligned (16))) Arrival {
  int whole;
  float fraction, phase, weight;
};

/* A listed channel. The first fields are an ImgChannel's. */
struct __attribute__ ((aligned (16))) Entry {
  ImgOffset twice;
  float excess, range, phase;
  int shift; /* from the counter of a term's position to its pair */
  int pairs; /* that the tile needs, which is one less than the rows */
  ImgOffset axis;
  float height;
};

/* What else it has, unless it is plain. */
struct Extra {
  ImgLine line;
  int element;
};

/* Both rows of a pair have the phasor, and each has its own share of the weight. */
struct Term {
  uint32_t pair; /* among the channel's listed ones, or NO_PAIR */
  ImgComplex phasor;
  float2 shares;
};

/* Up to THREADS channels of one transmit, and which of their pairs to list. */
struct Round {
  int transmit, first_channel, channels;
  uint32_t first_row; /* of the first channel's trace */
  int lag; /* from the sample before a term's position to its pair: 0, or -1 or 1 if it is cubic */
  int skipped, most_pairs; /* of each channel's pairs, since only so many can be staged */
};

struct Listing {
  int entries;
  int pairs; /* the most that a channel needs, apart from those that were skipped */
};

/* threadIdx.x, for code that seldom runs. The compiler cannot see through it, and so does not keep
 * what follows from it in the registers that the sums need. */
IMG_DEVICE unsigned
own_thread ()
{
  unsigned number;
  asm volatile("mov.u32 %0, %%tid.x;" : "=r"(number));
  return number;
}

/* Tells the compiler that all lanes have this value, so that it needs no register in each. */
IMG_DEVICE int
uniform (int value)
{
  return __shfl_sync (ALL_LANES, value, 0);
}

/* A block's geometry, in shared memory. All its threads call each function together. */
template <bool Plain> struct __attribute__ ((aligned (128))) View {
  Entry entries[THREADS + STEP]; /* silent ones follow the last */
  Arrival arrivals[TILE_VOXELS];
  ImgSpot spots[TILE_VOXELS];
  uint32_t first_rows[THREADS + STEP];
  Extra extras[Plain ? 1 : THREADS + STEP];
  Listing of_warp[WARPS];
  float scales[MOST_FRAMES]; /* from each frame's sums to the output */
  ImgTile tile;
  uint64_t copied; /* a barrier that counts the bytes of a stage */
  /* The heard voxels' positions lie from `early` to `late` after a plane through `origin`. */
  int origin;
  ImgOffset slope;
  float early, late;

  /* The number in the tile of one of this lane's voxels. */
  static __device__ int own_voxel (const ImgBatch &batch, int which)
  {
    const unsigned thread = own_thread ();
    int in_patch = thread % WARP / STEP + which * (WARP / STEP), patch = thread / WARP;
    int number = 0, shift = 0;

    for (int axis = 0; axis < 3; axis++) {
      const int inner = batch.patch_bits[axis], outer = batch.scene.tile_bits[axis] - inner;
      number |= ((patch & ((1 << outer) - 1)) << inner | (in_patch & ((1 << inner) - 1))) << shift;
      in_patch >>= inner;
      patch >>= outer;
      shift += inner + outer;
    }
    return number;
  }

  __device__ void move_to (const ImgScene &scene, uint32_t number)
  {
    if (threadIdx.x == 0)
      tile = img_scene_tile (&scene, number);
    __syncthreads ();
    if (threadIdx.x < TILE_VOXELS) {
      const ImgVoxel voxel = img_scene_voxel (&scene, &tile, threadIdx.x);
      spots[threadIdx.x] = img_scene_spot (&tile, &voxel);
    }
  }

  __device__ float position_of (const Arrival &arrival, int from) const
  {
    return (float) (arrival.whole - from) + arrival.fraction;
  }

  /* By one warp. Any plane would do, but a close one keeps the bounds tight. */
  __device__ void fit_plane (const ImgScene &scene)
  {
    const unsigned thread = own_thread ();
    const float halves[] = { tile.half.x, tile.half.y, tile.half.z };
    float slopes[3], least = FLT_MAX, most = -FLT_MAX;
    int whole = INT_MIN;

#pragma unroll 1
    for (int v = thread; v < TILE_VOXELS; v += WARP)
      whole = arrivals[v].weight > 0 ? max (whole, arrivals[v].whole) : whole;
    whole = warp_max (whole);
#pragma unroll
    for (int axis = 0, shift = 0; axis < 3; shift += scene.tile_bits[axis++]) {
      const Arrival near = arrivals[0], far = arrivals[((1 << scene.tile_bits[axis]) - 1) << shift];
      slopes[axis] = near.weight > 0 && far.weight > 0 && halves[axis] > 1e-3F
          ? img_scene_divide (position_of (far, near.whole) - near.fraction, 2 * halves[axis])
          : 0;
    }
    const ImgOffset tilt = { slopes[0], slopes[1], slopes[2] };
#pragma unroll 1
    for (int v = thread; v < TILE_VOXELS; v += WARP) {
      const float rest =
          position_of (arrivals[v], whole) - img_offset_dot (0, tilt, spots[v].offset);
      if (arrivals[v].weight > 0)
        least = fminf (least, rest), most = fmaxf (most, rest);
    }
    least = -warp_max (-least), most = warp_max (most);
    if (thread == 0)
      origin = whole, slope = tilt, early = least, late = most;
  }

  /* Returns whether any echo from the tile is in the transmit's record. If so, list() must come
   * before the next call. */
  __device__ bool light (const ImgScene &scene, int transmit)
  {
    const unsigned thread = own_thread ();
    ImgFront front = {};

    if (thread < TILE_VOXELS) {
      const ImgVoxel voxel = img_scene_voxel (&scene, &tile, thread);
      front =
          img_arrival_front (&scene, Plain ? 0 : scene.media_count, &scene.waves[transmit], &voxel);
      const int whole = (int) front.position;
      arrivals[thread] = { whole, (float) (front.position - whole), front.phase, front.weight };
    }
    if (!__syncthreads_or (front.weight > 0))
      return false;
    if (thread < WARP)
      fit_plane (scene);
    __syncthreads ();
    return true;
  }

  /* Gives a lane its voxels. A barrier must come between this and the next light(). */
  __device__ void aim (const ImgBatch &batch, Target (&targets)[OWN_VOXELS]) const
  {
#pragma unroll
    for (int i = 0; i < OWN_VOXELS; i++) {
      const int number = own_voxel (batch, i);
      const Arrival arrival = arrivals[number];
      targets[i] = { spots[number], arrival.weight > 0 ? position_of (arrival, origin) : UNHEARD,
        arrival.phase, arrival.weight };
    }
  }

  /* The least and the greatest position of a channel's terms. A distance is convex, so it lies
   * above its tangent plane at the tile's centre, and by no more than the curvature allows. Under
   * layers, time grows with distance at each depth, but may jump from one depth to the next. */
  __device__ float2 bound (const ImgScene &scene, const ImgChannel &channel) const
  {
    constexpr float ROUNDING = 0.01F, RAY_ERROR = 0.25F;
    const ImgOffset half = tile.half, twice = channel.twice;
    const float inverse = img_scene_inverse_root (img_offset_dot (1e-12F, twice, twice));
    const ImgOffset ray = { inverse * twice.x, inverse * twice.y, inverse * twice.z };
    const float square = img_offset_dot (0, half, half);
    const float bend = fminf (square * inverse, 2 * img_scene_root (square));
    const float centre = img_scene_path_of (&channel, channel.excess).beyond;

    if (Plain || scene.media_count == 0) {
      const float swing = img_offset_dot (ROUNDING, half,
          { fabsf (ray.x + slope.x), fabsf (ray.y + slope.y), fabsf (ray.z + slope.z) });
      return { early + centre - swing, late + centre + swing + bend };
    }
    const float swing = ROUNDING + fabsf (ray.x) * half.x + fabsf (ray.y) * half.y;
    const float tilt = RAY_ERROR + fabsf (slope.x) * half.x + fabsf (slope.y) * half.y;
    float least = FLT_MAX, most = -FLT_MAX;
#pragma unroll 1
    for (int i = 0; i < 2 << scene.tile_bits[2]; i++) {
      const ImgSpot spot = spots[i / 2 << (scene.tile_bits[0] + scene.tile_bits[1])];
      const float beyond = centre + ray.z * spot.offset.z + (i % 2 ? swing + bend : -swing);
      const float position = slope.z * spot.offset.z +
          img_layers_refract (&scene, scene.media_count, &channel, (float) tile.centre.z, spot,
              fmaxf (beyond, -channel.range));
      least = fminf (least, position), most = fmaxf (most, position);
    }
    return { early + least - tilt, late + most + tilt };
  }

  /* Replaces the entries with those of a round. */
  __device__ Listing list (const ImgScene &scene, const Round &round)
  {
    const unsigned thread = own_thread ();
    const int32_t *receivers = scene.waves[round.transmit].receivers;
    const int number = round.first_channel + thread, warp = thread / WARP;
    ImgChannel channel;
    ImgLine line = {};
    int first = 0, pairs = 0, start = 0;

    if ((int) thread < round.channels &&
        (!Plain && scene.extents
                ? img_scene_listen (&scene, &tile, receivers, number, &channel, &line)
                : img_scene_listen (&scene, &tile, receivers, number, &channel, nullptr)) !=
            IMG_COVER_NONE) {
      const ImgInterpolation kind = Plain ? IMG_INTERPOLATION_LINEAR : scene.traces.interpolation;
      const int before = kind == IMG_INTERPOLATION_CUBIC;
      const int end = scene.traces.samples - before - (kind != IMG_INTERPOLATION_NEAREST);
      const float2 bounds = bound (scene, channel);
      start = origin + (int) channel.range;
      first = max (start + __float2int_rd (bounds.x), before) + round.skipped;
      pairs = max (min (start + __float2int_rd (bounds.y) + 1, end) - first, 0);
    }
    const unsigned listed = __ballot_sync (ALL_LANES, pairs > 0);
    const int most = warp_max (pairs);
    if (thread % WARP == 0)
      of_warp[warp] = { __popc (listed), most };
    __syncthreads ();

    Listing all = {};
    int place = __popc (listed & ((1U << thread % WARP) - 1));
#pragma unroll
    for (int other = 0; other < WARPS; other++) {
      const Listing part = of_warp[other];
      place += other < warp ? part.entries : 0;
      all = { all.entries + part.entries, max (all.pairs, part.pairs) };
    }
    if (pairs > 0) {
      entries[place] = { channel.twice, channel.excess, channel.range, channel.phase,
        start - first - COUNTER_BITS, min (pairs, round.most_pairs), channel.axis, channel.height };
      first_rows[place] = round.first_row + thread * scene.traces.samples + first + round.lag;
      if (!Plain)
        extras[place] = { line, img_scene_receiver (receivers, number) };
    }
    if (thread < STEP) {
      entries[all.entries + thread] = { {}, 0, 1 }; /* whose phasors are finite */
      first_rows[all.entries + thread] = 0;
      if (!Plain)
        extras[all.entries + thread] = {};
    }
    __syncthreads ();
    return { uniform (all.entries), uniform (all.pairs) };
  }

  /* The Catmull-Rom spline is symmetric, so its later pair mirrors the earlier one. */
  static __device__ float2 share_out (const ImgScene &scene, int lag, float f, float weight)
  {
    if (Plain || scene.traces.interpolation == IMG_INTERPOLATION_LINEAR)
      return { weight - weight * f, weight * f };
    if (scene.traces.interpolation == IMG_INTERPOLATION_NEAREST)
      return { weight, 0 }; /* positions are half a sample late */
    const float d = lag < 0 ? f : 1 - f;
    const float near = weight * ((1.5F * d - 2.5F) * d * d + 1);
    const float far = weight * -0.5F * d * (1 - d) * (1 - d);
    return lag < 0 ? float2{ far, near } : float2{ near, far };
  }

  /* This lane's terms for entry `number`, apart from those before pair `from`. */
  __device__ __forceinline__ void find_terms (const ImgScene &scene, int lag, const Entry &entry,
      int number, uint32_t from, const Target (&targets)[OWN_VOXELS],
      Term (&terms)[OWN_VOXELS]) const
  {
    const Extra &extra = extras[Plain ? 0 : number];
    const ImgChannel channel = { entry.twice, entry.excess, entry.range, entry.phase, 0, 0,
      entry.axis, entry.height };
    const ImgPlace *place = Plain || !scene.places ? nullptr : scene.places + extra.element;

#pragma unroll
    for (int i = 0; i < OWN_VOXELS; i++) {
      const Target &target = targets[i];
      ImgPath path = Plain || !scene.extents ? img_scene_path (&channel, nullptr, target.spot)
                                             : img_scene_path (&channel, &extra.line, target.spot);
      if (!Plain && scene.media_count > 0)
        path.beyond = fmaxf (UNHEARD, /* lest a NaN reach the phasor */
            img_layers_refract (&scene, scene.media_count, &channel, (float) tile.centre.z,
                target.spot, path.beyond));
      const float position = target.position + path.beyond;
      const float counter = __fadd_rd (position, COUNTER);
      const uint32_t pair = __float_as_uint (counter) + entry.shift;
      const float received = img_aperture_weight (&scene, &channel, place, target.spot, path);
      const bool counts = (pair >= from) & (pair < (uint32_t) entry.pairs) & (received != 0);
      terms[i] = { counts ? pair : NO_PAIR,
        img_scene_phasor (channel.phase + target.phase + path.beyond * scene.radians_per_sample),
        share_out (scene, lag, __saturatef (position - (counter - COUNTER)),
            Plain ? target.weight : target.weight * received) };
    }
  }
};

/* The first pair of the window for this lane's channel, which has `pairs`. */
IMG_DEVICE uint32_t
find_window (const Term (&terms)[OWN_VOXELS], uint32_t pairs)
{
  uint32_t first = min (min (terms[0].pair, terms[1].pair), pairs);

#pragma unroll
  for (int step = STEP; step < WARP; step *= 2)
    first = min (first, __shfl_xor_sync (ALL_LANES, first, step));
  return first;
}

/* Whether a lane has terms beyond that window. */
IMG_DEVICE bool
overflows (const Term (&terms)[OWN_VOXELS], uint32_t first)
{
  return max (int (terms[0].pair - first), int (terms[1].pair - first)) >= WINDOW_PAIRS;
}

} /* namespace img_batch */
