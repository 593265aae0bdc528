/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Finds the calibration data of each slice of a stream: its calibration lines, or else the middle
 * of its k-space, averaged over as many frames as it takes to fill that. The element holds those
 * frames back meanwhile. What is then made of the data, such as coil maps, is up to the element. */
#pragma once

#include "common/gstimgtransform.h"
#include "gst/cudaimaging/mri/coillayout.h"
#include "gst/cudaimaging/mri/samplelayout.h"
#include "gst/cudaimaging/mri/slices.h"
#include "kernels/num/fft/fft.h"

typedef struct {
  gint size; /* the most samples along an axis */
  gint frames; /* the fewest to average */
} GstImgCalibrationSettings;

/* Starts as zeros, and outlives prepare(), so that a short last batch keeps its calibration. */
typedef struct {
  GstImgCalibrationSettings settings;
  gboolean is_kspace;
  GstImgCoilLayout layout;
  GstImgExtent lengths, window; /* of k-space, and of the part that is looked at */
  gsize slots, slot_step; /* the slices in a buffer, and the entries from one to the next */
  gsize frames, frame_step; /* the same for time */
  GstImgSlices *slices;

  /* These belong to the ImgExec. */
  ImgFft *fft; /* from images to the middle of their k-space */
  ImgComplex *cropped, *fetched;
  /* The element sets this after preparing, if its input is non-Cartesian. `in` then describes the
   * coil images, and the element takes each input's trajectory first. */
  const GstImgTrajectoryUse *trajectories;
} GstImgCalibration;

void gst_img_calibration_clear (GstImgCalibration *self);

gboolean gst_img_calibration_prepare (GstImgCalibration *self, ImgExec *exec,
    GstImgCalibrationSettings settings, const GstImgInfo *in, gboolean is_kspace, GError **error);

/* Ahead of each input: whether the frames that are held back must be released first. */
gboolean gst_img_calibration_must_release (const GstImgCalibration *self, GstBuffer *input);
/* For take(). Looks at an input, and sets `hold` if that must wait for later ones. */
gboolean gst_img_calibration_take (
    GstImgCalibration *self, const GstImgJob *job, gboolean *hold, GError **error);
/* After a flush: the frames that were held back are gone, and must not count in an average. */
void gst_img_calibration_drop_frames (GstImgCalibration *self);

/* Whether further frames of the scan may still change the calibration data of a slice. */
gboolean gst_img_calibration_is_learning (const GstImgCalibration *self);

/* A slice's fully sampled coil:z:y:x, borrowed. NULL while all its frames have been blank. */
GstImgLines *gst_img_calibration_get (const GstImgCalibration *self, guint slice);
