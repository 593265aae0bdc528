/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Moves values between scattered samples and a periodic grid of at least twice the image's size,
 * through a Kaiser-Bessel window five cells wide.
 *
 * The grid is cut into tiles of 4 x 4 x 1 cells, and samples are sorted by the tile in which their
 * window starts. A window then covers two tiles along x and y, and five along z. So each tile sums
 * a few runs of the sorted samples, in a fixed order, and no two threads add to one cell. */
#pragma once

#include "kernels/num/kernel.h"
#include "kernels/num/nufft/window.h"

IMG_BEGIN_DECLS

#define IMG_GRID_TILE 4
/* The most images that are gridded together. */
#define IMG_GRID_MAX_GROUP 32

/* Axes are in the order x, y, z throughout. */
typedef struct {
  uint32_t sample; /* its number before sorting */
  uint16_t cell[3]; /* the first that its window covers */
  float offset[3]; /* from the window's start to that cell, from 0 to 1 */
} ImgGridPlace;

/* A sample's window over two tiles along x and y, padded with zeros. */
typedef struct __attribute__ ((aligned (16))) {
  float x[2 * IMG_GRID_TILE], y[2 * IMG_GRID_TILE];
} ImgGridWindow;

/* The arrays are in the back end's memory. Those with an entry for each sample are sorted. */
typedef struct {
  uint32_t size[3], grid[3];
  uint32_t depth; /* the window's width along z: 1 in 2D */
  uint32_t samples, tiles, cells, pixels;
  float *tapers[3]; /* for each pixel along an axis, what undoes the window and the FFT's scale */

  ImgGridPlace *places;
  uint32_t *starts; /* [tiles + 1]: the first sample of each */
  ImgGridWindow *windows;
  float *depths; /* [samples][depth]: the window along z */
  uint32_t *ranks; /* where each sample went in the sort */
  float *shares; /* of k-space, in cells, once they are estimated */
  ImgComplex *staged; /* a group's samples, laid out as the back end likes */

  /* The GPU sums a crowded tile in parts. */
  uint32_t parts;
  uint32_t *first_parts; /* [tiles + 1] */
  uint32_t *part_tiles;
  ImgComplex *part_sums;
} ImgGridding;

/* `count` is the number of images. */
typedef struct {
  /* Fills `windows`, `depths` and `ranks` from `places`. */
  bool (*tabulate) (ImgExec *exec, const ImgGridding *gridding);
  /* Sorts samples into `staged`. Unless `share_scale` is 0, it and their shares multiply them. */
  bool (*stage) (ImgExec *exec, const ImgGridding *gridding, const ImgComplex *samples,
      unsigned count, float share_scale);
  /* Writes every cell of the grids, from `staged`. */
  bool (*spread) (ImgExec *exec, const ImgGridding *gridding, ImgComplex *grids, unsigned count);
  bool (*interpolate) (ImgExec *exec, const ImgGridding *gridding, const ImgComplex *grids,
      ImgComplex *samples, unsigned count);
  /* Divides each share by the grid's value at its sample, or with no grid sets it to 1. The shares
   * are then staged, as the samples of one image. */
  bool (*refine_shares) (ImgExec *exec, const ImgGridding *gridding, const ImgComplex *grid);
  /* Applies the tapers, and pads the images with zeros. */
  bool (*pad) (ImgExec *exec, const ImgGridding *gridding, const ImgComplex *images,
      ImgComplex *grids, unsigned count);
  bool (*sample_point) (
      ImgExec *exec, const ImgGridding *gridding, const int pixel[3], ImgComplex *samples);
} ImgGriddingTable;

extern const ImgGriddingTable img_gridding_cpu, img_gridding_cuda;

/* The window at cell `index` of the two tiles that it covers. */
IMG_INLINE float
img_grid_padded_window (const ImgGridPlace *place, int axis, int index)
{
  int step = index - place->cell[axis] % IMG_GRID_TILE;
  float value = img_grid_window (place->offset[axis] + (float) step);

  return step >= 0 && step < IMG_GRID_WIDTH ? value : 0;
}

IMG_INLINE void
img_grid_tabulate (const ImgGridding *gridding, uint32_t rank)
{
  const ImgGridPlace place = gridding->places[rank];
  ImgGridWindow window;

  for (int i = 0; i < 2 * IMG_GRID_TILE; i++) {
    window.x[i] = img_grid_padded_window (&place, 0, i);
    window.y[i] = img_grid_padded_window (&place, 1, i);
  }
  gridding->windows[rank] = window;
  gridding->ranks[place.sample] = rank;
  for (uint32_t i = 0; i < gridding->depth; i++) {
    gridding->depths[(size_t) rank * gridding->depth + i] =
        gridding->depth > 1 ? img_grid_window (place.offset[2] + (float) i) : 1;
  }
}

/* How many runs of samples reach a tile. */
IMG_INLINE uint32_t
img_grid_runs (const ImgGridding *gridding)
{
  return 4 * gridding->depth;
}

