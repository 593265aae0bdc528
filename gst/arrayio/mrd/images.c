/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "gst/arrayio/mrd/images.h"

#include "gst/arrayio/formats/variable.h"

static const gchar *const axis_names[] = { "time", "coil", "z", "y", "x" };

gboolean
gst_img_mrd_images_probe (hid_t file, const gchar *group)
{
  g_autofree gchar *header = g_build_path ("/", group, "header", NULL);
  g_autofree gchar *data = g_build_path ("/", group, "data", NULL);
  g_autoptr (GstImgH5Array) array =
      gst_img_h5_has (file, header) ? gst_img_h5_array_open (file, data, NULL) : NULL;

  return array && array->rank == G_N_ELEMENTS (axis_names);
}

GstImgReader *
gst_img_mrd_images_open (hid_t file, const gchar *group, GError **error)
{
  g_autofree gchar *data = g_build_path ("/", group, "data", NULL);
  GstImgVariable *variable = gst_img_variable_open_h5 (file, data, FALSE, error);
  if (!variable)
    return NULL;

  g_autoptr (GString) axes = g_string_new (NULL);
  for (guint i = 0; i < G_N_ELEMENTS (axis_names); i++)
    if (variable->sizes[i] != 1 || i + 2 >= G_N_ELEMENTS (axis_names))
      g_string_append_printf (axes, "%s%s", axes->len ? ":" : "", axis_names[i]);
  return gst_img_variable_stream (variable, axes->str, error);
}
