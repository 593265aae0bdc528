/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What the viewer reads from array caps. */
#pragma once

#include <gst/gst.h>

#define ARRAY_CAPS "application/x-ndarray"

/* Whether the last axes are these, such as "y:x". */
gboolean layout_ends_with (const GstCaps *caps, const gchar *axes);
/* The names of the axes before those of one image, volume or field. */
GStrv layout_get_batch_axes (const GstCaps *caps);
/* 0 if there is no such axis. */
gint layout_get_size (const GstCaps *caps, const gchar *axis);
gboolean layout_has (const GstCaps *caps, const gchar *field);
/* Whether a text field, such as type or quantity, has this value. */
gboolean layout_says (const GstCaps *caps, const gchar *field, const gchar *value);
gdouble layout_get_number (const GstCaps *caps, const gchar *field, gdouble otherwise);
gboolean layout_is_ultrasound (const GstCaps *caps);
/* Such as "complex64, coil 16 × y 128 × x 128"; video is described too. */
gchar *layout_describe (const GstCaps *caps);

/* One image, volume or field of a batch, counted in memory order. It shares the sample's bytes. */
GstSample *layout_take_entry (GstSample *sample, gsize entry);
