/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A line's FFT in three stages.
 *
 * A line has N = A B C samples, and lies in shared memory as [a][b][c]. Three stages of DFTs, each
 * in place, take sample (a B + b) C + c to frequency a + A (b + B c). The DFT's matrix is
 * symmetric, so the same stages in reverse order take the conjugate of a spectrum to the conjugate
 * of its line. */
#pragma once

#include "kernels/holography/lines.cuh"

using LineRadices = Radices<4, 6, 8, 9, 10, 12, 15, 16>;
constexpr int LARGEST_RADIX = 16;

struct SplitPlan {
  int a, b, c;
  const float2 *outer; /* [a][b C + c], the factors after the DFT over a */
  const float2 *inner; /* [b][c], those after the DFT over b */

  /* From one a to the next; odd, to spread over the banks. */
  __host__ __device__ int pitch () const
  {
    return (b * c) | 1;
  }
};

/* A kernel that is built for its radices has constant strides. With 0 it takes those of the plan.
 */
template <int A, int B, int C> struct Split : SplitPlan {
  static constexpr bool IS_FIXED = A > 0;
  template <int RADIX> using Choice = std::conditional_t<IS_FIXED, Radices<RADIX>, LineRadices>;
  using ChoiceOfA = Choice<A>;
  using ChoiceOfB = Choice<B>;
  using ChoiceOfC = Choice<C>;

  __host__ __device__ explicit Split (const SplitPlan &plan)
      : SplitPlan (IS_FIXED ? SplitPlan{ A, B, C, plan.outer, plan.inner } : plan)
  {
  }
};

using AnySplit = Split<0, 0, 0>;

/* A thread's share of a line: the DFTs from `first` on, `workers` apart. Entry i of the line is
 * cells[i * lanes]. */
struct Share {
  float2 *cells;
  int lanes;
  unsigned first, workers;
};

/* Calls `work (values, cells, step, sample)` for each DFT over a. It has the line's samples from
 * `sample` on, B C apart, and its cells lie `step` apart. */
template <typename Line, typename Work>
IMG_DEVICE void
over_a (const Line &split, const Share &share, Work work)
{
  with_radix (typename Line::ChoiceOfA (), split.a, [&] (auto radix) {
#pragma unroll 1
    for (int sample = share.first; sample < split.b * split.c; sample += share.workers) {
      float2 values[radix.value];
      work (values, share.cells + sample * share.lanes, split.pitch () * share.lanes, sample);
    }
  });
}

/* It stands between two barriers of its own. */
template <bool REVERSED, typename Line>
IMG_DEVICE void
over_b (const Line &split, const Share &share)
{
  __syncthreads ();
  with_radix (typename Line::ChoiceOfB (), split.b, [&] (auto radix) {
#pragma unroll 1
    for (int index = share.first; index < split.a * split.c; index += share.workers) {
      const int c = (unsigned) index / split.a, a = index - c * split.a;
      float2 *cells = share.cells + (a * split.pitch () + c) * share.lanes;
      float2 values[radix.value];

      load (values, cells, split.c * share.lanes);
      if (REVERSED)
        twiddle (values, split.inner + c, split.c);
      dft (values);
      if (!REVERSED)
        twiddle (values, split.inner + c, split.c);
      store (values, cells, split.c * share.lanes);
    }
  });
  __syncthreads ();
}

/* Calls `work (values, cells, frequency)` for each DFT over c. It has the frequencies from
 * `frequency` on, A B apart, and its cells are neighbours. */
template <typename Line, typename Work>
IMG_DEVICE void
over_c (const Line &split, const Share &share, Work work)
{
  with_radix (typename Line::ChoiceOfC (), split.c, [&] (auto radix) {
#pragma unroll 1
    for (int frequency = share.first; frequency < split.a * split.b; frequency += share.workers) {
      const int b = (unsigned) frequency / split.a, a = frequency - b * split.a;
      float2 values[radix.value];
      work (values, share.cells + (a * split.pitch () + b * split.c) * share.lanes, frequency);
    }
  });
}

/* The most even split, with A >= B >= C. False if there is none. */
static inline bool
choose_radices (int length, SplitPlan *plan)
{
  for (int c = LARGEST_RADIX; c > 0; c--) {
    for (int b = LARGEST_RADIX; b >= c; b--) {
      const int a = length / (b * c);

      if (a >= b && a * b * c == length && is_among (LineRadices (), a) &&
          is_among (LineRadices (), b) && is_among (LineRadices (), c)) {
        *plan = { a, b, c, nullptr, nullptr };
        return true;
      }
    }
  }
  return false;
}

static inline bool
tabulate (ImgExec *exec, SplitPlan *plan)
{
  plan->outer = make_factors (exec, plan->a, plan->b * plan->c);
  plan->inner = make_factors (exec, plan->b, plan->c);
  return plan->outer && plan->inner;
}

static inline size_t
line_bytes (const SplitPlan &plan)
{
  return sizeof (float2) * plan.a * plan.pitch ();
}
