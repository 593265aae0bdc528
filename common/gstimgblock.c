/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "common/gstimgblock.h"

#include "common/gstimgcounters.h"
#include "common/gstimghost.h"
#include "common/gstimgreaper.h"

#include <stdlib.h>

/* The end of one stream's latest work on the device copy. */
typedef struct {
  GstImgStream stream;
  GstImgEvent event;
  gboolean pending; /* later work has yet to be ordered after it */
} Use;

struct GstImgBlock {
  GstImgDevice *device;
  gsize capacity, size;
  gboolean is_borrowed;
  GDestroyNotify release;
  gpointer user_data;

  GMutex lock;
  gpointer host, on_device;
  gboolean host_current, device_current;
  Use write;
  GArray *reads; /* a Use per stream, as a tee has several readers */
  /* The latest transfer in each direction, until the host has seen it end. Borrowed from a Use. */
  GstImgEvent uploading, downloading;
};

#define WITH_BLOCK(block) \
  G_GNUC_UNUSED g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&(block)->lock); \
  GST_IMG_WITH_DEVICE ((block)->device)

GstImgBlock *
gst_img_block_new (GstImgDevice *device, gsize capacity)
{
  GstImgBlock *block = g_new0 (GstImgBlock, 1);

  block->device = gst_img_device_ref (device);
  block->capacity = MAX (capacity, 1);
  block->reads = g_array_new (FALSE, TRUE, sizeof (Use));
  g_mutex_init (&block->lock);
  return block;
}

static void
free_on_gpu (GstImgBlock *block)
{
  const GstImgCuda *cuda = block->device->cuda;
  GST_IMG_WITH_DEVICE (block->device);

  cuda->free_event (block->write.event);
  for (guint i = 0; i < block->reads->len; i++)
    cuda->free_event (g_array_index (block->reads, Use, i).event);
  if (block->on_device && !block->is_borrowed)
    cuda->free (block->on_device, block->capacity);
  if (block->host)
    cuda->free_pinned (block->host);
}

static void
free_now (gpointer data)
{
  GstImgBlock *block = data;

  if (block->device)
    free_on_gpu (block);
  else
    free (block->host);
  gst_img_device_unref (block->device);
  g_array_unref (block->reads);
  g_mutex_clear (&block->lock);
  if (block->release)
    block->release (block->user_data);
  g_free (block);
}

static gboolean
is_idle (const GstImgBlock *block)
{
  GST_IMG_WITH_DEVICE (block->device);

  for (guint i = 0; i < block->reads->len; i++)
    if (!block->device->cuda->has_passed (g_array_index (block->reads, Use, i).event))
      return FALSE;
  return block->device->cuda->has_passed (block->write.event);
}

void
gst_img_block_free (GstImgBlock *block)
{
  if (block->is_borrowed && !is_idle (block))
    gst_img_reap (free_now, block);
  else
    free_now (block);
}

gboolean
gst_img_block_is_borrowed (const GstImgBlock *block)
{
  return block->is_borrowed;
}

gsize
gst_img_block_capacity (const GstImgBlock *block)
{
  return block->capacity;
}

void
gst_img_block_recycle (GstImgBlock *block, gsize size)
{
  block->size = size;
  block->host_current = block->device_current = FALSE;
}

static gboolean
need_copy (const GstImgBlock *block, gpointer *copy, gpointer (*alloc) (gsize), const gchar *where,
    GError **error)
{
  if (*copy)
    return TRUE;
  gst_img_count_add (GST_IMG_COUNT_ALLOCATIONS, 1);
  *copy = alloc (block->capacity);
  return *copy ||
      gst_img_fail_memory (error, "Out of %s memory: %.4g MB are needed for a buffer", where,
          (gdouble) block->capacity / 1e6);
}

static gboolean
need_host (GstImgBlock *block, GError **error)
{
  return need_copy (block, &block->host,
      block->device ? block->device->cuda->alloc_pinned : gst_img_host_alloc, "host", error);
}

static gboolean
follow (const GstImgBlock *block, GstImgStream stream, const Use *use, GError **error)
{
  return !use->pending || use->stream == stream ||
      block->device->cuda->follow (stream, use->event, error);
}

/* A reader comes after the last writer, and a writer after the readers too. */
static gboolean
order (GstImgBlock *block, GstImgStream stream, gboolean writing, GError **error)
{
  for (guint i = 0; writing && i < block->reads->len; i++)
    if (!follow (block, stream, &g_array_index (block->reads, Use, i), error))
      return FALSE;
  return follow (block, stream, &block->write, error);
}

