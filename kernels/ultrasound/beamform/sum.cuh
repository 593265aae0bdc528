/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What the GPU's two kernels for the sum frame by frame share. In both, a warp owns a tile, and
 * keeps its sums in registers. sumbrick.cuh is the quicker, and sumtile.cuh takes any scene. */
#pragma once

#include "kernels/num/launch.cuh"
#include "kernels/ultrasound/beamform/arrival.h"
#include "kernels/ultrasound/beamform/methods.h"
#include "kernels/ultrasound/beamform/plan.h"

namespace img_sum
{

constexpr int WARPS = 4; /* of a block; their tiles lie side by side */
constexpr int VOXELS = IMG_TILE_VOXELS / WARP; /* of a lane */
constexpr int LARGEST_GROUP = 5;
constexpr int LARGEST_CUBIC_GROUP = 3;

/* A group's members are `transmits` transmits in each of `frames` frames. */
struct Job {
  ImgPass pass;
  int transmits, frames;
  int part_bits; /* log2 of the warps that share a tile's channels */
  const void *table;
  ImgComplex *out;
  ImgBricks bricks;
  const uint32_t *order; /* of the blocks along x, or NULL */
};

/* The numbers of a lane's voxels in their tile or brick. */
struct Seats {
  uint32_t first, step;
};

using Kernel = void (*) (ImgScene, Job);

Kernel tile_kernel (const ImgScene &scene, int members);
Kernel coherence_tile_kernel (const ImgScene &scene, int members);
Kernel float_brick_kernel (ImgMethod method, int members);
Kernel half_brick_kernel (int transmits, int frames);

/* Sets a plan's `order`, once all else is settled. */
bool order_blocks (ImgExec *exec, ImgBeamformPlan *plan);

/* Of a scene's tiles, which may be bricks. */
inline uint32_t
tiles_of_a_block (const ImgBeamformPlan &plan)
{
  return plan.bricks.chunk ? 1 : WARPS >> plan.part_bits;
}

/* Along x. */
inline uint32_t
count_blocks (const ImgBeamformPlan &plan)
{
  return img_div_up (plan.scene.tile_count, tiles_of_a_block (plan));
}

/* The dynamic shared memory in which warps that share a tile add their sums up. */
inline size_t
gathering_bytes (int members, int part_bits)
{
  return part_bits ? WARPS * IMG_TILE_VOXELS * members * sizeof (ImgComplex) : 0;
}

IMG_DEVICE uint32_t
block_number (const Job &job)
{
  return job.order ? job.order[blockIdx.x] : blockIdx.x;
}

/* It sees no voxel, and fills up a step. */
IMG_DEVICE ImgChannel
deaf_channel ()
{
  return { {}, 0, 1, 0, 0, 0, {}, -1 };
}

/* Zero, though the compiler cannot tell. A value that has it added stays in a lane's own register,
 * where a constant would be moved into a fresh one for every term. */
IMG_DEVICE uint32_t
opaque_zero ()
{
  return threadIdx.z;
}

/* For cf, the first member's squares.im counts the channels. */
template <ImgMethod Method, int Members>
IMG_DEVICE void
add_term (ImgTally (&tallies)[Members], int member, ImgComplex sample, ImgComplex phasor)
{
  tallies[member] = img_method_add (Method, tallies[member], sample, phasor);
  if (Method == IMG_METHOD_CF && member == 0)
    tallies[0].squares.im += img_method_count (phasor);
}

/* A lane's arrivals for a group whose transmits start at `first`; any beyond the pass are silent.
 * Returns whether the warp hears any. The loop stays rolled, which keeps them out of registers. */
template <int Members, bool Plain>
IMG_DEVICE bool
find_arrivals (const ImgScene &scene, const Job &job, const ImgTile &tile, Seats seats, int first,
    ImgArrival (&arrivals)[VOXELS][Members])
{
  bool heard = false;

#pragma unroll 1
  for (int v = 0; v < VOXELS; v++) {
    const ImgVoxel voxel = img_scene_voxel (&scene, &tile, seats.first + v * seats.step);
#pragma unroll 1
    for (int m = 0; m < Members; m++) {
      ImgArrival arrival = {};
      if (m >= job.transmits)
        arrival = arrivals[v][m - job.transmits];
      else if (first + m < job.pass.transmits)
        arrival = img_arrival (&scene, Plain ? 0 : scene.media_count,
            &scene.waves[job.pass.first_transmit + first + m], &voxel);
      heard |= img_arrival_is_heard (&arrival);
      arrivals[v][m] = arrival;
    }
  }
  return __any_sync (ALL_LANES, heard);
}

/* Renumbers the tiles two rows at a time, so that a block's tiles form a square. */
IMG_DEVICE uint32_t
in_squares (const ImgScene &scene, uint32_t number)
{
  const uint32_t width = scene.tiles[0], place = number % (2 * width), first = number - place;
  const bool is_odd_row_out = scene.tile_count - first == width;

  return is_odd_row_out ? number : first + place % 2 * width + place / 2;
}

/* Gives the first of the warps that share a tile the total of their `values`. */
template <int Count>
IMG_DEVICE void
gather (ImgComplex (&values)[Count], int part_bits)
{
  extern __shared__ float2 of_warps[];
  float2 *mine = of_warps + threadIdx.y * Count * WARP + threadIdx.x;

#pragma unroll
  for (int i = 0; i < Count; i++)
    mine[i * WARP] = { values[i].re, values[i].im };
  __syncthreads ();
#pragma unroll 1
  for (int part = 1; threadIdx.y % (1 << part_bits) == 0 && part < 1 << part_bits; part++) {
#pragma unroll
    for (int i = 0; i < Count; i++) {
      const float2 other = mine[(part * Count + i) * WARP];
      values[i] = { values[i].re + other.x, values[i].im + other.y };
    }
  }
  __syncthreads ();
}

template <typename Terms>
IMG_DEVICE void
gather_tallies (Terms &terms, int part_bits)
{
  constexpr int COUNT = VOXELS * Terms::MEMBERS;

#pragma unroll
  for (int pass = 0; pass < (Terms::METHOD == IMG_METHOD_DAS ? 1 : 2); pass++) {
    ImgComplex values[COUNT];
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
      const ImgTally &tally = terms.tallies[i % VOXELS][i / VOXELS];
      values[i] = pass == 0 ? tally.sum : tally.squares;
    }
    gather (values, part_bits);
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
      ImgTally &tally = terms.tallies[i % VOXELS][i / VOXELS];
      (pass == 0 ? tally.sum : tally.squares) = values[i];
    }
  }
}

