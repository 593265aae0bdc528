/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The first stage of beamforming. It turns each channel's trace, RF or IQ, into a table with one
 * polynomial per sample interval, so that the sum gets an interpolated value from a single load. */
#pragma once

#include "kernels/ultrasound/beamform/beamform.h"
#include "kernels/ultrasound/beamform/peaks.h"

IMG_BEGIN_DECLS

/* A position in a trace is a 16.16 fixed-point number of samples, modulo 2^16. */
#define IMG_POSITION_BITS 16
#define IMG_POSITION_ONE (1 << IMG_POSITION_BITS)
#define IMG_MAX_SAMPLES 32768
#define IMG_MAX_TAPS 8192

/* Its fraction f, as the low bits of a float's mantissa, reads as 128 + f with no conversion. */
#define IMG_FRACTION_BIAS 128.0F
#define IMG_FRACTION_BIAS_BITS 0x43000000U

/* In half precision, an entry is a sample and its slope. This many bits of a fraction f read in
 * fp16 as f / IMG_HALF_SLOPE with no conversion, so the slope is stored that many times larger. */
#define IMG_HALF_FRACTION_BITS 11
#define IMG_HALF_SLOPE 8192.0F

/* An entry k is made from samples k - 1 .. k + 2. */
#define IMG_ENTRY_BEFORE 1
#define IMG_ENTRY_MARGIN 3

/* A late Q is interpolated back from this many samples on either side. */
#define IMG_Q_REACH 4

/* Coefficients of a polynomial: one pair makes a linear entry, and two a cubic one. */
typedef struct __attribute__ ((aligned (16))) {
  ImgComplex low, high;
} ImgPair;

/* A GPU has one more form for linear interpolation. */
typedef enum {
  IMG_ENTRY_POLYNOMIAL, /* in the fraction of the position */
  IMG_ENTRY_HALF, /* a sample and its slope, in fp16 */
} ImgEntryForm;

typedef struct {
  ImgSampleFormat format;
  ImgInterpolation interpolation;
  int samples;
  int entries; /* more: the last 16 bytes are zero, and stand for all outside the record */
  int pairs; /* in an entry */
  ImgEntryForm form;
  ImgPeaks peaks;
  double frequency; /* of the mixer, in turns per sample */

  /* For RF: iq[n] = carrier[n] * sum over i of taps[i] * rf[n + i - reach]. */
  int reach, tap_count; /* the count is a multiple of 4 */
  const ImgComplex *taps, *carrier;

  /* For IQ whose Q was sampled apart from its I. */
  bool moves_q;
  float q_taps[2 * IMG_Q_REACH + 1];

  /* The input's transmit for each of a frame's `slots` in the table; NULL if they are the same. */
  const uint32_t *order;
  uint32_t slots, transmits, channels;
} ImgTraces;

/* The part of a buffer whose traces are tabulated at once: whole frames, or part of one. */
typedef struct {
  size_t first_frame, frames;
  int first_transmit, transmits;
  size_t first_trace, traces;
} ImgPass;

bool img_traces_init (ImgExec *exec, ImgTraces *traces, const ImgBeamformParams *params);

/* Has each of up to `frames` frames scaled, so that its numbers are at most 2^bits. */
bool img_traces_scale (ImgExec *exec, ImgTraces *traces, size_t frames, int bits);

bool img_traces_tabulate_cuda (
    ImgExec *exec, const ImgTraces *traces, const void *in, const ImgPass *pass, void *table);

/* Lets a kernel that takes all the shared memory start beside that one. */
bool img_traces_make_room_cuda (ImgExec *exec);

/* Tabulates trace number `trace`. An entry's numbers are stored `stride` floats apart. */
void img_traces_tabulate_cpu (
    const ImgTraces *traces, const void *in, size_t trace, size_t stride, float *table);

/* Which of the input's traces is number `trace` in the table's order. */
IMG_INLINE size_t
img_traces_source (const ImgTraces *traces, size_t trace)
{
  if (!traces->order)
    return trace;
  size_t slot = trace / traces->channels;
  size_t transmit = slot / traces->slots * traces->transmits + traces->order[slot % traces->slots];
  return transmit * traces->channels + trace % traces->channels;
}

IMG_INLINE bool
img_traces_are_rf (const ImgTraces *traces)
{
  return traces->format == IMG_SAMPLES_RF_INT16 || traces->format == IMG_SAMPLES_RF_FLOAT;
}

IMG_INLINE bool
img_traces_are_int16 (const ImgTraces *traces)
{
  return traces->format == IMG_SAMPLES_RF_INT16 || traces->format == IMG_SAMPLES_IQ_INT16;
}

/* Of a sample of the input. */
IMG_INLINE size_t
img_traces_sample_bytes (const ImgTraces *traces)
{
  return (img_traces_are_int16 (traces) ? sizeof (int16_t) : sizeof (float)) *
      (img_traces_are_rf (traces) ? 1 : 2);
}

