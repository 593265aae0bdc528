/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A team of threads transforms one row of coil after coil, and keeps the sums in its registers.
 * Neighbouring teams take the same row of different entries, which share their weights. When
 * there are too few rows to fill the GPU, several teams split the coils of one row. */

#include "kernels/mri/coil/fused.h"
#include "kernels/mri/coil/rowsum.cuh"
#include "kernels/num/overlap.cuh"

constexpr unsigned MAX_THREADS = 160;
/* For each multiprocessor: about as many as its registers hold. */
constexpr size_t THREADS_TO_FILL = 384;

struct RowTasks {
  size_t rows; /* of one image */
  unsigned split; /* how many teams share a row */
};

/* The registers have no room for the next row, so it waits in the second cache. */
IMG_DEVICE void
prefetch (const float2 *address)
{
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

template <bool HEAVY>
static __global__ void
__launch_bounds__ (MAX_THREADS, HEAVY ? 2 : 3) sum_rows (const ImgFftStages stages,
    const ImgCoilSumParams params, const RowTasks tasks, const float2 *in, void *out)
{
  extern __shared__ float2 exchange[];
  float2 *own = exchange + threadIdx.y * stages.pitch;
  LineFft fft (stages, threadIdx.x, own);

  int split = tasks.split, share = threadIdx.y % split;
  size_t task = size_t{ blockIdx.x } * (blockDim.y / split) + threadIdx.y / split;
  size_t entry = task % params.entries, row = task / params.entries;
  int length = stages.first_radix * stages.second_radix;
  int coils_left = row < tasks.rows ? static_cast<int> (params.coils) - share : 0;

  await_turn ();
  admit_next ();
  in += ((entry * params.coils + share) * tasks.rows + row) * length;
  const float2 *weights = reinterpret_cast<const float2 *> (params.weights.values);
  if (params.rule == IMG_COIL_WEIGHTED)
    weights += params.weights.starts[entry] + share * params.pixels + row * stages.kept;

  RowSums<SecondRadicesFor<HEAVY>> sums;
  for (int coil = 0; coil < static_cast<int> (params.coils); coil += split) {
    const float2 *next = in + split * tasks.rows * length;
    if (coil + split < coils_left)
      prefetch (next + threadIdx.x * stages.second_radix);
    if (coil < coils_left)
      fft.first_stage<HEAVY> (in, 1);
    __syncthreads ();
    if (coil < coils_left)
      sums.add (fft, params.rule, weights, stages.kept);
    __syncthreads ();
    in = next;
    weights += split * params.pixels;
  }

  sums.for_each (fft, [&] (int x, float2 sum) { own[x] = sum; });
  __syncthreads ();
  if (row >= tasks.rows)
    return;

  const float2 *shares = own - share * stages.pitch;
  for (int x = share * blockDim.x + threadIdx.x; x < stages.kept; x += split * blockDim.x) {
    float2 sum = shares[x];
    for (int other = 1; other < split; other++)
      sum = sum + shares[other * stages.pitch + x];
    store_pixel (params.rule, 1, sum, out, entry * params.pixels + row * stages.kept + x);
  }
}

static bool
create (ImgExec *exec, const ImgFftPassParams *pass, size_t coils, void **plan)
{
  if (!img_fft_stages_fit (pass->length))
    return true;
  *plan = img_alloc_host (exec, 1, sizeof (ImgFftStages), "an FFT pass");
  return *plan && img_fft_stages_init (exec, static_cast<ImgFftStages *> (*plan), pass);
}

static bool
run (ImgExec *exec, const void *plan, const ImgCoilSumParams *params, const ImgComplex *in,
    void *out)
{
  const ImgFftStages &stages = *static_cast<const ImgFftStages *> (plan);
  unsigned most_teams = img_fft_stages_lines (stages, MAX_THREADS);
  RowTasks tasks = { params->pixels / stages.kept, 1 };
  size_t count = params->entries * tasks.rows;
  while (count * tasks.split * stages.first_radix < THREADS_TO_FILL * exec->multiprocessors &&
      2 * tasks.split <= img_min_size (most_teams, params->coils))
    tasks.split *= 2;

  /* Small blocks wait least at their barriers, as long as their warps are full. */
  unsigned teams = tasks.split;
  while (teams < most_teams && teams * stages.first_radix % WARP != 0)
    teams *= 2;

  auto kernel = stages.heavy ? sum_rows<true> : sum_rows<false>;
  chained (exec, kernel, img_div_up (count * tasks.split, teams), dim3 (stages.first_radix, teams),
      teams * stages.pitch * sizeof (float2)) (
      stages, *params, tasks, reinterpret_cast<const float2 *> (in), out);
  return img_launched (exec, "the coil sum");
}

const ImgCoilFusedTable img_coil_rows_cuda = { 1, create, run };
