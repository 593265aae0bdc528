/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Computes pictures in a thread of its own. The window states what it wishes and never waits; the
 * thread always works towards the latest wishes, so those in between cost nothing. */
#pragma once

#include "engine.h"

/* What has happened since the last news. Pointers are NULL where nothing has. */
typedef struct {
  Survey *survey;
  Frame frame; /* the latest */
  guint pictures; /* how many were played */
  gboolean is_current; /* the picture follows the latest wishes */
  gchar *warning;
  GError *error; /* playing has stopped; any new wish tries again */
} News;

typedef struct Player Player;
typedef void (*NewsFunc) (const News *news, gpointer data);

/* `tell` is called in the main loop, and only about the source that was opened last. */
Player *player_new (NewsFunc tell, gpointer data);
void player_free (Player *player);

void player_open (Player *player, Source *source, Settings *settings, gboolean is_playing);
void player_configure (Player *player, Settings *settings);
void player_set_playing (Player *player, gboolean is_playing);
void player_seek (Player *player, gint64 position);
