/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Facts about an error for programs to act on. gst_img_post_error() makes them the details of its
 * message. Until then, such an error has a domain of its own. */
#pragma once

#include "common/gstimgerror.h"

/* Each adds to an error that has just been set, and returns FALSE. */

/* Another value of `property` would settle the error. */
gboolean gst_img_error_name_property (GError **error, const gchar *property);
/* The property `axes` would, with names for `rank` axes. */
gboolean gst_img_error_ask_for_axes (GError **error, guint rank);
/* The property `variable` would, with one of `names`, which may be NULL. */
gboolean gst_img_error_ask_for_variable (GError **error, const GPtrArray *names);

/* The `rank` of an error that asks for axes, or else 0. */
guint gst_img_error_rank_of_axes (const GError *error);

/* An error message from `element`, with the details that `error` has. */
GstMessage *gst_img_error_to_message (const GError *error, gpointer element);
