/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A brick's terms in half precision. A term is one 8-byte load, three integer instructions and
 * three multiply-adds of pairs: one interpolates, and two add the value times a cosine and times a
 * sine. After a few channels, those two sums are combined and added up in single precision.
 *
 * One matrix product could do that last step. But Hopper then lowers its clock, and the compiler no
 * longer gives any multiply-adds to the tensor cores' pipe. */
#include "kernels/ultrasound/beamform/halves.cuh"
#include "kernels/ultrasound/beamform/sumbrick.cuh"

namespace img_sum
{
namespace
{

using namespace img_halves;

/* A float's bits grow by 1 for each 1 that is added to this one. */
constexpr float COUNTER = 0x1p23F;
constexpr uint32_t COUNTER_BITS = 0x4b000000;

constexpr float SAMPLE = 1 << IMG_HALF_FRACTION_BITS;
/* The low bits of a position are 0, so one shift makes two fractions into a pair of fp16. */
constexpr int SPARE_BITS = IMG_POSITION_BITS - IMG_HALF_FRACTION_BITS;

/* If the members are the frames of a lone transmit, they are Alike, and share their positions. */
template <int Members, bool Alike> struct HalfTerms {
  static constexpr int MEMBERS = Members;
  static constexpr ImgMethod METHOD = IMG_METHOD_DAS;
  static constexpr int BLOCKS = Members < 3 ? 6 : 5; /* on a multiprocessor */
  static constexpr int ENTRIES = 2; /* in a piece */
  static constexpr int STEP = Members < 3 ? 2 : 1; /* channels that are added side by side */
  static constexpr int RUN = 2 * QUAD; /* channels after which the sums settle */

  ImgTally tallies[VOXELS][Members];
  uint32_t windows;
  uint32_t positions[Members][VOXELS];
  uint32_t by_cosine[Members][VOXELS], by_sine[Members][VOXELS];

  /* An echo's position is counted from COUNTER, and an arrival's takes that off again. */
  __device__ __forceinline__ void start (const uint32_t (&arrivals)[Members][VOXELS])
  {
#pragma unroll
    for (int i = 0; i < VOXELS * Members; i++) {
      const int v = i % VOXELS, m = i / VOXELS;
      const uint32_t rounded = (arrivals[Alike ? 0 : m][v] + (1 << SPARE_BITS) / 2) >> SPARE_BITS;
      positions[m][v] = (rounded - COUNTER_BITS) << SPARE_BITS;
    }
  }

  /* Paths are short enough here to be taken whole, from a range of 0. The position and the phase of
   * that range go to `position` and `trace` as floats, so that one load fetches both. */
  IMG_DEVICE ImgChannel restate (const ImgScene &scene, ImgChannel channel, int lead, int window)
  {
    channel.excess += channel.range * channel.range;
    channel.position = __float_as_uint (COUNTER + (window - lead) * SAMPLE);
    channel.trace = __float_as_uint (channel.phase - channel.range * scene.radians_per_sample);
    return channel;
  }

  __device__ __forceinline__ void add (
      const ImgScene &scene, const ImgChannel *channels, bool weighted, const Column &column)
  {
    uint32_t echoes[STEP][VOXELS];
    __half2 cosines[STEP][VOXELS], sines[STEP][VOXELS];

#pragma unroll
    for (int i = 0; i < STEP * VOXELS; i++) {
      const int c = i / VOXELS, v = i % VOXELS;
      const ImgChannel channel = channels[c];
      const float2 starts = reinterpret_cast<const float2 &> (channels[c].position);
      const float distance = img_scene_root (fabsf (excess_of (channel, column, v)));
      ImgComplex phasor = img_scene_phasor (starts.y + distance * scene.radians_per_sample);
      if (weighted && !is_in_aperture (channel, column, v, distance))
        phasor = {};
      echoes[c][v] = __float_as_uint (starts.x + distance * SAMPLE) << SPARE_BITS;
      /* One conversion makes both, but only a multiply-add outside the tensor cores' pipe can take
       * half of a register. */
      const __half2 both = __floats2half2_rn (phasor.re, phasor.im);
      cosines[c][v] = Members < 3 ? __low2half2 (both) : __floats2half2_rn (phasor.re, phasor.re);
      sines[c][v] = Members < 3 ? __high2half2 (both) : __floats2half2_rn (phasor.im, phasor.im);
    }
#pragma unroll
    for (int i = 0; i < STEP * Members; i++) {
      const int c = i / Members, m = i % Members;
      const uint32_t at[] = { positions[m][0] + echoes[c][0], positions[m][1] + echoes[c][1] };
      const __half2 fractions = halves_of (__byte_perm (at[0], at[1], 0x5410) >> SPARE_BITS);
#pragma unroll
      for (int v = 0; v < VOXELS; v++) {
        const uint2 entry = entry_at<uint2, Members> (windows, m, at[v]);
        const __half2 fraction = v == 0 ? __low2half2 (fractions) : __high2half2 (fractions);
        const __half2 value = __hfma2 (halves_of (entry.y), fraction, halves_of (entry.x));
        by_cosine[m][v] = bits_of (__hfma2 (value, cosines[c][v], halves_of (by_cosine[m][v])));
        by_sine[m][v] = bits_of (__hfma2 (value, sines[c][v], halves_of (by_sine[m][v])));
      }
    }
  }

  /* Adds by_cosine + j by_sine. */
  __device__ __forceinline__ void settle ()
  {
    const __half2 turn = __floats2half2_rn (-1, 1);

#pragma unroll
    for (int i = 0; i < VOXELS * Members; i++) {
      const int v = i % VOXELS, m = i / VOXELS;
      const __half2 run = __hfma2 (
          __lowhigh2highlow (halves_of (by_sine[m][v])), turn, halves_of (by_cosine[m][v]));
      tallies[v][m].sum.re += __low2float (run);
      tallies[v][m].sum.im += __high2float (run);
      by_cosine[m][v] = by_sine[m][v] = 0;
    }
  }
};

template <int Members, bool Alike = false>
constexpr Kernel KERNEL = sum_bricks<HalfTerms<Members, Alike>>;

} /* namespace */

Kernel
half_brick_kernel (int transmits, int frames)
{
  static constexpr Kernel alike[] = { KERNEL<1, true>, KERNEL<2, true>, KERNEL<3, true>,
    KERNEL<4, true>, KERNEL<5, true> };
  static constexpr Kernel unlike[] = { KERNEL<2>, KERNEL<3>, KERNEL<4>, KERNEL<5> };

  return transmits == 1 ? alike[frames - 1] : unlike[transmits * frames - 2];
}

} /* namespace img_sum */
