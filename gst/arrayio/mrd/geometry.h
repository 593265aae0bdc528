/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Where the slices of an MRD scan lie in the patient, as caps state it. */
#pragma once

#include "gst/arrayio/mrd/readout.h"

typedef struct {
  guint counter;
  GstImgMrdPose pose;
} GstImgMrdSlice;

/* Puts slices that are in the order of their counters in their order in space, if that makes a
 * regular stack of them. */
void gst_img_mrd_slices_sort (GstImgMrdSlice *slices, guint count);

/* Sets those of direction, the spacings and the origins that are true of all the slices. */
void gst_img_mrd_slices_describe (
    const GstImgMrdSlice *slices, guint count, const GstImgMrdGrid *grid, GstImgInfo *info);
