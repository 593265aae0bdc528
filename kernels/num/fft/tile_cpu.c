/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Tiles of lines, transformed by FFTW. */

#include "kernels/num/fft/tile.h"

#include <fftw3.h>
#include <omp.h>
#include <pthread.h>

#define CACHE_LINE_SAMPLES 8
#define PREFETCH_ROWS 16

/* A tile has one line to spare at its start: each transform takes the place of the line before. */
struct ImgFftTiles {
  size_t length, pitch;
  ImgComplex *scratch;
  fftwf_plan forward, inverse;
};

/* FFTW has one planner for the whole process, and the host program may use it too. FFTW's own lock
 * must be in place before two threads meet there, so it is turned on as the plugin loads. */
__attribute__ ((constructor)) static void
share_planner (void)
{
  fftwf_make_planner_thread_safe ();
}

/* That call does nothing in a program that links FFTW's OpenMP library, so our own threads still
 * take turns. */
static pthread_mutex_t planner_lock = PTHREAD_MUTEX_INITIALIZER;

static void
destroy_plan (void *plan)
{
  pthread_mutex_lock (&planner_lock);
  fftwf_destroy_plan (plan);
  pthread_mutex_unlock (&planner_lock);
}

static fftwf_plan
create_plan (ImgExec *exec, const ImgFftTiles *tiles, ImgFftDirection direction)
{
  fftwf_iodim64 line = { .n = (ptrdiff_t) tiles->length, .is = 1, .os = 1 };
  fftwf_complex *scratch = (fftwf_complex *) tiles->scratch;

  /* Measuring would pick a different algorithm, and so different rounding, from run to run. */
  pthread_mutex_lock (&planner_lock);
  fftwf_plan plan = fftwf_plan_guru64_dft (
      1, &line, 0, NULL, scratch + tiles->pitch, scratch, direction, FFTW_ESTIMATE);
  pthread_mutex_unlock (&planner_lock);

  if (!plan) {
    img_fail (
        exec, IMG_ERROR_LIBRARY, "FFTW cannot plan a transform of %zu samples", tiles->length);
    return NULL;
  }
  return img_own (exec, plan, destroy_plan) ? plan : NULL;
}

ImgFftTiles *
img_fft_tiles_create (ImgExec *exec, size_t length, int threads)
{
  ImgFftTiles *tiles = img_alloc_host (exec, 1, sizeof *tiles, "an FFT plan");
  if (!tiles)
    return NULL;

  /* An odd number of cache lines, so that a walk across the lines uses every cache set. */
  tiles->pitch = (img_div_up (length, CACHE_LINE_SAMPLES) | 1) * CACHE_LINE_SAMPLES;
  tiles->length = length;
  tiles->scratch = img_alloc (exec, tiles->pitch,
      (size_t) threads * (IMG_FFT_TILE_LINES + 1) * sizeof (ImgComplex), "the FFT's scratch lines");
  if (!tiles->scratch)
    return NULL;

  tiles->forward = create_plan (exec, tiles, IMG_FFT_FORWARD);
  tiles->inverse = create_plan (exec, tiles, IMG_FFT_INVERSE);
  return tiles->forward && tiles->inverse ? tiles : NULL;
}

static ImgComplex *
own_tile (const ImgFftTiles *tiles)
{
  return tiles->scratch + (size_t) omp_get_thread_num () * (IMG_FFT_TILE_LINES + 1) * tiles->pitch;
}

/* Two samples, at any address that one may have. */
typedef uint64_t Pair __attribute__ ((vector_size (16), aligned (4), may_alias));

/* Turns 2 x 2 samples about their diagonal. */
IMG_INLINE void
transpose_pairs (ImgComplex *to, size_t to_pitch, const ImgComplex *from, size_t from_pitch)
{
  Pair upper = *(const Pair *) from;
  Pair lower = *(const Pair *) (from + from_pitch);
  *(Pair *) to = (Pair){ upper[0], lower[0] };
  *(Pair *) (to + to_pitch) = (Pair){ upper[1], lower[1] };
}

/* The hardware does not foresee a walk down the columns. Into the second cache, since a row's
 * pitch often maps them all to one set of the first. */
IMG_INLINE void
prefetch_across (const ImgComplex *row)
{
  for (size_t j = 0; j < IMG_FFT_TILE_LINES; j += CACHE_LINE_SAMPLES)
    __builtin_prefetch (row + j, 0, 2);
  __builtin_prefetch (row + IMG_FFT_TILE_LINES - 1, 0, 2);
}

