/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Makes a source's pictures with two pipelines. The reader's last output is kept, and the painter
 * draws it again whenever only the display changes. Every call may take long. */
#pragma once

#include "recipe.h"

#include <cairo.h>

typedef struct {
  cairo_surface_t *picture;
  GstCaps *arrays; /* what it was painted from */
  Extent across, down;
  gint64 position; /* in source buffers */
  gdouble rate;
  gboolean is_still;
  const gchar *backend;
} Frame;

void frame_clear (Frame *frame);

typedef struct Engine Engine;

Engine *engine_new (Survey *survey, const Watcher *watcher);
void engine_free (Engine *engine);
const Source *engine_get_source (const Engine *engine);

/* Says what to show: `position`, or if that is -1, the next frame or the same one. Returns whether
 * the reader has to start afresh for it. */
gboolean engine_aim (Engine *engine, Settings *settings, gint64 position, gboolean advances);
/* Waits for the reader, if that is needed. After G_IO_ERROR_CANCELLED its work goes on. */
gboolean engine_read (Engine *engine, GError **error);
gboolean engine_paint (Engine *engine, Frame *frame, GError **error);
