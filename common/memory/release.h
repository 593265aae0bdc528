/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A thread that gives an application's memory back once the GPU has read it, so that no streaming
 * thread has to wait for that. */
#pragma once

#include <glib.h>

/* Calls `finish (data)` on that thread, in turn. */
G_GNUC_INTERNAL void gst_img_release_later (GDestroyNotify finish, gpointer data);
