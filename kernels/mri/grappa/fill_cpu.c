/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* GRAPPA on the CPU. A piece of a cell's sources is split into real and imaginary parts, so that
 * vectors run along the readout. */

#include "kernels/mri/grappa/fill.h"

#include <omp.h>

enum { LANES = 8, TARGETS = 4 };

typedef float Lanes __attribute__ ((vector_size (LANES * sizeof (float)), aligned (4), may_alias));

static ImgComplex *
keep_weights (ImgExec *exec, const ImgGrappaFill *fill, const ImgComplex *weights)
{
  return img_alloc_copy (
      exec, weights, img_grappa_count_weights (fill), sizeof *weights, "GRAPPA's weights");
}

static bool
is_acquired (const ImgGrappaFill *fill, const ImgComplex *line)
{
  for (size_t coil = 0; coil < (size_t) fill->coils; coil++) {
    for (size_t x = 0; x < (size_t) fill->lengths[0]; x++) {
      const ImgComplex sample = line[coil * fill->samples + x * fill->steps[0]];
      if (sample.re != 0 || sample.im != 0)
        return true;
    }
  }
  return false;
}

static bool
probe (ImgExec *exec, const ImgGrappaFill *fill, const ImgComplex *in, ImgComplex *out)
{
  const size_t lines = img_grappa_lines (fill), across = fill->lengths[1];

  for (size_t entry = 0; entry < fill->entries; entry++) {
    const size_t start = img_grappa_entry_start (fill, entry);

#pragma omp parallel for schedule(static)
    for (size_t line = 0; line < lines; line++)
      fill->acquired[entry * lines + line] = is_acquired (
          fill, in + start + line % across * fill->steps[1] + line / across * fill->steps[2]);
    if (out)
      img_copy (exec, out + start, in + start, fill->coils * fill->samples * sizeof *in);
  }
  return true;
}

static void
split_sources (
    const ImgGrappaFill *fill, const ImgComplex *in, ImgGrappaLine cell, int first, float *parts)
{
  const int left = first - fill->columns / 2;
  const int end = img_min_int (IMG_GRAPPA_PITCH, fill->lengths[0] - left);

  memset (parts, 0, sizeof (ImgComplex) * IMG_GRAPPA_PITCH * fill->rows);
  for (int row = 0; row < fill->rows; row++, parts += (size_t) 2 * IMG_GRAPPA_PITCH) {
    const ptrdiff_t start = img_grappa_source (fill, cell, row);

    for (int i = img_max_int (0, -left); start >= 0 && i < end; i++) {
      const ImgComplex sample = in[start + (left + i) * fill->steps[0]];
      parts[i] = sample.re;
      parts[IMG_GRAPPA_PITCH + i] = sample.im;
    }
  }
}

/* Sums LANES samples of TARGETS targets. */
IMG_INLINE void
sum_targets (
    const ImgGrappaFill *fill, const float *parts, const ImgComplex *weights, Lanes *re, Lanes *im)
{
  const size_t pitch = img_round_up (fill->targets, IMG_GRAPPA_TARGET_BLOCK);

  for (int row = 0; row < fill->rows; row++, parts += (size_t) 2 * IMG_GRAPPA_PITCH) {
    for (int column = 0; column < fill->columns; column++, weights += pitch) {
      const Lanes real = *(const Lanes *) (parts + column);
      const Lanes imaginary = *(const Lanes *) (parts + IMG_GRAPPA_PITCH + column);
#pragma GCC unroll 4
      for (int i = 0; i < TARGETS; i++) {
        re[i] = re[i] + real * weights[i].re - imaginary * weights[i].im;
        im[i] = im[i] + real * weights[i].im + imaginary * weights[i].re;
      }
    }
  }
}

IMG_VECTORISED static void
fill_piece (const ImgGrappaFill *fill, size_t entry, int number, int first, const ImgComplex *in,
    ImgComplex *out)
{
  const uint8_t *acquired = fill->acquired + entry * img_grappa_lines (fill);
  const ImgGrappaLine cell = img_grappa_cell (fill, entry, number);
  const int length = img_min_int (IMG_GRAPPA_PIECE, fill->lengths[0] - first);
  float *parts = fill->scratch + (size_t) omp_get_thread_num () * fill->rows * 2 * IMG_GRAPPA_PITCH;
  bool is_split = false;

  for (int target = 0; target < fill->targets; target += TARGETS) {
    ptrdiff_t starts[TARGETS];
    bool is_needed = false;

    for (int i = 0; i < TARGETS; i++) {
      starts[i] = img_grappa_target (fill, acquired, cell, target + i);
      is_needed |= starts[i] >= 0;
    }
    if (is_needed && !is_split)
      split_sources (fill, in, cell, first, parts);
    is_split |= is_needed;

    for (int x = 0; is_needed && x < length; x += LANES) {
      Lanes re[TARGETS] = { { 0 } }, im[TARGETS] = { { 0 } };
      float sums[2][TARGETS][LANES];

      sum_targets (fill, parts + x, fill->weights + target, re, im);
#pragma GCC unroll 4
      for (int i = 0; i < TARGETS; i++) {
        *(Lanes *) sums[0][i] = re[i];
        *(Lanes *) sums[1][i] = im[i];
      }
      for (int i = 0; i < TARGETS; i++)
        for (int lane = 0; starts[i] >= 0 && lane < img_min_int (LANES, length - x); lane++)
          out[starts[i] + (first + x + lane) * fill->steps[0]] =
              img_complex (sums[0][i][lane], sums[1][i][lane]);
    }
  }
}

static bool
fill_lines (ImgExec *exec, const ImgGrappaFill *fill, const ImgComplex *in, ImgComplex *out)
{
  const int cells =
      fill->weights ? img_grappa_cells_along (fill, 0) * img_grappa_cells_along (fill, 1) : 0;
  const uint8_t *acquired = fill->acquired;

  for (size_t entry = 0; entry < fill->entries; entry++) {
    const size_t start = img_grappa_entry_start (fill, entry);
    unsigned counts[IMG_LATTICE_MAX_FACTOR] = { 0 };

    for (int b = 0; b < fill->lengths[2]; b++)
      for (int a = 0; a < fill->lengths[1]; a++)
        counts[img_lattice_position (&fill->lattice, a, b)] += *acquired++;
    img_grappa_choose_position (fill, entry, counts);

#pragma omp parallel for num_threads(fill->threads) schedule(dynamic)
    for (int cell = 0; cell < cells; cell++)
      for (int first = 0; first < fill->lengths[0] && !img_cancelled (exec);
           first += IMG_GRAPPA_PIECE)
        fill_piece (fill, entry, cell, first, in + start, out + start);
  }
  return true;
}

const ImgGrappaTable img_grappa_cpu = { keep_weights, probe, fill_lines };
