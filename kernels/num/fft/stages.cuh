/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A line's FFT in two stages, by A threads that meet once in shared memory.
 *
 * The length is N = A B, where A >= B. With w = exp (direction 2 pi i / N), samples m = a B + b and
 * results n = t + A k, the pass's factor splits in three:
 *
 *   w^((m - c) (n - c)) = w^(B a (t - c)) * w^((b - c) (t - c)) * w^(A (b - c) k)
 *
 * Thread b does a DFT over a, and multiplies by the middle factor; thread t then does one over b.
 * The centre c and the direction only change that table of factors, and which row and column of
 * the exchange a thread uses. So they cost nothing, whether N is odd or even.
 *
 * A and B are picked at run time, so the code grows with the number of radices, not of lengths. */
#pragma once

#include "kernels/num/fft/dft.cuh"
#include "kernels/num/fft/pass.h"

#include <utility>

template <int... RADICES> using Radices = std::integer_sequence<int, RADICES...>;

/* A kernel takes the registers of its hungriest radix, so each is built for two sets of A. */
using LightRadices = Radices<1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 18, 20>;
using HeavyRadices = Radices<17, 19, 22, 23, 24, 26, 28, 30, 31, 32>;
template <bool HEAVY> using FirstRadices = std::conditional_t<HEAVY, HeavyRadices, LightRadices>;
template <int... MORE>
using SecondRadicesAnd = Radices<1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 15, 16, 18, 20, MORE...>;
using SecondRadices = SecondRadicesAnd<24>;
/* B is at most A, so a light kernel needs fewer. */
template <bool HEAVY>
using SecondRadicesFor = std::conditional_t<HEAVY, SecondRadices, SecondRadicesAnd<>>;
constexpr int MAX_FIRST_RADIX = 32;
constexpr int MAX_SECOND_RADIX = 24;
constexpr int FACTOR_PITCH = 32;
/* What a block may use without opting in to more. */
constexpr size_t PLAIN_SHARED_BYTES = 48 * 1024;

struct ImgFftStages {
  int first_radix, second_radix; /* A and B */
  int pitch; /* of a line's exchange, in samples; odd, like its rows, to spread over the banks */
  bool heavy; /* whether A is among HeavyRadices */
  int sign; /* 1 for a forward transform, and -1 for an inverse one */
  int row_shift, column_shift; /* -sign * c, modulo B and A */
  int first, kept;
  const float2 *factors; /* [A][FACTOR_PITCH], by the first DFT's frequency and by b */
};

template <int... RADICES>
static constexpr bool
is_among (Radices<RADICES...>, size_t radix)
{
  return ((radix == RADICES) || ...);
}

/* The most even split keeps the most threads busy in both stages. 0 if there is none. */
constexpr int
img_fft_second_radix (size_t length)
{
  size_t best = 0;
  for (size_t second = 1; second <= MAX_SECOND_RADIX && second * second <= length; second++) {
    if (length % second == 0 && is_among (SecondRadices (), second) &&
        (is_among (LightRadices (), length / second) ||
            is_among (HeavyRadices (), length / second)))
      best = second;
  }
  return static_cast<int> (best);
}

constexpr int
img_fft_stages_pitch (int first_radix, int second_radix)
{
  return (second_radix * (first_radix | 1)) | 1;
}

/* Whether a length is a product of two radices. */
bool img_fft_stages_fit (size_t length);
bool img_fft_stages_init (ImgExec *exec, ImgFftStages *stages, const ImgFftPassParams *params);
/* How many lines a block of at most `threads` threads and `bytes` of shared memory can take: a
 * power of two. */
unsigned img_fft_stages_lines (
    const ImgFftStages &stages, unsigned threads, size_t bytes = PLAIN_SHARED_BYTES);

/* The DFTs all run forwards, so thread `index` uses row or column sign * (index - c), modulo the
 * radix. */
IMG_INLINE int
img_fft_stages_slot (int index, int sign, int shift, int radix)
{
  int slot = sign * index + shift;
  return slot < 0 ? slot + radix : slot >= radix ? slot - radix : slot;
}

/* Calls `work` with `radix` as a compile-time constant. */
template <int... RADICES, typename Work>
IMG_DEVICE void
with_radix (Radices<RADICES...>, int radix, Work work)
{
  (void) ((radix == RADICES && (work (std::integral_constant<int, RADICES> ()), true)) || ...);
}

/* One thread's share of a line. The block must meet at a barrier between the two stages. */
class LineFft
{
public:
  __device__ LineFft (const ImgFftStages &plan, int index, float2 *exchange)
      : stages (plan), thread (index), row_pitch (plan.first_radix | 1),
        row (exchange +
            img_fft_stages_slot (index, plan.sign, plan.row_shift, plan.second_radix) * row_pitch),
        column (
            exchange + img_fft_stages_slot (index, plan.sign, plan.column_shift, plan.first_radix))
  {
  }

  /* Sample m is line[m * step], in global memory. */
  template <bool HEAVY, typename Step>
  __device__ __forceinline__ void first_stage (const float2 *line, Step step) const
  {
    first_stage<FirstRadices<HEAVY>> (
        line, step, [] (const float2 *sample) { return __ldcs (sample); },
        [&] (int index) { return __ldg (stages.factors + index); });
  }

  /* For an A in `Set`. `read (address)` gives a sample, and `factor (index)` one of the factors. */
  template <typename Set, typename Step, typename Read, typename Factor>
  __device__ __forceinline__ void first_stage (
      const float2 *line, Step step, Read read, Factor factor) const
  {
    if (thread >= stages.second_radix)
      return;
    const float2 *sample = line + thread * step;
    Step stride = stages.second_radix * step;

    with_radix (Set (), stages.first_radix, [&] (auto radix) {
      float2 values[radix.value];
#pragma unroll
      for (int a = 0; a < radix.value; a++, sample += stride)
        values[a] = read (sample);
      dft (values);
#pragma unroll
      for (int j = 0; j < radix.value; j++)
        values[j] = values[j] * factor (thread + j * FACTOR_PITCH);
#pragma unroll
      for (int j = 0; j < radix.value; j++)
        row[j] = values[j];
    });
  }

  /* Calls `use (values, B)` with an array of results. Entry k belongs at position (k). */
  template <typename Set = SecondRadices, typename Use>
  __device__ __forceinline__ void second_stage (Use use) const
  {
    with_radix (Set (), stages.second_radix, [&] (auto radix) {
      float2 values[radix.value];
#pragma unroll
      for (int b = 0; b < radix.value; b++)
        values[b] = column[b * row_pitch];
      dft (values);
      use (values, radix);
    });
  }

  /* In the cropped line, which it may lie outside. */
  __device__ int position (int k) const
  {
    return thread - stages.first + k * stages.first_radix;
  }

  __device__ bool is_kept (int k) const
  {
    return static_cast<unsigned> (position (k)) < static_cast<unsigned> (stages.kept);
  }

private:
  const ImgFftStages &stages;
  int thread, row_pitch;
  float2 *row;
  const float2 *column;
};
