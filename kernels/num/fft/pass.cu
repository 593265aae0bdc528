/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* An FFT pass on the GPU. A length that splits into two radices takes one trip through memory,
 * and so does any short one, as a convolution. The rest go to cuFFT, between two kernels that shift
 * and crop. */

#include "kernels/num/fft/chirp.cuh"
#include "kernels/num/fft/stages.cuh"
#include "kernels/num/overlap.cuh"

/* Two blocks of either size leave each thread the registers that it needs. */
constexpr unsigned LIGHT_THREADS = 384;
constexpr unsigned HEAVY_THREADS = 256;
constexpr unsigned ROW_THREADS = 160;
constexpr unsigned COPY_THREADS = 256;
/* Every card has this much, which holds eight of the longest columns. */
constexpr size_t HEAVY_SHARED_BYTES = 64 * 1024;

struct ImgFftPass {
  ImgFftPassParams params;
  ImgFftStages stages;
  bool starts_early;
  ImgFftChirp chirp; /* its side is 0 unless it does the work */

  ImgFftPlan *plan; /* NULL unless cuFFT does the work, in `scratch` */
  float2 *scratch;
  size_t along, across; /* sample m of line j is scratch[m * along + j * across] */
};

/* Few blocks of long columns fit on a multiprocessor, so memory idles while they compute. Threads
 * with no part in the first stage therefore ask the second cache for a later block's column. */
IMG_DEVICE void
prefetch_column (const ImgFftStages &stages, const float2 *in, size_t line, size_t inner)
{
  constexpr int SECTOR = 4; /* samples */
  int length = stages.first_radix * stages.second_radix;
  int spare = stages.first_radix - stages.second_radix;
  const float2 *top = in + line / inner * length * inner + line % inner;

  if (threadIdx.x % SECTOR == 0 && int (threadIdx.y) >= stages.second_radix)
    for (int m = threadIdx.y - stages.second_radix; m < length; m += spare)
      asm volatile("prefetch.global.L2 [%0];" ::"l"(top + m * inner));
}

/* Neighbouring threads read neighbouring samples: those of one row, or those of several columns. */
template <bool HEAVY>
static __global__ void
__launch_bounds__ (HEAVY ? HEAVY_THREADS : LIGHT_THREADS, 2)
    transform_lines (const ImgFftStages stages, const float2 *in, float2 *out, size_t lines,
        size_t inner, size_t resident_lines, const float *taper)
{
  extern __shared__ float2 exchange[];
  bool rows = inner == 1;
  unsigned own = rows ? threadIdx.y : threadIdx.x;
  size_t line = size_t{ blockIdx.x } * (rows ? blockDim.y : blockDim.x) + own;
  size_t outer = line / inner, offset = line % inner;
  LineFft fft (stages, rows ? threadIdx.x : threadIdx.y, exchange + own * stages.pitch);

  await_turn ();
  /* Rows come last. Another pass would be placed unevenly if it started now. */
  if (rows)
    admit_next ();
  if (HEAVY && !rows && line + resident_lines < lines)
    prefetch_column (stages, in, line + resident_lines, inner);
  if (line < lines)
    fft.first_stage<HEAVY> (
        in + outer * stages.first_radix * stages.second_radix * inner + offset, inner);
  __syncthreads ();
  if (line >= lines)
    return;

  out += (outer * stages.kept + fft.position (0)) * inner + offset;
  size_t stride = stages.first_radix * inner;
  fft.second_stage<SecondRadicesFor<HEAVY>> ([&] (auto &values, auto radix) {
    if (taper) {
#pragma unroll
      for (int k = 0; k < radix.value; k++)
        values[k] = __ldg (taper + umin (fft.position (k), stages.kept - 1)) * values[k];
    }
#pragma unroll
    for (int k = 0; k < radix.value; k++, out += stride) {
      if (fft.is_kept (k))
        *out = values[k];
    }
  });
}

/* Where cuFFT has element `index` of an array that holds `count` samples of each line, from sample
 * `first` on. */
static __device__ float2 &
in_scratch (const ImgFftPass &pass, size_t index, size_t first, size_t count)
{
  size_t inner = pass.params.inner, row = index / inner;
  size_t line = row / count * inner + index % inner;
  return pass
      .scratch[img_fft_wrap (&pass.params, first + row % count) * pass.along + line * pass.across];
}

static __global__ void
shift_in (const ImgFftPass pass, const float2 *in, size_t count)
{
  if (size_t index = thread_index (); index < count)
    in_scratch (pass, index, 0, pass.params.length) = in[index];
}

static __global__ void
shift_out (const ImgFftPass pass, float2 *out, size_t count, float scale)
{
  if (size_t index = thread_index (); index < count) {
    float2 value = in_scratch (pass, index, pass.params.first, pass.params.kept);
    if (pass.params.taper)
      scale *= pass.params.taper[index / pass.params.inner % pass.params.kept];
    out[index] = { value.x * scale, value.y * scale };
  }
}

