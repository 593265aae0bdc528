/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* From k-space to the coil sum in one trip through memory, for large, oblong or cropped matrices.
 *
 * Each multiprocessor runs one block, whose halves have different jobs. One half transforms strips
 * of columns into a ring of slots, which is small enough to stay in the second cache. The other
 * transforms a few rows from there, coil after coil, and keeps their sums in registers.
 *
 * A wave is as many planes as there are registers for, and a step is one coil of a wave. */

#include "kernels/mri/coil/fused.h"
#include "kernels/mri/coil/ring.cuh"
#include "kernels/mri/coil/rules.cuh"
#include "kernels/num/fft/opaque.cuh"
#include "kernels/num/fft/stages.cuh"

namespace
{

/* Any height goes with any width, and with any crop. */
using Heights = Radices<256, 320, 512, 640, 768>;
using Widths = Radices<256, 320, 368, 372, 396, 512>;

constexpr int HALF = 256; /* threads, which leaves each 128 registers */
constexpr int BANKS = 16; /* of shared memory, in samples */
/* The ring takes about a step to fill and another to drain. */
constexpr size_t MIN_STEPS = 16;
constexpr const char *WHAT = "the coil sum";

struct Axis {
  ImgFftStages stages;
  int length;
  unsigned lines; /* that a block takes at a time */
};

struct Plan {
  Axis down, along;
  unsigned wave; /* planes */
  unsigned strips; /* of a plane */
  unsigned readers; /* the blocks that have rows */
  unsigned column_samples; /* of shared memory, which the rows' part follows */
  Ring ring;
};

struct Job {
  Plan plan;
  ImgCoilSumParams sum;
  unsigned depth, planes, steps;
  const float2 *in;
  void *out;
};

struct alignas (16) Strip {
  const float2 *plane;
  unsigned x, in_ring;
  Turn turn;
};

/* How the columns of one height share out their threads and their memory. */
struct ColumnLayout {
  int lines, loaders, pitch;

  /* With narrow strips, two threads of each column reach the exchange together. */
  constexpr ColumnLayout (int first_radix, int second_radix)
      : lines (second_radix * BANKS <= HALF ? BANKS : BANKS / 2), loaders (second_radix * lines),
        pitch (img_fft_stages_pitch (first_radix, second_radix))
  {
    if (lines < BANKS)
      pitch = (pitch + BANKS - 3) / BANKS * BANKS + 2;
  }
};

#if __CUDA_ARCH__ >= 800
template <int A, int B> constexpr ColumnLayout COLUMN_LAYOUT (A, B);
template <int A, int B> constexpr int ROW_PITCH = img_fft_stages_pitch (A, B);

/* One thread asks the second cache for these samples. */
IMG_DEVICE void
prefetch (const float2 *first, unsigned count)
{
#if __CUDA_ARCH__ >= 900
  const unsigned odd = reinterpret_cast<uintptr_t> (first) / sizeof (float2) % 2;
  if (count >= 2 + odd)
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(first + odd),
        "r"((count - odd) / 2 * 16));
#endif
}

/* The two stages of stages.cuh, for a length that is known when compiling. */
template <int LENGTH> struct Line {
  static constexpr int B = img_fft_second_radix (LENGTH), A = LENGTH / B, ROW = A | 1;

  /* Copies the factors to the start of `memory`, and returns what follows them. */
  IMG_DEVICE float2 *keep_factors (const ImgFftStages &stages, float2 *memory, int threads)
  {
    for (int i = threadIdx.x % HALF; i < LENGTH; i += threads)
      memory[i] = stages.factors[i / B * FACTOR_PITCH + i % B];
    return memory + LENGTH;
  }

  IMG_DEVICE int row (const ImgFftStages &stages, int b)
  {
    return img_fft_stages_slot (b, stages.sign, stages.row_shift, B) * ROW;
  }

  IMG_DEVICE int column (const ImgFftStages &stages, int t)
  {
    return img_fft_stages_slot (t, stages.sign, stages.column_shift, A);
  }

  IMG_DEVICE void first_stage (float2 (&values)[A], const float2 *factors, float2 *row)
  {
    dft (values);
#pragma unroll
    for (int j = 0; j < A; j++)
      values[j] = values[j] * factors[j * B];
#pragma unroll
    for (int j = 0; j < A; j++)
      row[j] = values[j];
  }

  IMG_DEVICE void second_stage (float2 (&values)[B], const float2 *column)
  {
#pragma unroll
    for (int b = 0; b < B; b++)
      values[b] = column[b * ROW];
    dft (values);
  }

  /* Bit k says whether thread t's result k is kept. */
  IMG_DEVICE unsigned find_kept (const ImgFftStages &stages, int t)
  {
    const auto below = [&] (unsigned end) { return (1U << (end + A - 1 - t) / A) - 1; };
    return below (stages.first + stages.kept) & ~below (stages.first);
  }
};

