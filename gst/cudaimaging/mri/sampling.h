/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Finds out whether the k-space of a stream is undersampled, so that a plain inverse FFT aliases.
 * Every buffer is probed. The host waits for a GPU's answer only on the first buffers of a scan.
 * Later ones are answered a few buffers late, and at the latest by the end of the stream. */
#pragma once

#include "common/gstimgtransform.h"
#include "kernels/mri/gaps/gaps.h"

typedef struct {
  ImgExec *exec; /* NULL unless there is k-space to probe */
  ImgGapsParams params;
  gint *found; /* mapped memory, which the probe sets */
  gboolean was_found; /* by the probes of an earlier plan, and not reported yet */
  gboolean is_aliased_upstream; /* what gst_img_sampling_tell_downstream() said */
  guint measurement;
  gsize slices, checks;
} GstImgSampling;

/* For the element's init function. */
void gst_img_sampling_init (GstImgSampling *self, gpointer element);

/* For a prepare() whose input is to be probed, which is complex coil data. `axes` names those to
 * look along, as in "y:x"; NULL is all of space. A failure is left in `exec`. */
void gst_img_sampling_prepare (GstImgSampling *self, ImgExec *exec, const GstImgInfo *in,
    const gchar *axes, gboolean centered);

/* Sets `is_undersampled` if the input is, or an earlier one that has not been reported, and
 * otherwise leaves it. In process() it must follow the element's own kernels, beside which the
 * probe then runs. For finish(), `job` is NULL. */
gboolean gst_img_sampling_check (
    GstImgSampling *self, const GstImgJob *job, gboolean *is_undersampled);

/* Says that a buffer which `element` has already sent was aliased. */
void gst_img_sampling_tell_downstream (gpointer element);
