/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* How the CPU transforms: a thread copies a tile of neighbouring lines to aligned scratch, runs
 * FFTW on each and copies them out. FFTW's unmeasured plans are only fast on contiguous lines, and
 * every line meets the same plan however many threads there are. */
#pragma once

#include "kernels/num/fft/pass.h"

#define IMG_FFT_TILE_LINES 16

/* Sample i of line j lies at i * along + j * across. */
typedef struct {
  size_t along, across;
} ImgFftSteps;

typedef struct ImgFftTiles ImgFftTiles;

/* A tile for each of `threads` threads, for lines of one length. It belongs to `exec`. */
ImgFftTiles *img_fft_tiles_create (ImgExec *exec, size_t length, int threads);

/* The rest work on the first `lines` lines of the calling OpenMP thread's tile. */

/* Fills the lines so that the sample `start` of each source comes first, wrapping around. */
void img_fft_tile_load (
    const ImgFftTiles *tiles, size_t lines, const ImgComplex *in, ImgFftSteps steps, size_t start);

void img_fft_tile_transform (
    const ImgFftTiles *tiles, size_t lines, ImgFftDirection direction, float scale);

/* Multiplies `count` samples of each transformed line from `start` on, wrapping around. */
void img_fft_tile_taper (
    const ImgFftTiles *tiles, size_t lines, const float *taper, size_t start, size_t count);

/* Copies out `count` samples of each transformed line from `start` on, wrapping around. */
void img_fft_tile_store (const ImgFftTiles *tiles, size_t lines, ImgComplex *out, ImgFftSteps steps,
    size_t start, size_t count);
