/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A step of the fit in two kernels, which move 36 bytes a sample where library FFTs move over 100.
 * The same kernels filter a field.
 *
 * One kernel takes a row from its spectrum to its samples, updates them, and takes it back. It
 * writes only the frequencies that pass. The other kernel filters those columns. The two innermost
 * stages of either kernel work on the same samples, which stay in registers. */
#pragma once

#include "kernels/holography/slm/fit.h"
#include "kernels/holography/slm/split.cuh"
#include "kernels/num/overlap.cuh"

constexpr int LANES = 4; /* columns that fill a sector of 32 bytes */

/* The `count` frequencies from `first` on are blocked, or else they are the only ones that pass. */
struct Gap {
  int first, count;
  bool inverted; /* never along a row */

  __device__ bool holds (int frequency) const
  {
    return (unsigned) (frequency - first) < (unsigned) count;
  }
};

struct Gaps {
  Gap of[IMG_SLM_MAX_COLORS];

  __device__ Gap operator[] (int color) const
  {
    return color == 0 ? of[0] : color == 1 ? of[1] : of[2];
  }
};

/* What a pass does with the samples of each row. */
enum RowTask {
  ENTER, /* reads them from the input, and transforms them */
  LEAVE, /* writes those of the spectrum */
  START, /* turns V into the first u, and transforms that */
  STEP, /* updates those of the spectrum, and transforms them back */
  LAST_STEP, /* updates them, and writes u */
};

struct RowPass {
  SplitPlan split;
  Gaps gaps;
  RowTask task;
  ImgSlmPlane plane;
  const float2 *input; /* for ENTER */
  const uint32_t *before; /* the u before the latest; at first, that is the latest itself */
};

struct ColumnPass {
  SplitPlan split;
  Gaps across, down;
  float2 *field;
  int width, lanes;
  float gain;
  int colors, groups; /* of lanes, in the colour that has most */
};

/* In steps of 1 / IMG_SLM_PACKED_UNIT. */
IMG_DEVICE float2
unpack_steps (uint32_t packed)
{
  return { (float) (int16_t) packed, (float) (int16_t) (packed >> 16) };
}

/* img_slm_step(), with its factors folded together. `passed` is the conjugate of B w, times
 * STEP_GAIN. */
constexpr float STEP_GAIN = IMG_SLM_STEP_LENGTH * IMG_SLM_PACKED_UNIT;

IMG_DEVICE float2
take_step (float2 target, float2 latest, float2 before, float2 passed)
{
  const auto blend = [] (float wanted, float now, float earlier, float rest) {
    return fmaf (IMG_SLM_STEP_LENGTH, wanted,
        fmaf (1 + IMG_SLM_MOMENTUM, now, fmaf (-IMG_SLM_MOMENTUM, earlier, rest)));
  };
  const float re = blend (target.x, latest.x, before.x, -passed.x) + 1e-15f; /* N (0) = 1 */
  const float im = blend (target.y, latest.y, before.y, passed.y);
  float scale;

  asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(scale) : "f"(re * re + im * im));
  return { scale * re, scale * im };
}

/* From the samples of B w to the next w. */
template <int N>
IMG_DEVICE void
update_samples (float2 (&values)[N], const RowPass &pass, size_t index, int step)
{
  const uint32_t *target_at = pass.plane.target + index, *latest_at = pass.plane.latest + index;
  const uint32_t *before_at = pass.before + index;
  uint32_t *next_at = pass.plane.earlier + index;
  const float momentum = pass.task == STEP ? IMG_SLM_MOMENTUM : 0;
  uint32_t target[N], latest[N], before[N];

#pragma unroll
  for (int i = 0; i < N; i++) {
    target[i] = __ldcs (target_at + i * step);
    latest[i] = __ldcs (latest_at + i * step);
    before[i] = __ldcs (before_at + i * step);
  }
#pragma unroll
  for (int i = 0; i < N; i++) {
    const float2 now = unpack_steps (latest[i]);
    const float2 next =
        take_step (unpack_steps (target[i]), now, unpack_steps (before[i]), values[i]);

    __stcs (next_at + i * step, img_slm_pack (img_complex (next.x, next.y)));
    values[i] = (1 + momentum) * next - momentum * (1 / IMG_SLM_PACKED_UNIT) * now;
  }
}

