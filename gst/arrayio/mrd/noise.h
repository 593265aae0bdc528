/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Gathers the noise readouts of a measurement, and fits them to the data of that or a later one. */
#pragma once

#include "common/gstimgscan.h"
#include "gst/arrayio/mrd/readout.h"

typedef struct _GstImgMrdNoise GstImgMrdNoise;

/* `header` is that of the measurement which holds the noise. */
GstImgMrdNoise *gst_img_mrd_noise_new (const GstImgMrdHeader *header);
void gst_img_mrd_noise_free (GstImgMrdNoise *noise);

/* Whether it has all the samples that it can use. */
gboolean gst_img_mrd_noise_is_full (const GstImgMrdNoise *noise);
void gst_img_mrd_noise_add (GstImgMrdNoise *noise, const GstImgMrdReadout *readout);

/* Sets `lines` to coil:sample, for data under `header` with these coils and this dwell time. It
 * stays NULL if no noise was recorded with those coils. */
gboolean gst_img_mrd_noise_fit (const GstImgMrdNoise *noise, const GstImgMrdHeader *header,
    guint coils, gdouble dwell, GstImgLines **lines, GError **error);