/* Copies an even `count` of rows between a whole tile and neighbouring columns, either way. */
IMG_INLINE void
copy_columns (ImgComplex *to, ImgFftSteps to_steps, const ImgComplex *from, ImgFftSteps from_steps,
    size_t count, bool loading)
{
  const ImgComplex *columns = loading ? from : to;
  size_t pitch = loading ? from_steps.along : to_steps.along;

  for (size_t i = 0; i < count; i += 2) {
    if (i + PREFETCH_ROWS < count) {
      prefetch_across (columns + (i + PREFETCH_ROWS) * pitch);
      prefetch_across (columns + (i + PREFETCH_ROWS + 1) * pitch);
    }
#pragma GCC unroll 8
    for (size_t j = 0; j < IMG_FFT_TILE_LINES; j += 2) {
      if (loading)
        transpose_pairs (
            to + j * to_steps.across + i, to_steps.across, from + i * pitch + j, pitch);
      else
        transpose_pairs (
            to + i * pitch + j, pitch, from + j * from_steps.across + i, from_steps.across);
    }
  }
}

static void
copy_lines (ImgComplex *restrict to, ImgFftSteps to_steps, const ImgComplex *restrict from,
    ImgFftSteps from_steps, size_t lines, size_t count)
{
  if (to_steps.along == 1 && from_steps.along == 1) {
    for (size_t j = 0; j < lines; j++)
      memcpy (to + j * to_steps.across, from + j * from_steps.across, count * sizeof *to);
    return;
  }

  size_t paired = lines == IMG_FFT_TILE_LINES ? count - count % 2 : 0;
  if (to_steps.along == 1 && from_steps.across == 1)
    copy_columns (to, to_steps, from, from_steps, paired, true);
  else if (from_steps.along == 1 && to_steps.across == 1)
    copy_columns (to, to_steps, from, from_steps, paired, false);
  else
    paired = 0;

  for (size_t i = paired; i < count; i++) {
#pragma GCC unroll 8
    for (size_t j = 0; j < lines; j++)
      memcpy (to + i * to_steps.along + j * to_steps.across,
          from + i * from_steps.along + j * from_steps.across, sizeof *to);
  }
}

void
img_fft_tile_load (
    const ImgFftTiles *tiles, size_t lines, const ImgComplex *in, ImgFftSteps steps, size_t start)
{
  ImgComplex *tile = own_tile (tiles) + tiles->pitch;
  ImgFftSteps packed = { 1, tiles->pitch };
  size_t head = tiles->length - start;

  copy_lines (tile + head, packed, in, steps, lines, start);
  copy_lines (tile, packed, in + start * steps.along, steps, lines, head);
}

IMG_VECTORISED static void
scale_floats (float *values, size_t count, float scale)
{
#pragma omp simd
  for (size_t i = 0; i < count; i++)
    values[i] *= scale;
}

void
img_fft_tile_transform (
    const ImgFftTiles *tiles, size_t lines, ImgFftDirection direction, float scale)
{
  fftwf_plan plan = direction == IMG_FFT_FORWARD ? tiles->forward : tiles->inverse;
  fftwf_complex *line = (fftwf_complex *) own_tile (tiles);

  for (size_t j = 0; j < lines; j++, line += tiles->pitch) {
    fftwf_execute_dft (plan, line + tiles->pitch, line);
    if (scale != 1)
      scale_floats ((float *) line, 2 * tiles->length, scale);
  }
}

IMG_VECTORISED static void
taper_samples (ImgComplex *samples, const float *taper, size_t count)
{
#pragma omp simd
  for (size_t i = 0; i < count; i++) {
    samples[i].re *= taper[i];
    samples[i].im *= taper[i];
  }
}

void
img_fft_tile_taper (
    const ImgFftTiles *tiles, size_t lines, const float *taper, size_t start, size_t count)
{
  ImgComplex *line = own_tile (tiles);
  size_t head = img_min_size (count, tiles->length - start);

  for (size_t j = 0; j < lines; j++, line += tiles->pitch) {
    taper_samples (line + start, taper, head);
    taper_samples (line, taper + head, count - head);
  }
}

void
img_fft_tile_store (const ImgFftTiles *tiles, size_t lines, ImgComplex *out, ImgFftSteps steps,
    size_t start, size_t count)
{
  const ImgComplex *tile = own_tile (tiles);
  ImgFftSteps packed = { 1, tiles->pitch };
  size_t head = img_min_size (count, tiles->length - start);

  copy_lines (out, steps, tile + start, packed, lines, head);
  if (head < count)
    copy_lines (out + head * steps.along, steps, tile, packed, lines, count - head);
}
