/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Sets up the tables of traces, and designs the RF demodulator:
 * iq = 2 lowpass (rf * exp (-2 pi j fd t)), with t counted from sample 0. */
#include "kernels/ultrasound/beamform/traces.h"

#define FILTER_ORDER 5
/* A mixer this far above the centre frequency is after a harmonic. */
#define HARMONIC_RATIO 1.4

static ImgComplex
phasor (double gain, double turns)
{
  double angle = 2 * IMG_PI * turns;
  return img_complex ((float) (gain * cos (angle)), (float) (gain * sin (angle)));
}

/* The gain of a Butterworth filter that is run both ways. Frequencies are in turns per sample. */
static double
response (double frequency, double cutoff)
{
  return 1 / (1 + pow (tan (IMG_PI * frequency) / tan (IMG_PI * cutoff), 2 * FILTER_ORDER));
}

/* The samples in which that filter's slowest pole decays by e^8. */
static double
filter_reach (double cutoff)
{
  double damping = sin (2 * IMG_PI * cutoff) * sin (IMG_PI / (2 * FILTER_ORDER));
  return ceil (8 / atanh (damping));
}

/* Its impulse response, by a cosine transform, and with the mixer folded in. Every output sample
 * can then be made apart from the others, which the recursive form would not allow. */
static void
design_taps (const ImgTraces *traces, double cutoff, ImgComplex *taps)
{
  int points = 2 * traces->reach;

  for (int point = 0; point < points; point++) {
    double frequency = (point + 0.5) / (2 * points);
    double gain = 2 * response (frequency, cutoff) / points;
    if (gain < 1e-10)
      break;
    for (int lag = -traces->reach; lag <= traces->reach; lag++) {
      ImgComplex *tap = &taps[lag + traces->reach];
      float part = (float) cos (2 * IMG_PI * frequency * lag);
      *tap = img_add_scaled (*tap, part, phasor (gain, -traces->frequency * lag));
    }
  }
}

/* A converter's offset lies at the very edge of a wide band, where half of it would pass. Taking a
 * Hann window off the taps makes their sum zero, and changes only the lowest frequencies. */
static void
block_offset (const ImgTraces *traces, ImgComplex *taps)
{
  double gain = 0, width = traces->reach + 1;

  for (int tap = 0; tap <= 2 * traces->reach; tap++)
    gain += taps[tap].re;
  for (int lag = -traces->reach; lag <= traces->reach; lag++)
    taps[lag + traces->reach].re -= (float) (gain * (1 + cos (IMG_PI * lag / width)) / (2 * width));
}

static bool
choose_cutoff (ImgExec *exec, const ImgAcquisition *acquisition, double mixer, double *cutoff)
{
  double rate = acquisition->sample_rate;
  /* Mixing moves the negative frequencies to -2 fd, and sampling folds them to here. */
  double mirror = fabs (remainder (2 * mixer, 1));

  *cutoff = acquisition->bandwidth * acquisition->center_frequency / (2 * rate);
  if (acquisition->bandwidth == 0) {
    double fundamental = acquisition->center_frequency / rate;
    *cutoff = fmin (mirror, mixer > HARMONIC_RATIO * fundamental ? mixer - fundamental : 1) / 2;
  }
  if (*cutoff >= mirror || mirror < 0.01 * fmin (mixer, 1))
    return img_fail (exec, IMG_ERROR_SETTINGS,
        "RF around %g Hz overlaps its own alias at sample-rate %g and bandwidth %g: expected "
        "another sample-rate or a lower bandwidth",
        mixer * rate, rate, acquisition->bandwidth);
  if (2 * filter_reach (*cutoff) + 1 > IMG_MAX_TAPS)
    return img_fail (exec, IMG_ERROR_SETTINGS,
        "The RF band is %g Hz wide at sample-rate %g: expected a bandwidth of at least 1/490 of "
        "the sample rate",
        2 * *cutoff * rate, rate);
  return true;
}