static Use *
read_use (GstImgBlock *block, GstImgStream stream)
{
  guint i = 0;

  while (i < block->reads->len && g_array_index (block->reads, Use, i).stream != stream)
    i++;
  if (i == block->reads->len)
    g_array_set_size (block->reads, i + 1);
  return &g_array_index (block->reads, Use, i);
}

/* Notes the end of the work that was just queued on `stream`, and returns its event. */
static GstImgEvent
mark (GstImgBlock *block, GstImgStream stream, gboolean wrote, GError **error)
{
  Use *use = wrote ? &block->write : read_use (block, stream);

  for (guint i = 0; wrote && i < block->reads->len; i++)
    g_array_index (block->reads, Use, i).pending = FALSE;
  use->stream = stream;
  use->pending = block->device->cuda->record (&use->event, stream, error);
  return use->pending ? use->event : NULL;
}

static gboolean
update_device (GstImgBlock *block, GError **error)
{
  const GstImgDevice *device = block->device;

  if (!need_copy (block, &block->on_device, device->cuda->alloc, "device", error))
    return FALSE;
  if (block->device_current || !block->host_current)
    return TRUE;
  if (!order (block, device->upload, TRUE, error) ||
      !device->cuda->upload (device->upload, block->on_device, block->host, block->size, error))
    return FALSE;
  block->uploading = mark (block, device->upload, TRUE, error);
  block->device_current = block->uploading != NULL;
  return block->device_current;
}

static gboolean
update_host (GstImgBlock *block, GError **error)
{
  const GstImgDevice *device = block->device;

  if (!need_host (block, error))
    return FALSE;
  if (block->host_current || !block->device_current)
    return TRUE;
  if (!order (block, device->download, FALSE, error) ||
      !device->cuda->download (device->download, block->host, block->on_device, block->size, error))
    return FALSE;
  block->downloading = mark (block, device->download, FALSE, error);
  block->host_current = block->downloading != NULL;
  return block->host_current;
}

static gboolean
await_transfer (const GstImgBlock *block, GstImgEvent *transfer, GError **error)
{
  return !*transfer || block->device->cuda->await_event (g_steal_pointer (transfer), error);
}

gpointer
gst_img_block_on_host (GstImgBlock *block, GstMapFlags flags, GError **error)
{
  WITH_BLOCK (block);

  if (!update_host (block, error) || !await_transfer (block, &block->downloading, error))
    return NULL;
  if (flags & GST_MAP_WRITE) {
    if (!await_transfer (block, &block->uploading, error))
      return NULL;
    block->host_current = TRUE;
    block->device_current = FALSE;
  }
  return block->host;
}

gpointer
gst_img_block_begin (GstImgBlock *block, GstImgStream stream, GstMapFlags flags, GError **error)
{
  WITH_BLOCK (block);

  if (!update_device (block, error) || !order (block, stream, (flags & GST_MAP_WRITE) != 0, error))
    return NULL;
  return block->on_device;
}

gboolean
gst_img_block_end (GstImgBlock *block, GstImgStream stream, GstMapFlags flags, GError **error)
{
  WITH_BLOCK (block);

  if (flags & GST_MAP_WRITE) {
    block->device_current = TRUE;
    block->host_current = FALSE;
  }
  return mark (block, stream, (flags & GST_MAP_WRITE) != 0, error) != NULL;
}

GstImgBlock *
gst_img_block_borrow (GstImgDevice *device, gpointer data, gsize size, GstImgStream stream,
    GDestroyNotify release, gpointer user_data, GError **error)
{
  GstImgBlock *block = gst_img_block_new (device, size);

  block->size = size;
  block->is_borrowed = TRUE;
  /* Nothing reads an empty block, but NULL would mean that it has no device copy yet. */
  block->on_device = data ? data : block;
  if (!gst_img_block_end (block, stream, GST_MAP_WRITE, error)) {
    free_now (block);
    return NULL;
  }
  block->release = release;
  block->user_data = user_data;
  return block;
}

gboolean
gst_img_block_prefetch (GstImgBlock *block, GError **error)
{
  WITH_BLOCK (block);

  return update_host (block, error);
}

gboolean
gst_img_block_settle (GstImgBlock *block, GError **error)
{
  WITH_BLOCK (block);

  if (!update_device (block, error) || !await_transfer (block, &block->uploading, error) ||
      !await_transfer (block, &block->downloading, error))
    return FALSE;
  g_clear_pointer (&block->host, block->device->cuda->free_pinned);
  block->host_current = FALSE;
  return TRUE;
}
