/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "common/gstimggpu.h"

#include "common/memory/allocator.h"

struct GstImgGpu {
  GstImgDevice *device;
  GstAllocator *pool;
};

GstImgGpu *
gst_img_gpu_new (gint device_id, gpointer cuda_context, GError **error)
{
  const GstImgCuda *cuda = gst_img_cuda_get (error);
  GstObject *context = cuda ? cuda->open (MAX (device_id, 0), cuda_context, error) : NULL;
  GstImgDevice *device = context ? gst_img_device_new (cuda, context, error) : NULL;

  if (!device)
    return NULL;
  GstImgGpu *gpu = g_new (GstImgGpu, 1);
  *gpu = (GstImgGpu){ device, gst_img_pool_new (device) };
  return gpu;
}

void
gst_img_gpu_free (GstImgGpu *gpu)
{
  if (!gpu)
    return;
  gst_img_pool_close (gpu->pool);
  gst_img_device_unref (gpu->device);
  g_free (gpu);
}

void
gst_img_gpu_share (GstImgGpu *gpu, GstElement *pipeline)
{
  g_autoptr (GstContext) context = gpu->device->cuda->announce (gpu->device->context);

  gst_element_set_context (pipeline, context);
}

GstBuffer *
gst_img_gpu_wrap (GstImgGpu *gpu, gconstpointer data, gsize size, gpointer stream,
    GDestroyNotify release, gpointer user_data, GError **error)
{
  const GstImgCuda *cuda = gpu->device->cuda;
  GST_IMG_WITH_DEVICE (gpu->device);

  if (size > 0 && !(cuda->reaches (data) && cuda->reaches ((const guint8 *) data + size - 1))) {
    gst_img_fail_settings (error, "The %zu bytes at %p are not in the memory of GPU %d", size, data,
        gst_img_device_get_id (gpu->device));
    return NULL;
  }
  g_autoptr (GstImgFence) written = gst_img_fence_new_foreign (gpu->device, stream, error);
  if (!written)
    return NULL;
  GstImgMirror *mirror =
      gst_img_mirror_borrow (gpu->device, (gpointer) data, size, written, release, user_data);
  GstBuffer *buffer = gst_buffer_new ();
  gst_buffer_append_memory (buffer, gst_img_pool_wrap (gpu->pool, mirror, size));
  return buffer;
}
