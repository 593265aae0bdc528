/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "common/gstimgmark.h"

struct GstImgMark {
  GstImgDevice *device; /* gets the event back */
  GstImgStream stream;
  GstImgEvent event;
  gint was_awaited; /* atomic; then the driver need not be asked again */
};

GstImgMark *
gst_img_mark_new (GstImgDevice *device, GstImgStream stream, GError **error)
{
  g_autoptr (GstImgMark) mark = g_atomic_rc_box_new0 (GstImgMark);

  mark->device = gst_img_device_ref (device);
  mark->stream = stream;
  mark->event = g_async_queue_try_pop (device->spare_events);
  return device->cuda->record (&mark->event, stream, error) ? g_steal_pointer (&mark) : NULL;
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
gst_img_mark_follow (const GstImgMark *mark, GstImgStream stream, GError **error)
{
  return !is_pending (mark) || is_on (mark, stream) ||
      mark->device->cuda->follow (stream, mark->event, error);
}

gboolean
gst_img_mark_await (GstImgMark *mark, GError **error)
{
  if (!is_pending (mark))
    return TRUE;
  if (!mark->device->cuda->await_event (mark->event, error))
    return FALSE;
  g_atomic_int_set (&mark->was_awaited, TRUE);
  return TRUE;
}

gboolean
gst_img_mark_has_passed (const GstImgMark *mark)
{
  return !is_pending (mark) || mark->device->cuda->has_passed (mark->event);
}

static void
give_back (gpointer data)
{
  GstImgMark *mark = data;

  if (mark->event)
    g_async_queue_push (mark->device->spare_events, mark->event);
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
