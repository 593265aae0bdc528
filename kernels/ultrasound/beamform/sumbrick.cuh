/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The sum on the GPU from shared memory. A block owns a brick of tiles, and each warp one tile.
 *
 * A brick hears only a short window of each trace. The block lists the channels that can see it,
 * and takes them a chunk at a time: it copies the next chunk's windows while it sums over this
 * one's. So a term never waits for a cache, its address is one instruction, and only the copy
 * checks the record's bounds.
 *
 * A position is counted from the start of its window, as a 16.16 fixed-point number. The window
 * starts at the sum of a member's origin and a channel's lead, which lie just before the brick's
 * earliest arrival and shortest path.
 *
 * The arithmetic is a class of Terms, from sumbrickfloat.cu or sumbrickhalf.cu. */
#pragma once

#include "kernels/num/overlap.cuh"
#include "kernels/ultrasound/beamform/bricks.h"
#include "kernels/ultrasound/beamform/sum.cuh"

#include <cuda_pipeline_primitives.h>

namespace img_sum
{

static_assert (WARPS == 1 << IMG_BRICK_BITS);
constexpr int THREADS = WARPS * WARP;
constexpr unsigned QUAD = 4; /* channels that are added without a branch if all cover the tile */

#ifdef __CUDA_ARCH__
template <int Members> constexpr int ROOM = IMG_BRICK_ROOM (__CUDA_ARCH__, Members);
#else
template <int Members> constexpr int ROOM = 0;
#endif

/* Where a channel's windows come from, in pieces. */
struct __align__ (8) Source
{
  uint32_t trace, lead;
};

/* A lane's two voxels, which differ only in z. */
struct Column {
  ImgSpot first;
  float rise, both; /* the difference and the sum of their z */
};

/* A tile within its brick. */
struct Box {
  ImgOffset centre, half;
};

template <int Members> struct Brick {
  ImgChannel channels[THREADS];
  Source sources[THREADS];
  int origins[Members]; /* in pieces */
  int counts[WARPS]; /* of the channels that each warp lists */
  ImgTile whole;
  Box boxes[WARPS];
};

IMG_DEVICE int
block_thread ()
{
  return WARP * threadIdx.y + threadIdx.x;
}

/* The address in shared memory of the first member's windows, for two chunks of channels. The
 * shuffle keeps the compiler from working it out anew for every channel. */
IMG_DEVICE uint32_t
find_windows ()
{
  extern __shared__ uint4 windows[];
  return __shfl_sync (ALL_LANES, (uint32_t) __cvta_generic_to_shared (windows), 0);
}

template <typename Entry, int Members>
IMG_DEVICE Entry *
in_windows (uint32_t windows, int member, uint32_t bytes)
{
  return static_cast<Entry *> (
      __cvta_shared_to_generic (windows + member * ROOM<Members> * IMG_BRICK_PIECE + bytes));
}

/* The entry that holds `position`. A dot product takes its whole part, and turns that into bytes.
 */
template <typename Entry, int Members>
IMG_DEVICE Entry
entry_at (uint32_t windows, int member, uint32_t position)
{
  return *in_windows<Entry, Members> (
      windows, member, __dp2a_lo (position, uint32_t{ sizeof (Entry) << 8 }, 0U));
}

/* Swaps z with the axis along which a lane's two voxels lie. */
IMG_DEVICE ImgOffset
upright (const ImgBricks &bricks, ImgOffset offset)
{
  if (bricks.tile_bits[2] > 0)
    return offset;
  return bricks.tile_bits[1] > 0 ? ImgOffset{ offset.x, offset.z, offset.y }
                                 : ImgOffset{ offset.z, offset.y, offset.x };
}

/* r^2 - range^2 for a lane's voxel `v`. */
IMG_DEVICE float
excess_of (const ImgChannel &channel, const Column &column, int v)
{
  const float first = img_scene_excess (&channel, column.first);
  return v == 0 ? first : first + column.rise * (channel.twice.z + column.both);
}

IMG_DEVICE bool
is_in_aperture (ImgChannel channel, const Column &column, int v, float distance)
{
  const float first = img_offset_dot (channel.height, column.first.offset, channel.axis);
  return (v == 0 ? first : first + column.rise * channel.axis.z) >= distance;
}

/* The number in its brick of voxel `place` of tile `tile`. */
IMG_DEVICE uint32_t
seat_of (const ImgScene &scene, const ImgBricks &bricks, uint32_t tile, uint32_t place)
{
  uint32_t seat = 0;

  for (int axis = 0, shift = 0; axis < 3; shift += scene.tile_bits[axis++]) {
    const int inner = bricks.tile_bits[axis], outer = scene.tile_bits[axis] - inner;
    seat |= ((place & ((1U << inner) - 1)) | (tile & ((1U << outer) - 1)) << inner) << shift;
    place >>= inner;
    tile >>= outer;
  }
  return seat;
}

/* A tile's first and last voxels are opposite corners. */
IMG_DEVICE Box
find_box (ImgOffset first, ImgOffset last)
{
  const auto of_last = [] (float value) { return __shfl_sync (ALL_LANES, value, WARP - 1); };
  const ImgOffset half = { (of_last (last.x) - first.x) / 2, (of_last (last.y) - first.y) / 2,
    (of_last (last.z) - first.z) / 2 };

  return { { first.x + half.x, first.y + half.y, first.z + half.z }, half };
}

/* How much of a tile the aperture of one of its brick's channels covers. */
IMG_DEVICE ImgApertureCover
cover_of (const ImgScene &scene, const Box &box, ImgChannel channel)
{
  ImgTile tile;

  tile.half = box.half;
  channel.twice = { channel.twice.x + 2 * box.centre.x, channel.twice.y + 2 * box.centre.y,
    channel.twice.z + 2 * box.centre.z };
  channel.height = img_offset_dot (channel.height, box.centre, channel.axis);
  return img_scene_cover (&scene, &tile, &channel,
      img_scene_root (img_offset_dot (0, channel.twice, channel.twice)) / 2);
}

/* Finds the members' origins, and starts the terms with positions that are counted from them.
 * Arrivals wrap, but those that are heard do not once `bias` is added. */
template <typename Terms>
IMG_DEVICE void
start_terms (const ImgScene &scene, const Job &job, Terms &terms, Brick<Terms::MEMBERS> &brick,
    const ImgArrival (&arrivals)[VOXELS][Terms::MEMBERS])
{
  const ImgOffset ray = img_offset (img_vector_sub (brick.whole.centre, scene.probe_centre));
  const int bias = (int) img_scene_root (img_offset_dot (0, ray, ray)) - scene.traces.samples / 2;

#pragma unroll
  for (int m = 0; m < Terms::MEMBERS; m++) {
    int least = INT_MAX;
#pragma unroll
    for (int v = 0; v < VOXELS; v++) {
      const int32_t biased = arrivals[v][m].position + ((uint32_t) bias << IMG_POSITION_BITS);
      if (img_arrival_is_heard (&arrivals[v][m]))
        least = min (least, (biased >> IMG_POSITION_BITS) - bias);
    }
    atomicMin (&brick.origins[m], least >> (Terms::ENTRIES - 1));
  }
  __syncthreads ();

  uint32_t positions[Terms::MEMBERS][VOXELS];
#pragma unroll
  for (int i = 0; i < VOXELS * Terms::MEMBERS; i++) {
    const int v = i % VOXELS, m = i / VOXELS;
    const uint32_t origin = (uint32_t) brick.origins[m] * Terms::ENTRIES << IMG_POSITION_BITS;
    positions[m][v] = img_arrival_is_heard (&arrivals[v][m]) ? arrivals[v][m].position - origin : 0;
  }
  terms.windows = find_windows ();
  terms.start (positions);
}

/* A channel's place in the list sets that of its windows. */
template <typename Terms>
IMG_DEVICE void
put_channel (const ImgScene &scene, const Job &job, Brick<Terms::MEMBERS> &brick, int place,
    ImgChannel channel)
{
  const float shortest = img_scene_path_of (&channel, channel.excess).beyond - job.bricks.reach;
  const int lead = ((int) channel.range + __float2int_rd (shortest)) & -Terms::ENTRIES;
  const int window = (place & (2 * job.bricks.chunk - 1)) * job.bricks.pieces * Terms::ENTRIES;

  channel.twice = upright (job.bricks, channel.twice);
  channel.axis = upright (job.bricks, channel.axis);
  brick.channels[place] = Terms::restate (scene, channel, lead, window);
  brick.sources[place] = { channel.trace / Terms::ENTRIES, (uint32_t) (lead / Terms::ENTRIES) };
}

/* Each thread tries one channel from `first` on. Returns how many can see the brick. Deaf ones fill
 * up the last step. */
template <typename Terms>
IMG_DEVICE int
list_channels (const ImgScene &scene, const Job &job, Brick<Terms::MEMBERS> &brick,
    const int32_t *receivers, int first)
{
  const int number = first + block_thread ();
  ImgChannel channel;
  const bool sees = number < scene.channels &&
      img_scene_listen (&scene, &brick.whole, receivers, number, &channel, nullptr) !=
          IMG_COVER_NONE;
  const unsigned seeing = __ballot_sync (ALL_LANES, sees);
  int place = __popc (seeing & ((1U << threadIdx.x) - 1)), count = 0;

  if (threadIdx.x == 0)
    brick.counts[threadIdx.y] = __popc (seeing);
  __syncthreads ();
#pragma unroll
  for (unsigned warp = 0; warp < WARPS; warp++) {
    place += warp < threadIdx.y ? brick.counts[warp] : 0;
    count += brick.counts[warp];
  }
  if (sees)
    put_channel<Terms> (scene, job, brick, place, channel);
  if (block_thread () < (-count & (Terms::STEP - 1)))
    put_channel<Terms> (scene, job, brick, count + block_thread (), deaf_channel ());
  __syncthreads ();
  return __shfl_sync (ALL_LANES, count, 0); /* so that the compiler knows it to be uniform */
}

/* Starts copying the windows of the listed channels from `first` to `end`. What lies outside the
 * record comes from a trace's last piece, which is zero. */
template <typename Terms>
IMG_DEVICE void
copy_windows (const ImgScene &scene, const Job &job, const Brick<Terms::MEMBERS> &brick,
    const uint4 *table, uint32_t windows, int first, int end)
{
  const ImgBricks &bricks = job.bricks;
  const uint32_t last = (uint32_t) scene.traces.entries / Terms::ENTRIES - 1;
  const uint32_t of_member = scene.transmit_entries / Terms::ENTRIES;
  const int count = (end - first) * bricks.pieces, start = (first & bricks.chunk) * bricks.pieces;

#pragma unroll 1
  for (int piece = block_thread (); piece < count; piece += THREADS) {
    const uint32_t place = piece * bricks.piece_share >> 20;
    const Source source = brick.sources[first + place];
    const uint32_t along = source.lead + piece - place * bricks.pieces;
    const uint4 *from[Terms::MEMBERS];
#pragma unroll
    for (int m = 0; m < Terms::MEMBERS; m++)
      from[m] = table + (source.trace + m * of_member + min (along + brick.origins[m], last));
#pragma unroll
    for (int m = 0; m < Terms::MEMBERS; m++)
      __pipeline_memcpy_async (
          in_windows<uint4, Terms::MEMBERS> (windows, m, (start + piece) * IMG_BRICK_PIECE),
          from[m], IMG_BRICK_PIECE);
  }
  __pipeline_commit ();
}

/* Adds the channels whose bits are set in `due`. */
template <typename Terms>
IMG_DEVICE void
add_chunk (const ImgScene &scene, Terms &terms, const ImgChannel *channels, unsigned due,
    unsigned full, const Column &column)
{
  constexpr unsigned RUN = Terms::RUN, STEP = Terms::STEP;
  constexpr unsigned OF_STEP = (1 << STEP) - 1, OF_QUAD = (1 << QUAD) - 1;

#pragma unroll 1
  for (full &= due; due; due >>= RUN, full >>= RUN, channels += RUN) {
#pragma unroll
    for (unsigned first = 0; first < RUN; first += QUAD) {
      if ((full >> first & OF_QUAD) == OF_QUAD) {
#pragma unroll
        for (unsigned next = first; next < first + QUAD; next += STEP)
          terms.add (scene, channels + next, false, column);
        continue;
      }
      const ImgChannel *next = channels + first;
#pragma unroll 1
      for (unsigned left = due >> first & OF_QUAD; left; left >>= STEP, next += STEP)
        if (left & OF_STEP)
          terms.add (scene, next, true, column);
    }
    terms.settle ();
  }
}

/* Adds the first `count` channels of the list. Warps that share a tile each take a part of a chunk.
 */
template <typename Terms>
IMG_DEVICE void
add_listed (const ImgScene &scene, const Job &job, Terms &terms, const Brick<Terms::MEMBERS> &brick,
    const uint4 *table, unsigned count, bool listens, const Column &column)
{
  const unsigned chunk = job.bricks.chunk, padded = count + (-count & (Terms::STEP - 1));
  const int share = chunk >> job.part_bits;
  const int mine = __shfl_sync (ALL_LANES, threadIdx.y & ((1 << job.part_bits) - 1), 0) * share;
  unsigned seen = 0, full = 0;

  await_turn ();
  copy_windows<Terms> (scene, job, brick, table, terms.windows, 0, min (chunk, padded));
#pragma unroll 1
  for (unsigned first = 0; first < count; first += chunk) {
    if (first % WARP == 0) {
      const ImgApertureCover cover = listens && first + threadIdx.x < count
          ? cover_of (scene, brick.boxes[threadIdx.y], brick.channels[first + threadIdx.x])
          : IMG_COVER_NONE;
      seen = __ballot_sync (ALL_LANES, cover != IMG_COVER_NONE);
      full = __ballot_sync (ALL_LANES, cover == IMG_COVER_FULL);
    }
    __pipeline_wait_prior (0);
    __syncthreads ();
    copy_windows<Terms> (
        scene, job, brick, table, terms.windows, first + chunk, min (first + 2 * chunk, padded));

    const unsigned shift = first % WARP + mine;
    add_chunk (scene, terms, brick.channels + first + mine,
        seen >> shift & ALL_LANES >> (WARP - share), full >> shift, column);
  }
}

/* Block (x, y, z) takes brick x, the frames of group y, and every gridDim.z-th group of transmits
 * from z on. It writes to volume z of each frame. */
template <typename Terms>
__global__ void
__launch_bounds__ (THREADS, Terms::BLOCKS)
    sum_bricks (const __grid_constant__ ImgScene scene, const __grid_constant__ Job job)
{
  __shared__ Brick<Terms::MEMBERS> brick;
  const Seats seats = { seat_of (scene, job.bricks, threadIdx.y >> job.part_bits, threadIdx.x),
    seat_of (scene, job.bricks, 0, WARP) };
  ImgSpot spots[VOXELS];
  bool exists = false;

  if (block_thread () == 0)
    brick.whole = img_scene_tile (&scene, block_number (job));
  __syncthreads ();
#pragma unroll
  for (int v = 0; v < VOXELS; v++) {
    const ImgVoxel voxel = img_scene_voxel (&scene, &brick.whole, seats.first + v * seats.step);
    spots[v] = img_scene_spot (&brick.whole, &voxel);
    spots[v].offset = upright (job.bricks, spots[v].offset);
    exists |= voxel.exists;
  }
  const Column column = { spots[0], spots[1].offset.z - spots[0].offset.z,
    spots[1].offset.z + spots[0].offset.z };
  const Box box = find_box (spots[0].offset, spots[VOXELS - 1].offset);
  if (threadIdx.x == 0)
    brick.boxes[threadIdx.y] = box;
  exists = __any_sync (ALL_LANES, exists);

  const int start = blockIdx.z * job.transmits;
  for (int first = start; first < job.pass.transmits; first += gridDim.z * job.transmits) {
    ImgArrival arrivals[VOXELS][Terms::MEMBERS];
    const bool heard =
        find_arrivals<Terms::MEMBERS, true> (scene, job, brick.whole, seats, first, arrivals);
    const bool adds = job.pass.first_transmit > 0 || first > start;
    const size_t transmit = (size_t) blockIdx.y * job.frames * job.pass.transmits + first;
    const uint4 *table = static_cast<const uint4 *> (job.table) +
        transmit * (scene.transmit_entries / Terms::ENTRIES);
    Terms terms = {};

    asm("" : "+l"(table)); /* lest the sum above be worked out anew for every address */
    if (block_thread () < Terms::MEMBERS)
      brick.origins[block_thread ()] = INT_MAX;
    if (__syncthreads_or (heard)) {
      const int32_t *receivers = scene.waves[job.pass.first_transmit + first].receivers;
      start_terms (scene, job, terms, brick, arrivals);
#pragma unroll 1
      for (int channel = 0; channel < scene.channels; channel += THREADS)
        add_listed (scene, job, terms, brick, table,
            list_channels<Terms> (scene, job, brick, receivers, channel), heard && exists, column);
      __syncthreads ();
    }
    await_turn ();
    if (job.part_bits > 0)
      gather_tallies (terms, job.part_bits);
    if (threadIdx.y % (1 << job.part_bits) == 0 && (heard || !adds))
      store (scene, job, brick.whole, seats, terms, arrivals, adds);
  }
}

} /* namespace img_sum */
