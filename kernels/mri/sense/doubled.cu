/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The normal operator on the GPU for non-Cartesian data, whose grid is twice the image's size.
 *
 * Half of each line is padding. So its even frequencies are the FFT of the other half alone, and
 * its odd ones are the same after a phase ramp of half a turn. Two neighbouring threads take the
 * two parities through the stages of that shorter FFT, and add their results on the way back. As in
 * sweeps.cu, the way back works on conjugates. */

#include "kernels/mri/sense/normal.cuh"
#include "kernels/num/fft/stages.cuh"

constexpr unsigned THREADS = 256;
constexpr unsigned BANKS = 16; /* of shared memory, in samples */

/* A pass doubles an axis, or halves it again. Along x one pass does both, and applies the gains. */
enum Way { OUT, THERE_AND_BACK, BACK };

struct DoubledAxis {
  int first_radix, second_radix, pitch; /* for the image's length, as in ImgFftStages */
  unsigned tile; /* the lines of a block */
  const float2 *factors; /* [A][FACTOR_PITCH][parity] */
};

struct SenseDoubled {
  DoubledAxis axes[IMG_SENSE_AXES];
};

/* One coil's arrays are [lines / inner][length or twice that][inner]. */
struct DoubledPass {
  DoubledAxis axis;
  unsigned lines, inner;
  const float2 *in; /* NULL for the image times the maps */
  float2 *out; /* NULL for the sums, by way of the maps */
};

__host__ __device__ static unsigned
parity_pitch (const DoubledAxis &axis)
{
  return img_round_up (axis.tile * axis.pitch, BANKS) + BANKS / 2;
}

/* The part of the ramp that the table of factors does not hold. */
template <int A>
IMG_DEVICE void
apply_ramp (float2 (&values)[A], bool is_odd)
{
  constexpr Roots<2 * A> roots;

  if (is_odd) {
#pragma unroll
    for (int a = 1; a < A; a++)
      values[a] = values[a] * float2{ roots.re[a], roots.im[a] };
  }
}

