/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Gathers the calibration readouts of one slice, and lays them out at the data's step. */
#pragma once

#include "common/gstimgscan.h"
#include "gst/arrayio/mrd/kspace.h"

typedef struct _GstImgMrdCalibration GstImgMrdCalibration;

GstImgMrdCalibration *gst_img_mrd_calibration_new (void);
void gst_img_mrd_calibration_free (GstImgMrdCalibration *calibration);

/* It keeps the lowest repetition, contrast and set, and each line from the first phase that brings
 * it. Returns whether it wants this readout. One with no `values` only books its place. */
gboolean gst_img_mrd_calibration_add (
    GstImgMrdCalibration *calibration, const GstImgMrdReadout *readout);

/* Some writers flag only the lines that calibration adds to the image's own. If there are such
 * gaps, this is a readout of the image that can fill them, and otherwise NULL. */
const GstImgMrdReadout *gst_img_mrd_calibration_gaps (const GstImgMrdCalibration *calibration);
/* Takes an imaging readout if it fills a gap. */
void gst_img_mrd_calibration_fill (
    GstImgMrdCalibration *calibration, const GstImgMrdReadout *readout);

/* coil:y:x or coil:z:y:x, borrowed, and the same object until another line is taken. `placement`
 * and `grid` are the data's. */
GstImgLines *gst_img_mrd_calibration_lines (GstImgMrdCalibration *calibration,
    const GstImgMrdHeader *header, const GstImgMrdPlacement *placement, const GstImgMrdGrid *grid,
    GError **error);

/* Copies lines to the middle of a larger array of zeros, whose last axes are the same. */
void gst_img_mrd_lines_center (const GstImgLines *lines, const GstImgInfo *info, ImgComplex *to);