/* The blocks take the strips of all the steps in turn. Neighbouring planes are the same one of
 * different entries, so they tend to share their weights. The last wave may repeat a plane. */
IMG_DEVICE Strip
find_strip (const Job &job, unsigned number)
{
  const Plan &plan = job.plan;
  const unsigned coils = job.sum.coils, entries = job.sum.entries;
  const unsigned step = number / plan.strips / plan.wave, member = number / plan.strips % plan.wave;
  const unsigned plane = min (step / coils * plan.wave + member, job.planes - 1);
  const size_t index =
      size_t{ plane % entries * coils + step % coils } * job.depth + plane / entries;
  const unsigned x = number % plan.strips * plan.down.lines, slot = step % plan.ring.slots;

  return { job.in + index * plan.down.length * plan.along.length, x,
    (slot * plan.wave + member) * plan.down.stages.kept * Ring::PITCH + x,
    { slot, step / plan.ring.slots } };
}

/* Each thread's samples of the next strip are on their way to shared memory meanwhile. */
template <int HEIGHT>
IMG_DEVICE void
transform_strips (const Plan &plan, const Strip *strips, int count, float2 *memory)
{
  using Fft = Line<HEIGHT>;
  constexpr int A = Fft::A, B = Fft::B;
  constexpr ColumnLayout LAYOUT = COLUMN_LAYOUT<A, B>;
  constexpr int LINES = LAYOUT.lines, LOADERS = LAYOUT.loaders, THREADS = HALF / LINES;
  const ImgFftStages &stages = plan.down.stages;
  const int own = threadIdx.x % LINES, thread = threadIdx.x / LINES;
  const bool loads = LOADERS == HALF || thread < B;
  const unsigned width = plan.along.length;
  float2 *exchanges = Fft::keep_factors (stages, memory, HALF);
  float2 *exchange = exchanges + own * LAYOUT.pitch, *row = exchange + Fft::row (stages, thread);
  float2 *arrivals = exchanges + LINES * LAYOUT.pitch + threadIdx.x;

  /* The input would otherwise push the ring and the weights out of the second cache. */
  uint64_t read_once;
  asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(read_once));

  /* A strip that reaches over the edge repeats the last column. */
  const auto fetch = [&] (const Strip &strip) {
    const float2 *from = strip.plane + (thread * width + min (strip.x + own, width - 1));
#pragma unroll
    for (int a = 0; a < A; a++, from = stepped (from, B * sizeof (float2), width)) {
      const unsigned to = __cvta_generic_to_shared (arrivals + a * LOADERS);
      asm volatile("cp.async.ca.shared.global.L2::cache_hint [%0], [%1], 8, %2;" ::"r"(to),
                   "l"(from), "l"(read_once)
                   : "memory");
    }
  };
  const auto report = [&] (int i) {
    if (threadIdx.x == HALF - 1 && i >= 0)
      report_written (plan.ring.strips_written (strips[i].turn.slot));
  };

  if (loads)
    fetch (strips[0]);
  for (int i = 0; i < count; i++) {
    const Turn turn = strips[i].turn;
    Awaited emptied (threadIdx.x / WARP == HALF / WARP - 2, plan.ring.readers_done (turn.slot),
        turn.lap * plan.readers);

    meet<1> (HALF);
    if (loads) {
      float2 values[A];

      asm volatile("cp.async.wait_all;" ::: "memory");
#pragma unroll
      for (int a = 0; a < A; a++)
        values[a] = arrivals[a * LOADERS];
      if (LOADERS == HALF)
        report (i - 1);
      if (i + 1 < count)
        fetch (strips[i + 1]);
      Fft::first_stage (values, memory + thread, row);
    } else {
      report (i - 1);
    }
    emptied.finish ();
    meet<1> (HALF);

#pragma unroll 1
    for (int t = thread; t < A; t += THREADS) {
      const unsigned kept = opaque (Fft::find_kept (stages, t));
      float2 results[B],
          *to = stepped (plan.ring.samples, sizeof (float2),
              strips[i].in_ring + own + (t - stages.first) * Ring::PITCH);

      Fft::second_stage (results, exchange + Fft::column (stages, t));
#pragma unroll
      for (int k = 0; k < B; k++) {
        if (kept >> k & 1)
          __stcg (to + k * A * Ring::PITCH, results[k]);
      }
    }
  }
  meet<1> (HALF);
  report (count - 1);
}

