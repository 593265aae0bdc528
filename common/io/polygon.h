/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Splits a face of a mesh into triangles. */
#pragma once

#include "common/gstimgerror.h"

typedef struct {
  gsize count; /* of its corners: at least 3 */
  gconstpointer data; /* for the two functions */
  void (*find_corner) (gconstpointer data, gsize corner, gdouble place[3]);
  gboolean (*add_triangle) (gconstpointer data, const gsize corners[3], GError **error);
} GstImgPolygon;

gboolean gst_img_polygon_split (const GstImgPolygon *polygon, GError **error);