/* Leaves the first u in `line`. */
IMG_DEVICE void
start_row (const SplitPlan &split, ImgSlmPlane plane, size_t first, float2 *line)
{
  constexpr int LOADS = 3;
  const int width = split.a * split.b * split.c, run = split.b * split.c;

  plane.color += blockIdx.y;
  const ImgSlmStart start = img_slm_start_of (&plane);
  const float2 *field = reinterpret_cast<float2 *> (plane.field) + first;
  uint32_t *target = plane.target + first, *latest = plane.latest + first;

#pragma unroll 1
  for (int left = threadIdx.x; left < width; left += LOADS * blockDim.x) {
    ImgSlmSample samples[LOADS];

#pragma unroll
    for (int i = 0; i < LOADS; i++) {
      const int x = left + i * blockDim.x < width ? left + i * blockDim.x : left;
      const float2 value = field[x];

      samples[i] = { img_complex (value.x, value.y), target[x], latest[x] };
    }
#pragma unroll
    for (int i = 0; i < LOADS; i++) {
      const unsigned x = left + i * blockDim.x;
      const ImgSlmSample begun = img_slm_begin (&plane, &start, samples[i], x, blockIdx.x);

      if ((int) x < width) {
        __stcs (target + x, begun.target);
        __stcs (latest + x, begun.latest);
        line[x / run * split.pitch () + x % run] = { begun.field.re, begun.field.im };
      }
    }
  }
  __syncthreads ();
}

/* A block takes one row of one colour. */
template <typename Line, int THREADS, int BLOCKS>
__global__ void
__launch_bounds__ (THREADS, BLOCKS) pass_rows (const __grid_constant__ RowPass pass)
{
  extern __shared__ float2 line[];
  await_turn ();
  const Line split (pass.split);
  const Share share = { line, 1, threadIdx.x, Line::IS_FIXED ? THREADS : blockDim.x };
  const Gap gap = pass.gaps[blockIdx.y];
  const RowTask task = pass.task;
  const int sample_step = split.b * split.c, frequency_step = split.a * split.b;
  const int width = split.a * sample_step;
  const size_t first = (size_t) (blockIdx.y * gridDim.x + blockIdx.x) * width;
  const bool has_spectrum = task != ENTER && task != START;
  const bool leaves_samples = task == LEAVE || task == LAST_STEP;
  float2 *row = reinterpret_cast<float2 *> (pass.plane.field) + first;

  if (task == START)
    start_row (split, pass.plane, first, line);

  if (has_spectrum) {
    over_c (split, share, [&] (auto &values, float2 *cells, int frequency) {
      each_of (values, [&] (float2 &value, int i) {
        const int offset = i * frequency_step;
        value = gap.holds (frequency + offset) ? float2{} : __ldcg (row + frequency + offset);
      });
      dft (values);
      store (values, cells, 1);
    });
    over_b<true> (split, share);
  }

  over_a (split, share, [&] (auto &values, float2 *cells, int step, int sample) {
    if (task == ENTER) {
      load (values, pass.input + first + sample, sample_step);
      each_of (values, [] (float2 &value, int) {
        const ImgComplex finite = img_slm_finite (img_complex (value.x, value.y));
        value = { finite.re, finite.im };
      });
    } else {
      load (values, cells, step);
    }
    if (has_spectrum) {
      twiddle (values, split.outer + sample, sample_step);
      dft (values);
    }
    if (task == LEAVE)
      each_of (values, [] (float2 &value, int) { value = conjugate (value); });
    if (task >= STEP)
      update_samples (values, pass, first + sample, sample_step);
    if (leaves_samples) {
      store (values, row + sample, sample_step);
    } else {
      dft (values);
      twiddle (values, split.outer + sample, sample_step);
      store (values, cells, step);
    }
  });

  if (!leaves_samples) {
    over_b<false> (split, share);
    over_c (split, share, [&] (auto &values, float2 *cells, int frequency) {
      load (values, cells, 1);
      dft (values);
      each_of (values, [&] (float2 &value, int i) {
        if (!gap.holds (frequency + i * frequency_step))
          (row + frequency)[i * frequency_step] = value;
      });
    });
  }
}

