/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Points, triangles or splats that are gathered in memory, and then read as one step. */
#pragma once

#include "common/core/scenes.h"
#include "common/io/file.h"

enum { GST_IMG_SCENE_AXES = 3, GST_IMG_SCENE_RED = 3, GST_IMG_SCENE_COLORED = 6 };

/* A table whose rows start with x y z. In a mesh, each three rows are a triangle. */
typedef struct {
  GstImgReader parent;
  gsize count, capacity, fields;
  gfloat *values;
  gfloat *remainders; /* what rounding took from each x, y and z */
} GstImgScene;

GstImgScene *gst_img_scene_new (gsize fields);

static inline void
gst_img_scene_free (GstImgScene *scene)
{
  gst_img_reader_free (&scene->parent);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GstImgScene, gst_img_scene_free)

/* Makes room for `count` rows in all. */
gboolean gst_img_scene_reserve (GstImgScene *scene, guint64 count, GError **error);
/* A value that no finite float can hold becomes NaN, so that whoever drops its point can count it.
 */
gboolean gst_img_scene_append (GstImgScene *scene, const gdouble *row, GError **error);
/* A row's x y z, as they were before rounding. */
void gst_img_scene_find_place (
    const GstImgScene *scene, gsize row, gdouble place[GST_IMG_SCENE_AXES]);

/* Brings r g b to 0..1, from whichever of 1, 255 and 65535 the values show to be white, but no less
 * than `least_white`. */
void gst_img_scene_scale_colors (GstImgScene *scene, gfloat least_white);

/* One grey all over, even black, is what writers give a mesh that nobody has coloured. */
gboolean gst_img_scene_is_one_grey (const GstImgScene *scene);

/* Splits a polygon into triangles. `corners` are rows of `vertices`. `color` is the face's r g b,
 * or NULL for the corners' own if `mesh` has colours. */
gboolean gst_img_scene_add_face (GstImgScene *mesh, const GstImgScene *vertices,
    const guint32 *corners, gsize count, const gdouble *color, GError **error);

/* Takes `scene`, and makes it a reader of GST_IMG_POINT_AXES or GST_IMG_SPLAT_AXES. */
GstImgReader *gst_img_scene_finish (GstImgScene *scene, const gchar *axes);
/* The same for triangles, of which there must be some. Colours that are `plain`, as those of faces
 * and materials are, need shading to show a shape. So does a single colour. */
GstImgReader *gst_img_scene_finish_mesh (GstImgScene *mesh, gboolean plain, GError **error);

GBytes *gst_img_scene_map (const gchar *path, GError **error);
/* The same without a byte order mark, and as UTF-8 if that mark is UTF-16's. */
GBytes *gst_img_scene_map_text (const gchar *path, GError **error);

/* Checks the options `axes` and `variable`, and says whether they ask for the bare vertices. */
gboolean gst_img_scene_check_options (
    const GstImgFile *file, gboolean *wants_vertices, GError **error);
