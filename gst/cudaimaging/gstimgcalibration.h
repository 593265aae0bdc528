/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Finds, for each slice of a stream, the k-space that its coil maps are estimated from: calibration
 * lines, or else the middle of the data, averaged over as many frames as it takes to fill it. */
#pragma once

#include "common/gstimgtransform.h"
#include "gst/cudaimaging/gstimgcentre.h"
#include "gst/cudaimaging/gstimgcoils.h"
#include "kernels/crop/crop.h"
#include "kernels/fft/fft.h"

G_BEGIN_DECLS

typedef struct {
  gint size; /* the most samples along an axis */
  gint frames; /* the fewest to average */
} GstImgCalibrationSettings;

/* Starts as zeros, and outlives prepare(), so that a short last batch changes no maps. */
typedef struct {
  GstImgCalibrationSettings settings;
  gboolean is_kspace;
  GstImgCoilLayout layout;
  GstImgExtent lengths, window;
  gsize slots, slot_step; /* the slices in a buffer, and the entries from one to the next */
  gsize frames, frame_step;
  guint measurement;
  GPtrArray *slices; /* by their number in the scan */

  /* These belong to the ImgExec. */
  ImgFft *fft; /* from images to the middle of their k-space */
  ImgComplex *cropped, *fetched;
} GstImgCalibration;

void gst_img_calibration_clear (GstImgCalibration *self);

gboolean gst_img_calibration_prepare (GstImgCalibration *self, ImgExec *exec,
    GstImgCalibrationSettings settings, const GstImgInfo *in, gboolean is_kspace, GError **error);

/* Looks at an input, and says whether it should wait for later ones. */
gboolean gst_img_calibration_take (
    GstImgCalibration *self, const GstImgJob *job, gboolean *hold, GError **error);

/* Whether frames are being held back that could give maps with no more. */
gboolean gst_img_calibration_can_make_do (const GstImgCalibration *self);

/* After a discontinuity: what came from the data is found again, if the frames to come allow. */
void gst_img_calibration_renew (GstImgCalibration *self);
/* After a flush: the frames that were held back are gone, and must not count in an average. */
void gst_img_calibration_drop_frames (GstImgCalibration *self);

/* How many slices the scan is known to have. */
guint gst_img_calibration_count (const GstImgCalibration *self);
/* A slice's fully sampled coil:z:y:x, borrowed. NULL while all its frames have been blank. */
GstImgLines *gst_img_calibration_get (const GstImgCalibration *self, guint slice);

G_END_DECLS
