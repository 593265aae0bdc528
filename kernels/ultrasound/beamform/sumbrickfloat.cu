/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A brick's terms in single precision. For delay and sum, a term is one 16-byte load, three integer
 * instructions and six multiply-adds. */
#include "kernels/ultrasound/beamform/sumbrick.cuh"

namespace img_sum
{
namespace
{

template <int Members, ImgMethod Method> struct FloatTerms {
  static constexpr int MEMBERS = Members;
  static constexpr ImgMethod METHOD = Method;
  static constexpr int BLOCKS = Members < 3 ? 6 : 4; /* on a multiprocessor */
  static constexpr int ENTRIES = 1; /* in a piece */
  static constexpr int STEP = Members < 3 ? 2 : 1; /* channels that are added side by side */
  static constexpr int RUN = QUAD; /* channels after which the sums settle */

  ImgTally tallies[VOXELS][Members];
  uint32_t windows;
  uint32_t positions[Members][VOXELS];
  uint32_t bias; /* IMG_FRACTION_BIAS_BITS */

  /* An echo's position is a float from IMG_FRACTION_BIAS on, whose bits grow as a position's do. An
   * arrival's takes those of the bias off again. */
  __device__ __forceinline__ void start (const uint32_t (&arrivals)[Members][VOXELS])
  {
    bias = IMG_FRACTION_BIAS_BITS + opaque_zero ();
#pragma unroll
    for (int i = 0; i < VOXELS * Members; i++)
      positions[i / VOXELS][i % VOXELS] = arrivals[i / VOXELS][i % VOXELS] - IMG_FRACTION_BIAS_BITS;
  }

  /* `position` becomes such a float, and `trace` the position of the channel's window. */
  IMG_DEVICE ImgChannel restate (const ImgScene &scene, ImgChannel channel, int lead, int window)
  {
    channel.position = __float_as_uint (IMG_FRACTION_BIAS + (channel.range - lead));
    channel.trace = window << IMG_POSITION_BITS;
    return channel;
  }

  __device__ __forceinline__ void add (
      const ImgScene &scene, const ImgChannel *channels, bool weighted, const Column &column)
  {
    uint32_t echoes[STEP][VOXELS];
    ImgComplex phasors[STEP][VOXELS];

#pragma unroll
    for (int i = 0; i < STEP * VOXELS; i++) {
      const int c = i / VOXELS, v = i % VOXELS;
      const ImgChannel channel = channels[c];
      const ImgPath path = img_scene_path_of (&channel, excess_of (channel, column, v));
      echoes[c][v] =
          __float_as_uint (__uint_as_float (channel.position) + path.beyond) + channel.trace;
      asm("" : "+r"(echoes[c][v])); /* lest every term add the window anew */
      phasors[c][v] = img_scene_echo (&scene, &channel, path.beyond).phasor;
      if (weighted && !is_in_aperture (channel, column, v, path.distance))
        phasors[c][v] = {};
    }
#pragma unroll
    for (int i = 0; i < STEP * VOXELS * Members; i++) {
      const int c = i / (VOXELS * Members), v = i / Members % VOXELS, m = i % Members;
      const uint32_t at = positions[m][v] + echoes[c][v];
      const float4 entry = entry_at<float4, Members> (windows, m, at);
      const float biased = __uint_as_float (__byte_perm (at, bias, 0x7610));
      add_term<Method> (tallies[v], m,
          img_add_scaled ({ entry.x, entry.z }, biased, { entry.y, entry.w }), phasors[c][v]);
    }
  }

  __device__ __forceinline__ void settle ()
  {
  }
};

template <int Members, ImgMethod Method = IMG_METHOD_DAS>
constexpr Kernel KERNEL = sum_bricks<FloatTerms<Members, Method>>;

} /* namespace */

Kernel
float_brick_kernel (ImgMethod method, int members)
{
  static constexpr Kernel das[] = { KERNEL<1>, KERNEL<2>, KERNEL<3>, KERNEL<4>, KERNEL<5> };
  static constexpr Kernel cf[] = { KERNEL<1, IMG_METHOD_CF>, KERNEL<3, IMG_METHOD_CF>,
    KERNEL<5, IMG_METHOD_CF> };
  static constexpr Kernel dmas[] = { KERNEL<1, IMG_METHOD_DMAS>, KERNEL<3, IMG_METHOD_DMAS>,
    KERNEL<5, IMG_METHOD_DMAS> };

  if (method == IMG_METHOD_DAS)
    return das[members - 1];
  return (method == IMG_METHOD_CF ? cf : dmas)[members / 2];
}

} /* namespace img_sum */
