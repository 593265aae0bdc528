/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Makes and ends FFTW's plans, which only one thread may do at a time. */

#include "kernels/fft/line.h"

#include <pthread.h>

static pthread_mutex_t planner_lock = PTHREAD_MUTEX_INITIALIZER;

static void
destroy_plan (void *plan)
{
  pthread_mutex_lock (&planner_lock);
  fftwf_destroy_plan (plan);
  pthread_mutex_unlock (&planner_lock);
}

fftwf_plan
img_fft_line_create (ImgExec *exec, size_t length, ImgFftDirection direction)
{
  size_t pitch = img_fft_line_pitch (length);
  fftwf_complex *lines = img_alloc (exec, pitch, 2 * sizeof *lines, "an FFT plan");
  if (!lines)
    return NULL;

  /* Measuring would pick a different algorithm, and so different rounding, from run to run. */
  fftwf_iodim64 line = { .n = (ptrdiff_t) length, .is = 1, .os = 1 };
  pthread_mutex_lock (&planner_lock);
  fftwf_plan plan = fftwf_plan_guru64_dft (
      1, &line, 0, NULL, lines, lines + pitch, direction, FFTW_ESTIMATE | FFTW_PRESERVE_INPUT);
  pthread_mutex_unlock (&planner_lock);
  img_free (exec, lines);

  if (!plan) {
    img_fail (exec, IMG_ERROR_LIBRARY, "FFTW cannot plan a transform of %zu samples", length);
    return NULL;
  }
  return img_own (exec, plan, destroy_plan) ? plan : NULL;
}
