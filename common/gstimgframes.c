/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "common/gstimgframes.h"

void
gst_img_frames_clear (GstImgFrames *frames, GstImgDevice *device)
{
  GST_IMG_WITH_DEVICE (device);

  if (!device)
    return;
  gst_img_frames_keep (frames, device, NULL, NULL);
  device->cuda->free_event (g_steal_pointer (&frames->handover));
  device->cuda->free_event (g_steal_pointer (&frames->kept_read));
  gst_img_frames_drop_pool (frames);
}

const GstVideoInfo *
gst_img_frames_layout (const GstImgDevice *device, GstBuffer *buffer)
{
  GstObject *context = NULL;

  if (!device || gst_buffer_n_memory (buffer) != 1)
    return NULL;
  const GstVideoInfo *layout =
      device->cuda->frames->describe (gst_buffer_peek_memory (buffer, 0), &context);
  return layout && device->cuda->same (context, device->context) ? layout : NULL;
}

static gboolean
order (GstImgFrames *frames, const GstImgCuda *cuda, GstImgStream first, GstImgStream second,
    GError **error)
{
  return cuda->record (&frames->handover, first, error) &&
      cuda->follow (second, frames->handover, error);
}

gboolean
gst_img_frames_begin (GstImgFrames *frames, GstImgDevice *device, GstBuffer *buffer,
    GstMapFlags flags, GstImgAccess *access, GError **error)
{
  const GstImgCudaFrames *calls = device->cuda->frames;
  GstMemory *memory = gst_buffer_peek_memory (buffer, 0);

  *access = (GstImgAccess){ 0 };
  if (!gst_memory_map (memory, &access->map, flags | GST_IMG_MAP_DEVICE))
    return gst_img_fail_format (error, "Cannot map a frame of CUDA memory");
  access->data = access->map.data;
  access->memory = gst_memory_ref (memory);

  GstImgStream stream = calls->stream_of (memory);
  return !(stream || (GST_MEMORY_FLAGS (memory) & calls->pending_flag)) ||
      order (frames, device->cuda, stream, device->compute, error);
}

gboolean
gst_img_frames_keep (GstImgFrames *frames, GstImgDevice *device, GstBuffer *buffer, GError **error)
{
  if (!frames->kept && !buffer)
    return TRUE;

  GST_IMG_WITH_DEVICE (device);
  const gboolean was_read = device->cuda->await_event (frames->kept_read, error);
  gst_buffer_replace (&frames->kept, buffer);
  return was_read && (!buffer || device->cuda->record (&frames->kept_read, device->compute, error));
}

GstBuffer *
gst_img_frames_acquire (
    GstImgFrames *frames, GstImgDevice *device, GstCaps *caps, gsize size, GError **error)
{
  GstBuffer *buffer = NULL;

  if (!frames->pool && size <= G_MAXINT)
    frames->pool = device->cuda->frames->new_pool (device->context, caps, size);
  if (!frames->pool || gst_buffer_pool_acquire_buffer (frames->pool, &buffer, NULL) != GST_FLOW_OK)
    gst_img_fail_memory (
        error, "Out of device memory: %.4g MB are needed for a video frame", (gdouble) size / 1e6);
  return buffer;
}

void
gst_img_frames_drop_pool (GstImgFrames *frames)
{
  if (frames->pool)
    gst_buffer_pool_set_active (frames->pool, FALSE);
  gst_clear_object (&frames->pool);
}

gboolean
gst_img_frames_hand_over (
    GstImgFrames *frames, GstImgDevice *device, GstBuffer *buffer, GError **error)
{
  const GstImgCudaFrames *calls = device->cuda->frames;
  GstMemory *memory = gst_buffer_peek_memory (buffer, 0);
  GstImgStream stream = calls->stream_of (memory);

  if (!stream)
    return device->cuda->await_stream (device->compute, error);
  GST_MINI_OBJECT_FLAG_SET (memory, calls->pending_flag);
  return order (frames, device->cuda, device->compute, stream, error);
}
