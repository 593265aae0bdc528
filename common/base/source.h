/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The base class of array sources. It streams a GstImgReader: timestamps, seeking, batches, loops,
 * uploads and errors. It installs the `framerate` and `batch` properties and the source pad. */
#pragma once

#include "common/gstimgsettings.h"
#include "common/io/reader.h"

#include <gst/base/gstpushsrc.h>

#define GST_IMG_TYPE_SOURCE (gst_img_source_get_type ())
G_DECLARE_DERIVABLE_TYPE (GstImgSource, gst_img_source, GST_IMG, SOURCE, GstPushSrc)

struct _GstImgSourceClass {
  GstPushSrcClass parent_class;

  /* Called on start, perhaps on another thread, with the properties in their fields. Setting `loop`
   * repeats the recording for ever; one that fits in memory is then read only once. */
  GstImgReader *(*open) (GstImgSource *self, gboolean *loop, GError **error);

  /* Whether the last step leads on to the first, so that a loop has no break in it. */
  gboolean seamless;
  /* Whether the reader is called on another thread, a few buffers before they are needed. */
  gboolean reads_ahead;

  gpointer padding[GST_PADDING_LARGE];
};

/* For open(): plays only these steps, which must exist. They keep the times and offsets that they
 * have in the whole recording. */
void gst_img_source_set_range (GstImgSource *self, guint64 first, guint64 count);

/* Positions in the range, each at the start of a buffer. */
typedef struct {
  guint64 lead_in, lead_in_end, first, end;
} GstImgSourcePart;

/* Before the start: plays the lead-in and then, with no discontinuity, from `first` up to `end`.
 * Each buffer is exactly as it is when the whole range plays. */
void gst_img_source_set_part (GstImgSource *self, GstImgSourcePart part);

/* For a source that has sent its EOS: moves `position` on to the next one that has `breaks` before
 * it, or else to the end of the range. */
gboolean gst_img_source_find_breaks (
    GstImgSource *self, guint64 *position, guint *breaks, GError **error);
