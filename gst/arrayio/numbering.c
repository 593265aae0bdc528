/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Makes the paths of a numbered series. */

#include "gst/arrayio/numbering.h"

#define MAX_WIDTH 20

GstImgNumbering *
gst_img_numbering_new (const gchar *location, GError **error)
{
  if (!location) {
    gst_img_fail_settings (error, "location is not set; expected the path of a file");
    return NULL;
  }

  g_autoptr (GstImgNumbering) self = g_new0 (GstImgNumbering, 1);
  self->text = g_string_new (NULL);
  self->position = -1;
  for (const gchar *next = location; *next; next++) {
    const gchar *letter = next + 1 + strspn (next + 1, "0123456789");
    if (*next != '%' || *letter != 'd') {
      g_string_append_c (self->text, *next);
      next += g_str_has_prefix (next, "%%");
      continue;
    }

    guint64 width = g_ascii_strtoull (next + 1, NULL, 10);
    if (gst_img_numbering_counts (self) || width > MAX_WIDTH) {
      gst_img_fail_settings (error,
          "location=%s is not a series; expected one counter such as %%05d, of at most %d digits",
          location, MAX_WIDTH);
      return NULL;
    }
    self->position = (gssize) self->text->len;
    self->width = (gint) width;
    self->zeros = next[1] == '0';
    next = letter;
  }
  return g_steal_pointer (&self);
}

gchar *
gst_img_numbering_path (const GstImgNumbering *numbering, guint64 number)
{
  GString *path = g_string_new (numbering->text->str);

  if (gst_img_numbering_counts (numbering)) {
    g_autofree gchar *digits =
        g_strdup_printf (numbering->zeros ? "%0*" G_GUINT64_FORMAT : "%*" G_GUINT64_FORMAT,
            numbering->width, number);
    g_string_insert (path, numbering->position, digits);
  }
  return g_string_free (path, FALSE);
}

void
gst_img_numbering_free (GstImgNumbering *numbering)
{
  g_string_free (numbering->text, TRUE);
  g_free (numbering);
}
