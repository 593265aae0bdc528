/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Records the sorted spots of one plane, in one colour. Each pixel gathers the spots that reach it,
 * in a fixed order, so there are no atomics and results repeat. */
#pragma once

#include "kernels/holography/wrp/factors.h"

IMG_BEGIN_DECLS

typedef struct {
  ImgWrpFactors factors;
  int color;
  const ImgWrpPose *pose;
  const uint32_t *starts; /* of this plane's cells */
  const ImgWrpSpot *spots;
  const ImgComplex *weights;
  int tiles[2];
  int reach[2]; /* the longest that a spot can have, in pixels */
  ImgGrid grid;
  int written[2]; /* columns and rows of it */
  int shift[2]; /* pixel i of the canvas falls on pixel i - shift of the grid, which is periodic */
} ImgWrpPlane;

typedef struct ImgWrpRecorder ImgWrpRecorder;

typedef struct {
  /* `factors` has one entry a colour, and no canvas will be larger than `widest`. */
  ImgWrpRecorder *(*create) (
      ImgExec *exec, const ImgWrpFactors *factors, int colors, const ImgWrpCanvas *widest);
  bool (*run) (ImgExec *exec, ImgWrpRecorder *recorder, const ImgWrpPlane *plane, ImgComplex *out);
} ImgWrpRecordTable;

extern const ImgWrpRecordTable img_wrp_record_cpu, img_wrp_record_cuda;

IMG_END_DECLS
