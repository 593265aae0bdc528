/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The base class of elements that cut a byte stream, from a socket or a pipe, into arrays. It owns
 * the pads, caps, timestamps, output memory and errors, and installs the `framerate` property. */
#pragma once

#include "common/gstimgscan.h"
#include "common/gstimgsettings.h"
#include "common/gstimgtrajectory.h"

#define GST_IMG_TYPE_PARSER (gst_img_parser_get_type ())
G_DECLARE_DERIVABLE_TYPE (GstImgParser, gst_img_parser, GST_IMG, PARSER, GstElement)

/* A method that returns FALSE sets `error`, unless it is passing on the FALSE of
 * gst_img_parser_push() or gst_img_parser_end(). */
struct _GstImgParserClass {
  GstElementClass parent_class;

  /* Begins a stream, with the properties in their fields: on start, and again after a flush. */
  gboolean (*start) (GstImgParser *self, GError **error);
  /* Takes the next bytes, which may end anywhere. */
  gboolean (*feed) (GstImgParser *self, const guint8 *bytes, gsize size, GError **error);
  /* At EOS. */
  gboolean (*finish) (GstImgParser *self, GError **error);
  /* Follows every start(), also one that failed. */
  void (*stop) (GstImgParser *self);

  gpointer padding[GST_PADDING_LARGE];
};

/* Memory for the next array, to be filled over any number of feed() calls; it is pinned if a GPU
 * element follows. With a frame rate of 0 in `info` and none set, arrays carry no timestamps. */
gpointer gst_img_parser_begin (GstImgParser *self, const GstImgInfo *info, GError **error);
/* Attaches `scan` to that array. */
void gst_img_parser_set_scan (GstImgParser *self, const GstImgScan *scan);
void gst_img_parser_set_trajectory (GstImgParser *self, GstImgTrajectory *trajectory);
/* Sends that array, as a discontinuity if it comes `after_pause`. */
gboolean gst_img_parser_push (GstImgParser *self, gboolean after_pause);
/* Ends the stream before its source does; finish() is not called. Returns FALSE, for feed(). */
gboolean gst_img_parser_end (GstImgParser *self);
