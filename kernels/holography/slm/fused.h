/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The last entries of img_slm_cuda and img_slm_fit_cuda. */
#pragma once

#include "kernels/holography/slm/fit.h"

IMG_BEGIN_DECLS

bool img_slm_fused_plan (ImgExec *exec, const int *size, ImgSlmFused **fused);
bool img_slm_fused_filter (ImgExec *exec, const ImgSlmFused *fused, const ImgSlmBand *bands,
    int colors, const ImgComplex *in, ImgComplex *out);
bool img_slm_fused_run (ImgExec *exec, const ImgSlmFused *fused, const ImgSlmPlane *first,
    int colors, const ImgSlmBand *guards, int iterations);

IMG_END_DECLS