/* Each thread looks up one of the block's next strips. */
IMG_DEVICE void
transform_columns (const Job &job, float2 *memory)
{
  const unsigned all = job.steps * job.plan.wave * job.plan.strips;
  Strip *strips = reinterpret_cast<Strip *> (memory);

  for (unsigned first = blockIdx.x; first < all; first += HALF * gridDim.x) {
    strips[threadIdx.x] = find_strip (job, first + threadIdx.x * gridDim.x);
    meet<1> (HALF);
    with_radix (Heights (), job.plan.down.length, [&] (auto height) {
      transform_strips<height.value> (job.plan, strips,
          min (HALF, (all - first + gridDim.x - 1) / gridDim.x),
          reinterpret_cast<float2 *> (strips + HALF));
    });
    meet<1> (HALF);
  }
}

/* The threads are dealt out to the block's lines anew for each stage, so that both have full warps.
 * Those left over in a warp repeat the last line. Neighbouring lines are the same row of different
 * planes. */
template <int WIDTH, ImgCoilRule RULE>
IMG_DEVICE void
sum_rows (const Job &job, float2 *memory)
{
  using Fft = Line<WIDTH>;
  constexpr int A = Fft::A, B = Fft::B;
  const Plan &plan = job.plan;
  const ImgFftStages &stages = plan.along.stages;
  const unsigned thread = threadIdx.x - HALF, rows = plan.down.stages.kept;
  const unsigned first = blockIdx.x * plan.along.lines;
  const unsigned lines = min (plan.along.lines, plan.wave * rows - first);
  const unsigned threads = (lines * A + WARP - 1) / WARP * WARP;
  if (thread >= threads)
    return;

  const unsigned loaded = min (thread / B, lines - 1), summed = min (thread / A, lines - 1);
  const int b = thread % B, t = thread % A;
  const bool loads = A == B || thread / WARP * WARP < lines * B;
  float2 *exchange = Fft::keep_factors (stages, memory, threads);
  float2 *row = exchange + loaded * ROW_PITCH<A, B> + Fft::row (stages, b);
  const float2 *column = exchange + summed * ROW_PITCH<A, B> + Fft::column (stages, t);
  const float2 *in_ring = plan.ring.samples +
      ((first + loaded) % plan.wave * rows + (first + loaded) / plan.wave) * Ring::PITCH + b;
  const unsigned kept = Fft::find_kept (stages, t), member = (first + summed) % plan.wave;
  Turn turn = {};

  const auto await_columns = [&] (bool exist) {
    return Awaited (exist && thread + WARP >= threads, plan.ring.strips_written (turn.slot),
        (turn.lap + 1) * plan.wave * plan.strips);
  };

  await_columns (true).finish ();
  meet<2> (threads);
#pragma unroll 1
  for (unsigned start = 0; start < job.planes; start += plan.wave) {
    const unsigned plane = min (start + member, job.planes - 1), entries = job.sum.entries;
    const unsigned entry = plane % entries;
    const size_t pixel =
        size_t{ plane / entries * rows + (first + summed) / plan.wave } * stages.kept + t -
        stages.first;
    const float2 *weights = reinterpret_cast<const float2 *> (job.sum.weights.values);
    bool prefetches = false;
    float2 sums[B] = {};

    if (RULE == IMG_COIL_WEIGHTED) {
      const size_t *set = job.sum.weights.starts + entry;
      weights += *set + pixel;
      prefetches = t == 0 && (member == 0 || entry == 0 || set[-1] != *set);
    }
#pragma unroll 1
    for (int left = job.sum.coils - 1; left >= 0; left--, weights += job.sum.pixels) {
      const unsigned slot = turn.slot;
      const bool goes_on = left > 0 || start + plan.wave < job.planes;
      float2 factors[B] = {}, results[B];

      turn.advance (plan.ring.slots);
      if (prefetches && left > 0)
        prefetch (weights + job.sum.pixels + stages.first, stages.kept);
      Awaited filled = await_columns (goes_on);
      if (loads) {
        const float2 *from =
            stepped (in_ring, plan.wave * rows * Ring::PITCH * sizeof (float2), slot);
        float2 values[A];
#pragma unroll
        for (int a = 0; a < A; a++)
          values[a] = __ldcg (from + a * B);
        meet<2> (threads);
        Fft::first_stage (values, memory + b, row);
      } else {
        meet<2> (threads);
      }
      filled.finish ();
      if (RULE == IMG_COIL_WEIGHTED) {
        const unsigned mask = opaque (kept);
#pragma unroll
        for (int k = 0; k < B; k++) {
          if (mask >> k & 1)
            factors[k] = __ldg (weights + k * A);
        }
      }
      meet<2> (threads);
      /* The samples have been used, so this needs no fence. */
      if (thread == threads - 1)
        atomicAdd (plan.ring.readers_done (slot), 1);
      Fft::second_stage (results, column);
#pragma unroll
      for (int k = 0; k < B; k++)
        sums[k] = add_coil<RULE> (sums[k], results[k], factors[k]);
    }

    const unsigned mask = start + member < job.planes && thread < lines * A ? opaque (kept) : 0;
    void *out = static_cast<char *> (job.out) +
        (entry * job.sum.pixels + pixel) * img_coil_pixel_bytes (RULE);
#pragma unroll
    for (int k = 0; k < B; k++) {
      if (mask >> k & 1)
        store_pixel (RULE, 1, sums[k], out, k * A);
    }
  }
}
#endif

