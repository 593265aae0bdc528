/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The step that takes in arrays, on each back end. */
#pragma once

#include "kernels/srad/sradsteps.h"

IMG_BEGIN_DECLS

bool img_srad_decode_cpu (
    ImgExec *exec, const ImgSradGroup *group, const ImgSradBuffers *buffers, ImgSradFrame to);
bool img_srad_decode_cuda (
    ImgExec *exec, const ImgSradGroup *group, const ImgSradBuffers *buffers, ImgSradFrame to);

IMG_END_DECLS
