/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What a file and a stream both know of a measurement: its grid, its coils, and the noise and
 * calibration lines that go beside its k-space. */
#pragma once

#include "gst/arrayio/mrd/calibration.h"
#include "gst/arrayio/mrd/layout.h"
#include "gst/arrayio/mrd/noise.h"

typedef struct {
  GstImgMrdHeader *header;
  GstImgMrdEncoding encoding; /* of the images */
  GstImgMrdGrid grid;
  GstImgMrdPlacement placement;
  /* Of the imaging readouts with the commonest number of coils; NULL until there is one. */
  GstImgMrdLayout *layout;
  guint64 imaging_readouts; /* with any number of coils */

  GHashTable *layouts; /* by the number of coils */
  GHashTable *calibrations; /* by that and the slice */
  GstImgMrdNoise *noise;
  gboolean noise_is_inherited;
  GstImgScan scan; /* what was last handed out */
  guint scan_coils;
  GPtrArray *stacked; /* the GstImgLines that its calibration was made from */
} GstImgMrdMeasurement;

/* `center` is as for gst_img_mrd_placement(). */
GstImgMrdMeasurement *gst_img_mrd_measurement_new (
    const gchar *xml, gsize size, const gint *center, GError **error);
void gst_img_mrd_measurement_free (GstImgMrdMeasurement *self);

/* Takes over the noise of the measurement before, if that can be told to be for these coils. */
void gst_img_mrd_measurement_follow (GstImgMrdMeasurement *self, GstImgMrdMeasurement *before);

/* Checks a readout's header, and counts it. */
gboolean gst_img_mrd_measurement_survey (
    GstImgMrdMeasurement *self, const GstImgMrdReadout *readout, GError **error);
/* Keeps a noise or calibration readout, and returns whether it had a use for it. Given one with no
 * `values`, it only answers. */
gboolean gst_img_mrd_measurement_keep (GstImgMrdMeasurement *self, const GstImgMrdReadout *readout);
/* Or NULL. */
GstImgMrdCalibration *gst_img_mrd_measurement_calibration (
    const GstImgMrdMeasurement *self, guint coils, guint slice);

/* Begins k-space of that layout in `data`. */
gboolean gst_img_mrd_measurement_begin (const GstImgMrdMeasurement *self,
    const GstImgMrdLayout *layout, gpointer data, GstImgMrdKspace *kspace, GError **error);
/* What goes beside it. Borrowed. */
const GstImgScan *gst_img_mrd_measurement_scan (
    GstImgMrdMeasurement *self, const GstImgMrdLayout *layout, GError **error);
