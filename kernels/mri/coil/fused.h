/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The FFT's last passes and the coil sum in one kernel, so that no coil image is ever stored. Only
 * the GPU has these. */
#pragma once

#include "kernels/mri/coil/coil.h"

IMG_BEGIN_DECLS

typedef struct {
  int rank; /* how many passes it does */
  /* `passes` are those of all the coils and entries, slowest first. Succeeds and leaves `*plan` as
   * it is if the kernel does not suit these sizes or this card. */
  bool (*create) (ImgExec *exec, const ImgFftPassParams *passes, size_t coils, void **plan);
  /* The rule is IMG_COIL_WEIGHTED or IMG_COIL_RSS; params->pixels counts those that are kept. */
  bool (*run) (ImgExec *exec, const void *plan, const ImgCoilSumParams *params,
      const ImgComplex *in, void *out);
} ImgCoilFusedTable;

extern const ImgCoilFusedTable img_coil_rows_cuda, img_coil_planes_cuda, img_coil_ring_cuda;

IMG_END_DECLS
