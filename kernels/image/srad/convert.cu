/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Arrays to samples and back, on the GPU. The first kernel finds each entry's range. The second and
 * the last return at once for an entry that needs no mask and no conversion. */

#include "kernels/image/srad/convert.h"
#include "kernels/image/srad/gaps.cuh"
#include "kernels/num/reduce.cuh"

#include <type_traits>

namespace
{

/* A word that sorts as the float does, and is above 0 for any but NaN. */
__device__ unsigned
to_sortable (float value)
{
  unsigned bits = __float_as_uint (value);
  return bits >> 31 ? ~bits : bits | 0x80000000;
}

__device__ float
from_sortable (unsigned word)
{
  return __uint_as_float (word >> 31 ? word & 0x7fffffff : ~word);
}

__device__ size_t
row_start (const ImgSradGrid &grid, int z, int y)
{
  return ((size_t (blockIdx.y) * grid.depth + z) * grid.height + y) * grid.width;
}

/* Calls use (sample) for this thread's share of a line of floats. Some come more than once. */
template <typename Use>
__device__ __forceinline__ void
for_each_float (const float *line, size_t count, Use use)
{
  constexpr int QUAD = 4, READS = PLAIN_READS / QUAD;
  const size_t skipped = -(uintptr_t (line) / sizeof *line) % QUAD;
  const size_t quads = count > skipped ? (count - skipped) / QUAD : 0;
  const float4 *aligned = reinterpret_cast<const float4 *> (line + skipped);

  for (size_t first = size_t (blockIdx.x) * THREADS * READS + threadIdx.x; first < quads;
       first += size_t (gridDim.x) * THREADS * READS) {
    float4 read[READS];

#pragma unroll
    for (int i = 0; i < READS; i++)
      read[i] = aligned[min (first + i * THREADS, quads - 1)];
#pragma unroll
    for (const float4 &quad : read)
      use (quad.x), use (quad.y), use (quad.z), use (quad.w);
  }
  if (blockIdx.x == 0 && threadIdx.x < min (count, size_t (QUAD)))
    use (line[threadIdx.x]), use (line[count - 1 - threadIdx.x]);
}

/* DIRECT is img_srad_is_direct(). */
template <ImgSradFormat FORMAT, bool DIRECT>
__global__ void
__launch_bounds__ (THREADS, BLOCKS_EACH)
    decode_samples (ImgSradGroup group, const void *in, ImgSradFrame to, Tally *tallies)
{
  using Sample = std::conditional_t<FORMAT == IMG_SRAD_COMPLEX, float2,
      std::conditional_t<FORMAT == IMG_SRAD_INT16, int16_t, float>>;
  __shared__ float2 warps[THREADS / WARP];
  const ImgSradGrid &grid = group.grid;
  Range &range = tallies[blockIdx.y].range;
  float highest = -INFINITY, lowest = INFINITY;
  bool gaps = false, zeros = false;

  await_turn ();
  admit_next ();
  if (blockIdx.x == 0 && threadIdx.x == 0)
    group.measures[blockIdx.y].gaps = false;
  auto note = [&] (float value) {
    value = img_srad_scale (value, 1);
    highest = fmaxf (highest, value);
    lowest = fminf (lowest, value);
    gaps |= isnan (value);
    zeros |= value == 0;
  };
  if constexpr (DIRECT)
    for_each_float (static_cast<const float *> (in) + row_start (grid, 0, 0),
        size_t (grid.depth) * grid.height * grid.width, note);
  else
    for_each_sample<PLAIN_READS> (
        img_srad_whole (&grid),
        [&] (int z, int y, int x) {
          return (static_cast<const Sample *> (in) + row_start (grid, z, y))[x];
        },
        [&] (int z, int y, int x, Sample sample) {
          float value =
              img_srad_linear (group.coding, img_srad_read (FORMAT, group.coding, &sample, 0));

          img_srad_row (to, &grid, blockIdx.y, z, y)[x] = value;
          note (value);
        });

  if (gaps)
    range.gaps = 1;
  if (zeros)
    range.zeros = 1;
  float2 ends = { warp_max (highest), warp_max (-lowest) };
  if (threadIdx.x % WARP == 0)
    warps[threadIdx.x / WARP] = ends;
  __syncthreads ();
  if (threadIdx.x >= WARP)
    return;
  ends = warps[threadIdx.x % (THREADS / WARP)];
  ends = { warp_max (ends.x), warp_max (ends.y) };
  if (threadIdx.x == 0) {
    atomicMax (&range.highest, to_sortable (ends.x));
    atomicMax (&range.negated_lowest, to_sortable (ends.y));
  }
}

/* Draws the conclusions from each entry's range, and masks the entry if it may have blanks. */
__global__ void
__launch_bounds__ (THREADS, BLOCKS_EACH) mask_samples (
    ImgSradGroup group, ImgSradFrame from, float *room, const Tally *tallies, float *negative)
{
  await_turn ();
  const Range range = tallies[blockIdx.y].range;
  const float lowest = -from_sortable (range.negated_lowest);
  const bool masks = img_srad_needs_mask (group.coding, range.zeros);

  if (blockIdx.x == 0 && threadIdx.x == 0) {
    float peak = fmaxf (fmaxf (from_sortable (range.highest), -lowest), 0);
    ImgSradMeasures first = img_srad_first_measures (peak, false);
    ImgSradMeasures &measures = group.measures[blockIdx.y];

    /* Field by field, as other blocks may be setting `gaps`. */
    measures.gain = first.gain;
    measures.inverse_gain = first.inverse_gain;
    measures.level = first.level;
    measures.first_level = first.first_level;
    measures.restores = img_srad_needs_restoring (group.coding, range.zeros);
    measures.shift = masks ? img_srad_distance (from.data, room) : 0;
    if (range.gaps)
      measures.gaps = true;
    if (negative && img_srad_is_signed (lowest, peak))
      *negative = lowest;
  }
  if (masks)
    mask_blanks (group, img_srad_array_blanks (group.coding, lowest), from, room);
}

/* Most samples need none of this long code, so there is one copy of it. */
__device__ __noinline__ float
output_of (const ImgSradGroup &group, const void *in, size_t index, float value, float gain)
{
  return img_srad_output (&group, in, index, value, gain);
}

/* It also clears the range for the next buffer. */
__global__ void
__launch_bounds__ (THREADS, BLOCKS_EACH) encode_samples (
    const __grid_constant__ ImgSradGroup group, const void *in, float *out, Tally *tallies)
{
  const ImgSradGrid &grid = group.grid;

  await_turn ();
  if (blockIdx.x == 0 && threadIdx.x == 0)
    tallies[blockIdx.y].range = {};
  if (!group.measures[blockIdx.y].restores)
    return;
  const float gain = group.measures[blockIdx.y].gain;
  const bool converts = group.coding.decibels || group.coding.power != IMG_SRAD_MAGNITUDE;
  for_each_sample<STENCIL_READS> (
      img_srad_whole (&grid), [&] (int z, int y, int x) { return out[row_start (grid, z, y) + x]; },
      [&] (int z, int y, int x, float value) {
        size_t i = row_start (grid, z, y) + x;

        if (converts || isnan (value))
          out[i] = output_of (group, in, i, value, gain);
      });
}

/* The same entries as one long row each, if that fits, so that narrow rows leave no lane idle. */
ImgSradGroup
flatten (ImgSradGroup group)
{
  ImgSradGrid &grid = group.grid;

  if (size_t samples = size_t (grid.depth) * grid.height * grid.width; samples <= 1 << 30)
    grid = { 1, 1, int (samples) };
  return group;
}

} // namespace

