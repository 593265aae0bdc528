/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Stands in for GLib's g_mutex_unlock(), in GStreamer and the plugins too, so that threads meet in
 * orders that an idle machine all but never produces. */

#include "tests/stress/stress.h"

#include <dlfcn.h>
#include <stdlib.h>

gint jitter;

__attribute__ ((visibility ("default"))) void
g_mutex_unlock (GMutex *mutex)
{
  static _Thread_local void (*unlock) (GMutex * mutex);
  static _Thread_local guint seed;

  if (!unlock) {
    unlock = dlsym (RTLD_NEXT, "g_mutex_unlock");
    seed = (guint) g_get_monotonic_time ();
  }
  unlock (mutex);
  if (jitter > 0 && rand_r (&seed) % jitter == 0)
    g_usleep (rand_r (&seed) % (rand_r (&seed) % 16 ? 200 : 4000));
}
