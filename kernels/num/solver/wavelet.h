/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The two passes that shrink wavelets; see shrink.h. Coefficient j of a level comes from samples
 * 2 j to 2 j + 3 of the level below. Each pass first places itself, for which it does not need the
 * results of the step ahead of it. */
#pragma once

#include "kernels/num/solver/shrink.h"

enum {
  /* On the GPU. */
  IMG_WAVELET_PATCH_THREADS = 352,
  IMG_WAVELET_TILE_THREADS = 640,
  IMG_WAVELET_PATCH_PIXELS = IMG_WAVELET_PATCH + 2,
  /* A tile's coordinates count from so many pixels before its corner. */
  IMG_WAVELET_MARGIN = 16,
  /* Its coefficients along a side of each level, finest first. */
  IMG_WAVELET_SIDE_1 = IMG_WAVELET_TILE / 2 + 14,
  IMG_WAVELET_SIDE_2 = IMG_WAVELET_TILE / 4 + 6,
  IMG_WAVELET_SIDE_3 = IMG_WAVELET_TILE / 8 + 2,
};

/* Where a square lies. */
typedef struct {
  size_t plane, bands; /* where these start, within an entry and within all the bands */
  int top, left, height, width; /* its corner, and the size of the padded plane */
} ImgWaveletPlace;

/* Offsets are those of each row and column in the plane, and are negative in the padding. */
typedef struct __attribute__ ((aligned (16))) {
  ImgComplex pixels[IMG_WAVELET_PATCH_PIXELS * IMG_WAVELET_PATCH_PIXELS];
  int offsets[2][IMG_WAVELET_PATCH_PIXELS];
} ImgWaveletPatch;

/* A level has four bands. Bit 1 of a band's number says high-pass down, and bit 0 along. */
typedef struct __attribute__ ((aligned (16))) {
  ImgComplex fine[4 * IMG_WAVELET_SIDE_1 * IMG_WAVELET_SIDE_1];
  ImgComplex middle[4 * IMG_WAVELET_SIDE_2 * IMG_WAVELET_SIDE_2];
  ImgComplex coarse[4 * IMG_WAVELET_SIDE_3 * IMG_WAVELET_SIDE_3];
  ImgComplex before[IMG_WAVELET_TILE * IMG_WAVELET_TILE]; /* x */
  int offsets[2][IMG_WAVELET_TILE];
  int band_offsets[2][IMG_WAVELET_SIDE_1];
} ImgWaveletTile;

/* On the GPU a block shares out each loop over a square, and on the CPU one thread does it all.
 * IMG_WAVELET_TURNS counts a thread's items, so that it can hold them all between two loops. */
#ifdef __CUDA_ARCH__
#define IMG_WAVELET_UNROLL _Pragma ("unroll")
#define IMG_WAVELET_FOR(index, count) \
  _Pragma ("unroll 1") for (int index = threadIdx.x; index < (count); index += blockDim.x)
#define IMG_WAVELET_TURNS(count) \
  (((count) + IMG_WAVELET_TILE_THREADS - 1) / IMG_WAVELET_TILE_THREADS)
#define IMG_WAVELET_ITEM(turn, count) \
  min ((turn) *IMG_WAVELET_TILE_THREADS + threadIdx.x, (count) -1)
#define IMG_WAVELET_BARRIER() __syncthreads ()
#else
#ifdef __CUDACC__
#define IMG_WAVELET_UNROLL
#else
#define IMG_WAVELET_UNROLL _Pragma ("GCC unroll 4")
#endif
#define IMG_WAVELET_FOR(index, count) for (int index = 0; index < (count); index++)
#define IMG_WAVELET_TURNS(count) (count)
#define IMG_WAVELET_ITEM(turn, count) (turn)
#define IMG_WAVELET_BARRIER()
#endif

IMG_INLINE float
img_wavelet_tap (int is_high, int tap)
{
  const float taps[2][4] = { { 0.48296291314F, 0.83651630374F, 0.22414386804F, -0.12940952255F },
    { -0.12940952255F, -0.22414386804F, 0.83651630374F, -0.48296291314F } };

  return taps[is_high][tap];
}

