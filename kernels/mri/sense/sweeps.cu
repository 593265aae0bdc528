/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The sweeps of the normal operator on the GPU. A team of threads takes one line of coil after
 * coil through the two stages of the FFT, and back through the same stages in reverse order. The
 * spectrum is masked in the registers where it appears, and each pixel returns to the thread that
 * loaded it, which keeps its sum. The way back works on conjugates, so all DFTs run forwards. */

#include "kernels/mri/coil/rules.cuh"
#include "kernels/mri/sense/normal.cuh"
#include "kernels/num/fft/opaque.cuh"
#include "kernels/num/fft/stages.cuh"

#include <algorithm>

/* Two light blocks, or one heavy one, leave each thread the registers that it needs. */
constexpr unsigned LIGHT_THREADS = 192;
constexpr unsigned HEAVY_THREADS = 256;
constexpr unsigned BANKS = 16; /* of shared memory, in samples */
/* For each multiprocessor. Dividing the coils among more threads than the first number costs more
 * in partial sums than it gains, unless each still has several: then it shortens the last wave. */
constexpr size_t THREADS_TO_FILL = 240;
constexpr size_t THREADS_TO_BALANCE = 1400;
constexpr size_t SEVERAL_COILS = 5;
constexpr int MAX_LIGHT_RADIX = 20;
/* With many shares, their sums take long to store and to read. If a team is half a warp, a block
 * then has two teams for each of its lines, which take different coils and leave one sum. */
constexpr int PAIRED_RADIX = WARP / 2;
constexpr unsigned PAIRED_LINES = 8, MANY_SHARES = 6;

/* What a kernel is built for: any light or heavy length, or else one common length. That one needs
 * fewer registers, so more blocks hide each other's waits. */
template <bool HEAVY> struct AnyLength {
  using First = FirstRadices<HEAVY>;
  using Second = SecondRadicesFor<HEAVY>;
  static constexpr int A = 0, B = 0, MOST = HEAVY ? MAX_FIRST_RADIX : MAX_LIGHT_RADIX;
  static constexpr unsigned THREADS = HEAVY ? HEAVY_THREADS : LIGHT_THREADS, BLOCKS = HEAVY ? 1 : 2;
};

template <int FIRST, int SECOND, unsigned RESIDENT> struct OneLength {
  using First = Radices<FIRST>;
  using Second = Radices<SECOND>;
  static constexpr int A = FIRST, B = SECOND, MOST = FIRST;
  static constexpr unsigned TEAMS = FIRST == PAIRED_RADIX ? 2 : 1;
  static constexpr unsigned THREADS = TEAMS * 8 * FIRST, BLOCKS = RESIDENT / TEAMS;
};

struct SenseSweeps {
  ImgFftStages stages[IMG_SENSE_AXES];
  bool paired;
};

/* Visits every `radix`th sample of a line in global memory, from sample `first` on. No sample is
 * read after it was written in the same kernel. */
template <typename Sample> class Walk
{
public:
  __device__ Walk (Sample *line, int first, int radix, unsigned step)
      : next (line + first * opaque (step)), stride (radix * opaque (step))
  {
  }

  __device__ auto read (bool exists)
  {
    auto value = exists ? __ldg (next) : std::remove_const_t<Sample>{};
    next += stride;
    return value;
  }

  __device__ void write (bool exists, float2 value)
  {
    if (exists)
      *next = value;
    next += stride;
  }

private:
  Sample *next;
  unsigned stride;
};

/* One thread's share of a line of A B samples: samples a B + thread in image space, if thread < B,
 * and thread + A k in k-space. 32 bits suffice within a coil, as the lengths are short. */
