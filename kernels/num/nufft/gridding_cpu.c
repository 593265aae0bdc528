/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Gridding on the CPU. A tile's row is one vector. Staged samples are [images][samples]. */

#include "kernels/num/nufft/gridding.h"

/* Samples, or tiles, that a thread takes at a time. */
#define SAMPLE_CHUNK 2048
#define TILE_CHUNK 64

typedef float Row
    __attribute__ ((vector_size (IMG_GRID_TILE * sizeof (ImgComplex)), aligned (4), may_alias));
typedef uint64_t RowBits __attribute__ ((vector_size (sizeof (Row))));

static uint32_t
chunk_end (uint32_t first, uint32_t length, uint32_t count)
{
  return (uint32_t) img_min_size ((size_t) first + length, count);
}

IMG_VECTORISED static void
tabulate_chunk (const ImgGridding *gridding, uint32_t first)
{
  for (uint32_t rank = first; rank < chunk_end (first, SAMPLE_CHUNK, gridding->samples); rank++)
    img_grid_tabulate (gridding, rank);
}

static bool
tabulate (ImgExec *exec, const ImgGridding *gridding)
{
#pragma omp parallel for schedule(static)
  for (uint32_t first = 0; first < gridding->samples; first += SAMPLE_CHUNK)
    tabulate_chunk (gridding, first);
  return true;
}

static bool
stage (ImgExec *exec, const ImgGridding *gridding, const ImgComplex *samples, unsigned count,
    float share_scale)
{
#pragma omp parallel for schedule(static) collapse(2)
  for (size_t image = 0; image < count; image++) {
    for (size_t rank = 0; rank < gridding->samples; rank++) {
      const ImgComplex value = samples[image * gridding->samples + gridding->places[rank].sample];
      const float share = share_scale != 0 ? share_scale * gridding->shares[rank] : 1;

      gridding->staged[image * gridding->samples + rank] =
          img_complex (value.re * share, value.im * share);
    }
  }
  return true;
}

IMG_INLINE void
sum_tile (const ImgGridding *gridding, const uint32_t *sources, const ImgComplex *staged,
    ImgComplex *cells)
{
  Row rows[IMG_GRID_TILE] = { { 0 } };

  for (size_t run = 0; run < img_grid_runs (gridding); run++) {
    const uint32_t *bounds = gridding->starts + sources[run];

    for (size_t rank = bounds[0]; rank < bounds[1]; rank++) {
      const float *x = gridding->windows[rank].x + (run & 1) * IMG_GRID_TILE;
      const float *y = gridding->windows[rank].y + (run >> 1 & 1) * IMG_GRID_TILE;
      uint64_t value;

      memcpy (&value, staged + rank, sizeof value);
      const Row weighted = (Row) (RowBits){ value, value, value, value } *
          (Row){ x[0], x[0], x[1], x[1], x[2], x[2], x[3], x[3] } *
          gridding->depths[rank * gridding->depth + (run >> 2)];
#pragma GCC unroll 4
      for (int row = 0; row < IMG_GRID_TILE; row++)
        rows[row] += weighted * y[row];
    }
  }
#pragma GCC unroll 4
  for (size_t row = 0; row < IMG_GRID_TILE; row++)
    *(Row *) (cells + row * gridding->grid[0]) = rows[row];
}

IMG_VECTORISED static void
spread_chunk (const ImgGridding *gridding, ImgComplex *grids, unsigned count, uint32_t first)
{
  for (uint32_t tile = first; tile < chunk_end (first, TILE_CHUNK, gridding->tiles); tile++) {
    ImgComplex *cells = grids + img_grid_first_cell (gridding, tile);
    uint32_t sources[4 * IMG_GRID_WIDTH] = { 0 };

    for (uint32_t run = 0; run < img_grid_runs (gridding); run++)
      sources[run] = img_grid_run_tile (gridding, tile, run);
    for (size_t image = 0; image < count; image++)
      sum_tile (gridding, sources, gridding->staged + image * gridding->samples,
          cells + image * gridding->cells);
  }
}

static bool
spread (ImgExec *exec, const ImgGridding *gridding, ImgComplex *grids, unsigned count)
{
#pragma omp parallel for schedule(dynamic)
  for (uint32_t first = 0; first < gridding->tiles; first += TILE_CHUNK) {
    if (!img_cancelled (exec))
      spread_chunk (gridding, grids, count, first);
  }
  return true;
}

/* With no `samples`, it refines the shares. */
IMG_VECTORISED static void
interpolate_chunk (
    const ImgGridding *gridding, const ImgComplex *grid, ImgComplex *samples, uint32_t first)
{
  for (uint32_t rank = first; rank < chunk_end (first, SAMPLE_CHUNK, gridding->samples); rank++) {
    if (samples)
      samples[gridding->places[rank].sample] = img_grid_interpolate (gridding, grid, rank);
    else
      img_grid_refine_share (gridding, grid, rank);
  }
}

static bool
interpolate (ImgExec *exec, const ImgGridding *gridding, const ImgComplex *grids,
    ImgComplex *samples, unsigned count)
{
#pragma omp parallel for schedule(static) collapse(2)
  for (size_t image = 0; image < count; image++) {
    for (uint32_t first = 0; first < gridding->samples; first += SAMPLE_CHUNK) {
      if (!img_cancelled (exec))
        interpolate_chunk (
            gridding, grids + image * gridding->cells, samples + image * gridding->samples, first);
    }
  }
  return true;
}

static bool
refine_shares (ImgExec *exec, const ImgGridding *gridding, const ImgComplex *grid)
{
#pragma omp parallel for schedule(static)
  for (uint32_t first = 0; first < gridding->samples; first += SAMPLE_CHUNK)
    interpolate_chunk (gridding, grid, NULL, first);
  return true;
}

static bool
pad (ImgExec *exec, const ImgGridding *gridding, const ImgComplex *images, ImgComplex *grids,
    unsigned count)
{
  const uint32_t *size = gridding->grid;
  const size_t rows = (size_t) size[1] * size[2];

#pragma omp parallel for schedule(static)
  for (size_t row = 0; row < count * rows; row++) {
    const ImgComplex *image = images + row / rows * gridding->pixels;
    const uint32_t y = row % size[1], z = row / size[1] % size[2];

    for (uint32_t x = 0; x < size[0]; x++)
      grids[row * size[0] + x] = img_grid_pad (gridding, image, x, y, z);
  }
  return true;
}

static bool
sample_point (ImgExec *exec, const ImgGridding *gridding, const int pixel[3], ImgComplex *samples)
{
#pragma omp parallel for schedule(static)
  for (size_t rank = 0; rank < gridding->samples; rank++) {
    const ImgGridPlace *place = gridding->places + rank;
    samples[place->sample] = img_grid_sample_point (gridding, place, pixel[0], pixel[1], pixel[2]);
  }
  return true;
}

const ImgGriddingTable img_gridding_cpu = { tabulate, stage, spread, interpolate, refine_shares,
  pad, sample_point };
