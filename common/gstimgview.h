/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A sample from appsink, seen as an array on the host or on the GPU. */
#pragma once

#include "common/gstimginfo.h"

G_BEGIN_DECLS

/* For the caps property of an appsink: arrays or video, on the GPU if they were computed there. */
#define GST_IMG_VIEW_CAPS \
  GST_IMG_ARRAY_CAPS "; video/x-raw(" GST_IMG_CAPS_FEATURE_DEVICE "); video/x-raw"

/* Of video it shows the first plane, as y:x or y:x:channel. Only this library allocates one. */
typedef struct {
  gconstpointer data; /* read only: other branches of the pipeline may share it */
  gint device_id; /* -1 on the host */
  guint rank;
  const gchar *type; /* "int16", "float32" or "complex64"; for video "uint8" or "uint16" */
  const gchar *axes[GST_IMG_MAX_RANK]; /* slowest first */
  gsize shape[GST_IMG_MAX_RANK]; /* with the number of points in this buffer */
  gsize strides[GST_IMG_MAX_RANK]; /* in bytes; arrays are dense */
  GstClockTime time;
  const GstImgInfo *info; /* for the other caps fields */
} GstImgView;

/* The GPU that holds a sample, or -1 if it can only be viewed on the host. */
gint gst_img_sample_get_device (GstSample *sample);

/* Works on every sample. It waits for the GPU, and downloads if it must. */
GstImgView *gst_img_view_on_host (GstSample *sample, GError **error);

/* Copies nothing and does not wait: work that is queued on `stream` from now on sees the data.
 * `stream` is as in gstimggpu.h. */
GstImgView *gst_img_view_on_device (GstSample *sample, gpointer stream, GError **error);

/* A view keeps its buffer, also past the end of the pipeline, until this. On the device the memory
 * is then reused only after the work that is now queued on `stream`; on the host that is ignored.
 * So is a NULL view. */
void gst_img_view_release (GstImgView *view, gpointer stream);

G_END_DECLS
