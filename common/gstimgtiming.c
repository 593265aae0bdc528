/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "common/gstimgtiming.h"

static gboolean
is_known (GstImgSpan span)
{
  return GST_CLOCK_TIME_IS_VALID (span.time) && GST_CLOCK_TIME_IS_VALID (span.duration);
}

GstClockTime
gst_img_time_of_buffers (const GstImgInfo *info, guint buffers)
{
  return info->fps_n > 0 ? gst_util_uint64_scale (buffers * GST_SECOND, info->fps_d, info->fps_n)
                         : GST_CLOCK_TIME_NONE;
}

gboolean
gst_img_timing_follow (GstImgTiming *timing, const GstBuffer *input, const GstImgInfo *in)
{
  const GstImgSpan last = timing->input;
  const GstClockTime time = GST_BUFFER_PTS (input);

  timing->input.time = time;
  timing->input.duration = GST_BUFFER_DURATION_IS_VALID (input) ? GST_BUFFER_DURATION (input)
                                                                : gst_img_time_of_buffers (in, 1);
  if (!GST_CLOCK_TIME_IS_VALID (last.time) || !GST_CLOCK_TIME_IS_VALID (time))
    return TRUE;
  return time >= last.time &&
      (!is_known (last) || time - last.time <= last.duration + last.duration / 2);
}

GstImgSpan
gst_img_timing_share (const GstImgTiming *timing, guint index, guint count)
{
  const GstImgSpan whole = timing->input;

  if (!is_known (whole))
    return whole;
  const GstClockTime start = gst_util_uint64_scale (whole.duration, index, count);
  return (GstImgSpan){ whole.time + start,
    gst_util_uint64_scale (whole.duration, index + 1, count) - start };
}

void
gst_img_timing_stamp (GstImgTiming *timing, GstBuffer *output, GstImgSpan span)
{
  GST_BUFFER_PTS (output) = span.time;
  GST_BUFFER_DURATION (output) = span.duration;
  timing->next_time = is_known (span) ? span.time + span.duration : span.time;
}
