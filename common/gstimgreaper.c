/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "common/gstimgreaper.h"

#include "common/gstimggpu.h"

typedef struct {
  GDestroyNotify finish;
  gpointer data;
} Chore;

static GMutex lock;
static GCond progress;
static GThreadPool *worker;
static guint64 given, done;

static void
do_chore (gpointer data, gpointer unused)
{
  g_autofree Chore *chore = data;

  chore->finish (chore->data);
  g_mutex_lock (&lock);
  done++;
  g_cond_broadcast (&progress);
  g_mutex_unlock (&lock);
}

void
gst_img_reap (GDestroyNotify finish, gpointer data)
{
  const Chore chore = { finish, data };

  g_mutex_lock (&lock);
  if (!worker)
    worker = g_thread_pool_new (do_chore, NULL, 1, FALSE, NULL);
  given++;
  g_thread_pool_push (worker, g_memdup2 (&chore, sizeof chore), NULL);
  g_mutex_unlock (&lock);
}

void
gst_img_await_releases (void)
{
  g_mutex_lock (&lock);
  for (const guint64 due = given; done < due;)
    g_cond_wait (&progress, &lock);
  g_mutex_unlock (&lock);
}
