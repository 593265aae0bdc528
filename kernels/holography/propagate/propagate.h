/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Propagation of optical fields. Light travels towards +z with phase +kr, so a distance d
 * multiplies the spectrum by H = exp (2 pi i d sqrt (1 / lambda^2 - fx^2 - fy^2)).
 *
 * Samples of H serve up to the critical distance, at which the steepest ray crosses half of the
 * grid. Beyond it light would wrap round the grid, but the impulse response is then sampled finely
 * enough, and its FFT takes the place of H. Each axis has its own critical distance. */
#pragma once

#include "kernels/num/kernel.h"

IMG_BEGIN_DECLS

#define IMG_OPTICS_MAX_SIZE 16384

/* Indices into every pair or triple of coordinates. */
enum { IMG_X, IMG_Y, IMG_Z };

/* A sampled plane. Pixel i lies at (i - size / 2) * pitch, with size / 2 rounded down. */
typedef struct {
  int size[2];
  double pitch[2]; /* metres */
} ImgOptics;

/* The periodic, zero-padded grid on which a plane is transformed. */
typedef struct {
  int size[2];
  int offset[2]; /* of the plane's first pixel */
  int lit[2]; /* only this many, from the first, hold any light before propagation */
} ImgGrid;

/* A GPU is fastest on a grid whose sides are each one of these numbers of units. */
#define IMG_GRID_UNIT 256
#define IMG_GRID_FAST_UNITS 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 16, 18, 20

typedef struct ImgPropagator ImgPropagator;

ImgPropagator *img_propagator_create (ImgExec *exec, const ImgOptics *optics);

/* Carries one plane over `distance`, on the doubled grid. */
bool img_propagator_run (ImgExec *exec, ImgPropagator *self, const ImgComplex *in, ImgComplex *out,
    double wavelength, double distance);

/* The same in steps, for the sum of several planes: begin(), then input() and add() for each
 * plane, then finish(). A grid's FFT plans and memory are made when they are first used. */
bool img_propagator_begin (
    ImgExec *exec, ImgPropagator *self, const ImgGrid *grid, double wavelength);
/* The grid of the next plane, or NULL on failure. `written` is set to how many of its columns and
 * rows must be written, zeros included. */
ImgComplex *img_propagator_input (ImgExec *exec, ImgPropagator *self, int written[2]);
bool img_propagator_add (ImgExec *exec, ImgPropagator *self, double distance);
/* Writes the result to `out`, or `adds` it to what is there. */
bool img_propagator_finish (ImgExec *exec, ImgPropagator *self, bool adds, ImgComplex *out);

IMG_END_DECLS
