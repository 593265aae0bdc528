/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The choice of the clutter rank on the GPU. It stays in device memory. */

#include "kernels/num/reduce.cuh"
#include "kernels/ultrasound/doppler/passes.cuh"
#include "kernels/ultrasound/doppler/tissue.h"

struct ImgRankPlan {
  int samples, batches;
  ImgSpread *spreads; /* [entry][vector][batch] */
};

namespace
{

constexpr int BATCH = IMG_TISSUE_BATCH;
constexpr int GROUP = 4; /* vectors that a block projects onto */
constexpr int RUN = 16; /* frames that are loaded together */
constexpr int CHOICE_THREADS = 1024;

__device__ ImgSpread
sum_over_warp (ImgSpread own)
{
  return { warp_sum (own.sum), warp_sum (own.squares), warp_sum (own.overlap),
    warp_sum (own.steady_squares), warp_sum (own.changing), warp_sum (own.drifting) };
}

/* The sum of the eigenvalues after number k, in every lane of a warp. */
__device__ double
sum_after (const ImgFilter &filter, size_t entry, int k)
{
  const int n = filter.params.ensemble;
  const double *values = filter.values + entry * filter.params.rank;
  double later = 0;

#pragma unroll 8
  for (int t = threadIdx.x % WARP; t < n; t += WARP)
    later += filter.energies[entry * n + t] - (t <= k ? values[t] : 0);
  return warp_sum (later);
}

/* Block (batch, group of vectors, entry), with a thread to a sample. */
__global__ void
__launch_bounds__ (BATCH)
    measure_spread (ImgRankPlan plan, ImgFilter filter, ImgEnsemble ensemble, size_t first)
{
  extern __shared__ __align__ (16) ImgComplex weights[]; /* [frame][GROUP], and then `frames` */
  __shared__ ImgSpread parts[GROUP][BATCH / WARP];
  const ImgDopplerParams &params = filter.params;
  const int n = params.ensemble, first_vector = blockIdx.y * GROUP;
  const int sample = blockIdx.x * BATCH + threadIdx.x;
  const size_t entry = first + blockIdx.z;
  const ImgComplex **frames = reinterpret_cast<const ImgComplex **> (weights + n * GROUP);
  const int k = first_vector + threadIdx.x, before = first_vector - 1;
  const bool writes = threadIdx.x < GROUP && k < params.rank;
  const size_t place = (size_t{ blockIdx.z } * params.rank + k) * plan.batches + blockIdx.x;

  /* No component after a weak one is counted. */
  if (before >= 0 &&
      !img_is_strong (n, before, filter.values[blockIdx.z * params.rank + before],
          sum_after (filter, blockIdx.z, before))) {
    if (writes)
      plan.spreads[place] = {};
    return;
  }
#pragma unroll 4
  for (int i = threadIdx.x; i < n * GROUP; i += BATCH) {
    const int vector = min (first_vector + i % GROUP, params.rank - 1);
    const ImgComplexDouble u = img_filter_vector (&filter, blockIdx.z, vector)[i / GROUP];
    weights[i] = img_complex (float (u.re), -float (u.im));
  }
  for (int t = threadIdx.x; t < n; t += BATCH)
    frames[t] =
        img_ensemble_frame (&params, &ensemble, entry / params.inner, entry % params.inner, t);
  __syncthreads ();

  ImgEnvelope envelope = {};
  ImgComplex shares[GROUP] = {};
  if (sample < plan.samples) {
    const size_t voxel = img_tissue_voxel (params.voxels, plan.samples, sample);
    const float scale = img_tissue_scale (&filter, blockIdx.z);
    const auto load = [&] (int t) {
      return __ldg (reinterpret_cast<const float2 *> (frames[min (t, n - 1)] + voxel));
    };
    const auto add = [&] (int t, float2 sample) {
      const float2 raw = finite_or_zero (sample);
      const ImgComplex x = img_complex (raw.x * scale, raw.y * scale);
      envelope = img_envelope_add (envelope, t, x.re, x.im);
#pragma unroll
      for (int j = 0; j < GROUP; j++)
        shares[j] = img_add_product (shares[j], x, weights[t * GROUP + j]);
    };
    float2 run[RUN], next[RUN];
    int start = 0;
#pragma unroll
    for (int i = 0; i < RUN; i++)
      next[i] = load (i);
#pragma unroll 1
    for (; start + RUN < n; start += RUN) {
#pragma unroll
      for (int i = 0; i < RUN; i++)
        run[i] = next[i], next[i] = load (start + RUN + i);
#pragma unroll
      for (int i = 0; i < RUN; i++)
        add (start + i, run[i]);
    }
#pragma unroll
    for (int i = 0; i < RUN; i++)
      if (start + i < n)
        add (start + i, next[i]);
  }
#pragma unroll
  for (int j = 0; j < GROUP; j++) {
    const float energy = shares[j].re * shares[j].re + shares[j].im * shares[j].im;
    const ImgSpread sum = sum_over_warp (img_spread_of (n, envelope, energy));
    if (threadIdx.x % WARP == 0)
      parts[j][threadIdx.x / WARP] = sum;
  }
  __syncthreads ();

  if (!writes)
    return;
  ImgSpread sum = {};
  for (const ImgSpread &part : parts[threadIdx.x])
    sum = img_spread_add (sum, part);
  plan.spreads[place] = sum;
}

/* Block (entry), with a warp to a vector. */
__global__ void
__launch_bounds__ (CHOICE_THREADS) choose_rank (ImgRankPlan plan, ImgFilter filter)
{
  __shared__ ImgComponent components[IMG_DOPPLER_MAX_ENSEMBLE / 2];
  const int n = filter.params.ensemble, rank = filter.params.rank, lane = threadIdx.x % WARP;
  const double *values = filter.values + blockIdx.x * rank;

  for (int k = threadIdx.x / WARP; k < rank; k += CHOICE_THREADS / WARP) {
    const ImgComplexDouble *u = img_filter_vector (&filter, blockIdx.x, k);
    const ImgSpread *spreads = plan.spreads + (size_t{ blockIdx.x } * rank + k) * plan.batches;
    ImgComplexDouble lag = {};
    ImgSpread spread = {};
#pragma unroll 4
    for (int t = lane + 1; t < n; t += WARP)
      lag = img_add_product_conj_double (lag, u[t], u[t - 1]);
    for (int batch = lane; batch < plan.batches; batch += WARP)
      spread = img_spread_add (spread, spreads[batch]);
    const ImgComponent component = img_component (&filter.params, k, warp_sum (lag), values[k],
        sum_after (filter, blockIdx.x, k), sum_over_warp (spread));
    if (lane == 0)
      components[k] = component;
    /* The count stops at the first that is weak, and reads none after it. */
    if (!component.is_strong)
      break;
  }
  __syncthreads ();
  if (threadIdx.x == 0)
    filter.ranks[blockIdx.x] = img_count_tissue (components, rank);
}

} // namespace

ImgRankPlan *
img_rank_create (ImgExec *exec, const ImgFilter *filter)
{
  const char *what = "the clutter rank";
  auto *plan = img_alloc_host_as<ImgRankPlan> (exec, what);

  if (!plan)
    return nullptr;
  plan->samples = img_tissue_samples (&filter->params);
  plan->batches = img_div_up (plan->samples, BATCH);
  plan->spreads =
      img_alloc_as<ImgSpread> (exec, filter->group * filter->params.rank * plan->batches, what);
  return plan->spreads ? plan : nullptr;
}

bool
img_rank_run (ImgExec *exec, const ImgRankPlan *plan, const ImgFilter *filter,
    const ImgEnsemble *ensemble, size_t first, size_t count)
{
  const dim3 grid (plan->batches, img_div_up (filter->params.rank, GROUP), count);
  const size_t bytes = filter->params.ensemble * (GROUP * sizeof (ImgComplex) + sizeof (void *));

  measure_spread<<<grid, BATCH, bytes, img_stream (exec)>>> (*plan, *filter, *ensemble, first);
  choose_rank<<<count, CHOICE_THREADS, 0, img_stream (exec)>>> (*plan, *filter);
  return img_launched (exec, "the clutter rank");
}
