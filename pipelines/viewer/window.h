/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The viewer's window, whose widgets are in window.ui. */
#pragma once

#include "source.h"

#include <gtk/gtk.h>

typedef struct Window Window;

/* `backend` may be NULL. */
Window *window_new (GtkApplication *application, const gchar *backend);
/* Once the application has ended. */
void window_free (Window *window);
void window_open (Window *window, Source *source, gboolean is_playing);
