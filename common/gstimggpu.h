/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* An application's hold on a GPU: its CUDA context for a pipeline, and its memory for appsrc.
 *
 * Nothing here needs the CUDA headers. A `stream` is a cudaStream_t or a CUstream other than the
 * per-thread one, and NULL is the legacy default stream. Any thread may call. */
#pragma once

#include "common/gstimgerror.h"

G_BEGIN_DECLS

typedef struct GstImgGpu GstImgGpu;

/* `cuda_context` is a CUcontext on GPU `device_id` that outlives all pipelines and buffers, or NULL
 * for the primary context, which the CUDA runtime, CuPy and PyTorch use. A negative `device_id` is
 * the first GPU. With no GPU the error is GST_RESOURCE_ERROR_NOT_FOUND. */
GstImgGpu *gst_img_gpu_new (gint device_id, gpointer cuda_context, GError **error);
/* Pipelines and buffers may outlive it. NULL is ignored. */
void gst_img_gpu_free (GstImgGpu *gpu);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (GstImgGpu, gst_img_gpu_free)

/* Makes a pipeline that has not started compute in that context, NVIDIA's elements included. */
void gst_img_gpu_share (GstImgGpu *gpu, GstElement *pipeline);

/* A read-only buffer of `size` bytes of the caller's device memory, with no copy. Its readers wait
 * for the work that is now queued on `stream`. `release (user_data)`, if given, is called once the
 * buffer is gone and the GPU has read it, from any thread; after an error it is not called. */
GstBuffer *gst_img_gpu_wrap (GstImgGpu *gpu, gconstpointer data, gsize size, gpointer stream,
    GDestroyNotify release, gpointer user_data, GError **error);

/* Returns once `release` has been called for every such buffer that is gone. Not for a callback. */
void gst_img_await_releases (void);

G_END_DECLS
