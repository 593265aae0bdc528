/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Tabulates traces on the GPU. A block takes a stretch of one trace. */
#include "kernels/num/overlap.cuh"
#include "kernels/ultrasound/beamform/halves.cuh"
#include "kernels/ultrasound/beamform/traces.cuh"

namespace
{

using namespace img_halves;
using namespace img_traces;

constexpr int ENTRIES = STRETCH - IMG_ENTRY_MARGIN;

/* `x` points at IQ sample k. */
__device__ uint2
make_half_entry (const ImgTraces &traces, const ImgComplex *x, int k, float scale)
{
  if (k + 1 >= traces.samples)
    return {};
  const ImgComplex value = { scale * x[0].re, scale * x[0].im };
  const ImgComplex fall = img_add_scaled (value, -scale, x[1]);
  return { bits_of (__floats2half2_rn (value.re, value.im)),
    bits_of (__floats2half2_rn (-IMG_HALF_SLOPE * fall.re, -IMG_HALF_SLOPE * fall.im)) };
}

/* A pair's real parts come first. Each multiply-add of the sum then finds its two coefficients in
 * different banks of registers. */
__global__ void
__launch_bounds__ (THREADS) tabulate (
    const __grid_constant__ ImgTraces traces, const void *in, const ImgPass pass, void *table)
{
  __shared__ ImgComplex iq[STRETCH];
  const size_t start = img_traces_source (&traces, pass.first_trace + blockIdx.x) * traces.samples;
  const int first = blockIdx.y * ENTRIES;
  const float scale = img_peaks_scale (
      &traces.peaks, pass.first_frame + blockIdx.x / (pass.transmits * traces.channels));

  admit_next ();
  read_stretch (traces, in, start, first - IMG_ENTRY_BEFORE, iq);

  for (int i = threadIdx.x; i < min (ENTRIES, traces.entries - first); i += THREADS) {
    const size_t place = (size_t) blockIdx.x * traces.entries + first + i;
    const ImgComplex *x = iq + IMG_ENTRY_BEFORE + i;
    if (traces.form == IMG_ENTRY_HALF) {
      static_cast<uint2 *> (table)[place] = make_half_entry (traces, x, first + i, scale);
      continue;
    }
    ImgPair entry[2];
    img_traces_make_entry (&traces, x, first + i, entry);
#pragma unroll
    for (int pair = 0; pair < 2; pair++)
      if (pair < traces.pairs)
        static_cast<float4 *> (table)[place * traces.pairs + pair] = { scale * entry[pair].low.re,
          scale * entry[pair].high.re, scale * entry[pair].low.im, scale * entry[pair].high.im };
  }
}

} /* namespace */

bool
img_traces_tabulate_cuda (
    ImgExec *exec, const ImgTraces *traces, const void *in, const ImgPass *pass, void *table)
{
  dim3 blocks (pass->traces, img_div_up (traces->entries, ENTRIES));

  tabulate<<<blocks, THREADS, shared_bytes (*traces), img_stream (exec)>>> (
      *traces, in, *pass, table);
  return img_launched (exec, "the tabulation of traces");
}

bool
img_traces_make_room_cuda (ImgExec *exec)
{
  return img_cuda_check (exec,
      cudaFuncSetAttribute (
          tabulate, cudaFuncAttributePreferredSharedMemoryCarveout, cudaSharedmemCarveoutMaxShared),
      "the tabulation of traces");
}