template <typename Length> struct LineShare {
  using Sums = float2[Length::MOST];

  const ImgFftStages &stages;
  float2 *exchange;
  int thread;
  int pixels; /* how many of its samples in image space are mapped */
  unsigned sample_step, pixel_step;
  unsigned first_coil, coil_step;
  int partner; /* the bit in which its lane differs from the other team's; 0 if there is none */

  /* All the warp's threads call this. Returns whether the sums are this team's to store. */
  __device__ __forceinline__ bool add_partner (Sums &sums) const
  {
    if (Length::A == PAIRED_RADIX && partner != 0) {
#pragma unroll
      for (float2 &sum : sums) {
        sum.x += __shfl_xor_sync (ALL_LANES, sum.x, partner);
        sum.y += __shfl_xor_sync (ALL_LANES, sum.y, partner);
      }
      return first_coil % 2 == 0;
    }
    return true;
  }

  __device__ float2 factor (int j) const
  {
    return __ldg (stages.factors + thread + j * FACTOR_PITCH);
  }

  /* Bit k says whether its sample k in k-space was acquired. */
  __device__ unsigned read_pattern (const uint8_t *pattern) const
  {
    unsigned acquired = 0;
#pragma unroll
    for (int k = 0; k < MAX_SECOND_RADIX; k++) {
      if (k < stages.second_radix)
        acquired |= pattern[(thread + k * stages.first_radix) * sample_step] << k;
    }
    return acquired;
  }

  /* The line is `image` times the conjugate of `line`, or with no image `line` itself. */
  __device__ __forceinline__ void enter (const float2 *line, const float2 *image) const
  {
    Walk from (line, thread, stages.second_radix, image ? pixel_step : sample_step);
    Walk pixel (image, thread, stages.second_radix, pixel_step);
    int count = opaque (pixels);

    with_radix (typename Length::First (), stages.first_radix, [&] (auto radix) {
      float2 values[radix.value];
#pragma unroll
      for (int a = 0; a < radix.value; a++)
        values[a] = from.read (a < count);
      if (image) {
#pragma unroll
        for (int a = 0; a < radix.value; a++)
          values[a] = conjugate (values[a]) * pixel.read (a < count);
      }
      dft (values);
#pragma unroll
      for (int j = 0; j < radix.value; j++)
        values[j] = values[j] * factor (j);
#pragma unroll
      for (int j = 0; j < radix.value; j++)
        exchange[thread * (radix.value | 1) + j] = values[j];
    });
  }

  /* The part in k-space. A sweep that only goes one way ends or starts at `line`. */
  __device__ __forceinline__ void turn (
      const ImgSenseSweep &sweep, float2 *line, unsigned acquired, const float *gains) const
  {
    Walk sample (line, thread, stages.first_radix, sample_step);
    int row_pitch = Length::A != 0 ? Length::A | 1 : opaque (stages.first_radix | 1);
    acquired = opaque (acquired);

    with_radix (typename Length::Second (), stages.second_radix, [&] (auto radix) {
      float2 values[radix.value];
      if (sweep.forward) {
#pragma unroll
        for (int b = 0; b < radix.value; b++)
          values[b] = exchange[b * row_pitch + thread];
        dft (values);
      } else {
#pragma unroll
        for (float2 &value : values)
          value = sample.read (true);
      }

      if (sweep.inverse) {
        if (gains) {
          Walk gain (gains, thread, stages.first_radix, sample_step);
#pragma unroll
          for (float2 &value : values)
            value = gain.read (true) * value;
        }
#pragma unroll
        for (int k = 0; k < radix.value; k++)
          values[k] = acquired >> k & 1 ? conjugate (values[k]) : float2{};
        dft (values);
#pragma unroll
        for (int b = 0; b < radix.value; b++)
          exchange[b * row_pitch + thread] = values[b];
      } else {
#pragma unroll
        for (float2 value : values)
          sample.write (true, value);
      }
    });
  }

  /* Adds the result times `weights` to the sums, or with no weights stores it in `line`. */
  __device__ __forceinline__ void leave (float2 *line, const float2 *weights, Sums &sums) const
  {
    Walk weight (weights, thread, stages.second_radix, pixel_step);
    Walk to (line, thread, stages.second_radix, sample_step);
    int count = opaque (pixels);

    with_radix (typename Length::First (), stages.first_radix, [&] (auto radix) {
      static_assert (radix.value * sizeof (float2) <= sizeof (Sums));
      float2 values[radix.value];
#pragma unroll
      for (int j = 0; j < radix.value; j++)
        values[j] = exchange[thread * (radix.value | 1) + j] * factor (j);
      dft (values);
      if (weights) {
#pragma unroll
        for (int a = 0; a < radix.value; a++)
          sums[a] =
              add_coil<IMG_COIL_WEIGHTED> (sums[a], conjugate (values[a]), weight.read (a < count));
      } else {
#pragma unroll
        for (int a = 0; a < radix.value; a++)
          to.write (a < count, conjugate (values[a]));
      }
    });
  }

  /* The only sweep of most 2D scans, for one length that is mapped throughout. A coil's weights
   * stay in registers, and the first coil's arrive while the kernel ahead is still running. */
  __device__ __forceinline__ void sweep_alone (const SenseOperands &operands, const float2 *image,
      const float2 *maps, float2 *out, unsigned acquired, bool in_kspace) const
  {
    constexpr int A = Length::A, B = Length::B;
    __shared__ float2 factors[A][B];
    const bool in_image = in_kspace && thread < B;
    const unsigned step = B * pixel_step * sizeof (float2);
    float2 *row = exchange + thread * (A | 1), weights[A], values[A], sums[A] = {};
    const auto load = [&] (float2 (&to)[A], const float2 *from) {
      from += thread * pixel_step;
#pragma unroll
      for (int a = 0; a < A; a++, from = stepped (from, step, 1))
        to[a] = __ldca (from);
    };

    for (int i = threadIdx.y * blockDim.x + threadIdx.x; i < A * B; i += blockDim.x * blockDim.y)
      factors[i / B][i % B] = stages.factors[i / B * FACTOR_PITCH + i % B];
    if (in_image)
      load (weights, maps + first_coil * operands.grid.pixels);
    __syncthreads ();
    await_turn ();
    admit_next ();

    const bool active = operands.active[blockIdx.z];
    for (unsigned coil = first_coil; coil < operands.coils;) {
      if (in_image) {
        load (values, image);
#pragma unroll
        for (int a = 0; a < A; a++)
          values[a] = conjugate (weights[a]) * values[a];
        dft (values);
#pragma unroll
        for (int j = 0; j < A; j++)
          row[j] = values[j] * factors[j][thread];
      }
      __syncthreads ();
      if (!active)
        return;
      if (in_kspace)
        turn ({ true, true }, nullptr, acquired, nullptr);
      __syncthreads ();
      coil += coil_step;
      if (in_image) {
#pragma unroll
        for (int j = 0; j < A; j++)
          values[j] = row[j] * factors[j][thread];
        dft (values);
#pragma unroll
        for (int a = 0; a < A; a++)
          sums[a] = add_coil<IMG_COIL_WEIGHTED> (sums[a], conjugate (values[a]), weights[a]);
        if (coil < operands.coils)
          load (weights, maps + coil * operands.grid.pixels);
      }
    }
    if (!add_partner (sums) || !in_image)
      return;
    out += thread * pixel_step;
#pragma unroll
    for (int a = 0; a < A; a++, out = stepped (out, step, 1))
      __stcg (out, sums[a]);
  }

  __device__ __forceinline__ void store (float2 *image, const Sums &sums) const
  {
    Walk to (image, thread, stages.second_radix, pixel_step);
#pragma unroll
    for (int a = 0; a < static_cast<int> (sizeof sums / sizeof *sums); a++)
      to.write (a < pixels, sums[a]);
  }
};

