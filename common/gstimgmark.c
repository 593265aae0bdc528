/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "common/gstimgmark.h"

struct GstImgMark {
  GstImgDevice *device; /* gets the event back */
  GstImgStream stream;
  GMutex lock;
  GstImgEvent event; /* under the lock; NULL while it is deferred */
  gint was_awaited; /* atomic; then the driver need not be asked again */
};

/* The mark's event, which is recorded now if it has not been. NULL is a failure. */
static GstImgEvent
need_event (GstImgMark *mark, GError **error)
{
  const GstImgDevice *device = mark->device;
  G_GNUC_UNUSED g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&mark->lock);

  if (mark->event)
    return mark->event;
  GstImgEvent event = g_async_queue_try_pop (device->spare_events);
  if (device->cuda->record (&event, mark->stream, error))
    mark->event = event;
  else if (event)
    g_async_queue_push (device->spare_events, event);
  return mark->event;
}

GstImgMark *
gst_img_mark_new_deferred (GstImgDevice *device, GstImgStream stream)
{
  GstImgMark *mark = g_atomic_rc_box_new0 (GstImgMark);

  mark->device = gst_img_device_ref (device);
  mark->stream = stream;
  g_mutex_init (&mark->lock);
  return mark;
}

GstImgMark *
gst_img_mark_new (GstImgDevice *device, GstImgStream stream, GError **error)
{
  g_autoptr (GstImgMark) mark = gst_img_mark_new_deferred (device, stream);

  return need_event (mark, error) ? g_steal_pointer (&mark) : NULL;
}

GstImgMark *
gst_img_mark_new_foreign (GstImgDevice *device, GstImgStream stream, GError **error)
{
  GstImgMark *mark = gst_img_mark_new (device, stream, NULL);

  if (mark || !device->cuda->await_stream (stream, error))
    return mark;
  return gst_img_mark_new (device, device->download, error);
}

static gboolean
is_pending (const GstImgMark *mark)
{
  return mark && !g_atomic_int_get (&mark->was_awaited);
}

/* The handle of an application's stream may have passed to a new one. The device's own last. */
static gboolean
is_on (const GstImgMark *mark, GstImgStream stream)
{
  const GstImgDevice *device = mark->device;

  return stream == mark->stream &&
      (stream == device->compute || stream == device->upload || stream == device->download);
}

gboolean
gst_img_mark_follow (GstImgMark *mark, GstImgStream stream, GError **error)
{
  if (!is_pending (mark) || is_on (mark, stream))
    return TRUE;
  GstImgEvent event = need_event (mark, error);
  return event && mark->device->cuda->follow (stream, event, error);
}

gboolean
gst_img_mark_await (GstImgMark *mark, GError **error)
{
  if (!is_pending (mark))
    return TRUE;
  GstImgEvent event = need_event (mark, error);
  if (!event || !mark->device->cuda->await_event (event, error))
    return FALSE;
  g_atomic_int_set (&mark->was_awaited, TRUE);
  return TRUE;
}

gboolean
gst_img_mark_has_passed (GstImgMark *mark)
{
  return !is_pending (mark) || mark->device->cuda->has_passed (need_event (mark, NULL));
}

static void
give_back (gpointer data)
{
  GstImgMark *mark = data;

  if (mark->event)
    g_async_queue_push (mark->device->spare_events, mark->event);
  g_mutex_clear (&mark->lock);
  gst_img_device_unref (mark->device);
}

void
gst_img_mark_unref (GstImgMark *mark)
{
  if (mark)
    g_atomic_rc_box_release_full (mark, give_back);
}

void
gst_img_mark_store (GstImgMark **slot, GstImgMark *mark)
{
  GstImgMark *old = *slot;

  *slot = mark ? g_atomic_rc_box_acquire (mark) : NULL;
  gst_img_mark_unref (old);
}