/* The grid counts tiles of lines, coils and entries, and a block's x is the parity. */
template <Way WAY>
static __global__ void
__launch_bounds__ (THREADS, 4)
    pass_lines (const __grid_constant__ SenseOperands operands, const DoubledPass pass)
{
  await_turn ();
  extern __shared__ float2 exchanges[];
  if (!operands.active[blockIdx.z])
    return;

  constexpr bool ROWS = WAY == THERE_AND_BACK;
  const int first = pass.axis.first_radix, second = pass.axis.second_radix;
  const int parity = threadIdx.x, thread = ROWS ? threadIdx.y : threadIdx.z;
  const unsigned own = ROWS ? threadIdx.z : threadIdx.y, line = blockIdx.x * pass.axis.tile + own;
  const unsigned inner = ROWS ? 1 : pass.inner, length = first * second;
  const bool in_kspace = line < pass.lines, in_image = in_kspace && thread < second;
  /* Where the thread's first sample lies within a coil, on either side of the transform. */
  const unsigned pixel = (line / inner * length + thread) * inner + line % inner;
  const unsigned sample = (2 * (line / inner * length + thread) + parity) * inner + line % inner;
  const unsigned pixel_step = second * inner, sample_step = 2 * first * inner;
  const size_t pixels = size_t{ pass.lines } * length;
  const size_t coil = size_t{ blockIdx.z } * operands.coils + blockIdx.y;

  const ImgSenseEntry &entry = operands.entries[blockIdx.z];
  const float2 *weights =
      reinterpret_cast<const float2 *> (entry.weights) + blockIdx.y * pixels + pixel;
  const float2 *factors = pass.axis.factors + 2 * thread + parity;
  float2 *exchange = exchanges + parity * parity_pitch (pass.axis) + own * pass.axis.pitch;
  float2 *row = exchange + thread * (first | 1);

  if (WAY != BACK && in_image) {
    const bool is_first = WAY == OUT && !pass.in;
    const float2 *from =
        (is_first ? operands.in + blockIdx.z * pixels : pass.in + coil * pixels) + pixel;

    with_radix (LightRadices (), first, [&] (auto radix) {
      float2 values[radix.value];
#pragma unroll
      for (int a = 0; a < radix.value; a++)
        values[a] = from[a * pixel_step];
      if (is_first) {
#pragma unroll
        for (int a = 0; a < radix.value; a++)
          values[a] = values[a] * conjugate (__ldg (weights + a * pixel_step));
      }
      apply_ramp (values, parity);
      dft (values);
#pragma unroll
      for (int j = 0; j < radix.value; j++)
        row[j] = values[j] * __ldg (factors + 2 * j * FACTOR_PITCH);
    });
  }
  if (WAY != BACK)
    __syncthreads ();

  if (in_kspace) {
    with_radix (SecondRadicesFor<false> (), second, [&] (auto radix) {
      float2 values[radix.value];
#pragma unroll
      for (int b = 0; b < radix.value; b++) {
        values[b] = WAY == BACK
            ? conjugate (__ldg (pass.in + 2 * coil * pixels + sample + b * sample_step))
            : exchange[b * (first | 1) + thread];
      }
      dft (values);
      if (WAY == THERE_AND_BACK) {
#pragma unroll
        for (int k = 0; k < radix.value; k++)
          values[k] = __ldg (entry.gains + sample + k * sample_step) * conjugate (values[k]);
        dft (values);
      }
#pragma unroll
      for (int k = 0; k < radix.value; k++) {
        if (WAY == OUT)
          pass.out[2 * coil * pixels + sample + k * sample_step] = values[k];
        else
          exchange[k * (first | 1) + thread] = values[k];
      }
    });
  }
  if (WAY == OUT)
    return;
  __syncthreads ();

  const unsigned lanes = __ballot_sync (ALL_LANES, in_image);
  if (!in_image)
    return;
  const bool is_last = WAY == BACK && !pass.out;
  float2 *to = (is_last ? operands.sums : pass.out) + coil * pixels + pixel;

  with_radix (LightRadices (), first, [&] (auto radix) {
    float2 values[radix.value];
#pragma unroll
    for (int j = 0; j < radix.value; j++)
      values[j] = row[j] * __ldg (factors + 2 * j * FACTOR_PITCH);
    dft (values);
    apply_ramp (values, parity);
    /* Of each two pixels, the even thread finishes the first, and the odd thread the second. */
#pragma unroll
    for (int a = 0; a < radix.value; a += 2) {
      const float2 even = values[a], odd = values[a + 1 < radix.value ? a + 1 : a];
      const float2 given = parity ? even : odd;
      const float2 sum = conjugate ((parity ? odd : even) +
          float2{ __shfl_xor_sync (lanes, given.x, 1), __shfl_xor_sync (lanes, given.y, 1) });
      const unsigned place = (a + parity) * pixel_step;

      values[a] = is_last && a + parity < radix.value ? sum * __ldg (weights + place) : sum;
    }
#pragma unroll
    for (int a = 0; a < radix.value; a += 2) {
      if (a + parity < radix.value)
        to[(a + parity) * pixel_step] = values[a];
    }
  });
}

/* The most even split into light radices. 0 if there is none. */
static int
choose_second_radix (size_t length)
{
  size_t best = 0;

  for (size_t second = 1; second * second <= length; second++) {
    if (length % second == 0 && is_among (SecondRadicesFor<false> (), second) &&
        is_among (LightRadices (), length / second))
      best = second;
  }
  return static_cast<int> (best);
}

bool
img_sense_doubled_fits (const ImgSenseGrid &grid)
{
  bool fits = grid.axes[1].length > 1;

  for (const ImgSenseAxis &axis : grid.axes)
    fits &=
        axis.length == 1 || (axis.length == 2 * axis.mapped && choose_second_radix (axis.mapped));
  return fits;
}

