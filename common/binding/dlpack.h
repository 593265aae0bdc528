/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* For the Python package: the tensor in a DLPack capsule. */
#pragma once

#include <glib.h>

typedef struct _GstImgTensor GstImgTensor;

/* A legacy capsule points to its tensor, and a versioned one to a `managed` that holds it. */
guint gst_img_dlpack_major_version (gconstpointer managed);
/* For version 1 only. */
GstImgTensor *gst_img_dlpack_open (gpointer managed, gboolean mark_read_only);

/* The first sample. */
gpointer gst_img_tensor_data (const GstImgTensor *tensor);
gint gst_img_tensor_device_id (const GstImgTensor *tensor);
/* DLPack's code for the kind of number. */
gint gst_img_tensor_kind (const GstImgTensor *tensor);
gint gst_img_tensor_bits (const GstImgTensor *tensor);
gint gst_img_tensor_rank (const GstImgTensor *tensor);
gint64 gst_img_tensor_size (const GstImgTensor *tensor, gint axis);
gboolean gst_img_tensor_is_dense (const GstImgTensor *tensor);
/* Says that the samples are at `data` on that device. */
void gst_img_tensor_place (GstImgTensor *tensor, gpointer data, gint device_type, gint device_id);
