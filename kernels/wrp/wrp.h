/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Holograms of point clouds by the wavefront recording plane (WRP) method. Points are sorted into
 * tiles (sort.h), recorded on planes that cut through the cloud (record.h), and the planes are
 * propagated to the hologram. */
#pragma once

#include "kernels/propagate/propagate.h"

IMG_BEGIN_DECLS

#define IMG_WRP_MAX_COLORS 3
#define IMG_WRP_MAX_PLANES 1024
#define IMG_WRP_MAX_POINTS INT32_MAX

typedef enum { IMG_WRP_PHASE_RANDOM, IMG_WRP_PHASE_SMOOTH, IMG_WRP_PHASE_FILE } ImgWrpPhase;

/* Lengths are metres. */
typedef struct {
  ImgOptics optics;
  int colors;
  double wavelengths[IMG_WRP_MAX_COLORS];
  int fields; /* of a point: 3 (x y z), 4 (+ amplitude), 6 (+ r g b) or 7 (+ phase) */
  bool fit;
  double depth_range; /* of a fitted cloud */
} ImgWrpParams;

/* What may differ from one frame to the next. */
typedef struct {
  double distance; /* the hologram's z */
  double rotate_x, rotate_y; /* radians, right-handed; y is applied first */
  ImgWrpPhase phase;
  int seed;
} ImgWrpView;

typedef struct ImgWrp ImgWrp;

ImgWrp *img_wrp_create (ImgExec *exec, const ImgWrpParams *params);

/* Writes color:y:x. Without `fit` this waits for the cloud's bounds, which decide how many planes
 * there are. */
bool img_wrp_run (ImgExec *exec, ImgWrp *self, const ImgWrpView *view, const float *points,
    size_t count, ImgComplex *hologram);

/* How many points of the last cloud lay outside the doubled grid, and were left out. */
size_t img_wrp_get_outside (const ImgWrp *self);

IMG_END_DECLS
