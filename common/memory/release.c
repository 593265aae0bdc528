/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "common/memory/release.h"

#include "common/gstimggpu.h"

typedef struct {
  GDestroyNotify finish;
  gpointer data;
} Release;

static GMutex lock;
static GCond progress;
static GThreadPool *worker;
static guint64 given, done;

static void
run_release (gpointer data, gpointer unused)
{
  g_autofree Release *release = data;

  release->finish (release->data);
  g_mutex_lock (&lock);
  done++;
  g_cond_broadcast (&progress);
  g_mutex_unlock (&lock);
}

void
gst_img_release_later (GDestroyNotify finish, gpointer data)
{
  const Release release = { finish, data };

  g_mutex_lock (&lock);
  if (!worker)
    worker = g_thread_pool_new (run_release, NULL, 1, FALSE, NULL);
  given++;
  g_thread_pool_push (worker, g_memdup2 (&release, sizeof release), NULL);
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
