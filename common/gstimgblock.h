/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The bytes behind a buffer: a host copy and, on a GPU, a device copy, each made when first needed.
 * A block knows which is current and what GPU work still uses them, so that streams wait for each
 * other and the host waits only when it wants the bytes. Safe to use from several threads. */
#pragma once

#include "common/gstimgmark.h"

#pragma GCC visibility push(hidden)

typedef struct GstImgBlock GstImgBlock;

GstImgBlock *gst_img_block_new (GstImgDevice *device, gsize capacity);
/* A block whose device copy is someone else's memory, which is valid from `written` on. */
GstImgBlock *gst_img_block_borrow (GstImgDevice *device, gpointer data, gsize size,
    GstImgMark *written, GDestroyNotify release, gpointer user_data);
gboolean gst_img_block_is_borrowed (const GstImgBlock *block);
/* Waits for the work that still uses it. For a borrowed block, another thread does. */
void gst_img_block_free (GstImgBlock *block);
gsize gst_img_block_capacity (const GstImgBlock *block);

/* Forgets the contents, and says how many bytes the next ones have. */
void gst_img_block_recycle (GstImgBlock *block, gsize size);

/* The host copy, brought up to date. GST_MAP_WRITE outdates the other. */
gpointer gst_img_block_on_host (GstImgBlock *block, GstMapFlags flags, GError **error);

/* The device copy, for work that is then queued on `stream`; gst_img_block_end() is told where that
 * ends. Both need the context to be current. */
gpointer gst_img_block_begin (
    GstImgBlock *block, GstImgStream stream, GstMapFlags flags, GError **error);
void gst_img_block_end (GstImgBlock *block, GstImgMark *end, GstMapFlags flags);

/* Starts the download that a later gst_img_block_on_host() would need. */
gboolean gst_img_block_prefetch (GstImgBlock *block, GError **error);
/* Uploads, and frees the host copy. */
gboolean gst_img_block_settle (GstImgBlock *block, GError **error);

#pragma GCC visibility pop
