/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The times of a transform's outputs, which need not match its inputs one for one. */
#pragma once

#include "common/gstimginfo.h"

#pragma GCC visibility push(hidden)

typedef struct {
  GstClockTime time, duration;
} GstImgSpan;

typedef struct {
  GstImgSpan input; /* the latest */
  GstClockTime next_time; /* the end of the latest output */
} GstImgTiming;

/* How long `buffers` of a stream last; GST_CLOCK_TIME_NONE if it has no frame rate. */
GstClockTime gst_img_time_of_buffers (const GstImgInfo *info, guint buffers);

/* Notes an input. Returns FALSE if time jumped: it ran backwards, or is over half a buffer late. */
gboolean gst_img_timing_follow (GstImgTiming *timing, const GstBuffer *input, const GstImgInfo *in);

/* The time of output `index` of the `count` that share the latest input's. */
GstImgSpan gst_img_timing_share (const GstImgTiming *timing, guint index, guint count);

void gst_img_timing_stamp (GstImgTiming *timing, GstBuffer *output, GstImgSpan span);

#pragma GCC visibility pop
