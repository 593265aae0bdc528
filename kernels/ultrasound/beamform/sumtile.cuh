/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The sum on the GPU through the L1 cache, for any scene.
 *
 * A warp takes the channels 32 at a time. First each lane sets up one channel, and those that can
 * see the tile are listed in shared memory. Then all lanes go down that list together. Each step's
 * geometry is worked out while the last one's loads are on their way. For delay and sum with linear
 * interpolation, a term is one 16-byte load, four integer instructions and six multiply-adds. */
#pragma once

#include "kernels/ultrasound/beamform/aperture.h"
#include "kernels/ultrasound/beamform/sum.cuh"

namespace img_sum
{

/* Volatile, or the compiler would put the load off until its result is needed. The table has a
 * pair's real parts first. */
IMG_DEVICE ImgPair
load_early (const ImgPair *from)
{
  ImgPair pair;
  asm volatile("ld.global.nc.v4.f32 {%0, %1, %2, %3}, [%4];"
               : "=f"(pair.low.re), "=f"(pair.high.re), "=f"(pair.low.im), "=f"(pair.high.im)
               : "l"(from));
  return pair;
}

/* On a multiprocessor. Four leave a thread 128 registers, and three 168. */
constexpr int
blocks_for (ImgMethod method, int members)
{
  return method == IMG_METHOD_DAS || members < 4 ? 4 : 3;
}

/* A warp's list of the channels that can see its tile. Those that need no weights come first, and
 * deaf ones fill up the last step. Plain is for point elements with no window and no layers. */
template <bool Plain, int Step> struct List {
  ImgChannel channels[WARP + Step - 1];
  ImgLine lines[Plain ? 1 : WARP];
  int elements[Plain ? 1 : WARP];
  ImgTile tile;
};

/* What a lane holds while it sums one group. */
template <int Members, int Pairs, bool Plain, ImgMethod Method = IMG_METHOD_DAS> struct TileTerms {
  static constexpr int MEMBERS = Members;
  static constexpr bool PLAIN = Plain;
  static constexpr ImgMethod METHOD = Method;
  static constexpr int BLOCKS = blocks_for (Method, Members);
  static constexpr int STEP = Plain && Members * Pairs == 1 ? 2 : 1; /* channels loaded at once */

  /* A channel as a lane's voxels see it. */
  struct Echoes {
    uint32_t trace;
    ImgEcho of[VOXELS];
  };

  struct Loads {
    uint32_t at[VOXELS][Members];
    ImgPair entries[VOXELS][Members][Pairs];
  };

  ImgTally tallies[VOXELS][Members];
  const ImgPair *table; /* of the first member */
  uint32_t bias; /* IMG_FRACTION_BIAS_BITS */
  uint32_t positions[VOXELS][Members];

  __device__ __forceinline__ void start (
      const void *entries, size_t first, const ImgArrival (&arrivals)[VOXELS][Members])
  {
    table = static_cast<const ImgPair *> (entries) + first * Pairs + opaque_zero ();
    asm("" : "+l"(table)); /* lest the sum above be worked out anew for every address */
    bias = IMG_FRACTION_BIAS_BITS + opaque_zero ();
#pragma unroll
    for (int i = 0; i < VOXELS * Members; i++)
      positions[i / Members][i % Members] = arrivals[i / Members][i % Members].position;
  }

  IMG_DEVICE Echoes find_echoes (const ImgScene &scene, const List<Plain, STEP> &list, int place,
      bool weighted, const ImgSpot (&spots)[VOXELS])
  {
    const ImgChannel &channel = list.channels[place], copy = channel; /* in whole 16-byte loads */
    Echoes echoes = { copy.trace };
    const ImgPlace *seat = Plain || !scene.places ? nullptr : scene.places + list.elements[place];

#pragma unroll
    for (int v = 0; v < VOXELS; v++) {
      ImgPath path = Plain || !scene.extents ? img_scene_path (&copy, nullptr, spots[v])
                                             : img_scene_path (&copy, &list.lines[place], spots[v]);
      if (!Plain && scene.media_count > 0)
        path.beyond = img_layers_refract (
            &scene, scene.media_count, &copy, (float) list.tile.centre.z, spots[v], path.beyond);
      ImgEcho &echo = echoes.of[v] = img_scene_echo (&scene, &copy, path.beyond);
      if (weighted) {
        const float weight = img_aperture_weight (&scene, &channel, seat, spots[v], path);
        echo.phasor = { weight * echo.phasor.re, weight * echo.phasor.im };
      }
    }
    return echoes;
  }

  __device__ __forceinline__ Loads load (const ImgScene &scene, const Echoes &echoes) const
  {
    Loads loads;

#pragma unroll
    for (int i = 0; i < VOXELS * Members; i++) {
      const int v = i % VOXELS, m = i / VOXELS;
      const uint32_t at = loads.at[v][m] =
          img_traces_clamp (&scene.traces, positions[v][m] + echoes.of[v].position);
      const uint32_t trace = echoes.trace + m * scene.transmit_entries;
      const ImgPair *entry = table + (size_t) (trace + (at >> IMG_POSITION_BITS)) * Pairs;
#pragma unroll
      for (int pair = 0; pair < Pairs; pair++)
        loads.entries[v][m][pair] = load_early (entry + pair);
    }
    return loads;
  }

  __device__ __forceinline__ void add (const Loads &loads, const Echoes &echoes)
  {
#pragma unroll
    for (int i = 0; i < VOXELS * Members; i++) {
      const int v = i % VOXELS, m = i / VOXELS;
      const float biased = __uint_as_float (__byte_perm (loads.at[v][m], bias, 0x7610));
      add_term<Method> (tallies[v], m, img_traces_evaluate_at (loads.entries[v][m], Pairs, biased),
          echoes.of[v].phasor);
    }
  }
};

/* Adds the channels that are due. All their loads start at once, and the echoes of the channels
 * from `place` on are found while they are on their way. */
template <typename Terms, typename List>
IMG_DEVICE void
advance (const ImgScene &scene, Terms &terms, typename Terms::Echoes (&due)[Terms::STEP],
    const List &list, int place, bool weighted, const ImgSpot (&spots)[VOXELS])
{
  typename Terms::Loads loads[Terms::STEP];
  typename Terms::Echoes coming[Terms::STEP] = {};

#pragma unroll
  for (int i = 0; i < Terms::STEP; i++)
    loads[i] = terms.load (scene, due[i]);
#pragma unroll
  for (int i = 0; i < Terms::STEP; i++)
    if (place >= 0)
      coming[i] = Terms::find_echoes (scene, list, place + i, weighted, spots);
#pragma unroll
  for (int i = 0; i < Terms::STEP; i++) {
    terms.add (loads[i], due[i]);
    due[i] = coming[i];
  }
}

/* Adds every 2^part_bits-th channel from `first` on. A pass of the inner loop takes two of them. */
template <typename Terms, typename List>
IMG_DEVICE void
add_channels (const ImgScene &scene, Terms &terms, const int32_t *receivers, int first,
    int part_bits, const ImgSpot (&spots)[VOXELS], List &list)
{
  constexpr int STEP = Terms::STEP, STEPS = 2 / STEP;
  const unsigned lower_lanes = (1U << threadIdx.x) - 1;
  typename Terms::Echoes due[STEP] = {};

  for (; first < scene.channels; first += WARP << part_bits) {
    /* The warps go in different orders, so that they do not all wait for the same miss. */
    const int number = first + ((threadIdx.x ^ threadIdx.y) << part_bits);
    ImgChannel channel;
    ImgLine line = {};
    ImgApertureCover cover = IMG_COVER_NONE;
    if (number < scene.channels)
      cover = Terms::PLAIN || !scene.extents
          ? img_scene_listen (&scene, &list.tile, receivers, number, &channel, nullptr)
          : img_scene_listen (&scene, &list.tile, receivers, number, &channel, &line);

    const unsigned full = __ballot_sync (ALL_LANES, cover == IMG_COVER_FULL);
    const unsigned weighted = __ballot_sync (ALL_LANES, cover == IMG_COVER_WEIGHTED);
    const int middle = __popc (full), end = middle + __popc (weighted);
    if (cover != IMG_COVER_NONE) {
      const int place = cover == IMG_COVER_FULL ? __popc (full & lower_lanes)
                                                : middle + __popc (weighted & lower_lanes);
      list.channels[place] = channel;
      if (!Terms::PLAIN) {
        list.lines[place] = line;
        list.elements[place] = img_scene_receiver (receivers, number);
      }
    }
    if (STEP > 1 && (int) threadIdx.x < STEP - 1)
      list.channels[end + threadIdx.x] = deaf_channel ();
    __syncwarp ();

    int next = 0;
#pragma unroll 1
    for (; next <= middle - STEPS * STEP; next += STEPS * STEP) {
      __builtin_assume (next >= 0 && next < WARP);
#pragma unroll
      for (int step = 0; step < STEPS; step++)
        advance (scene, terms, due, list, next + step * STEP, false, spots);
    }
#pragma unroll 1
    for (; next < end; next += STEP) {
      __builtin_assume (next >= 0);
      advance (scene, terms, due, list, next, true, spots);
    }
    __syncwarp ();
  }
  advance (scene, terms, due, list, -1, false, spots);
}

/* Block (x, y, z) takes up to WARPS tiles, the frames of group y, and every gridDim.z-th group of
 * transmits from z on. It writes to volume z of each frame. */
template <typename Terms>
__global__ void
__launch_bounds__ (WARPS *WARP, Terms::BLOCKS)
    sum_tiles (const __grid_constant__ ImgScene scene, const __grid_constant__ Job job)
{
  __shared__ List<Terms::PLAIN, Terms::STEP> lists[WARPS];
  auto &list = lists[threadIdx.y];
  const uint32_t tile_number = (block_number (job) * WARPS + threadIdx.y) >> job.part_bits;
  const int part = threadIdx.y % (1 << job.part_bits);
  const Seats seats = { threadIdx.x, WARP };
  ImgSpot spots[VOXELS];

  if (tile_number >= scene.tile_count)
    return;
  if (threadIdx.x == 0)
    list.tile = img_scene_tile (&scene, in_squares (scene, tile_number));
  __syncwarp ();
#pragma unroll
  for (int v = 0; v < VOXELS; v++) {
    const ImgVoxel voxel = img_scene_voxel (&scene, &list.tile, v * WARP + threadIdx.x);
    spots[v] = img_scene_spot (&list.tile, &voxel);
    /* The shuffle keeps the compiler from working it out anew for every channel. */
    spots[v].square = __shfl_sync (ALL_LANES, spots[v].square, threadIdx.x);
  }

  const int start = blockIdx.z * job.transmits;
  for (int first = start; first < job.pass.transmits; first += gridDim.z * job.transmits) {
    ImgArrival arrivals[VOXELS][Terms::MEMBERS];
    const bool heard =
        find_arrivals<Terms::MEMBERS, Terms::PLAIN> (scene, job, list.tile, seats, first, arrivals);
    const bool adds = job.pass.first_transmit > 0 || first > start;
    const size_t transmit = (size_t) blockIdx.y * job.frames * job.pass.transmits + first;
    Terms terms = {};

    if (heard) {
      terms.start (job.table, transmit * scene.transmit_entries, arrivals);
      add_channels (scene, terms, scene.waves[job.pass.first_transmit + first].receivers, part,
          job.part_bits, spots, list);
    }
    if (job.part_bits > 0)
      gather_tallies (terms, job.part_bits);
    if (part == 0 && (heard || !adds))
      store (scene, job, list.tile, seats, terms, arrivals, adds);
  }
}

template <int Members, int Pairs, bool Plain, ImgMethod Method = IMG_METHOD_DAS>
constexpr Kernel TILE_KERNEL = sum_tiles<TileTerms<Members, Pairs, Plain, Method>>;

} /* namespace img_sum */