/* The grid counts tiles of lines, shares of the coils, and entries. Neighbouring threads take
 * neighbouring samples: those of one row, or those of several columns. */
template <typename Length>
static __global__ void
__launch_bounds__ (Length::THREADS, Length::BLOCKS)
    sweep_lines (const __grid_constant__ SenseOperands operands, ImgFftStages stages, int axis,
        bool back, bool paired)
{
  extern __shared__ float2 exchange[];
  const ImgSenseGrid &grid = operands.grid;
  const ImgSenseEntry &entry = operands.entries[blockIdx.z];
  ImgSenseSweep sweep = img_sense_sweep (&grid, img_sense_swept_axes (entry.varying), axis, back);
  /* An idle sweep keeps one block, so that it does not end before the kernel ahead of it. */
  if (!(sweep.forward || sweep.inverse)) {
    admit_next ();
    if (blockIdx.x == 0 && blockIdx.y == 0)
      await_turn ();
    return;
  }

  if constexpr (Length::A != 0)
    stages.first_radix = Length::A, stages.second_radix = Length::B;
  bool rows = axis == IMG_SENSE_AXES - 1;
  unsigned own = rows ? threadIdx.y : threadIdx.x;
  unsigned line = blockIdx.x * (rows ? blockDim.y : blockDim.x) + own, width = sweep.fast.count;
  unsigned first_coil = blockIdx.y;
  paired &= Length::A == PAIRED_RADIX;
  if (paired) {
    line = blockIdx.x * PAIRED_LINES + (rows ? own / 2 : own % PAIRED_LINES);
    first_coil = 2 * blockIdx.y + (rows ? own % 2 : own / PAIRED_LINES);
  }
  unsigned slow = line / width, fast = line % width;
  unsigned sample = slow * sweep.slow.sample_step + fast * sweep.fast.sample_step;
  unsigned pixel = slow * sweep.slow.pixel_step + fast * sweep.fast.pixel_step;

  int thread = rows ? threadIdx.x : threadIdx.y, mapped = grid.axes[axis].mapped;
  bool in_kspace = slow < sweep.slow.count, in_image = in_kspace && thread < stages.second_radix;
  LineShare<Length> share = { stages, exchange + own * stages.pitch, thread,
    (mapped - thread + stages.second_radix - 1) / stages.second_radix,
    static_cast<unsigned> (grid.sample_steps[axis]), static_cast<unsigned> (grid.pixel_steps[axis]),
    first_coil, operands.shares << paired, paired * (rows ? PAIRED_RADIX : int{ PAIRED_LINES }) };

  unsigned acquired = in_kspace && sweep.forward && sweep.inverse && operands.patterns
      ? share.read_pattern (operands.patterns + blockIdx.z * grid.samples + sample)
      : ~0U;
  const float2 *image = sweep.outermost ? operands.in + blockIdx.z * grid.pixels + pixel : nullptr;
  const auto *maps = reinterpret_cast<const float2 *> (entry.weights);
  const float *gains = !operands.patterns && sweep.forward ? entry.gains + sample : nullptr;
  float2 *out = operands.sums + (blockIdx.z * operands.shares + blockIdx.y) * grid.pixels + pixel;

  if constexpr (Length::A != 0 && Length::A <= MAX_LIGHT_RADIX) {
    if (image && sweep.forward && sweep.inverse && !gains && mapped == Length::A * Length::B)
      return share.sweep_alone (operands, image, maps + pixel, out, acquired, in_kspace);
  }

  typename LineShare<Length>::Sums sums = {};

  await_turn ();
  if (!operands.active[blockIdx.z])
    return;
  for (unsigned coil = first_coil; coil < operands.coils; coil += share.coil_step) {
    const float2 *weights = image ? maps + coil * grid.pixels + pixel : nullptr;
    float2 *samples = operands.coil_images +
        (size_t{ blockIdx.z } * operands.coils + coil) * grid.samples + sample;

    if (in_image && sweep.forward)
      share.enter (image ? weights : samples, image);
    __syncthreads ();
    if (in_kspace)
      share.turn (sweep, samples, acquired, gains);
    __syncthreads ();
    if (in_image && sweep.inverse)
      share.leave (samples, weights, sums);
  }
  if (sweep.inverse && sweep.outermost && share.add_partner (sums) && in_image)
    share.store (out, sums);
}

