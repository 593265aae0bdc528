/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The modulator's steps on the GPU. The brightness is found and used there, so nothing waits. */

#include "kernels/holography/slm/fused.h"
#include "kernels/num/reduce.cuh"

namespace
{

constexpr int THREADS = 128;
constexpr int LOADS = 4; /* that a thread has in flight, where it does little else */

__device__ int
thread_column ()
{
  return blockIdx.x * THREADS + threadIdx.x;
}

__device__ void
store (ImgComplex *field, size_t index, ImgComplex value)
{
  reinterpret_cast<float2 *> (field)[index] = { value.re, value.im };
}

__device__ size_t
load_index (size_t block, int load)
{
  return (block * LOADS + load) * THREADS + threadIdx.x;
}

/* Samples past the end are copies of the last. */
__device__ void
load_block (const ImgComplex *field, size_t count, size_t block, ImgComplex *values)
{
#pragma unroll
  for (int i = 0; i < LOADS; i++)
    values[i] = img_slm_sample (field, min (load_index (block, i), count - 1));
}

__global__ void
clean_samples (const ImgComplex *in, ImgComplex *out, size_t count)
{
  ImgComplex values[LOADS];

  load_block (in, count, blockIdx.x, values);
#pragma unroll
  for (int i = 0; i < LOADS; i++)
    if (load_index (blockIdx.x, i) < count)
      store (out, load_index (blockIdx.x, i), values[i]);
}

/* What is blocked is never read. */
__global__ void
mask_spectrum (ImgSlmBand band, float2 *spectrum)
{
  const int x = thread_column (), top = blockIdx.y * LOADS, width = band.size[IMG_X];
  float2 values[LOADS] = {};

  if (x >= width)
    return;
#pragma unroll
  for (int i = 0; i < LOADS; i++)
    if (top + i < band.size[IMG_Y] && img_slm_passes (&band, IMG_X, x) &&
        img_slm_passes (&band, IMG_Y, top + i))
      values[i] = spectrum[(size_t) (top + i) * width + x];
#pragma unroll
  for (int i = 0; i < LOADS; i++)
    if (top + i < band.size[IMG_Y])
      spectrum[(size_t) (top + i) * width + x] = { band.gain * values[i].x,
        band.gain * values[i].y };
}

__global__ void
find_peak (const ImgComplex *field, size_t count, ImgSlmMeter *meter)
{
  float peak = 0;

  for (size_t block = blockIdx.x; block * LOADS * THREADS < count; block += gridDim.x) {
    ImgComplex values[LOADS];

    load_block (field, count, block, values);
#pragma unroll
    for (int i = 0; i < LOADS; i++)
      peak = fmaxf (peak, img_slm_polar (values[i]).magnitude);
  }
  peak = warp_max (peak);
  if (threadIdx.x % WARP == 0)
    atomicMax (&meter->peak, __float_as_uint (peak));
}

__global__ void
follow_peak (ImgSlmMeter *meter)
{
  img_slm_follow (meter);
}

__device__ void
store_pixel (uint8_t *out, int bytes, uint64_t word)
{
  const auto address = reinterpret_cast<uintptr_t> (out);

  if (bytes == 4 && address % 4 == 0)
    *reinterpret_cast<uint32_t *> (out) = (uint32_t) word;
  else if (bytes == 8 && address % 8 == 0)
    *reinterpret_cast<uint64_t *> (out) = word;
  else
    for (int byte = 0; byte < bytes; byte++)
      out[byte] = (uint8_t) (word >> 8 * byte);
}

template <ImgSlmMethod METHOD>
__global__ void
encode_pixels (ImgSlmPicture picture, const ImgSlmMeter *meter, float maximum)
{
  const int column = thread_column (), x = column / img_slm_cell_width (METHOD), y = blockIdx.y;
  if (x >= picture.size[IMG_X])
    return;

  ImgComplex values[IMG_SLM_MAX_COLORS];
#pragma unroll
  for (int color = 0; color < IMG_SLM_MAX_COLORS; color++)
    values[color] = img_slm_sample (
        color < picture.frame.count ? picture.channels[color].field : picture.channels[0].field,
        (size_t) y * picture.size[IMG_X] + x);

  const float gain = img_slm_gain (meter, maximum);
  uint64_t word = picture.pixel.fill;
#pragma unroll
  for (int color = 0; color < IMG_SLM_MAX_COLORS; color++)
    if (color < picture.frame.count)
      word |= picture.channels[color].spread *
          (uint32_t) img_slm_encode (
              METHOD, &picture.channels[color], values[color], gain, column, y);
  store_pixel (picture.frame.data + y * picture.frame.stride + column * picture.pixel.bytes,
      picture.pixel.bytes, word);
}

__global__ void
decode_pixels (ImgSlmPicture picture)
{
  const int x = thread_column (), y = blockIdx.y, cell = img_slm_cell_width (picture.method);
  if (x >= picture.size[IMG_X])
    return;

  const int bytes = picture.pixel.bytes;
  const uint8_t *in = picture.frame.data + y * picture.frame.stride + x * cell * bytes;
#pragma unroll
  for (int color = 0; color < IMG_SLM_MAX_COLORS; color++) {
    const ImgSlmChannel *channel = &picture.channels[color];
    float drives[3] = {};

    if (color >= picture.frame.count)
      break;
#pragma unroll
    for (int part = 0; part < 3; part++)
      if (part < cell)
        drives[part] = img_slm_read_drive (channel, picture.pixel.depth, in + part * bytes);
    store (channel->field, (size_t) y * picture.size[IMG_X] + x,
        img_slm_decode (picture.method, channel, drives, x, y));
  }
}

__global__ void
multiply_samples (ImgSlmProduct product)
{
  if (thread_column () < product.out_size[IMG_X])
    img_slm_multiply (&product, thread_column (), blockIdx.y);
}

bool
clean (ImgExec *exec, const ImgComplex *in, ImgComplex *out, size_t count)
{
  clean_samples<<<img_div_up (count, LOADS * THREADS), THREADS, 0, img_stream (exec)>>> (
      in, out, count);
  return img_launched (exec, "copying an optical field");
}

bool
mask (ImgExec *exec, const ImgSlmBand *band, ImgComplex *spectrum)
{
  const dim3 blocks (
      img_div_up (band->size[IMG_X], THREADS), img_div_up (band->size[IMG_Y], LOADS));

  mask_spectrum<<<blocks, THREADS, 0, img_stream (exec)>>> (
      *band, reinterpret_cast<float2 *> (spectrum));
  return img_launched (exec, "filtering an optical field");
}

bool
meter (ImgExec *exec, const ImgComplex *field, size_t count, ImgSlmMeter *state)
{
  find_peak<<<12 * exec->multiprocessors, THREADS, 0, img_stream (exec)>>> (field, count, state);
  follow_peak<<<1, 1, 0, img_stream (exec)>>> (state);
  return img_launched (exec, "measuring an optical field");
}

bool
encode (ImgExec *exec, const ImgSlmPicture *picture, const ImgSlmMeter *state, float maximum)
{
  const ImgSlmMethod method = picture->method;
  const auto kernel = method == IMG_SLM_PHASE ? encode_pixels<IMG_SLM_PHASE>
      : method == IMG_SLM_DOUBLE_PHASE        ? encode_pixels<IMG_SLM_DOUBLE_PHASE>
      : method == IMG_SLM_BURCKHARDT          ? encode_pixels<IMG_SLM_BURCKHARDT>
                                              : encode_pixels<IMG_SLM_AMPLITUDE>;
  const int width = picture->size[IMG_X] * img_slm_cell_width (method);
  const dim3 blocks (img_div_up (width, THREADS), picture->size[IMG_Y]);

  kernel<<<blocks, THREADS, 0, img_stream (exec)>>> (*picture, state, maximum);
  return img_launched (exec, "encoding a hologram");
}

bool
decode (ImgExec *exec, const ImgSlmPicture *picture)
{
  const dim3 blocks (img_div_up (picture->size[IMG_X], THREADS), picture->size[IMG_Y]);

  decode_pixels<<<blocks, THREADS, 0, img_stream (exec)>>> (*picture);
  return img_launched (exec, "decoding a hologram");
}

bool
multiply (ImgExec *exec, const ImgSlmProduct *product)
{
  const dim3 blocks (img_div_up (product->out_size[IMG_X], THREADS), product->out_size[IMG_Y]);

  multiply_samples<<<blocks, THREADS, 0, img_stream (exec)>>> (*product);
  return img_launched (exec, "finding a far field");
}

} // namespace

const ImgSlmTable img_slm_cuda = { clean, mask, meter, encode, decode, multiply, img_slm_fused_plan,
  img_slm_fused_filter };
