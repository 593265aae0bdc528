/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* GRAPPA's work on each buffer. K-space is cut into cells: a line of the lattice, and the skipped
 * lines that follow it along a and b. All of a cell's lines, the targets, have the same sources, so
 * filling it is one product of matrices. */
#pragma once

#include "kernels/mri/grappa/lattice.h"

IMG_BEGIN_DECLS

#define IMG_GRAPPA_MAX_SOURCES 9
/* The weights are padded with zeros to multiples of these. */
#define IMG_GRAPPA_ROW_BLOCK 8
#define IMG_GRAPPA_TARGET_BLOCK 32
/* The acquired lines in each position of the lattice, and then all the lines seen. */
#define IMG_GRAPPA_COUNTS (IMG_LATTICE_MAX_FACTOR + 1)

/* Sizes and steps are along the readout, a and b. */
typedef struct {
  int coils, lengths[3];
  size_t steps[3], samples;
  unsigned entries; /* of this slice */
  size_t slice, slices, slice_step;

  ImgLattice lattice;
  int sources[IMG_GRAPPA_MAX_SOURCES][2]; /* lines, counted from the cell's first */
  int columns; /* how many samples of each count: 5, or 3 if there are many lines */
  int rows; /* source lines times coils */
  int targets; /* skipped lines of a cell times coils */
  const ImgComplex *weights; /* from keep_weights() */
  float largest_weight;

  uint8_t *acquired; /* [entries][b][a]: 0 for a skipped line */
  int *positions; /* of each entry's lattice */
  unsigned *counts; /* on the GPU: [entries][IMG_GRAPPA_COUNTS], and 0 between buffers */
  unsigned fewest;
  int *is_lost; /* mapped; set if an entry has far fewer lines than that on its lattice */
  float *scratch; /* on the CPU: [threads][rows][re, im][IMG_GRAPPA_PITCH] */
  int threads;
} ImgGrappaFill;

typedef struct {
  /* Copies the host's weights, which are [rows][columns][targets], in the back end's own layout. */
  ImgComplex *(*keep_weights) (ImgExec *exec, const ImgGrappaFill *fill, const ImgComplex *weights);
  /* Sets `acquired`, and copies the entries to `out` unless that is NULL. */
  bool (*probe) (ImgExec *exec, const ImgGrappaFill *fill, const ImgComplex *in, ImgComplex *out);
  /* Follows a probe that copied, and writes the skipped lines if there are weights. One of the two
   * sets `positions`. */
  bool (*fill) (ImgExec *exec, const ImgGrappaFill *fill, const ImgComplex *in, ImgComplex *out);
} ImgGrappaTable;

extern const ImgGrappaTable img_grappa_cpu, img_grappa_cuda;

/* The CPU takes a line in pieces of this length. */
#define IMG_GRAPPA_PIECE 64
#define IMG_GRAPPA_PITCH (IMG_GRAPPA_PIECE + 8)

IMG_INLINE size_t
img_grappa_lines (const ImgGrappaFill *fill)
{
  return (size_t) fill->lengths[1] * fill->lengths[2];
}

IMG_INLINE size_t
img_grappa_count_weights (const ImgGrappaFill *fill)
{
  return img_round_up (fill->rows, IMG_GRAPPA_ROW_BLOCK) * fill->columns *
      img_round_up (fill->targets, IMG_GRAPPA_TARGET_BLOCK);
}

/* Where one of the slice's entries starts in the buffer. */
IMG_INLINE size_t
img_grappa_entry_start (const ImgGrappaFill *fill, size_t entry)
{
  return ((entry / fill->slice_step * fill->slices + fill->slice) * fill->slice_step +
             entry % fill->slice_step) *
      fill->coils * fill->samples;
}

/* The position with the most acquired lines, given how many each has. */
IMG_INLINE void
img_grappa_choose_position (const ImgGrappaFill *fill, size_t entry, const unsigned *counts)
{
  int best = 0;

  for (int position = 1; position < img_lattice_factor (&fill->lattice); position++)
    best = counts[position] > counts[best] ? position : best;
  fill->positions[entry] = best;
  if (counts[best] > 0 && counts[best] + 1 < fill->fewest - fill->fewest / 4)
    *fill->is_lost = 1;
}

/* Along a or b. The first cell lies before the edge, and may reach over it. */
IMG_INLINE int
img_grappa_cells_along (const ImgGrappaFill *fill, int axis)
{
  int spacing = fill->lattice.spacing[axis];

  return (fill->lengths[axis + 1] + spacing - 1) / spacing + (spacing > 1);
}

typedef struct {
  int a, b;
} ImgGrappaLine;

/* The first line of a cell. */
IMG_INLINE ImgGrappaLine
img_grappa_cell (const ImgGrappaFill *fill, size_t entry, int cell)
{
  const int *spacing = fill->lattice.spacing, position = fill->positions[entry];
  int across = img_grappa_cells_along (fill, 0), row = cell / across - (spacing[1] > 1);
  ImgGrappaLine first = { img_lattice_modulo (position + row * fill->lattice.shift, spacing[0]) +
        (cell % across - (spacing[0] > 1)) * spacing[0],
    position / spacing[0] + row * spacing[1] };

  return first;
}

/* Where a coil's line starts within its entry, or -1 beyond the edges. */
IMG_INLINE ptrdiff_t
img_grappa_line_start (const ImgGrappaFill *fill, int coil, int a, int b)
{
  if (a < 0 || a >= fill->lengths[1] || b < 0 || b >= fill->lengths[2])
    return -1;
  return (ptrdiff_t) (coil * fill->samples + a * fill->steps[1] + b * fill->steps[2]);
}

IMG_INLINE ptrdiff_t
img_grappa_source (const ImgGrappaFill *fill, ImgGrappaLine cell, int row)
{
  if (row >= fill->rows)
    return -1;
  const int *offset = fill->sources[row / fill->coils];
  return img_grappa_line_start (fill, row % fill->coils, cell.a + offset[0], cell.b + offset[1]);
}

/* It is -1 for a line that was acquired, too, unless `acquired` is NULL. */
IMG_INLINE ptrdiff_t
img_grappa_target (
    const ImgGrappaFill *fill, const uint8_t *acquired, ImgGrappaLine cell, int target)
{
  int line = target / fill->coils + 1;
  int a = cell.a + line % fill->lattice.spacing[0], b = cell.b + line / fill->lattice.spacing[0];
  ptrdiff_t start =
      target < fill->targets ? img_grappa_line_start (fill, target % fill->coils, a, b) : -1;

  return start >= 0 && acquired && acquired[(size_t) b * fill->lengths[1] + a] ? -1 : start;
}

IMG_END_DECLS
