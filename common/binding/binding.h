/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* For the Python package, which calls functions and knows the layout of no struct. These stand in
 * for the fields and macros that it needs. */
#pragma once

#include "common/gstimgtrajectory.h"
#include "common/gstimgview.h"

const gchar *gst_img_bind_error_text (const GError *error);
gboolean gst_img_bind_error_is_about_writing (const GError *error);

GstMessageType gst_img_bind_message_type (GstMessage *message);
const gchar *gst_img_bind_message_source (GstMessage *message);

/* With a `type` of 0, the value is left for a callee to initialise. */
GValue *gst_img_bind_value_new (GType type);
void gst_img_bind_value_free (GValue *value);
GType gst_img_bind_value_type (const GValue *value);

/* Borrowed, or NULL if there is none of that name. */
GParamSpec *gst_img_bind_property_find (GObject *object, const gchar *name);
GType gst_img_bind_property_type (const GParamSpec *spec);
GParamFlags gst_img_bind_property_flags (const GParamSpec *spec);
/* Of an int or a double, or of each in a list. Returns FALSE for any other property. */
gboolean gst_img_bind_property_range (GParamSpec *spec, gdouble *least, gdouble *most);

gboolean gst_img_bind_buffer_has_read_only_memory (GstBuffer *buffer);
void gst_img_bind_buffer_set_times (GstBuffer *buffer, GstClockTime start, GstClockTime duration);
/* Says which recording a buffer belongs to, and whether it begins one that follows another. */
void gst_img_bind_buffer_set_recording (GstBuffer *buffer, guint number, gboolean is_new);

/* As gst_img_trajectory_new(), with a copy of `positions`. */
GstImgTrajectory *gst_img_bind_trajectory_new (
    const gchar *axes, const gsize *sizes, const gfloat *positions, GError **error);
/* Fills in the pixels of its image along x, y and z, or sets `error`. */
void gst_img_bind_trajectory_matrix (
    const GstImgTrajectory *trajectory, gint matrix[3], GError **error);

gconstpointer gst_img_bind_view_data (const GstImgView *view);
const gchar *gst_img_bind_view_type (const GstImgView *view);
GstClockTime gst_img_bind_view_time (const GstImgView *view);
guint gst_img_bind_view_rank (const GstImgView *view);
const gchar *gst_img_bind_view_axis (const GstImgView *view, guint axis);
gsize gst_img_bind_view_size (const GstImgView *view, guint axis);
gsize gst_img_bind_view_stride (const GstImgView *view, guint axis);
