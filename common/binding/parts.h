/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* For `spread`, which runs the start of a line on one part of a recording at a time. */
#pragma once

#include <gst/gst.h>

/* What an element that has its caps says of itself, as a JSON object. `kind` is "nothing",
 * "scan-start", "ensemble", "all", or "unknown" for one that may have state but does not say. */
gchar *gst_img_bind_dependence (GstElement *element);

/* Watches for when an element that depends on the start of a scan has seen enough of it. */
void gst_img_bind_watch_learning (GstElement *element);
/* How many inputs that took, or 0 for as long as it goes on. */
gint gst_img_bind_inputs_learnt_from (GstElement *element);

/* As gst_img_source_set_part(). */
void gst_img_bind_source_set_part (
    GstElement *source, guint64 lead_in, guint64 lead_in_end, guint64 first, guint64 end);

/* Lets only the element's outputs from number `first` up to `end` pass. */
void gst_img_bind_keep_outputs (GstElement *element, guint64 first, guint64 end);
/* Whether any output that came to that test had a meta. */
gboolean gst_img_bind_outputs_had_meta (GstElement *element);

/* What the element after this one takes, in system memory. */
GstCaps *gst_img_bind_wanted_after (GstElement *element);

/* Returns whether the buffer is a discontinuity. */
gboolean gst_img_bind_buffer_get_times (GstBuffer *buffer, guint64 *start, guint64 *duration);
void gst_img_bind_buffer_set_discont (GstBuffer *buffer);