/* Older cards lack both the asynchronous copy and the shared memory. */
__global__ void __launch_bounds__ (2 * HALF, 1) sum_through_ring (const __grid_constant__ Job job)
{
#if __CUDA_ARCH__ >= 800
  extern __shared__ __align__ (16) float2 memory[];

  if (threadIdx.x < HALF)
    return transform_columns (job, memory);
  if (blockIdx.x >= job.plan.readers)
    return;
  with_radix (Widths (), job.plan.along.length, [&] (auto width) {
    if (job.sum.rule == IMG_COIL_WEIGHTED)
      sum_rows<width.value, IMG_COIL_WEIGHTED> (job, memory + job.plan.column_samples);
    else
      sum_rows<width.value, IMG_COIL_RSS> (job, memory + job.plan.column_samples);
  });
#endif
}

size_t
shared_bytes (const Plan &plan)
{
  const Axis &along = plan.along;
  const int second = img_fft_second_radix (along.length);

  return sizeof (float2) *
      (plan.column_samples + along.length +
          along.lines * img_fft_stages_pitch (along.length / second, second));
}

/* Leaves `wave` at 0 if two trips are as fast: when a third of the rows' threads would idle,
 * because the planes are few or the cache is small. */
Plan
lay_out (const ImgExec *exec, const ImgFftPassParams *passes, size_t coils)
{
  const int height = passes[0].length, width = passes[1].length;
  const int second = img_fft_second_radix (height);
  const ColumnLayout columns (height / second, second);
  const size_t planes = passes[0].outer / coils, rows = passes[0].kept;
  const size_t blocks = exec->multiprocessors;
  const size_t capacity = HALF / (width / img_fft_second_radix (width)) * blocks;
  const size_t cached = exec->l2_bytes / 2 / (rows * width * sizeof (float2));
  const size_t most = img_min_size (capacity / rows, cached / Ring::FEWEST_SLOTS);
  Plan plan = { { {}, height, unsigned (columns.lines) }, { {}, width } };
  if (most == 0)
    return plan;

  const size_t waves = img_div_up (planes, most), wave = img_div_up (planes, waves);
  plan.strips = img_div_up (width, columns.lines);
  plan.column_samples =
      HALF * sizeof (Strip) / sizeof (float2) + height + columns.lines * (columns.pitch + height);
  plan.along.lines = img_div_up (wave * rows, blocks);
  plan.readers = img_div_up (wave * rows, plan.along.lines);
  /* With fewer strips in a step than blocks, more steps are under way at once. */
  plan.ring.slots = wave * plan.strips < blocks ? img_min_size (cached / wave, Ring::MOST_SLOTS)
                                                : Ring::FEWEST_SLOTS;
  if (3 * wave * rows >= 2 * capacity && waves * coils >= MIN_STEPS &&
      passes[0].outer * plan.strips <= INT32_MAX / 2 && shared_bytes (plan) <= exec->shared_bytes)
    plan.wave = wave;
  return plan;
}