IMG_INLINE uint32_t
img_grid_step_back (uint32_t index, uint32_t steps, uint32_t length)
{
  return index >= steps ? index - steps : index + length - steps;
}

/* The tile whose samples make up one of the runs. It lies run & 1 tiles back along x, run >> 1 & 1
 * along y, and run >> 2 along z. */
IMG_INLINE uint32_t
img_grid_run_tile (const ImgGridding *gridding, uint32_t tile, uint32_t run)
{
  uint32_t across = gridding->grid[0] / IMG_GRID_TILE, down = gridding->grid[1] / IMG_GRID_TILE;
  uint32_t x = img_grid_step_back (tile % across, run & 1, across);
  uint32_t y = img_grid_step_back (tile / across % down, run >> 1 & 1, down);
  uint32_t z = img_grid_step_back (tile / across / down, run >> 2, gridding->grid[2]);

  return (z * down + y) * across + x;
}

IMG_INLINE uint32_t
img_grid_first_cell (const ImgGridding *gridding, uint32_t tile)
{
  uint32_t across = gridding->grid[0] / IMG_GRID_TILE;

  return (tile / across * gridding->grid[0] + tile % across) * IMG_GRID_TILE;
}

IMG_INLINE uint32_t
img_grid_wrap (uint32_t index, uint32_t length)
{
  return index < length ? index : index - length;
}

IMG_INLINE ImgComplex
img_grid_interpolate (const ImgGridding *gridding, const ImgComplex *grid, uint32_t rank)
{
  const uint16_t *cell = gridding->places[rank].cell;
  const float *along_x = gridding->windows[rank].x + cell[0] % IMG_GRID_TILE;
  const float *along_y = gridding->windows[rank].y + cell[1] % IMG_GRID_TILE;
  const uint32_t *length = gridding->grid;
  ImgComplex columns[IMG_GRID_WIDTH] = { { 0, 0 } }, sum = { 0, 0 };

  for (uint32_t z = 0; z < gridding->depth; z++) {
    uint32_t plane = img_grid_wrap (cell[2] + z, length[2]) * length[1];
    float along_z = gridding->depths[(size_t) rank * gridding->depth + z];

    for (uint32_t y = 0; y < IMG_GRID_WIDTH; y++) {
      const ImgComplex *row =
          grid + (size_t) (plane + img_grid_wrap (cell[1] + y, length[1])) * length[0];
      float weight = along_z * along_y[y];

      for (uint32_t x = 0; x < IMG_GRID_WIDTH; x++)
        columns[x] =
            img_add_scaled (columns[x], weight, row[img_grid_wrap (cell[0] + x, length[0])]);
    }
  }
  for (uint32_t x = 0; x < IMG_GRID_WIDTH; x++)
    sum = img_add_scaled (sum, along_x[x], columns[x]);
  return sum;
}

IMG_INLINE void
img_grid_refine_share (const ImgGridding *gridding, const ImgComplex *grid, uint32_t rank)
{
  float share = grid ? gridding->shares[rank] / img_grid_interpolate (gridding, grid, rank).re : 1;

  gridding->shares[rank] = share;
  gridding->staged[rank] = img_complex (share, 0);
}

/* One cell of the tapered and padded image. */
IMG_INLINE ImgComplex
img_grid_pad (
    const ImgGridding *gridding, const ImgComplex *image, uint32_t x, uint32_t y, uint32_t z)
{
  const uint32_t *size = gridding->size;

  x -= gridding->grid[0] / 2 - size[0] / 2;
  y -= gridding->grid[1] / 2 - size[1] / 2;
  z -= gridding->grid[2] / 2 - size[2] / 2;
  if (x >= size[0] || y >= size[1] || z >= size[2])
    return img_complex (0, 0);
  float factor = gridding->tapers[0][x] * (gridding->tapers[1][y] * gridding->tapers[2][z]);
  ImgComplex value = image[(z * size[1] + y) * size[0] + x];
  return img_complex (value.re * factor, value.im * factor);
}

/* Whole turns are taken out in integers, so the phase keeps its precision on a large grid. */
IMG_INLINE ImgComplex
img_grid_sample_point (const ImgGridding *gridding, const ImgGridPlace *place, int x, int y, int z)
{
  const int pixel[3] = { x, y, z };
  float turns = 0;

  for (int axis = 0; axis < 3; axis++) {
    int length = (int) gridding->grid[axis];
    int whole = (place->cell[axis] - length / 2) * pixel[axis] % length;
    float rest = (0.5f * IMG_GRID_WIDTH - place->offset[axis]) * (float) pixel[axis];
    turns += ((float) whole + rest) / (float) length;
  }
  float angle = (float) (-2 * IMG_PI) * (turns - rintf (turns));
  return img_complex (cosf (angle), sinf (angle));
}

IMG_END_DECLS
