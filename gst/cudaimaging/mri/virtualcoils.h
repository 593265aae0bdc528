/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Finds the matrix that turns a slice's coils into virtual coils. */
#pragma once

#include "common/gstimgtransform.h"
#include "kernels/mri/compress/compress.h"
#include "kernels/mri/compress/matrix.h"

/* The samples that lines have for one coil of one slice. */
gsize gst_img_lines_pixels (const GstImgLines *lines);

/* For one of the input's slices. If that has no signal, `matrix` is left as it is. */
gboolean gst_img_virtual_coils_find (gpointer element, const ImgCompressParams *params,
    const GstImgJob *job, gsize slice, const ImgComplexDouble *whitener, ImgComplex *matrix,
    gboolean *has_signal);