static bool
plan_axis (ImgExec *exec, size_t length, DoubledAxis *axis)
{
  float2 factors[MAX_FIRST_RADIX][FACTOR_PITCH][2] = {};
  const double scale = 1 / sqrt (2.0 * length);

  axis->second_radix = choose_second_radix (length);
  axis->first_radix = static_cast<int> (length) / axis->second_radix;
  axis->pitch = img_fft_stages_pitch (axis->first_radix, axis->second_radix);
  axis->tile = 1;
  while (4 * axis->tile * axis->first_radix <= THREADS && axis->tile < WARP)
    axis->tile *= 2;

  for (int j = 0; j < axis->first_radix; j++) {
    for (int b = 0; b < axis->second_radix; b++) {
      for (int parity = 0; parity < 2; parity++) {
        const double angle = -IMG_PI * b * (2 * j + parity) / length;
        factors[j][b][parity] = { static_cast<float> (scale * cos (angle)),
          static_cast<float> (scale * sin (angle)) };
      }
    }
  }
  axis->factors = static_cast<const float2 *> (
      img_alloc_copy (exec, factors, axis->first_radix, sizeof factors[0], "the FFT's factors"));
  return axis->factors != nullptr;
}

SenseDoubled *
img_sense_doubled_create (ImgExec *exec, SenseOperands *operands)
{
  auto *plan = img_alloc_host_as<SenseDoubled> (exec, "a SENSE plan");

  for (int axis = 0; plan && axis < IMG_SENSE_AXES; axis++) {
    if (!plan_axis (exec, operands->grid.axes[axis].mapped, plan->axes + axis))
      return nullptr;
  }
  operands->shares = operands->coils;
  return plan;
}

/* `pixels` counts one coil's values on the side of the pass where the axis is not doubled. */
template <Way WAY>
static bool
add_pass (ImgQueue *queue, const SenseOperands &operands, const DoubledAxis &axis, size_t pixels,
    size_t inner, const float2 *in, float2 *out)
{
  const unsigned lines = pixels / (axis.first_radix * axis.second_radix);
  const dim3 threads = WAY == THERE_AND_BACK ? dim3 (2, axis.first_radix, axis.tile)
                                             : dim3 (2, axis.tile, axis.first_radix);

  return img_enqueue (queue, pass_lines<WAY>,
      dim3 (img_div_up (lines, axis.tile), operands.coils, operands.group), threads,
      2 * parity_pitch (axis) * sizeof (float2), operands,
      DoubledPass{ axis, lines, static_cast<unsigned> (inner), in, out });
}

/* The coil images' memory holds the arrays with y doubled, and in 3D also those with only z. */
bool
img_sense_doubled_add (ImgQueue *queue, const SenseDoubled *plan, const SenseOperands &operands)
{
  const ImgSenseGrid &grid = operands.grid;
  const bool is_volume = grid.axes[0].length > 1;
  const size_t deep = is_volume ? 2 * grid.pixels : grid.pixels, width = grid.axes[2].mapped;
  const size_t plane = grid.axes[1].mapped * width;
  float2 *tall = operands.coil_images;
  float2 *between =
      is_volume ? tall + size_t{ operands.group } * operands.coils * 2 * deep : nullptr;

  return (!is_volume ||
             add_pass<OUT> (
                 queue, operands, plan->axes[0], grid.pixels, plane, nullptr, between)) &&
      add_pass<OUT> (queue, operands, plan->axes[1], deep, width, between, tall) &&
      add_pass<THERE_AND_BACK> (queue, operands, plan->axes[2], 2 * deep, 1, tall, tall) &&
      add_pass<BACK> (queue, operands, plan->axes[1], deep, width, tall, between) &&
      (!is_volume ||
          add_pass<BACK> (queue, operands, plan->axes[0], grid.pixels, plane, between, nullptr));
}