/* The groups of `lanes` columns, from this one on, that lie wholly in the gap. */
static __host__ __device__ int
first_blocked_group (const Gap &gap, int lanes)
{
  return (gap.first + lanes - 1) / lanes;
}

static __host__ __device__ int
blocked_groups (const Gap &gap, int lanes)
{
  return img_max_int ((gap.first + gap.count) / lanes - first_blocked_group (gap, lanes), 0);
}

/* Takes neighbouring columns of one colour, and leaves their conjugates. A thread ends with the
 * cells with which it starts, so the next columns need no barrier. */
template <typename Line, int THREADS>
IMG_DEVICE void
filter_group (const ColumnPass &pass, int color, int group)
{
  extern __shared__ float2 line[];
  const Line split (pass.split);
  const int lanes = Line::IS_FIXED ? LANES : pass.lanes, lane = threadIdx.x % (unsigned) lanes;
  const int width = pass.width;
  const int sample_step = split.b * split.c, height = split.a * sample_step;
  const Gap across = pass.across[color], down = pass.down[color];
  const int skipped =
      group < first_blocked_group (across, lanes) ? 0 : blocked_groups (across, lanes);
  const int x = (group + skipped) * lanes + lane;
  float2 *column = pass.field + (size_t) color * height * width + x;

  /* Threads with no column that passes get no DFTs, but still meet the others at the barriers. */
  const bool is_idle = x >= width || across.holds (x);
  const Share share = { line + lane, lanes, is_idle ? height : threadIdx.x / lanes,
    (unsigned) (THREADS / lanes) };
  const float within = down.inverted ? pass.gain : 0, beside = pass.gain - within;

  over_a (split, share, [&] (auto &values, float2 *cells, int step, int sample) {
    each_of (values, [&] (float2 &value, int i) {
      value = __ldcg (column + sample * width + (ptrdiff_t) (i * sample_step) * width);
    });
    dft (values);
    twiddle (values, split.outer + sample, sample_step);
    store (values, cells, step);
  });
  over_b<false> (split, share);
  over_c (split, share, [&] (auto &values, float2 *cells, int frequency) {
    load (values, cells, lanes);
    dft (values);
    each_of (values, [&] (float2 &value, int i) {
      value =
          (down.holds (frequency + i * split.a * split.b) ? within : beside) * conjugate (value);
    });
    dft (values);
    store (values, cells, lanes);
  });
  over_b<true> (split, share);
  over_a (split, share, [&] (auto &values, float2 *cells, int step, int sample) {
    load (values, cells, step);
    twiddle (values, split.outer + sample, sample_step);
    dft (values);
    store (values, column + sample * width, sample_step * width);
  });
}

/* The last colour comes first, since it is still in the cache. */
template <typename Line, int THREADS, int BLOCKS>
__global__ void
__launch_bounds__ (THREADS, BLOCKS) pass_columns (const __grid_constant__ ColumnPass pass)
{
  await_turn ();
#pragma unroll 1
  for (int index = blockIdx.x; index < pass.colors * pass.groups; index += gridDim.x) {
    const int done = (index >= pass.groups) + (index >= 2 * pass.groups);

    filter_group<Line, THREADS> (pass, pass.colors - 1 - done, index - done * pass.groups);
  }
}
