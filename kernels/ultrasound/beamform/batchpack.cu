/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The batch path's first stage: it scales each frame into the range of fp16, and packs the samples
 * with frames innermost. */
#include "kernels/ultrasound/beamform/batch.cuh"
#include "kernels/ultrasound/beamform/traces.cuh"

namespace img_batch
{
namespace
{

constexpr int THREADS = img_traces::THREADS;
constexpr int CHUNKS = sizeof (Octet) / CHUNK; /* of an octet */

__host__ __device__ int
chunks_in_a_row (const ImgBatch &batch, const Slice &slice)
{
  return pitch_for (slice.octets, batch.split) / CHUNK;
}

/* Frames beyond the slice repeat its last one. */
__device__ size_t
frame_of (const Slice &slice, int octet, int f)
{
  return slice.first_frame + min (octet * OCTET + f, slice.frames - 1);
}

/* Where a trace of the slice starts in its frame of the input, in samples. */
__device__ size_t
start_of (const ImgTraces &traces, const Slice &slice, uint32_t trace)
{
  return img_traces_source (&traces, slice.first_trace + trace) * traces.samples;
}

__device__ size_t
frame_samples (const ImgTraces &traces)
{
  return (size_t) traces.transmits * traces.channels * traces.samples;
}

__device__ __forceinline__ void
put (const ImgBatch &batch, const Slice &slice, uint4 *row, int octet,
    const ImgComplex (&values)[OCTET])
{
  uint4 *to = row + (octet << batch.split) * CHUNKS;
  Octet rounded, remainders;

#pragma unroll
  for (int f = 0; f < OCTET; f += 2) {
    const ImgPeaks *peaks = &batch.scene.traces.peaks;
    const float one = img_peaks_scale (peaks, frame_of (slice, octet, f));
    const float other = img_peaks_scale (peaks, frame_of (slice, octet, f + 1));
    const auto round = [&] (float a, float b, __half2 &value, __half2 &remainder) {
      value = __floats2half2_rn (one * a, other * b);
      remainder = halves_of (remainder_of (one * a, other * b, value));
    };
    round (values[f].re, values[f + 1].re, rounded.re[f / 2], remainders.re[f / 2]);
    round (values[f].im, values[f + 1].im, rounded.im[f / 2], remainders.im[f / 2]);
  }
  const auto chunk = [] (const __half2 *part) {
    return uint4{ bits_of (part[0]), bits_of (part[1]), bits_of (part[2]), bits_of (part[3]) };
  };
  to[0] = chunk (rounded.re), to[1] = chunk (rounded.im);
  if (batch.split)
    to[2] = chunk (remainders.re), to[3] = chunk (remainders.im);
}

/* For samples that need no filter. A block takes a row for each lane, and a warp an octet of
 * them. The rows pass through shared memory, so that they are stored whole. */
template <ImgSampleFormat Format>
__global__ void
pack_samples (const __grid_constant__ ImgBatch batch, const Slice slice, const void *in)
{
  const ImgTraces &traces = batch.scene.traces;
  extern __shared__ uint4 rows[]; /* with a spare chunk each, for the banks */
  const uint32_t first = blockIdx.x * WARP,
                 count = min (slice.traces * traces.samples - first, WARP);
  const uint32_t row = first + min (threadIdx.x, count - 1), trace = row / traces.samples;
  const int chunks = chunks_in_a_row (batch, slice);
  ImgComplex values[OCTET];

  await_turn ();
  admit_next ();
  const size_t sample = start_of (traces, slice, trace) + (row - trace * traces.samples);
#pragma unroll
  for (int f = 0; f < OCTET; f++) {
    const size_t index = frame_of (slice, threadIdx.y, f) * frame_samples (traces) + sample;
    if (Format == IMG_SAMPLES_IQ_INT16) {
      const short2 value = static_cast<const short2 *> (in)[index];
      values[f] = img_complex (value.x, value.y);
    } else {
      const float2 value = static_cast<const float2 *> (in)[index];
      values[f] = img_complex (
          img_is_finite (value.x) ? value.x : 0, img_is_finite (value.y) ? value.y : 0);
    }
  }
  put (batch, slice, rows + threadIdx.x * (chunks + 1), threadIdx.y, values);
  __syncthreads ();

  uint4 *to = reinterpret_cast<uint4 *> (batch.packed) + (size_t) first * chunks;
  const int across = slice.octets * CHUNKS << batch.split;
  const int thread = threadIdx.y * WARP + threadIdx.x, down = WARP / CHUNKS >> batch.split;
  const int top = thread / across, chunk = thread - top * across;
  for (uint32_t i = top; i < count; i += down)
    to[i * chunks + chunk] = rows[i * (chunks + 1) + chunk];
}

/* For the others. Block (x, y) takes an octet of stretch y of a trace. */
__global__ void
__launch_bounds__ (THREADS)
    pack_stretches (const __grid_constant__ ImgBatch batch, const Slice slice, const void *in)
{
  using img_traces::STRETCH;
  constexpr int RUN = STRETCH / THREADS;
  __shared__ ImgComplex iq[STRETCH];
  const ImgTraces &traces = batch.scene.traces;
  const uint32_t trace = blockIdx.x / slice.octets;
  const int first = blockIdx.y * STRETCH, octet = blockIdx.x % slice.octets;
  const size_t start = start_of (traces, slice, trace);
  const int chunks = chunks_in_a_row (batch, slice);
  uint4 *rows = reinterpret_cast<uint4 *> (batch.packed) + (size_t) trace * traces.samples * chunks;
  ImgComplex values[RUN][OCTET];

  await_turn ();
  admit_next ();
  if (octet * OCTET >= slice.frames)
    return;
#pragma unroll 1
  for (int f = 0; f < OCTET; f++) {
    img_traces::read_stretch (
        traces, in, frame_of (slice, octet, f) * frame_samples (traces) + start, first, iq);
    for (int i = 0; i < RUN; i++)
      values[i][f] = iq[i * THREADS + threadIdx.x];
    __syncthreads ();
  }
  for (int i = 0; i < RUN; i++) {
    const int sample = first + i * THREADS + threadIdx.x;
    if (sample < traces.samples)
      put (batch, slice, rows + (size_t) sample * chunks, octet, values[i]);
  }
}

} /* namespace */

bool
pack (ImgExec *exec, const ImgBatch &batch, const Slice &slice, const void *in)
{
  const ImgTraces &traces = batch.scene.traces;

  if (img_traces_are_rf (&traces) || traces.moves_q) {
    const dim3 blocks (
        slice.traces * slice.octets, img_div_up (traces.samples, img_traces::STRETCH));
    launch_early (exec, batch.overlaps, pack_stretches, blocks, THREADS,
        img_traces::shared_bytes (traces), batch, slice, in);
  } else {
    const auto kernel = traces.format == IMG_SAMPLES_IQ_INT16 ? pack_samples<IMG_SAMPLES_IQ_INT16>
                                                              : pack_samples<IMG_SAMPLES_IQ_FLOAT>;
    launch_early (exec, batch.overlaps, kernel,
        img_div_up ((size_t) slice.traces * traces.samples, WARP), dim3 (WARP, slice.octets),
        WARP * (chunks_in_a_row (batch, slice) + 1) * CHUNK, batch, slice, in);
  }
  return img_launched (exec, "the packing of frames");
}

} /* namespace img_batch */