template <typename... Lengths>
static auto
choose_among (const ImgFftStages &stages)
{
  auto kernel = stages.heavy ? sweep_lines<AnyLength<true>> : sweep_lines<AnyLength<false>>;

  ((kernel = stages.first_radix == Lengths::A && stages.second_radix == Lengths::B
           ? sweep_lines<Lengths>
           : kernel),
      ...);
  return kernel;
}

static auto
choose_kernel (const ImgFftStages &stages)
{
  return choose_among<OneLength<16, 12, 4>, OneLength<16, 16, 4>, OneLength<20, 16, 2>,
      OneLength<24, 16, 2>, OneLength<32, 16, 1>> (stages);
}

static bool
can_pair (const ImgFftStages &stages)
{
  return stages.first_radix == 1 ||
      (stages.first_radix == PAIRED_RADIX &&
          choose_kernel (stages) != sweep_lines<AnyLength<false>>);
}

bool
img_sense_sweeps_fit (const ImgSenseGrid &grid)
{
  return std::all_of (grid.axes, grid.axes + IMG_SENSE_AXES,
      [] (const ImgSenseAxis &axis) { return img_fft_stages_fit (axis.length); });
}

SenseSweeps *
img_sense_sweeps_create (ImgExec *exec, SenseOperands *operands)
{
  auto *sweeps = img_alloc_host_as<SenseSweeps> (exec, "a SENSE plan");
  if (!sweeps)
    return nullptr;

  int most_pixels = 1; /* that a thread takes of one coil */
  for (int axis = 0; axis < IMG_SENSE_AXES; axis++) {
    size_t length = operands->grid.axes[axis].length;
    ImgFftPassParams plain = { 1, length, 1, 0, 0, length, IMG_FFT_FORWARD };
    if (!img_fft_stages_init (exec, &sweeps->stages[axis], &plain))
      return nullptr;
    most_pixels = std::max (most_pixels, sweeps->stages[axis].second_radix);
  }

  size_t threads = img_div_up (operands->group * operands->grid.pixels, most_pixels);
  size_t to_fill = img_div_up (THREADS_TO_FILL * exec->multiprocessors, threads);
  size_t to_balance = img_div_up (THREADS_TO_BALANCE * exec->multiprocessors, threads);
  size_t wanted = std::max (to_fill, std::min (to_balance, operands->coils / SEVERAL_COILS));
  sweeps->paired = wanted >= MANY_SHARES && operands->coils % 2 == 0 && most_pixels > 1 &&
      std::all_of (sweeps->stages, sweeps->stages + IMG_SENSE_AXES, can_pair);
  size_t turns = operands->coils >> sweeps->paired;
  operands->shares = img_div_up (turns, img_div_up (operands->coils, wanted));
  return sweeps;
}

