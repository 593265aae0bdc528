/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Chooses the two radices of a length, and tabulates the factors between the stages. */

#include "kernels/num/fft/stages.cuh"

bool
img_fft_stages_fit (size_t length)
{
  return img_fft_second_radix (length) != 0;
}

bool
img_fft_stages_init (ImgExec *exec, ImgFftStages *stages, const ImgFftPassParams *params)
{
  int length = static_cast<int> (params->length);
  int centre = static_cast<int> (params->centre);
  stages->second_radix = img_fft_second_radix (params->length);
  stages->first_radix = length / stages->second_radix;
  stages->pitch = img_fft_stages_pitch (stages->first_radix, stages->second_radix);
  stages->heavy = is_among (HeavyRadices (), stages->first_radix);
  stages->sign = -params->direction;
  stages->row_shift = (length - stages->sign * centre) % stages->second_radix;
  stages->column_shift = (length - stages->sign * centre) % stages->first_radix;
  stages->first = static_cast<int> (params->first);
  stages->kept = static_cast<int> (params->kept);

  float2 factors[MAX_FIRST_RADIX][FACTOR_PITCH] = {};
  double scale = 1 / sqrt (length);
  for (int t = 0; t < stages->first_radix; t++) {
    int column = img_fft_stages_slot (t, stages->sign, stages->column_shift, stages->first_radix);
    for (int b = 0; b < stages->second_radix; b++) {
      double angle = params->direction * 2 * IMG_PI * (b - centre) * (t - centre) / length;
      factors[column][b] = { static_cast<float> (scale * cos (angle)),
        static_cast<float> (scale * sin (angle)) };
    }
  }
  stages->factors = static_cast<const float2 *> (
      img_alloc_copy (exec, factors, stages->first_radix, sizeof factors[0], "the FFT's factors"));
  return stages->factors != nullptr;
}

unsigned
img_fft_stages_lines (const ImgFftStages &stages, unsigned threads, size_t bytes)
{
  unsigned lines = 1;
  while (2 * lines * stages.first_radix <= threads &&
      2 * lines * stages.pitch * sizeof (float2) <= bytes)
    lines *= 2;
  return lines;
}