static bool
init_demodulator (ImgExec *exec, ImgTraces *traces, const ImgAcquisition *acquisition)
{
  double cutoff = 0;

  if (traces->frequency == 0)
    traces->frequency = acquisition->center_frequency / acquisition->sample_rate;
  if (!choose_cutoff (exec, acquisition, traces->frequency, &cutoff))
    return false;
  traces->reach = (int) filter_reach (cutoff);
  traces->tap_count = (int) img_round_up (2 * (size_t) traces->reach + 1, 4);

  size_t count = (size_t) traces->tap_count + traces->samples;
  ImgComplex *host = img_alloc_host (exec, count, sizeof *host, "the demodulator");
  if (!host)
    return false;
  design_taps (traces, cutoff, host);
  block_offset (traces, host);
  for (int n = 0; n < traces->samples; n++)
    host[traces->tap_count + n] = phasor (1, -traces->frequency * n);

  traces->taps = img_alloc_copy (exec, host, count, sizeof *host, "the demodulator");
  if (!traces->taps)
    return false;
  traces->carrier = traces->taps + traces->tap_count;
  return true;
}

static double
sinc (double x)
{
  return x == 0 ? 1 : sin (IMG_PI * x) / (IMG_PI * x);
}

/* A Lanczos kernel, scaled to pass a constant unchanged. */
static bool
init_q_taps (ImgExec *exec, ImgTraces *traces, const ImgAcquisition *acquisition)
{
  double late = acquisition->q_delay * acquisition->sample_rate;
  double taps[2 * IMG_Q_REACH + 1], sum = 0;

  if (fabs (late) > 1)
    return img_fail (exec, IMG_ERROR_SETTINGS,
        "The acquisition's q-delay is %g s: expected at most one sample, %g s",
        acquisition->q_delay, 1 / acquisition->sample_rate);
  for (int tap = 0; tap <= 2 * IMG_Q_REACH; tap++) {
    double x = tap - IMG_Q_REACH + late;
    taps[tap] = fabs (x) < IMG_Q_REACH ? sinc (x) * sinc (x / IMG_Q_REACH) : 0;
    sum += taps[tap];
  }
  for (int tap = 0; tap <= 2 * IMG_Q_REACH; tap++)
    traces->q_taps[tap] = (float) (taps[tap] / sum);
  traces->moves_q = late != 0;
  return true;
}

bool
img_traces_init (ImgExec *exec, ImgTraces *traces, const ImgBeamformParams *params)
{
  const ImgAcquisition *acquisition = params->acquisition;

  if (params->samples > IMG_MAX_SAMPLES)
    return img_fail (exec, IMG_ERROR_SETTINGS, "The sample axis has size %zu: expected at most %d",
        params->samples, IMG_MAX_SAMPLES);
  *traces = (ImgTraces){
    .format = params->format,
    .interpolation = params->interpolation,
    .samples = (int) params->samples,
    .entries = (int) params->samples + 1,
    .pairs = params->interpolation == IMG_INTERPOLATION_CUBIC ? 2 : 1,
    .peaks = { .bits = IMG_INT16_BITS }, /* with no search, that scales by 1 */
    .frequency = acquisition->demodulation_frequency / acquisition->sample_rate,
    .slots = (uint32_t) acquisition->transmit_count,
    .transmits = (uint32_t) acquisition->transmit_count,
    .channels = (uint32_t) acquisition->channel_count,
  };
  return img_traces_are_rf (traces) ? init_demodulator (exec, traces, acquisition)
                                    : init_q_taps (exec, traces, acquisition);
}

bool
img_traces_scale (ImgExec *exec, ImgTraces *traces, size_t frames, int bits)
{
  ImgPeaks *peaks = &traces->peaks;

  peaks->bits = bits;
  if (img_traces_are_int16 (traces))
    return true;
  peaks->frames = frames;
  peaks->numbers = (size_t) traces->transmits * traces->channels * traces->samples *
      (img_traces_are_rf (traces) ? 1 : 2);
  peaks->largest = img_alloc (exec, 2 * frames, sizeof (float), "the peaks");
  if (!peaks->largest)
    return false;
  peaks->next = peaks->largest + frames;
  return img_zero (exec, peaks->largest, 2 * frames * sizeof (float));
}
