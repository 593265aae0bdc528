/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Tabulates traces on the GPU. A block takes a stretch of one trace, and demodulates it in shared
 * memory if it is RF. */
#include "kernels/beamform/traces.h"
#include "kernels/imgcuda.cuh"

namespace
{

constexpr int THREADS = 128;
constexpr int RUN = 4; /* neighbouring samples that a thread filters */
constexpr int STRETCH = THREADS * RUN;
constexpr int ENTRIES = STRETCH - IMG_ENTRY_MARGIN;

__device__ bool
in_record (const ImgTraces &traces, int sample)
{
  return sample >= 0 && sample < traces.samples;
}

/* `start` is the input's number for sample 0 of the trace, and `first` the stretch's sample. */
__device__ void
load_iq (const ImgTraces &traces, const void *in, size_t start, int first, ImgComplex *iq)
{
  for (int i = threadIdx.x; i < STRETCH; i += THREADS)
    if (in_record (traces, first + i))
      iq[i] = img_traces_iq (&traces, in, start, first + i);
}

/* A window of eight samples slides through registers, so 32 products take three loads. */
__device__ void
demodulate (const ImgTraces &traces, const void *in, size_t start, int first, ImgComplex *iq)
{
  extern __shared__ float4 rf[];

  for (int i = threadIdx.x; i < STRETCH + traces.tap_count; i += THREADS) {
    int sample = first + i - traces.reach;
    reinterpret_cast<float *> (rf)[i] =
        in_record (traces, sample) ? img_traces_number (traces.format, in, start + sample) : 0;
  }
  __syncthreads ();

  const int mine = RUN * threadIdx.x;
  if (first + mine >= traces.samples)
    return;
  const ImgPair *pairs = reinterpret_cast<const ImgPair *> (traces.taps);
  ImgComplex sums[RUN] = {};
  float4 near = rf[threadIdx.x];
  for (int step = 0; step < traces.tap_count / RUN; step++) {
    const float4 far = rf[threadIdx.x + step + 1];
    const ImgPair a = pairs[2 * step], b = pairs[2 * step + 1];
    const ImgComplex taps[] = { a.low, a.high, b.low, b.high };
    const float window[] = { near.x, near.y, near.z, near.w, far.x, far.y, far.z };
#pragma unroll
    for (int i = 0; i < RUN * RUN; i++)
      sums[i % RUN] = img_add_scaled (sums[i % RUN], window[i % RUN + i / RUN], taps[i / RUN]);
    near = far;
  }
#pragma unroll
  for (int i = 0; i < RUN; i++)
    if (in_record (traces, first + mine + i))
      iq[mine + i] = img_mul (sums[i], traces.carrier[first + mine + i]);
}

__global__ void
__launch_bounds__ (THREADS) tabulate (
    const __grid_constant__ ImgTraces traces, const void *in, size_t first_trace, ImgPair *table)
{
  __shared__ ImgComplex iq[STRETCH];
  const size_t start = img_traces_source (&traces, first_trace + blockIdx.x) * traces.samples;
  const int first = blockIdx.y * ENTRIES;

  if (img_traces_are_rf (&traces))
    demodulate (traces, in, start, first - IMG_ENTRY_BEFORE, iq);
  else
    load_iq (traces, in, start, first - IMG_ENTRY_BEFORE, iq);
  __syncthreads ();

  table += (size_t) blockIdx.x * traces.entries * traces.pairs;
  for (int i = threadIdx.x; i < min (ENTRIES, traces.entries - first); i += THREADS)
    img_traces_make_entry (
        &traces, iq + IMG_ENTRY_BEFORE + i, first + i, table + (first + i) * traces.pairs);
}

} /* namespace */

bool
img_traces_tabulate_cuda (ImgExec *exec, const ImgTraces *traces, const void *in, size_t first,
    size_t count, ImgPair *table)
{
  dim3 blocks (count, img_div_up (traces->entries, ENTRIES));
  size_t shared = img_traces_are_rf (traces) ? (STRETCH + traces->tap_count) * sizeof (float) : 0;

  tabulate<<<blocks, THREADS, shared, img_stream (exec)>>> (*traces, in, first, table);
  return img_launched (exec, "the tabulation of traces");
}