IMG_INLINE size_t
img_traces_entry_bytes (const ImgTraces *traces)
{
  return traces->form == IMG_ENTRY_HALF ? sizeof (ImgPair) / 2 : traces->pairs * sizeof (ImgPair);
}

/* Number `index` of the input, where an IQ sample is two numbers. One that is not finite is 0. */
IMG_INLINE float
img_traces_number (ImgSampleFormat format, const void *in, size_t index)
{
  if (format == IMG_SAMPLES_RF_INT16 || format == IMG_SAMPLES_IQ_INT16)
    return (float) ((const int16_t *) in)[index];
  float value = ((const float *) in)[index];
  return img_is_finite (value) ? value : 0;
}

/* A sample of the RF trace that starts at the input's sample `start`. Beyond its ends a trace keeps
 * its first or last value, so that a converter's offset makes no step there. */
IMG_INLINE float
img_traces_rf (const ImgTraces *traces, const void *in, size_t start, int sample)
{
  sample = sample < 0 ? 0 : sample < traces->samples ? sample : traces->samples - 1;
  return img_traces_number (traces->format, in, start + sample);
}

/* A sample of the IQ trace that starts at the input's sample `start`. */
IMG_INLINE ImgComplex
img_traces_iq (const ImgTraces *traces, const void *in, size_t start, int sample)
{
  ImgComplex iq = { img_traces_number (traces->format, in, 2 * (start + sample)), 0 };

  if (!traces->moves_q)
    return img_complex (iq.re, img_traces_number (traces->format, in, 2 * (start + sample) + 1));
  for (int tap = 0; tap <= 2 * IMG_Q_REACH; tap++) {
    int at = sample + tap - IMG_Q_REACH;
    at = at < 0 ? 0 : at < traces->samples ? at : traces->samples - 1;
    iq.im += traces->q_taps[tap] * img_traces_number (traces->format, in, 2 * (start + at) + 1);
  }
  return iq;
}

/* (a x[-1] + b x[0] + c x[1] + d x[2]) / 2 */
IMG_INLINE ImgComplex
img_traces_blend (const ImgComplex *x, float a, float b, float c, float d)
{
  return img_complex ((a * x[-1].re + b * x[0].re + c * x[1].re + d * x[2].re) / 2,
      (a * x[-1].im + b * x[0].im + c * x[1].im + d * x[2].im) / 2);
}

/* Makes entry k; `x` points at IQ sample k. */
IMG_INLINE void
img_traces_make_entry (const ImgTraces *traces, const ImgComplex *x, int k, ImgPair *entry)
{
  ImgPair first = { { 0, 0 }, { 0, 0 } }, second = first;

  if (traces->interpolation == IMG_INTERPOLATION_CUBIC) {
    if (k >= 1 && k + 2 < traces->samples) { /* the Catmull-Rom spline, in powers of f */
      first.low = x[0];
      first.high = img_traces_blend (x, -1, 0, 1, 0);
      second.low = img_traces_blend (x, 2, -5, 4, -1);
      second.high = img_traces_blend (x, -1, 3, -3, 1);
    }
    entry[1] = second;
  } else if (traces->interpolation == IMG_INTERPOLATION_NEAREST) {
    if (k < traces->samples) /* positions are half a sample late, which rounds them */
      first.low = x[0];
  } else if (k + 1 < traces->samples) { /* a line in 128 + f */
    first.high = img_add_scaled (x[1], -1, x[0]);
    first.low = img_add_scaled (x[0], -IMG_FRACTION_BIAS, first.high);
  }
  entry[0] = first;
}

/* Brings a position outside the record to the zero entry. */
IMG_INLINE uint32_t
img_traces_clamp (const ImgTraces *traces, uint32_t position)
{
  uint32_t end = (uint32_t) traces->samples << IMG_POSITION_BITS;
  return position < end ? position : end;
}

IMG_INLINE float
img_traces_biased_fraction (uint32_t position)
{
#ifdef __CUDA_ARCH__
  return __uint_as_float (__byte_perm (position, IMG_FRACTION_BIAS_BITS, 0x7610));
#else
  union {
    uint32_t bits;
    float value;
  } biased = { IMG_FRACTION_BIAS_BITS | (position & (IMG_POSITION_ONE - 1)) };
  return biased.value;
#endif
}

/* The value of an entry of `pairs` pairs, at a biased fraction. */
IMG_INLINE ImgComplex
img_traces_evaluate_at (const ImgPair *entry, int pairs, float biased)
{
  if (pairs == 1)
    return img_add_scaled (entry->low, biased, entry->high);
  float f = biased - IMG_FRACTION_BIAS;
  ImgComplex upper = img_add_scaled (entry[1].low, f, entry[1].high);
  return img_add_scaled (entry->low, f, img_add_scaled (entry->high, f, upper));
}

/* The value at `position`, given its entry. */
IMG_INLINE ImgComplex
img_traces_evaluate (const ImgPair *entry, int pairs, uint32_t position)
{
  return img_traces_evaluate_at (entry, pairs, img_traces_biased_fraction (position));
}

IMG_END_DECLS
