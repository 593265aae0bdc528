/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Holograms of point clouds by the wavefront recording plane (WRP) method. Points are sorted into
 * tiles (sort.h), recorded on planes that cut through the cloud (record.h), and the planes are
 * propagated to the hologram. */
#pragma once

#include "kernels/holography/propagate/propagate.h"

IMG_BEGIN_DECLS

#define IMG_WRP_MAX_COLORS 3
#define IMG_WRP_MAX_PLANES 1024
#define IMG_WRP_MAX_POINTS INT32_MAX

typedef enum { IMG_WRP_PHASE_RANDOM, IMG_WRP_PHASE_SMOOTH, IMG_WRP_PHASE_FILE } ImgWrpPhase;

/* What the points are: themselves, the corners of triangles, three by three, or Gaussian splats. */
typedef enum { IMG_WRP_POINTS, IMG_WRP_TRIANGLES, IMG_WRP_SPLATS } ImgWrpScene;

/* A splat's fields after x y z r g b: its opacity, its standard deviation along each of its own
 * axes, and the quaternion w x y z that turns those. */
enum {
  IMG_WRP_SPLAT_OPACITY = 6,
  IMG_WRP_SPLAT_SIZE,
  IMG_WRP_SPLAT_ROTATION = IMG_WRP_SPLAT_SIZE + 3,
  IMG_WRP_SPLAT_FIELDS = IMG_WRP_SPLAT_ROTATION + 4
};

/* A cloud whose points are the pixels of a picture, and whose bounds in x and y are its edges. */
typedef struct {
  int size[2]; /* columns and rows; 0 if the cloud is no picture */
  double aspect; /* its width over its height */
} ImgWrpPicture;

/* Lengths are metres. */
typedef struct {
  ImgOptics optics;
  int colors;
  double wavelengths[IMG_WRP_MAX_COLORS];
  int primaries[IMG_WRP_MAX_COLORS]; /* which of r, g and b lights each wavelength, from 0 */
  int fields; /* of a point: 3 (x y z), 4 (+ amplitude), 6 (+ r g b) or 7 (+ phase) */
  ImgWrpScene scene;
  bool shades; /* triangles, by how they face a lamp */
  ImgWrpPicture picture;
  bool fit;
  bool drops_strays; /* only with `fit` */
  double depth_range; /* of a fitted cloud */
  double scale[3]; /* without `fit`, metres in a unit of each axis, before rotation; all 0: 1 */
  int planes; /* 0: as many as is fastest. Too few for the error limit are refused. */
  bool occlusion; /* only for IMG_WRP_POINTS */
} ImgWrpParams;

/* What may differ from one frame to the next. */
typedef struct {
  double distance; /* the hologram's z */
  double origin[3]; /* without `fit`, what to add to the coordinates of each point */
  double rotate_x, rotate_y; /* radians, right-handed; y is applied first */
  ImgWrpPhase phase;
  int seed;
  double occlusion_radius; /* 0: follow the spacing of the points */
} ImgWrpView;

/* Running totals over the clouds that had any points. */
typedef struct {
  uint64_t points;
  uint64_t non_finite; /* points left out for lack of a finite position, amplitude or phase */
  uint64_t outside; /* and for being strays or, without `fit`, too far beside the plane */
} ImgWrpTally;

typedef struct ImgWrp ImgWrp;

ImgWrp *img_wrp_create (ImgExec *exec, const ImgWrpParams *params);

/* Writes color:y:x. Without `fit` this waits for the cloud's bounds, which decide how many planes
 * there are. */
bool img_wrp_run (ImgExec *exec, ImgWrp *self, const ImgWrpView *view, const float *points,
    size_t count, ImgComplex *hologram);

/* The totals since img_wrp_create(). Those of fitted clouds on the GPU may lack the last few
 * clouds, which a later call makes up for. */
bool img_wrp_get_tally (ImgExec *exec, ImgWrp *self, ImgWrpTally *tally);
/* Queues a copy of the totals so far, to the back end's memory. */
bool img_wrp_copy_tally (ImgExec *exec, const ImgWrp *self, ImgWrpTally *to);

IMG_END_DECLS