/* Asking loads the kernel, which can fail while the card is full. That is an error, as the other
 * path would round differently. */
bool
can_run (ImgExec *exec, const Plan &plan)
{
  cudaFuncAttributes code = {};
  int blocks = 0;

  return plan.wave > 0 &&
      img_cuda_check (exec, cudaFuncGetAttributes (&code, sum_through_ring), WHAT) &&
      code.ptxVersion >= 80 &&
      img_allow_shared (exec, sum_through_ring, exec->shared_bytes, WHAT) &&
      img_cooperating_blocks (exec, sum_through_ring, 2 * HALF, shared_bytes (plan), &blocks) &&
      blocks > 0;
}

bool
create (ImgExec *exec, const ImgFftPassParams *passes, size_t coils, void **made)
{
  if (!is_among (Heights (), passes[0].length) || !is_among (Widths (), passes[1].length))
    return true;
  Plan plan = lay_out (exec, passes, coils);
  if (!can_run (exec, plan))
    return exec->status == IMG_OK;

  plan.ring.counters = img_alloc_as<unsigned> (exec, Ring::COUNTERS, "the FFT's counters");
  plan.ring.samples = img_alloc_as<float2> (
      exec, plan.ring.slots * plan.wave * passes[0].kept * Ring::PITCH, "the coil images");
  auto *kept = img_alloc_host_as<Plan> (exec, "an FFT plan");
  if (exec->status != IMG_OK || !img_fft_stages_init (exec, &plan.down.stages, passes) ||
      !img_fft_stages_init (exec, &plan.along.stages, passes + 1))
    return false;
  *kept = plan;
  *made = kept;
  return true;
}

bool
run (ImgExec *exec, const void *made, const ImgCoilSumParams *params, const ImgComplex *in,
    void *out)
{
  const Plan &plan = *static_cast<const Plan *> (made);
  const unsigned depth = params->pixels / plan.down.stages.kept / plan.along.stages.kept;
  const unsigned planes = params->entries * depth;
  const Job job = { plan, *params, depth, planes,
    unsigned (img_div_up (planes, plan.wave) * params->coils),
    reinterpret_cast<const float2 *> (in), out };

  return img_zero (exec, plan.ring.counters, Ring::COUNTERS * sizeof (unsigned)) &&
      img_cuda_check (exec,
          img_launch_cooperatively (
              exec, sum_through_ring, exec->multiprocessors, 2 * HALF, shared_bytes (plan), job),
          WHAT);
}

} // namespace

const ImgCoilFusedTable img_coil_ring_cuda = { 2, create, run };
