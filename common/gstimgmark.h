/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A point in the work of a stream, which other streams and the host can wait for. It is counted, so
 * that one CUDA event serves a job's input, its output and the bound on running ahead: recording
 * one costs about as much as a launch. NULL is a point that has been passed. */
#pragma once

#include "common/gstimgdevice.h"

#pragma GCC visibility push(hidden)

typedef struct GstImgMark GstImgMark;

/* A mark that costs nothing until the host or another stream asks for it, and then also covers what
 * has been queued since. `stream` is one of the device's. */
GstImgMark *gst_img_mark_new_deferred (GstImgDevice *device, GstImgStream stream);

/* These five need the context to be current. */

/* The end of what is now queued on `stream`. NULL is a failure here. */
GstImgMark *gst_img_mark_new (GstImgDevice *device, GstImgStream stream, GError **error);
/* The same for an application's stream. One of another context cannot record this one's events, so
 * then the host waits for it. */
GstImgMark *gst_img_mark_new_foreign (GstImgDevice *device, GstImgStream stream, GError **error);
/* Orders what is queued on `stream` from now on after the mark. */
gboolean gst_img_mark_follow (GstImgMark *mark, GstImgStream stream, GError **error);
gboolean gst_img_mark_await (GstImgMark *mark, GError **error);
gboolean gst_img_mark_has_passed (GstImgMark *mark);

void gst_img_mark_unref (GstImgMark *mark);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (GstImgMark, gst_img_mark_unref)
/* Stores a reference to `mark`, and drops the one that it replaces. */
void gst_img_mark_store (GstImgMark **slot, GstImgMark *mark);

#pragma GCC visibility pop
