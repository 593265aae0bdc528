/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Speckle reducing anisotropic diffusion (Yu and Acton, IEEE TIP 11(11), 2002) of images and
 * volumes. sradsteps.h has the equations. */
#pragma once

#include "kernels/imgkernel.h"

IMG_BEGIN_DECLS

/* Positions in every array of three below. */
enum { IMG_SRAD_Z, IMG_SRAD_Y, IMG_SRAD_X, IMG_SRAD_AXES };

typedef enum {
  IMG_SRAD_FLOAT, /* linear amplitudes in and out */
  IMG_SRAD_COMPLEX, /* ImgComplex in, the filtered magnitude out */
  IMG_SRAD_GREY8, /* log-compressed levels p in and out; what diffuses is exp (p / 255) */
} ImgSradFormat;

typedef struct {
  ImgSradFormat format;
  size_t entries; /* images or volumes in a buffer, each filtered apart */
  size_t size[IMG_SRAD_AXES];
  double spacing[IMG_SRAD_AXES]; /* positive, in any one unit */
} ImgSradParams;

/* Where q0, the coefficient of variation of pure speckle, comes from. */
typedef enum {
  IMG_SRAD_Q0_AUTO, /* the median over the region, once, and then falling as 1 / sqrt (1 + t) */
  IMG_SRAD_Q0_ROI, /* deviation over mean in the region, before every iteration */
  IMG_SRAD_Q0_FIXED,
} ImgSradMode;

/* How the conductance falls once the local variation exceeds q0. */
typedef enum { IMG_SRAD_RATIONAL, IMG_SRAD_EXPONENTIAL } ImgSradCoefficient;

/* The samples first .. end - 1 along each axis. */
typedef struct {
  int first[IMG_SRAD_AXES], end[IMG_SRAD_AXES];
} ImgSradBox;

/* What may change from one buffer to the next. */
typedef struct {
  int iterations;
  double lambda; /* the time step, 0 .. 1 */
  ImgSradCoefficient coefficient;
  ImgSradMode mode;
  double q0; /* for IMG_SRAD_Q0_FIXED */
  double strength; /* multiplies q0^2 in every mode */
  ImgSradBox region; /* not empty, and inside the image */
} ImgSradSettings;

/* Arrays are dense, and their strides are not read. */
typedef struct {
  const void *in;
  void *out;
  ptrdiff_t in_stride, out_stride; /* bytes from one row of video to the next */
} ImgSradBuffers;

typedef struct ImgSradPlan ImgSradPlan;

typedef struct {
  ImgSradPlan *(*create) (ImgExec *exec, const ImgSradParams *params);
  bool (*run) (ImgExec *exec, const ImgSradPlan *plan, const ImgSradSettings *settings,
      const ImgSradBuffers *buffers);
  /* Carries over a plane of video that is not filtered. */
  bool (*copy_plane) (ImgExec *exec, const ImgSradBuffers *plane, size_t row_bytes, size_t rows);
} ImgSradTable;

extern const ImgSradTable img_srad_cpu, img_srad_cuda;

IMG_END_DECLS
