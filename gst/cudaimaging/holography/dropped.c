/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The kernels keep running totals, which the host sees late. So the totals after each buffer also
 * go into a log in the back end's memory, which is read, with one wait, only when it is full of
 * buffers that the totals seen could not account for. */

#include "gst/cudaimaging/holography/dropped.h"

#define LOG_LENGTH 32

typedef struct {
  GstClockTime time;
  guint64 points; /* 0: not to be reported */
} Buffer;

struct GstImgDropped {
  GstElement *element;
  ImgExec *exec;
  ImgWrp *wrp;
  gboolean fit;

  /* Buffers first .. end - 1 are outstanding, each at its number modulo LOG_LENGTH. */
  guint64 first, end;
  Buffer buffers[LOG_LENGTH];
  ImgWrpTally *log;

  ImgWrpTally settled; /* the totals before the first */
  gboolean warned;
};

static void
post (GstImgDropped *self, const Buffer *buffer, guint64 non_finite, guint64 outside)
{
  GstStructure *report =
      gst_structure_new ("dropped-points", "timestamp", GST_TYPE_CLOCK_TIME, buffer->time, "points",
          G_TYPE_UINT64, buffer->points, "dropped", G_TYPE_UINT64, non_finite + outside,
          "non-finite", G_TYPE_UINT64, non_finite, "outside", G_TYPE_UINT64, outside, NULL);

  gst_element_post_message (
      self->element, gst_message_new_element (GST_OBJECT (self->element), report));
  if (outside > 0 && !self->warned) {
    const gchar *reason = self->fit
        ? "far from all the others and are left out as strays; drop-strays=false keeps them"
        : "too far beside the hologram to be recorded; with fit=false coordinates are metres, and "
          "config scales them";

    GST_ELEMENT_WARNING (self->element, RESOURCE, SETTINGS,
        ("%" G_GUINT64_FORMAT " of %" G_GUINT64_FORMAT " points lie %s", outside, buffer->points,
            reason),
        (NULL));
    self->warned = TRUE;
  }
}

/* Settles the first outstanding buffer, given the totals after it. */
static void
settle (GstImgDropped *self, const ImgWrpTally *after)
{
  const Buffer *buffer = &self->buffers[self->first++ % LOG_LENGTH];
  const guint64 non_finite = after->non_finite - self->settled.non_finite;
  const guint64 outside = after->outside - self->settled.outside;

  if (buffer->points > 0 && non_finite + outside > 0)
    post (self, buffer, non_finite, outside);
  self->settled = *after;
}

/* Settles the buffers that `seen` accounts for: one that ends there, or any that dropped nothing.
 */
static void
settle_seen (GstImgDropped *self, const ImgWrpTally *seen)
{
  while (self->first < self->end) {
    ImgWrpTally after = *seen;

    after.points = self->settled.points + self->buffers[self->first % LOG_LENGTH].points;
    const gboolean none =
        seen->non_finite == self->settled.non_finite && seen->outside == self->settled.outside;
    if (after.points > seen->points || (after.points < seen->points && !none))
      return;
    settle (self, &after);
  }
}

gboolean
gst_img_dropped_flush (GstImgDropped *self)
{
  ImgWrpTally log[LOG_LENGTH];

  if (self->first < self->end && !img_download (self->exec, log, self->log, sizeof log))
    return FALSE;
  while (self->first < self->end)
    settle (self, &log[self->first % LOG_LENGTH]);
  return TRUE;
}

static gboolean
append (GstImgDropped *self, GstClockTime time, guint64 points)
{
  const guint slot = self->end % LOG_LENGTH;

  if ((self->end - self->first == LOG_LENGTH && !gst_img_dropped_flush (self)) ||
      !img_wrp_copy_tally (self->exec, self->wrp, self->log + slot))
    return FALSE;
  self->buffers[slot] = (Buffer){ time, points };
  self->end++;
  return TRUE;
}

gboolean
gst_img_dropped_note (GstImgDropped *self, GstClockTime time, guint64 points)
{
  ImgWrpTally seen;

  if (img_cancelled (self->exec)) {
    gst_img_dropped_skip (self);
    return TRUE;
  }
  if (!append (self, time, points) || !img_wrp_get_tally (self->exec, self->wrp, &seen))
    return FALSE;
  settle_seen (self, &seen);
  return TRUE;
}

void
gst_img_dropped_skip (GstImgDropped *self)
{
  if (append (self, GST_CLOCK_TIME_NONE, 0))
    gst_img_dropped_flush (self);
}

static void
release (void *self)
{
  gst_img_dropped_flush (self);
}

GstImgDropped *
gst_img_dropped_new (GstElement *element, ImgExec *exec, ImgWrp *wrp, gboolean fit)
{
  ImgWrpTally *log = img_alloc (exec, LOG_LENGTH, sizeof *log, "the log of dropped points");
  GstImgDropped *self = img_alloc_host (exec, 1, sizeof *self, "the log of dropped points");

  if (!log || !self || !img_zero (exec, log, LOG_LENGTH * sizeof *log))
    return NULL;
  *self = (GstImgDropped){ .element = element, .exec = exec, .wrp = wrp, .fit = fit, .log = log };
  return img_own (exec, self, release) ? self : NULL;
}
