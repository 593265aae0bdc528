/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What the elements of this process have allocated and transferred, for tests and benchmarks. */
#pragma once

#include <glib.h>

typedef enum {
  GST_IMG_COUNT_ALLOCATIONS, /* of buffers, scratch memory and plans, on either back end */
  GST_IMG_COUNT_UPLOADS,
  GST_IMG_COUNT_DOWNLOADS,
  GST_IMG_COUNT_DEVICE_BYTES, /* in use now */
  GST_IMG_COUNT_PEAK_DEVICE_BYTES,
  GST_IMG_N_COUNTS,
} GstImgCount;

gint64 gst_img_count_get (GstImgCount count);
G_GNUC_INTERNAL void gst_img_count_add (GstImgCount count, gint64 amount);