/* Puts a group's results in the output, or adds them to it. Each member's result takes the place
 * of its phasor meanwhile. */
template <typename Terms>
IMG_DEVICE void
store (const ImgScene &scene, const Job &job, const ImgTile &tile, Seats seats, const Terms &terms,
    ImgArrival (&arrivals)[VOXELS][Terms::MEMBERS], bool adds)
{
#pragma unroll
  for (int i = 0; i < VOXELS * Terms::MEMBERS; i++) {
    const int v = i / Terms::MEMBERS, m = i % Terms::MEMBERS;
    const ImgComplex result = img_method_finish (Terms::METHOD, {}, terms.tallies[v][m],
        terms.tallies[v][0].squares.im, arrivals[v][m].phasor);
    arrivals[v][m].phasor = img_arrival_is_heard (&arrivals[v][m]) ? result : ImgComplex{};
  }
#pragma unroll 1
  for (int v = 0; v < VOXELS; v++) {
    const ImgVoxel voxel = img_scene_voxel (&scene, &tile, seats.first + v * seats.step);
    const uint32_t first = blockIdx.y * job.frames;
    const uint32_t end = voxel.exists ? min (first + job.frames, (uint32_t) job.pass.frames) : 0;
    const ImgArrival *result = arrivals[v];
#pragma unroll 1
    for (uint32_t frame = first; frame < end; frame++) {
      float2 &out = reinterpret_cast<float2 *> (
          job.out)[(frame * gridDim.z + blockIdx.z) * scene.voxels + voxel.index];
      const float scale = img_peaks_unscale (&scene.traces.peaks, job.pass.first_frame + frame);
      const float2 before = adds ? out : float2{};
      ImgComplex total = {};
#pragma unroll 1
      for (int t = 0; t < job.transmits; t++)
        total = img_add_scaled (total, 1, result++->phasor);
      out = { before.x + scale * total.re, before.y + scale * total.im };
    }
  }
}

} /* namespace img_sum */
