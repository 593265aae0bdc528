/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The parts of an iteration on the GPU, which marches along the slowest axis in registers.
 *
 * When the slice after a sample arrives, that sample's conductance can be computed. It closes the
 * face behind the sample, which finishes the previous slice, and all of the sample's own faces but
 * the one ahead. So an iteration keeps three numbers a sample, and lags its input by two slices. */
#pragma once

#include "kernels/image/srad/srad_cuda.cuh"

constexpr int QUAD = 4; /* pixels that are read or written at once */

/* A lane's part of a row, which is a whole number of quads. */
template <int COUNT> struct alignas (QUAD * sizeof (float)) Pixels {
  float at[COUNT];

  __device__ __forceinline__ Pixels<QUAD> quad (int q) const
  {
    return { at[q * QUAD], at[q * QUAD + 1], at[q * QUAD + 2], at[q * QUAD + 3] };
  }

  __device__ __forceinline__ void set_quad (int q, const Pixels<QUAD> &quad)
  {
#pragma unroll
    for (int i = 0; i < QUAD; i++)
      at[q * QUAD + i] = quad.at[i];
  }
};

using Quad = Pixels<QUAD>;

inline __device__ bool
is_aligned (ImgSradFrame frame)
{
  return frame.pitch % QUAD == 0;
}

/* As a branch, this would split a loop into parts that cannot be interleaved. */
inline __device__ void
store_quad_if (bool wanted, float *to, const Quad &quad)
{
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %0, 0;"
               "  @p st.global.v4.f32 [%1], { %2, %3, %4, %5 }; }" ::"r"(int (wanted)),
      "l"(to), "f"(quad.at[0]), "f"(quad.at[1]), "f"(quad.at[2]), "f"(quad.at[3]));
}

/* The same column, so many rows down. In these terms it is one instruction. */
inline __device__ float *
rows_below (float *sample, unsigned rows, unsigned row_bytes)
{
  return reinterpret_cast<float *> (reinterpret_cast<char *> (sample) + size_t (rows) * row_bytes);
}

/* What an iteration remembers of one line of samples along the march. */
struct Trail {
  float centre; /* the newest sample */
  float rise; /* from the one before it */
  float unfinished; /* that one's next value, but for the flux between the two */
};

/* The face between a sample and the next, along an axis across the march. */
struct Face {
  float rise, weighted; /* d and w d */
};

inline __device__ Face
make_face (float from, float to, float weight, bool gaps)
{
  float rise = img_srad_rise (from, to, gaps);
  return { rise, rise * weight };
}

/* Whether the pixels are square, and the border cuts no quad. */
inline bool
has_square_quads (const ImgSradGrid &grid)
{
  return grid.weight[IMG_SRAD_X] == 1 && grid.total == 4 && grid.width % QUAD == 0;
}

/* In these terms it is one instruction, if `scale` is a constant power of two from 1/8 to 8. */
inline __device__ float
scaled_square (float value, float scale)
{
  asm("mul.ftz.f32 %0, %0, %0;" : "+f"(value));
  asm("mul.ftz.f32 %0, %0, %1;" : "+f"(value) : "f"(scale));
  return value;
}

/* How an iteration does its sums. */
enum Arithmetic {
  GENERAL,
  /* It starts V / 2W from S^2, which makes a longer chain. The bits are those of SQUARE. */
  CHAINED,
  /* For has_square_quads(), whose constants then save three instructions a pixel. The last lane's
   * right face is the first lane's left one. */
  SQUARE,
};

/* One iteration over one lane's columns. */
template <ImgSradCoefficient COEFFICIENT, Arithmetic ARITHMETIC = GENERAL, int COUNT = QUAD>
struct Stage {
  ImgSradRule rule;
  float total, share; /* W and 1 / 2W */
  Trail trails[COUNT];

  __device__ __forceinline__ void set_rule (const ImgSradRule &given, const ImgSradGrid &grid)
  {
    rule = given, total = ARITHMETIC == SQUARE ? 4 : grid.total, share = 0.5f / total;
    if (ARITHMETIC != GENERAL)
      rule.numerator *= share, rule.z_squared *= share, rule.slope *= 2 * total;
  }

  __device__ __forceinline__ ImgSradMoments find_moments (
      const Trail &trail, Face left, Face right, float rise, float behind) const
  {
    const float sum = __fsub_rn (right.weighted, behind) + rise;
    float squares = ARITHMETIC == GENERAL
        ? trail.rise * trail.rise
        : fmaf (trail.rise, trail.rise, -scaled_square (sum, share));

    squares = fmaf (
        rise, rise, fmaf (right.weighted, right.rise, fmaf (left.weighted, left.rise, squares)));
    const ImgSradMoments moments = img_srad_moments (trail.centre, sum, squares, total);
    return { ARITHMETIC == GENERAL ? moments.variance : squares, moments.mean_squared };
  }

  /* Takes row y of the iterate, and leaves in its place row y - 2 of the next. Returns the
   * conductances of row y - 1. `weights` are those of the faces left of each pixel and right of the
   * last, and 0 at the image's border. `joined` says whether rows y - 1 and y both lie in the
   * image. */
  __device__ __forceinline__ Pixels<COUNT> advance (
      Pixels<COUNT> &row, const float (&weights)[COUNT + 1], bool joined, bool gaps)
  {
    constexpr bool square = ARITHMETIC == SQUARE;
    const int next_lane = threadIdx.x + 1;
    float west = __shfl_up_sync (ALL_LANES, trails[COUNT - 1].centre, 1);
    float east = square ? 0 : __shfl_down_sync (ALL_LANES, trails[0].centre, 1);
    Pixels<COUNT> conductances;
    float *conductance = conductances.at, partial[COUNT];
    Face faces[COUNT + 1];

#pragma unroll
    for (int i = 0; i <= COUNT; i++) {
      faces[i] = make_face (i > 0 ? trails[i - 1].centre : west,
          i < COUNT ? trails[i].centre : east, square && i % QUAD ? 1 : weights[i], gaps);
      if (square && i == COUNT)
        faces[i].weighted = __shfl_sync (ALL_LANES, faces[0].weighted, next_lane);
      if (square)
        faces[i].rise = faces[i].weighted;
    }
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
      Trail &trail = trails[i];
      Face left = faces[i], right = faces[i + 1];
      float rise = joined ? img_srad_rise (trail.centre, row.at[i], gaps) : 0;
      float behind = __fadd_rn (trail.rise, left.weighted);

      conductance[i] =
          img_srad_conductance (find_moments (trail, left, right, rise, behind), rule, COEFFICIENT);
      partial[i] = fmaf (-conductance[i], behind, trail.centre);
      trail.centre = row.at[i];
      row.at[i] = fmaf (conductance[i], trail.rise, trail.unfinished);
      trail.rise = rise;
    }
    float beyond = __shfl_down_sync (ALL_LANES, conductance[0], 1);
#pragma unroll
    for (int i = 0; i < COUNT; i++)
      trails[i].unfinished =
          fmaf (i + 1 < COUNT ? conductance[i + 1] : beyond, faces[i + 1].weighted, partial[i]);
    return conductances;
  }
};