bool
img_srad_decode_cuda (ImgExec *exec, const ImgSradGroup *group, const void *in, ImgSradFrame from,
    float *room, float *negative)
{
  auto kernel = img_srad_is_direct (group) ? decode_samples<IMG_SRAD_FLOAT, true>
      : group->format == IMG_SRAD_FLOAT    ? decode_samples<IMG_SRAD_FLOAT, false>
      : group->format == IMG_SRAD_INT16    ? decode_samples<IMG_SRAD_INT16, false>
                                           : decode_samples<IMG_SRAD_COMPLEX, false>;
  bool dense = from.pitch == size_t (group->grid.width);
  ImgSradGroup read = dense ? flatten (*group) : *group;
  ImgSradFrame to = { from.data, dense ? read.grid.width : from.pitch };
  Tally *tallies = workspace_of (group).tallies;

  return launch (exec, group, "SRAD's input", kernel,
             blocks_for (exec, group, img_srad_whole (&read.grid), PLAIN_READS), THREADS, read, in,
             to, tallies) &&
      launch (exec, group, "SRAD's mask", mask_samples,
          blocks_for (exec, group, img_srad_whole (&group->grid), STENCIL_READS), THREADS, *group,
          from, room, static_cast<const Tally *> (tallies), negative);
}

bool
img_srad_encode_cuda (ImgExec *exec, const ImgSradGroup *group, const void *in, float *out)
{
  ImgSradGroup flat = flatten (*group);

  return launch (exec, group, "SRAD's output", encode_samples,
      blocks_for (exec, group, img_srad_whole (&flat.grid), STENCIL_READS), THREADS, flat, in, out,
      workspace_of (group).tallies);
}