/* How many squares of this side cover an entry's planes. */
IMG_INLINE size_t
img_wavelet_count_squares (const ImgWaveletPlanes *planes, int side)
{
  return planes->count * img_div_up (img_wavelet_padded (planes->axes[0].size), side) *
      img_div_up (img_wavelet_padded (planes->axes[1].size), side);
}

IMG_INLINE ImgWaveletPlace
img_wavelet_locate (const ImgWaveletPlanes *planes, size_t entry, unsigned number, int side)
{
  const int height = img_wavelet_padded (planes->axes[0].size);
  const int width = img_wavelet_padded (planes->axes[1].size);
  const unsigned rows = (height + side - 1) / side, columns = (width + side - 1) / side;
  const unsigned plane = number / columns / rows;
  const ImgWaveletPlace place = { plane * planes->stride,
    (entry * planes->count + plane) * height * width, (int) (number / columns % rows) * side,
    (int) (number % columns) * side, height, width };

  return place;
}

/* Sets `count` offsets for the rows from the corner on, and then as many for the columns. */
IMG_INLINE void
img_wavelet_find_offsets (
    const ImgWaveletPlanes *planes, ImgWaveletPlace place, int *rows, int *columns, int count)
{
  IMG_WAVELET_FOR (index, 2 * count) {
    const int is_along = index / count, i = index % count;
    const ImgWaveletAxis axis = planes->axes[is_along];
    const int at =
        ((is_along ? place.left : place.top) + axis.shift + i) % img_wavelet_padded (axis.size);

    (is_along ? columns : rows)[i] =
        at < axis.size ? at * (int) axis.stride : -IMG_WAVELET_MAX_PIXELS;
  }
}

/* Makes coefficient `index` of a level with this side, from a square of 2 side + 2 samples. It goes
 * to `to` in four bands, and those from `first_band` on are shrunk. */
IMG_INLINE void
img_wavelet_analyse_at (const ImgComplex *from, int side, int index, ImgComplex *to,
    size_t band_step, int first_band, float gain)
{
  const int row = index / side * 2, column = index % side * 2;
  ImgComplex bands[4] = { { 0, 0 } };

  IMG_WAVELET_UNROLL
  for (int i = 0; i < 4; i++) {
    ImgComplex low = { 0, 0 }, high = { 0, 0 };

    IMG_WAVELET_UNROLL
    for (int j = 0; j < 4; j++) {
      const ImgComplex value = img_load (from + (row + i) * (2 * side + 2) + column + j);

      low = img_add_scaled (low, img_wavelet_tap (0, j), value);
      high = img_add_scaled (high, img_wavelet_tap (1, j), value);
    }
    IMG_WAVELET_UNROLL
    for (int band = 0; band < 4; band++)
      bands[band] =
          img_add_scaled (bands[band], img_wavelet_tap (band / 2, i), band % 2 ? high : low);
  }
  IMG_WAVELET_UNROLL
  for (int band = 0; band < 4; band++)
    img_store (to + band * band_step,
        band < first_band ? bands[band]
                          : img_add_scaled (bands[band], -1, img_shrink_clip (bands[band], gain)));
}

IMG_INLINE void
img_wavelet_analyse (
    const ImgComplex *from, ImgComplex *level, int side, int first_band, float gain)
{
  IMG_WAVELET_FOR (index, side * side)
    img_wavelet_analyse_at (
        from, side, index, level + index, (size_t) side * side, first_band, gain);
  IMG_WAVELET_BARRIER ();
}