static bool
add_sweep (
    ImgQueue *queue, const SenseSweeps *sweeps, const SenseOperands &operands, int axis, bool back)
{
  ImgFftStages stages = sweeps->stages[axis];
  bool rows = axis == IMG_SENSE_AXES - 1;
  if (rows ? back : operands.grid.axes[axis].length == 1)
    return true;

  ImgSenseSweep largest = img_sense_sweep (&operands.grid, ~0U, axis, back);
  unsigned tile = sweeps->paired
      ? 2 * PAIRED_LINES
      : img_fft_stages_lines (stages, stages.heavy ? HEAVY_THREADS : LIGHT_THREADS);
  /* Two threads of each of eight columns reach the exchange together, and need a bank each. */
  if (!rows && 2 * tile == BANKS)
    stages.pitch = img_round_up (stages.pitch - 2, BANKS) + 2;
  dim3 blocks (img_div_up (largest.slow.count * largest.fast.count, tile >> sweeps->paired),
      operands.shares, operands.group);
  return img_enqueue (queue, choose_kernel (stages), blocks,
      rows ? dim3 (stages.first_radix, tile) : dim3 (tile, stages.first_radix),
      tile * stages.pitch * sizeof (float2), operands, stages, axis, back, sweeps->paired);
}

bool
img_sense_sweeps_add (ImgQueue *queue, const SenseSweeps *sweeps, const SenseOperands &operands)
{
  bool added = true;
  for (int axis = 0; axis < IMG_SENSE_AXES; axis++)
    added = added && add_sweep (queue, sweeps, operands, axis, false);
  for (int axis = IMG_SENSE_AXES - 1; axis >= 0; axis--)
    added = added && add_sweep (queue, sweeps, operands, axis, true);
  return added;
}
