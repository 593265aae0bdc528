/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The last three entries of img_propagate_cuda. */
#pragma once

#include "kernels/holography/propagate/transfer.h"

IMG_BEGIN_DECLS

bool img_propagate_fused_plan (
    ImgExec *exec, const ImgOptics *optics, const ImgGrid *grid, ImgPropagateFused **fused);
bool img_propagate_fused_add (ImgExec *exec, const ImgPropagateFused *fused,
    const ImgTransfer *transfer, const ImgComplex *table, ImgComplex *field, ImgComplex *sum);
bool img_propagate_fused_finish (ImgExec *exec, const ImgPropagateFused *fused,
    const ImgComplex *sum, bool adds, ImgComplex *plane);

IMG_END_DECLS
