/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A thread that does the waiting which a streaming thread should be spared. */
#pragma once

#include <glib.h>

/* Calls `finish (data)` on that thread, in turn. gst_img_await_releases() waits for all such. */
G_GNUC_INTERNAL void gst_img_reap (GDestroyNotify finish, gpointer data);
