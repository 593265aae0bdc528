/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Draws the picture and its rulers with Cairo, so the viewer needs no OpenGL. */

#include "canvas.h"

#include <math.h>

/* In pixels. */
#define MARGIN 16
#define RULER 36
#define TICK 5
#define LEAST_TICK_GAP 56

typedef struct {
  gdouble x, y, width, height;
} Box;

static gboolean
is_known (Extent extent)
{
  return isnormal (extent.end - extent.start);
}

/* `anchor` says which point of the text, as fractions of its size, comes to lie at x, y. */
static void
draw_text (GtkWidget *widget, cairo_t *cr, const gchar *text, gdouble x, gdouble y,
    gdouble anchor_x, gdouble anchor_y)
{
  g_autoptr (PangoLayout) layout = gtk_widget_create_pango_layout (widget, text);
  gint width, height;

  pango_layout_get_pixel_size (layout, &width, &height);
  cairo_move_to (cr, round (x - anchor_x * width), round (y - anchor_y * height));
  pango_cairo_show_layout (cr, layout);
}

/* The least of 1, 2 or 5 times a power of ten that is at least `least`. */
static gdouble
round_step (gdouble least)
{
  const gdouble decade = pow (10, floor (log10 (least)));

  return decade * (least > 5 * decade ? 10 : least > 2 * decade ? 5 : least > decade ? 2 : 1);
}

static void
draw_ruler (GtkWidget *widget, cairo_t *cr, Box box, Extent extent, gboolean is_upright)
{
  const gdouble start = extent.start * 1000, end = extent.end * 1000;
  const gdouble length = is_upright ? box.height : box.width;
  const gdouble step = round_step (fabs (end - start) * LEAST_TICK_GAP / length);
  const gdouble first = ceil (MIN (start, end) / step), bottom = box.y + box.height;

  for (gint i = 0; i <= length / LEAST_TICK_GAP && (first + i) * step <= MAX (start, end); i++) {
    const gdouble millimetres = (first + i) * step;
    const gdouble along = floor ((millimetres - start) / (end - start) * length);
    g_autofree gchar *text = g_strdup_printf ("%g", millimetres);

    if (is_upright)
      cairo_rectangle (cr, box.x - TICK - 2, box.y + along, TICK, 1);
    else
      cairo_rectangle (cr, box.x + along, bottom + 2, 1, TICK);
    cairo_fill (cr);
    if (is_upright)
      draw_text (widget, cr, text, box.x - 2 * TICK, box.y + along, 1, 0.5);
    else
      draw_text (widget, cr, text, box.x + along, bottom + 2 * TICK, 0.5, 0);
  }
}

static void
draw_picture (cairo_t *cr, Box box, cairo_surface_t *picture)
{
  const gdouble zoom = box.width / cairo_image_surface_get_width (picture);

  cairo_save (cr);
  cairo_rectangle (cr, box.x, box.y, box.width, box.height);
  cairo_translate (cr, box.x, box.y);
  cairo_scale (cr, zoom, box.height / cairo_image_surface_get_height (picture));
  cairo_set_source_surface (cr, picture, 0, 0);
  cairo_pattern_set_extend (cairo_get_source (cr), CAIRO_EXTEND_PAD);
  /* Averaging is many times slower, and matters only where interpolation would skip pixels. */
  cairo_pattern_set_filter (
      cairo_get_source (cr), zoom < 0.4 ? CAIRO_FILTER_GOOD : CAIRO_FILTER_BILINEAR);
  cairo_fill (cr);
  cairo_restore (cr);
}

void
canvas_draw (GtkWidget *widget, cairo_t *cr, const Frame *frame)
{
  if (!frame->picture)
    return;

  const gboolean has_rulers = is_known (frame->across) && is_known (frame->down);
  const gdouble ruler = has_rulers ? RULER : 0;
  const gdouble room_x = gtk_widget_get_allocated_width (widget) - 2 * MARGIN - ruler;
  const gdouble room_y = gtk_widget_get_allocated_height (widget) - 2 * MARGIN - ruler / 2;
  const gint width = cairo_image_surface_get_width (frame->picture);
  const gint height = cairo_image_surface_get_height (frame->picture);
  const gdouble zoom = MIN (room_x / width, room_y / height);
  Box box = { .width = MAX (round (zoom * width), 1), .height = MAX (round (zoom * height), 1) };

  box.x = MARGIN + ruler + floor ((room_x - box.width) / 2);
  box.y = MARGIN + floor ((room_y - box.height) / 2);
  draw_picture (cr, box, frame->picture);
  if (!has_rulers)
    return;
  cairo_set_source_rgb (cr, 0.62, 0.65, 0.68);
  draw_ruler (widget, cr, box, frame->across, FALSE);
  draw_ruler (widget, cr, box, frame->down, TRUE);
  draw_text (widget, cr, "mm", box.x - 3 * TICK, box.y + box.height + 2 * TICK, 1, 0);
}
