/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Recording on the CPU. A thread sums a tile at a time, which stays in its first-level cache. */

#include "kernels/holography/wrp/record.h"

#define TILE IMG_WRP_TILE

typedef struct {
  float re[TILE], im[TILE];
} Row;

typedef struct {
  Row rows[TILE];
} Tile;

struct ImgWrpRecorder {
  Tile *tiles;
};

static ImgWrpRecorder *
create (ImgExec *exec, const ImgWrpFactors *factors, int colors, const ImgWrpCanvas *widest)
{
  const size_t tiles = (size_t) widest->tiles[IMG_X] * widest->tiles[IMG_Y];
  ImgWrpRecorder *self = img_alloc_host (exec, 1, sizeof *self, "the recorder");
  if (!self)
    return NULL;

  self->tiles = img_alloc (exec, tiles, sizeof (Tile), "the recording plane");
  return self->tiles ? self : NULL;
}

/* weight * q along one axis of a tile, and zero beyond the spot's reach. */
IMG_INLINE void
look_up (const ImgWrpLine *lines, ImgWrpSpan span, float depth, float sign, ImgComplex weight,
    Row *restrict out)
{
  const int step = (int) depth;
  const ImgWrpLine *near = lines + (size_t) step * (IMG_WRP_OFFSETS + 1) + span.offset;
  const ImgWrpLine *far = near + IMG_WRP_OFFSETS + 1;
  const float deeper = depth - (float) step;
  const float near1 = (1 - deeper) * span.fraction, near0 = 1 - deeper - near1;
  const float far1 = deeper * span.fraction, far0 = deeper - far1;

#pragma omp simd
  for (int i = 0; i < TILE; i++) {
    const int j = IMG_WRP_LINE_CENTRE + span.shift + i;
    const float lit = ((i >= span.first) & (i < span.end)) ? 1 : 0;
    const float re = lit *
        (near0 * near[0].re[j] + near1 * near[1].re[j] + far0 * far[0].re[j] + far1 * far[1].re[j]);
    const float im = lit * sign *
        (near0 * near[0].im[j] + near1 * near[1].im[j] + far0 * far[0].im[j] + far1 * far[1].im[j]);

    out->re[i] = weight.re * re - weight.im * im;
    out->im[i] = weight.re * im + weight.im * re;
  }
}

IMG_VECTORISED static void
add_spots (const ImgWrpPlane *plane, ImgWrpRange range, int column, int row, Tile *restrict tile)
{
  const ImgWrpFactors *factors = &plane->factors;

  for (uint32_t index = range.first; index < range.end; index++) {
    const ImgWrpSpot spot = plane->spots[index];
    const float depth = img_wrp_depth (factors, spot.gap), sign = spot.gap < 0 ? -1 : 1;
    const ImgWrpSpan x = img_wrp_span (factors, IMG_X, depth, spot.x - (float) (column * TILE));
    const ImgWrpSpan y = img_wrp_span (factors, IMG_Y, depth, spot.y - (float) (row * TILE));
    if (x.first >= x.end || y.first >= y.end)
      continue;

    Row across, down;
    look_up (factors->lines[IMG_X], x, depth, sign, img_complex (1, 0), &across);
    look_up (factors->lines[IMG_Y], y, depth, sign, plane->weights[index], &down);
    for (int j = y.first; j < y.end; j++) {
      Row *sum = &tile->rows[j];
#pragma omp simd
      for (int i = 0; i < TILE; i++) {
        sum->re[i] = sum->re[i] + down.re[j] * across.re[i] - down.im[j] * across.im[i];
        sum->im[i] = sum->im[i] + down.re[j] * across.im[i] + down.im[j] * across.re[i];
      }
    }
  }
}

static void
record_tile (const ImgWrpPlane *plane, int column, int row, Tile *tile)
{
  const int cells = plane->tiles[IMG_X] * IMG_WRP_TILE_CELLS;
  const int across = plane->reach[IMG_X] / IMG_WRP_CELL_WIDTH + 1;
  const int down = plane->reach[IMG_Y] / TILE + 1;
  const int left = img_max_int (column * IMG_WRP_TILE_CELLS - across, 0);
  const int right = img_min_int ((column + 1) * IMG_WRP_TILE_CELLS + across, cells);

  memset (tile, 0, sizeof *tile);
  for (int near = img_max_int (row - down, 0); near <= row + down && near < plane->tiles[IMG_Y];
       near++) {
    const uint32_t *starts = plane->starts + (size_t) near * cells;

    add_spots (plane, (ImgWrpRange){ starts[left], starts[right] }, column, row, tile);
  }
}

/* Sums the rows of the canvas that fall on one row of the grid. */
static void
fold_row (const ImgWrpPlane *plane, const Tile *tiles, int grid_row, ImgComplex *out)
{
  const int width = plane->grid.size[IMG_X], height = plane->grid.size[IMG_Y];
  const int columns = plane->tiles[IMG_X], rows = plane->tiles[IMG_Y] * TILE;

  memset (out, 0, width * sizeof *out);
  for (int y = (grid_row + plane->shift[IMG_Y]) % height; y < rows; y += height) {
    int x = (width - plane->shift[IMG_X] % width) % width;

    for (int column = 0; column < columns; column++) {
      const Row *row = &tiles[(size_t) (y / TILE) * columns + column].rows[y % TILE];

      for (int i = 0; i < TILE; i++) {
        out[x].re += row->re[i];
        out[x].im += row->im[i];
        x = x + 1 < width ? x + 1 : 0;
      }
    }
  }
}

static bool
run (ImgExec *exec, ImgWrpRecorder *self, const ImgWrpPlane *plane, ImgComplex *out)
{
  const int columns = plane->tiles[IMG_X];

#pragma omp parallel for schedule(dynamic)
  for (int tile = 0; tile < columns * plane->tiles[IMG_Y]; tile++)
    if (!img_cancelled (exec))
      record_tile (plane, tile % columns, tile / columns, &self->tiles[tile]);

#pragma omp parallel for
  for (int row = 0; row < plane->written[IMG_Y]; row++)
    fold_row (plane, self->tiles, row, out + (size_t) row * plane->grid.size[IMG_X]);
  return true;
}

const ImgWrpRecordTable img_wrp_record_cpu = { create, run };
