/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The FFT along the rows and the coil sum in one kernel, so that no coil image is ever stored. Only
 * the GPU has it. */
#pragma once

#include "kernels/coil/coil.h"

IMG_BEGIN_DECLS

typedef struct ImgCoilRows ImgCoilRows;

typedef struct {
  bool (*fits) (size_t length);
  ImgCoilRows *(*create) (ImgExec *exec, const ImgFftPassParams *pass);
  /* The rule is IMG_COIL_WEIGHTED or IMG_COIL_RSS, and params->pixels counts those that are kept.
   */
  bool (*run) (ImgExec *exec, const ImgCoilRows *rows, const ImgCoilSumParams *params,
      const ImgComplex *in, void *out);
} ImgCoilRowsTable;

extern const ImgCoilRowsTable img_coil_rows_cuda;

IMG_END_DECLS