/* The four samples from (2 row, 2 column) on, of the level below. */
IMG_INLINE void
img_wavelet_synthesise_at (
    const ImgComplex *level, int side, int row, int column, ImgComplex out[4])
{
  out[0] = out[1] = out[2] = out[3] = img_complex (0, 0);
  IMG_WAVELET_UNROLL
  for (int down = 0; down < 4; down++) {
    ImgComplex pair[2] = { { 0, 0 } };

    IMG_WAVELET_UNROLL
    for (int along = 0; along < 4; along++) {
      const int band = down / 2 * 2 + along / 2;
      const ImgComplex value =
          img_load (level + (band * side + row - down % 2) * side + column - along % 2);

      pair[0] = img_add_scaled (pair[0], img_wavelet_tap (along / 2, along % 2 * 2), value);
      pair[1] = img_add_scaled (pair[1], img_wavelet_tap (along / 2, along % 2 * 2 + 1), value);
    }
    IMG_WAVELET_UNROLL
    for (int i = 0; i < 4; i++)
      out[i] =
          img_add_scaled (out[i], img_wavelet_tap (down / 2, down % 2 * 2 + i / 2), pair[i % 2]);
  }
}

/* Overwrites the low band of the level below, from `count` by `count` coefficients from `first` on.
 */
IMG_INLINE void
img_wavelet_synthesise (const ImgComplex *level, int side, int first, int count, ImgComplex *below)
{
  IMG_WAVELET_FOR (index, count * count) {
    const int row = first + index / count, column = first + index % count;
    ImgComplex out[4];

    img_wavelet_synthesise_at (level, side, row, column, out);
    IMG_WAVELET_UNROLL
    for (int i = 0; i < 4; i++)
      img_store (below + (2 * row + i / 2) * (2 * side + 2) + 2 * column + i % 2, out[i]);
  }
  IMG_WAVELET_BARRIER ();
}

IMG_INLINE ImgWaveletPlace
img_wavelet_place_patch (
    const ImgShrink *job, size_t entry, unsigned number, ImgWaveletPatch *patch)
{
  const ImgWaveletPlace place = img_wavelet_locate (&job->planes, entry, number, IMG_WAVELET_PATCH);

  img_wavelet_find_offsets (
      &job->planes, place, patch->offsets[0], patch->offsets[1], IMG_WAVELET_PATCH_PIXELS);
  IMG_WAVELET_BARRIER ();
  return place;
}

/* The first pass: the descent, and the finest level. */
IMG_INLINE void
img_wavelet_split_patch (const ImgShrink *job, size_t entry, ImgWaveletPlace place, float step,
    float gain, ImgWaveletPatch *patch)
{
  enum { PIXELS = IMG_WAVELET_PATCH_PIXELS, SIDE = IMG_WAVELET_PATCH / 2 };
  const int height = place.height / 2, width = place.width / 2;

  IMG_WAVELET_FOR (index, PIXELS * PIXELS) {
    const int at = patch->offsets[0][index / PIXELS] + patch->offsets[1][index % PIXELS];

    img_store (patch->pixels + index,
        at >= 0 ? img_vectors_descended (&job->vectors, entry, place.plane + at, step)
                : img_complex (0, 0));
  }
  IMG_WAVELET_BARRIER ();
  IMG_WAVELET_FOR (index, SIDE * SIDE) {
    const int row = place.top / 2 + index / SIDE, column = place.left / 2 + index % SIDE;

    if (row < height && column < width)
      img_wavelet_analyse_at (patch->pixels, SIDE, index,
          job->bands + place.bands + (row * width + column), (size_t) height * width, 1, gain);
  }
}

IMG_INLINE ImgWaveletPlace
img_wavelet_place_tile (const ImgShrink *job, size_t entry, unsigned number, ImgWaveletTile *tile)
{
  enum { TILE = IMG_WAVELET_TILE, SIDE = IMG_WAVELET_SIDE_1 };
  const ImgWaveletPlace place = img_wavelet_locate (&job->planes, entry, number, TILE);
  const ImgComplex *x = job->vectors.x + entry * job->vectors.length + place.plane;

  img_wavelet_find_offsets (&job->planes, place, tile->offsets[0], tile->offsets[1], TILE);
  IMG_WAVELET_FOR (index, 2 * SIDE) {
    const int is_along = index / SIDE, padded = is_along ? place.width : place.height;
    const int corner = (is_along ? place.left : place.top) - IMG_WAVELET_MARGIN;
    const int at = (corner / 2 + index % SIDE + padded) % (padded / 2);

    tile->band_offsets[is_along][index % SIDE] = is_along ? at : at * (place.width / 2);
  }
  IMG_WAVELET_BARRIER ();
  IMG_WAVELET_FOR (index, TILE * TILE) {
    const int at = tile->offsets[0][index / TILE] + tile->offsets[1][index % TILE];

    img_store (tile->before + index, img_load (x + img_max_int (at, 0)));
  }
  return place;
}

