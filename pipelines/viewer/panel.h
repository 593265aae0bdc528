/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The side panel: a widget for each of a recipe's controls. */
#pragma once

#include "controls.h"

#include <gtk/gtk.h>

typedef struct Panel Panel;
typedef void (*SettingFunc) (const gchar *key, const gchar *value, gpointer data);

/* The panel fills `box`, and lives as long as it does. */
Panel *panel_new (GtkBox *box, SettingFunc set, gpointer data);
/* `controls` is an array of Control. The widgets of those that were there before stay, so a slider
 * can be dragged while others come and go. */
void panel_show (Panel *panel, const GArray *controls);
