/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Gathers the non-Cartesian samples about the middle of k-space, over several frames, and turns
 * them into a Cartesian calibration region. */
#pragma once

#include "common/exec/imgexec.h"
#include "gst/cudaimaging/mri/coillayout.h"

typedef struct GstImgCentralSamples GstImgCentralSamples;

/* `window` is the region, within k-space of these `lengths`. `view` is the pixels that span
 * the trajectory's field of view, along x, y and z. */
GstImgCentralSamples *gst_img_central_samples_new (
    gsize coils, GstImgExtent lengths, GstImgExtent window, const gsize *view);
void gst_img_central_samples_free (GstImgCentralSamples *self);

/* Adds a frame, [coils][count] on the host, and sets `covered`, which is [z][y][x] of the window,
 * to 1 near its samples. Returns FALSE, and does nothing, if those are all zero or not all finite.
 */
gboolean gst_img_central_samples_add (GstImgCentralSamples *self, const gfloat *positions,
    const ImgComplex *samples, gsize count, guint *covered);

/* `kspace` is [coils][z][y][x] of the window, on the host. */
gboolean gst_img_central_samples_regrid (
    const GstImgCentralSamples *self, ImgExec *exec, ImgComplex *kspace);
