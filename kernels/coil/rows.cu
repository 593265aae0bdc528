/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A team of threads transforms one row of coil after coil, and keeps the sums in its registers.
 * The teams of a block take the same row of different entries, which share their weights. When
 * there are too few rows to fill the GPU, several teams split the coils of one row. */

#include "kernels/coil/rows.h"
#include "kernels/coil/rules.cuh"
#include "kernels/fft/stages.cuh"

constexpr unsigned THREADS = 160;
constexpr unsigned BLOCKS_PER_MULTIPROCESSOR = 3;
constexpr size_t BLOCKS_TO_FILL = 12; /* for each multiprocessor */

struct ImgCoilRows {
  ImgFftStages stages;
};

struct RowTasks {
  size_t rows; /* of one image */
  unsigned split; /* how many teams share a row */
};

template <ImgCoilRule RULE>
static __global__ void
__launch_bounds__ (THREADS, BLOCKS_PER_MULTIPROCESSOR) sum_rows (const ImgFftStages stages,
    const ImgCoilSumParams params, const RowTasks tasks, const float2 *in, void *out)
{
  extern __shared__ float2 exchange[];
  float2 *own = exchange + threadIdx.y * stages.pitch;
  LineFft fft (stages, threadIdx.x, own);

  unsigned share = threadIdx.y % tasks.split;
  size_t task = (size_t{ blockIdx.x } * blockDim.y + threadIdx.y) / tasks.split;
  size_t entry = task % params.entries, row = task / params.entries;
  int length = stages.first_radix * stages.second_radix;
  int coils = row < tasks.rows ? static_cast<int> (params.coils) : 0;

  in += ((entry * params.coils + share) * tasks.rows + row) * length;
  const float2 *weights = nullptr;
  if constexpr (RULE == IMG_COIL_WEIGHTED)
    weights = reinterpret_cast<const float2 *> (params.weights.values) +
        params.weights.starts[entry] + share * params.pixels + row * stages.kept;

  float2 sums[MAX_SECOND_RADIX] = {};
  for (int first = 0; first < static_cast<int> (params.coils); first += tasks.split) {
    bool busy = first + static_cast<int> (share) < coils;
    if (busy)
      fft.first_stage (in, 1);
    __syncthreads ();
    if (busy) {
      fft.second_stage ([&] (auto &values, auto radix) {
#pragma unroll
        for (int k = 0; k < radix.value; k++) {
          float2 weight = {};
          /* A sum that is cropped away may take any weight, which saves a branch. */
          if constexpr (RULE == IMG_COIL_WEIGHTED)
            weight = __ldg (weights + umin (fft.position (k), stages.kept - 1));
          sums[k] = add_coil<RULE> (sums[k], values[k], weight);
        }
      });
    }
    __syncthreads ();
    in += tasks.split * tasks.rows * length;
    weights += tasks.split * params.pixels;
  }

#pragma unroll
  for (int k = 0; k < MAX_SECOND_RADIX; k++) {
    if (fft.is_kept (k))
      own[fft.position (k)] = sums[k];
  }
  __syncthreads ();
  if (row >= tasks.rows)
    return;

  const float2 *shares = own - share * stages.pitch;
  for (int x = share * blockDim.x + threadIdx.x; x < stages.kept; x += tasks.split * blockDim.x) {
    float2 sum = shares[x];
    for (unsigned other = 1; other < tasks.split; other++)
      sum = sum + shares[other * stages.pitch + x];
    store_pixel (RULE, 1, sum, out, entry * params.pixels + row * stages.kept + x);
  }
}

static ImgCoilRows *
create (ImgExec *exec, const ImgFftPassParams *pass)
{
  auto *rows =
      static_cast<ImgCoilRows *> (img_alloc_host (exec, 1, sizeof (ImgCoilRows), "an FFT pass"));
  return rows && img_fft_stages_init (exec, &rows->stages, pass) ? rows : nullptr;
}

static bool
run (ImgExec *exec, const ImgCoilRows *rows, const ImgCoilSumParams *params, const ImgComplex *in,
    void *out)
{
  const ImgFftStages &stages = rows->stages;
  unsigned teams = img_fft_stages_lines (stages, THREADS);
  RowTasks tasks = { params->pixels / stages.kept, 1 };
  auto blocks = [&] { return img_div_up (params->entries * tasks.rows * tasks.split, teams); };

  size_t enough = BLOCKS_TO_FILL * exec->multiprocessors;
  while (blocks () < enough && 2 * tasks.split <= img_min_size (teams, params->coils))
    tasks.split *= 2;

  auto kernel = params->rule == IMG_COIL_RSS ? sum_rows<IMG_COIL_RSS> : sum_rows<IMG_COIL_WEIGHTED>;
  kernel<<<blocks (), dim3 (stages.first_radix, teams), teams * stages.pitch * sizeof (float2),
      img_stream (exec)>>> (stages, *params, tasks, reinterpret_cast<const float2 *> (in), out);
  return img_launched (exec, "the coil sum");
}

const ImgCoilRowsTable img_coil_rows_cuda = { img_fft_stages_fit, create, run };
