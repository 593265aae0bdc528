/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The convolution is two FFTs of S x S samples by S threads. Thread t holds samples t + S k both
 * before and after each, so the second follows the first in the same registers. A line fills
 * at most half of the samples, which leaves each difference n - m a place of its own. */

#include "kernels/num/fft/chirp.cuh"
#include "kernels/num/fft/stages.cuh"

#include <complex>

using Sides = Radices<8, 16, 20, 24, 28, 32>;
constexpr int MAX_SAMPLES = 32 * 32;
/* For each block: four columns fill a sector of memory. */
constexpr int LINES = 4;

template <int S>
IMG_DEVICE void
transform_square (float2 (&values)[S], int thread, const float2 *roots, float2 *exchange)
{
  dft (values);
  /* With __ldg(), the compiler would hold every root in a register for the second FFT. */
#pragma unroll
  for (int j = 0; j < S; j++)
    exchange[thread * (S + 1) + j] = values[j] * roots[j * S + thread];
  __syncthreads ();
#pragma unroll
  for (int b = 0; b < S; b++)
    values[b] = exchange[b * (S + 1) + thread];
  dft (values);
}

template <int S>
static __global__ void
__launch_bounds__ (S *LINES, 4) convolve_lines (
    const ImgFftChirp plan, const float2 *in, float2 *out, size_t lines, size_t inner)
{
  /* The padding spreads the lines over the banks. */
  __shared__ float2 exchanges[LINES][S * (S + 1) + 4];
  bool rows = inner == 1;
  int own = rows ? threadIdx.y : threadIdx.x, thread = rows ? threadIdx.x : threadIdx.y;
  size_t line = size_t{ blockIdx.x } * LINES + own, outer = line / inner, offset = line % inner;
  int length = line < lines ? plan.length : 0, kept = line < lines ? plan.kept : 0;

  float2 values[S] = {};
  in += (outer * plan.length + thread) * inner + offset;
#pragma unroll
  for (int k = 0; k < S / 2; k++, in += S * inner)
    values[k] = thread + S * k < length ? *in : float2{};
#pragma unroll
  for (int k = 0; k < S / 2; k++)
    values[k] = values[k] * __ldg (plan.chirp + thread + S * k);
  transform_square (values, thread, plan.roots, exchanges[own]);

  /* An inverse FFT is a forward one between two conjugations. */
#pragma unroll
  for (int k = 0; k < S; k++)
    values[k] = conjugate (values[k] * __ldg (plan.spectrum + thread + S * k));
  __syncthreads ();
  transform_square (values, thread, plan.roots, exchanges[own]);

  out += (outer * plan.kept + thread) * inner + offset;
#pragma unroll
  for (int k = 0; k < S / 2; k++, out += S * inner) {
    if (thread + S * k < kept)
      *out = (plan.taper ? __ldg (plan.taper + thread + S * k) : 1) * conjugate (values[k]) *
          __ldg (plan.chirp + plan.first + thread + S * k);
  }
}

template <int... SIDES>
static int
choose_side (Radices<SIDES...>, int length)
{
  int side = 0;
  (void) ((side = SIDES, 2 * length <= SIDES * SIDES) || ...);
  return side;
}

template <int... SIDES>
static auto
choose_kernel (Radices<SIDES...>, int side)
{
  decltype (&convolve_lines<8>) kernel = nullptr;
  (void) ((kernel = convolve_lines<SIDES>, side == SIDES) || ...);
  return kernel;
}

bool
img_fft_chirp_fits (const ImgFftPassParams *params)
{
  return params->length <= MAX_SAMPLES / 2;
}

static float2
narrow (std::complex<double> value)
{
  return { static_cast<float> (value.real ()), static_cast<float> (value.imag ()) };
}

bool
img_fft_chirp_init (ImgExec *exec, ImgFftChirp *plan, const ImgFftPassParams *params)
{
  int length = static_cast<int> (params->length), centre = static_cast<int> (params->centre);
  int first = static_cast<int> (params->first), kept = static_cast<int> (params->kept);
  int side = choose_side (Sides (), length), samples = side * side;
  auto q = [&] (int n) { return std::polar (1.0, params->direction * IMG_PI * n * n / length); };

  std::complex<double> roots[MAX_SAMPLES], filter[MAX_SAMPLES];
  for (int i = 0; i < samples; i++) {
    roots[i] = std::polar (1.0, -2 * IMG_PI * i / samples);
    filter[i] = conj (q (first + (i < kept ? i : i - samples))) / (samples * sqrt (length));
  }

  float2 tables[3][MAX_SAMPLES] = {};
  for (int i = 0; i < samples; i++) {
    std::complex<double> sum = 0;
    for (int m = 0; m < samples; m++)
      sum += filter[m] * roots[i * m % samples];
    tables[0][i] = narrow (q (i - centre));
    tables[1][i] = narrow (sum);
    tables[2][i] = narrow (roots[i / side * (i % side)]);
  }

  auto *copy = static_cast<const float2 *> (
      img_alloc_copy (exec, tables, 1, sizeof tables, "the FFT's factors"));
  if (copy)
    *plan = { side, length, first, kept, copy, copy + MAX_SAMPLES, copy + 2 * MAX_SAMPLES,
      params->taper };
  return copy != nullptr;
}

bool
img_fft_chirp_run (ImgExec *exec, const ImgFftChirp &plan, const float2 *in, float2 *out,
    size_t lines, size_t inner)
{
  auto kernel = choose_kernel (Sides (), plan.side);
  dim3 block = inner == 1 ? dim3 (plan.side, LINES) : dim3 (LINES, plan.side);
  kernel<<<img_div_up (lines, LINES), block, 0, img_stream (exec)>>> (plan, in, out, lines, inner);
  return img_launched (exec, "the FFT");
}