/* The second pass: the other two levels, and the way back. Only the low band needs a margin. */
IMG_INLINE void
img_wavelet_shrink_tile (
    const ImgShrink *job, size_t entry, ImgWaveletPlace place, float gain, ImgWaveletTile *tile)
{
  enum { TILE = IMG_WAVELET_TILE, SIDE = IMG_WAVELET_SIDE_1, USED = TILE / 2 + 1 };
  const size_t first = entry * job->vectors.length + place.plane;
  const size_t band_step = (size_t) place.height * place.width / 4;
  const ImgComplex *bands = job->bands + place.bands;
  const int *rows = tile->band_offsets[0], *columns = tile->band_offsets[1];
  ImgComplex lows[IMG_WAVELET_TURNS (SIDE * SIDE)];

  IMG_WAVELET_UNROLL
  for (int turn = 0; turn < IMG_WAVELET_TURNS (SIDE * SIDE); turn++) {
    const unsigned index = IMG_WAVELET_ITEM (turn, SIDE * SIDE);

    lows[turn] = img_load (bands + (rows[index / SIDE] + columns[index % SIDE]));
  }
  IMG_WAVELET_FOR (index, USED * USED) {
    const int row = IMG_WAVELET_MARGIN / 2 - 1 + index / USED;
    const int column = IMG_WAVELET_MARGIN / 2 - 1 + index % USED;
    const ImgComplex *from = bands + (rows[row] + columns[column]);

    IMG_WAVELET_UNROLL
    for (int band = 1; band < 4; band++)
      img_store (
          tile->fine + (band * SIDE + row) * SIDE + column, img_load (from + band * band_step));
  }
  IMG_WAVELET_UNROLL
  for (int turn = 0; turn < IMG_WAVELET_TURNS (SIDE * SIDE); turn++)
    img_store (tile->fine + IMG_WAVELET_ITEM (turn, SIDE * SIDE), lows[turn]);
  IMG_WAVELET_BARRIER ();
  img_wavelet_analyse (tile->fine, tile->middle, IMG_WAVELET_SIDE_2, 1, gain);
  img_wavelet_analyse (tile->middle, tile->coarse, IMG_WAVELET_SIDE_3, 0, gain);
  img_wavelet_synthesise (tile->coarse, IMG_WAVELET_SIDE_3, 1, TILE / 8 + 1, tile->middle);
  img_wavelet_synthesise (tile->middle, IMG_WAVELET_SIDE_2, 3, TILE / 4 + 1, tile->fine);

  IMG_WAVELET_FOR (index, TILE * TILE / 4) {
    const int row = index / (TILE / 2) * 2, column = index % (TILE / 2) * 2;
    ImgComplex out[4];

    /* Past the padding, the tile comes round to pixels that another one writes. */
    if (place.top + row >= place.height || place.left + column >= place.width)
      continue;
    img_wavelet_synthesise_at (
        tile->fine, SIDE, (IMG_WAVELET_MARGIN + row) / 2, (IMG_WAVELET_MARGIN + column) / 2, out);
    IMG_WAVELET_UNROLL
    for (int i = 0; i < 4; i++) {
      const int y = row + i / 2, x = column + i % 2, at = tile->offsets[0][y] + tile->offsets[1][x];

      if (at >= 0)
        img_shrink_finish (job, first + at, img_load (tile->before + y * TILE + x), out[i]);
    }
  }
}
