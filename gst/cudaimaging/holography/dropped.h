/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Tells the bus how many points of each buffer cudawrp left out, and why. */
#pragma once

#include "kernels/holography/wrp/wrp.h"

#include <gst/gst.h>

typedef struct GstImgDropped GstImgDropped;

/* Belongs to `exec`, and posts what is outstanding when that is released. A failure here or below
 * is left in `exec`. */
GstImgDropped *gst_img_dropped_new (GstElement *element, ImgExec *exec, ImgWrp *wrp, gboolean fit);

/* Follows the clouds of one buffer, which hold `points` in all. On the GPU its message may come
 * some buffers later. */
gboolean gst_img_dropped_note (GstImgDropped *self, GstClockTime time, guint64 points);

/* Follows instead if they failed or were cancelled, so that no later buffer is blamed for them. */
void gst_img_dropped_skip (GstImgDropped *self);

/* Waits for the buffers so far, and posts their messages. */
gboolean gst_img_dropped_flush (GstImgDropped *self);
