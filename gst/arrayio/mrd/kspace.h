/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Assembles readouts into k-space. Arrays of three are x, y, z. */
#pragma once

#include "gst/arrayio/mrd/readout.h"

/* How an encoding's samples and counters map to k. */
typedef struct {
  gint matrix[3]; /* as encoded */
  gint center[3]; /* the sample or counter at k = 0; for x, -1 takes each readout's own */
} GstImgMrdPlacement;

/* `center` is the user's, with -1 for what the scan says; it may be NULL. */
GstImgMrdPlacement gst_img_mrd_placement (const GstImgMrdEncoding *encoding, const gint *center);
/* Fails if the readout lies outside the encoded matrix. */
gboolean gst_img_mrd_placement_check (
    const GstImgMrdPlacement *placement, const GstImgMrdReadout *readout, GError **error);

/* The memory of image:coil:z:y:x, with k = 0 at index size / 2, while it is being filled. */
typedef struct {
  GstImgMrdPlacement placement;
  gsize images, coils, size[3];
  gfloat *values; /* the caller's */

  guint32 *counts; /* image:z:y:x: how many samples each sum holds */
  gboolean has_averages;
} GstImgMrdKspace;

/* The caller has set the first group of members, and zeroed the rest. */
gboolean gst_img_mrd_kspace_begin (GstImgMrdKspace *kspace, GError **error);
/* The readout has `coils` coils. What lies outside `size` is left out. */
void gst_img_mrd_kspace_add (GstImgMrdKspace *kspace, gsize image, const GstImgMrdReadout *readout);
/* Turns the sums into means, and frees what begin() allocated. */
void gst_img_mrd_kspace_end (GstImgMrdKspace *kspace);