static __global__ void
widen_samples (const float *in, float2 *out, size_t count)
{
  if (size_t index = thread_index (); index < count)
    out[index] = { in[index], 0 };
}

/* cuFFT has one batch axis, so the columns of all outer indices are laid side by side. */
static bool
plan_library (ImgExec *exec, ImgFftPass *pass)
{
  const ImgFftPassParams &params = pass->params;
  size_t lines = params.outer * params.inner;
  pass->along = params.inner == 1 ? 1 : lines;
  pass->across = params.inner == 1 ? params.length : 1;

  ImgFftLayout layout = { {}, pass->along, pass->across };
  ImgFftPlanParams plan = { 1, { params.length }, lines, layout, layout };
  pass->plan = img_fft_plan_create (exec, &plan);
  pass->scratch = static_cast<float2 *> (
      img_alloc (exec, lines, params.length * sizeof (float2), "the FFT's shifted copy"));
  return pass->plan && pass->scratch;
}

static bool
plan_stages (ImgExec *exec, ImgFftPass *pass)
{
  if (!img_fft_stages_init (exec, &pass->stages, &pass->params) ||
      !img_allow_shared (exec, transform_lines<true>, HEAVY_SHARED_BYTES, "planning the FFT"))
    return false;
  pass->starts_early = can_start_early (reinterpret_cast<const void *> (transform_lines<true>));
  return true;
}

static ImgFftPass *
create (ImgExec *exec, const ImgFftPassParams *params)
{
  auto *pass = img_alloc_host_as<ImgFftPass> (exec, "an FFT pass");
  if (!pass)
    return nullptr;
  pass->params = *params;
  bool made = img_fft_stages_fit (params->length) ? plan_stages (exec, pass)
      : img_fft_chirp_fits (params)               ? img_fft_chirp_init (exec, &pass->chirp, params)
                                                  : plan_library (exec, pass);
  return made ? pass : nullptr;
}

static bool
run_library (ImgExec *exec, const ImgFftPass *pass, const float2 *in, float2 *out, size_t lines)
{
  const ImgFftPassParams &params = pass->params;
  auto *scratch = reinterpret_cast<ImgComplex *> (pass->scratch);
  float scale = static_cast<float> (1 / sqrt (static_cast<double> (params.length)));

  size_t count = lines * params.length;
  shift_in<<<img_div_up (count, COPY_THREADS), COPY_THREADS, 0, img_stream (exec)>>> (
      *pass, in, count);
  if (!img_launched (exec, "the FFT") ||
      !img_fft_plan_run (exec, pass->plan, scratch, scratch, params.direction))
    return false;

  count = lines * params.kept;
  shift_out<<<img_div_up (count, COPY_THREADS), COPY_THREADS, 0, img_stream (exec)>>> (
      *pass, out, count, scale);
  return img_launched (exec, "the FFT");
}

static bool
run (ImgExec *exec, ImgFftPass *pass, const ImgComplex *in, ImgComplex *out, size_t outer)
{
  auto *from = reinterpret_cast<const float2 *> (in);
  auto *to = reinterpret_cast<float2 *> (out);
  size_t inner = pass->params.inner, lines = outer * inner;
  if (pass->plan)
    return run_library (exec, pass, from, to, lines);
  if (pass->chirp.side)
    return img_fft_chirp_run (exec, pass->chirp, from, to, lines, inner);

  const ImgFftStages &stages = pass->stages;
  unsigned column_threads = stages.heavy ? HEAVY_THREADS : LIGHT_THREADS;
  unsigned tile = img_fft_stages_lines (stages, inner == 1 ? ROW_THREADS : column_threads,
      stages.heavy ? HEAVY_SHARED_BYTES : PLAIN_SHARED_BYTES);
  dim3 block = inner == 1 ? dim3 (stages.first_radix, tile) : dim3 (tile, stages.first_radix);
  auto kernel = stages.heavy ? transform_lines<true> : transform_lines<false>;
  return img_cuda_check (exec,
      launch_early (exec, pass->starts_early, kernel, img_div_up (lines, tile), block,
          tile * stages.pitch * sizeof (float2), stages, from, to, lines, inner,
          size_t{ 2 } * exec->multiprocessors * tile, pass->params.taper),
      "the FFT");
}

static bool
widen (ImgExec *exec, const float *in, ImgComplex *out, size_t count)
{
  widen_samples<<<img_div_up (count, COPY_THREADS), COPY_THREADS, 0, img_stream (exec)>>> (
      in, reinterpret_cast<float2 *> (out), count);
  return img_launched (exec, "the FFT");
}

const ImgFftPassTable img_fft_pass_cuda = { create, run, widen };
