/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Tells an element how the run of its pipeline ended. EOS alone does not: it also follows an error,
 * and an application sends it to stop a run early. */
#pragma once

#include <gst/gst.h>

/* A reference to the outermost bin around an element or a pad, or else to the element. */
GstElement *gst_img_pipeline_of (gpointer object);
/* Whether an element has posted an error since the pipeline of `element` last changed its state. */
gboolean gst_img_pipeline_has_failed (gpointer element);

typedef enum {
  GST_IMG_RUN_COMPLETE, /* it ended by itself, with no error */
  GST_IMG_RUN_STOPPED,
  GST_IMG_RUN_FAILED,
} GstImgRunEnd;

typedef struct _GstImgRun GstImgRun;
typedef void (*GstImgRunFunc) (GstImgRunEnd end, gpointer data);

/* Watches the stream at `pad`, and the pipeline around it. `conclude` is called just before the
 * application gets the pipeline's EOS message, unless the run has failed, and once more by
 * gst_img_run_close(). */
GstImgRun *gst_img_run_watch (GstPad *pad, GstImgRunFunc conclude, gpointer data);
/* For the element's own errors, which a bus's sync handler could hide. */
void gst_img_run_fail (GstImgRun *run);
/* To be called once the element has stopped streaming. */
void gst_img_run_close (GstImgRun *run);
