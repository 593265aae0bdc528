/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The player's thread: it takes wishes, has the engine follow them, and posts news. */

#include "player.h"

#include <gio/gio.h>

/* While a slider is dragged, a picture that is under way gets this long to finish, in microseconds.
 * Giving up at once would show nothing until the drag ends. */
#define GRACE (700 * G_TIME_SPAN_MILLISECOND)

typedef struct {
  Source *source;
  Settings *settings;
  gint64 position; /* or -1 */
  gboolean is_playing, is_quitting;
  guint serial; /* counts changes */
} Wishes;

struct Player {
  NewsFunc tell;
  gpointer data;
  GThread *thread;

  GMutex lock; /* over the next four */
  GCond changed;
  Wishes wishes;
  News news;
  guint messenger; /* the idle source that will tell the news */

  /* The thread's own. */
  Wishes taken;
  Watcher watcher;
  Engine *engine;
  gint64 grace_end, next_due; /* on the monotonic clock */
};

#define LOCK(player) \
  g_autoptr (GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new (&(player)->lock)

static void
clear_wishes (Wishes *wishes)
{
  g_clear_pointer (&wishes->source, source_unref);
  g_clear_pointer (&wishes->settings, g_hash_table_unref);
}

static void
clear_news (News *news)
{
  g_clear_pointer (&news->survey, survey_unref);
  frame_clear (&news->frame);
  g_clear_error (&news->error);
  g_free (news->warning);
  *news = (News){ 0 };
}

static gboolean
tell_news (gpointer data)
{
  Player *player = data;

  g_mutex_lock (&player->lock);
  News news = player->news;
  player->news = (News){ 0 };
  player->messenger = 0;
  g_mutex_unlock (&player->lock);
  player->tell (&news, player->data);
  clear_news (&news);
  return G_SOURCE_REMOVE;
}

/* The news to add to, under the lock, or NULL if the window has moved on to another source. */
static News *
open_news (Player *player)
{
  if (player->taken.source != player->wishes.source)
    return NULL;
  if (!player->messenger)
    player->messenger = g_idle_add (tell_news, player);
  return &player->news;
}

static void
post_warning (const gchar *text, gpointer data)
{
  Player *player = data;
  LOCK (player);
  News *news = open_news (player);

  if (news) {
    g_free (news->warning);
    news->warning = g_strdup (text);
  }
}

/* An error is of no interest once the settings that caused it have been changed. */
static void
post_error (Player *player, const GError *error)
{
  LOCK (player);
  News *news = open_news (player);

  if (news && player->taken.serial == player->wishes.serial) {
    g_clear_error (&news->error);
    news->error = g_error_copy (error);
    player->wishes.is_playing = FALSE;
  }
}

static void
post_survey (Player *player, Survey *survey)
{
  LOCK (player);
  News *news = open_news (player);

  if (news && !news->survey)
    news->survey = survey_ref (survey);
}

/* Takes what the frame holds. */
static void
post_frame (Player *player, Frame *frame, gboolean was_played)
{
  LOCK (player);
  News *news = open_news (player);

  if (!news) {
    frame_clear (frame);
    return;
  }
  frame_clear (&news->frame);
  news->frame = *frame;
  news->pictures += was_played;
  news->is_current = player->taken.serial == player->wishes.serial;
}

static gboolean
gives_up (gpointer data)
{
  Player *player = data;
  LOCK (player);

  return player->wishes.is_quitting || player->wishes.source != player->taken.source ||
      (player->wishes.serial != player->taken.serial &&
          g_get_monotonic_time () >= player->grace_end);
}

/* Waits for a change, or for the time of the next picture, which sets `is_due`. */
static gboolean
take_wishes (Player *player, gboolean *is_due)
{
  Wishes *wishes = &player->wishes;
  LOCK (player);

  for (;;) {
    const gboolean is_moving = wishes->is_playing && player->next_due >= 0;

    *is_due = is_moving && g_get_monotonic_time () >= player->next_due;
    if (*is_due || wishes->serial != player->taken.serial)
      break;
    if (is_moving)
      g_cond_wait_until (&player->changed, &player->lock, player->next_due);
    else
      g_cond_wait (&player->changed, &player->lock);
  }
  if (wishes->is_quitting)
    return FALSE;
  clear_wishes (&player->taken);
  player->taken = *wishes;
  source_ref (wishes->source);
  g_hash_table_ref (wishes->settings);
  wishes->position = -1;
  return TRUE;
}

static gboolean
start_engine (Player *player, GError **error)
{
  g_clear_pointer (&player->engine, engine_free);
  player->grace_end = G_MAXINT64;

  g_autoptr (Survey) survey = survey_new (player->taken.source, &player->watcher, error);
  if (!survey)
    return FALSE;
  player->engine = engine_new (survey, &player->watcher);
  post_survey (player, survey);
  return TRUE;
}

/* No picture is skipped: a machine that is too slow plays more slowly. */
static void
make_picture (Player *player, gboolean is_due, GError **error)
{
  const gint64 start = g_get_monotonic_time ();
  Frame frame;

  if (!player->engine || engine_get_source (player->engine) != player->taken.source) {
    is_due = FALSE;
    if (!start_engine (player, error))
      return;
  }
  const gboolean is_redraw =
      engine_aim (player->engine, player->taken.settings, player->taken.position, is_due);
  player->grace_end = is_redraw ? start + GRACE : 0;
  if (!engine_read (player->engine, error))
    return;
  player->grace_end = G_MAXINT64;
  if (!engine_paint (player->engine, &frame, error))
    return;
  post_frame (player, &frame, is_due);

  const gint64 period = (gint64) (G_TIME_SPAN_SECOND / frame.rate);
  if (frame.is_still)
    player->next_due = -1;
  else if (is_due && player->next_due > start - period)
    player->next_due += period;
  else if (is_due || player->next_due < 0 || player->next_due > start + period)
    player->next_due = start + period;
}

static gpointer
run (gpointer data)
{
  Player *player = data;
  gboolean is_due, has_given_up = FALSE;

  while (take_wishes (player, &is_due)) {
    g_autoptr (GError) error = NULL;

    /* A change that ended the wait for a slow frame is first shown on the frame at hand. */
    make_picture (player, is_due && !has_given_up, &error);
    has_given_up = g_error_matches (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
    if (error && !has_given_up)
      post_error (player, error);
  }
  g_clear_pointer (&player->engine, engine_free);
  return NULL;
}

Player *
player_new (NewsFunc tell, gpointer data)
{
  Player *player = g_new (Player, 1);

  *player = (Player){ tell, data, .watcher = { gives_up, post_warning, player }, .next_due = -1 };
  g_mutex_init (&player->lock);
  g_cond_init (&player->changed);
  player->thread = g_thread_new ("player", run, player);
  return player;
}

/* Under the lock. */
static void
announce_change (Player *player)
{
  player->wishes.serial++;
  player->news.is_current = FALSE;
  g_cond_signal (&player->changed);
}

void
player_free (Player *player)
{
  g_mutex_lock (&player->lock);
  player->wishes.is_quitting = TRUE;
  announce_change (player);
  g_mutex_unlock (&player->lock);
  g_thread_join (player->thread);

  g_clear_handle_id (&player->messenger, g_source_remove);
  clear_wishes (&player->wishes);
  clear_wishes (&player->taken);
  clear_news (&player->news);
  g_mutex_clear (&player->lock);
  g_cond_clear (&player->changed);
  g_free (player);
}

void
player_open (Player *player, Source *source, Settings *settings, gboolean is_playing)
{
  LOCK (player);

  clear_wishes (&player->wishes);
  clear_news (&player->news);
  player->wishes.source = source_ref (source);
  player->wishes.settings = g_hash_table_ref (settings);
  player->wishes.position = -1;
  player->wishes.is_playing = is_playing;
  announce_change (player);
}

void
player_configure (Player *player, Settings *settings)
{
  LOCK (player);

  g_hash_table_unref (player->wishes.settings);
  player->wishes.settings = g_hash_table_ref (settings);
  announce_change (player);
}

void
player_set_playing (Player *player, gboolean is_playing)
{
  LOCK (player);

  player->wishes.is_playing = is_playing;
  announce_change (player);
}

void
player_seek (Player *player, gint64 position)
{
  LOCK (player);

  player->wishes.position = position;
  announce_change (player);
}
