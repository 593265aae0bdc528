/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "common/io/naming.h"

#include "common/io/dense.h"

GstImgInfo *
gst_img_naming_stated (const GstImgSidecar *sidecar)
{
  if (!sidecar->axes || !sidecar->sizes)
    return NULL;

  g_auto (GStrv) names = g_strsplit (sidecar->axes, ":", -1);
  g_auto (GStrv) sizes = g_strsplit (sidecar->sizes, " x ", -1);
  g_autoptr (GstImgInfo) stated = gst_img_info_copy (sidecar->info);
  if (g_strv_length (names) != g_strv_length (sizes))
    return NULL;
  for (guint i = 0; names[i]; i++)
    if (!gst_img_info_insert_axis (stated, i, names[i], g_ascii_strtoull (sizes[i], NULL, 10)))
      return NULL;
  return g_steal_pointer (&stated);
}

GstImgSidecar *
gst_img_naming_apply (const GstImgFile *file, GstImgInfo *whole, GstImgPlaces *places,
    GstImgFits fits, gpointer data, GError **error)
{
  g_autoptr (GstImgSidecar) sidecar = gst_img_sidecar_read (file->path, error);
  if (!sidecar)
    return NULL;

  g_autoptr (GstImgInfo) stated = gst_img_naming_stated (sidecar);
  GstImgPlaces stated_places = { 0 };
  if (stated && !stated->type)
    stated->type = whole->type;
  if (stated && gst_img_info_validate (stated, NULL) && fits (stated, &stated_places, data)) {
    whole->type = stated->type;
    whole->rank = stated->rank;
    memcpy (whole->axes, stated->axes, sizeof whole->axes);
    *places = stated_places;
  }
  if (!gst_img_sidecar_apply (sidecar, whole, file->path, error) ||
      !gst_img_dense_name_axes (whole, sidecar->axes, sidecar->path, file->path, error) ||
      !gst_img_dense_name_axes (whole, file->options->axes, "The axes property", file->path, error))
    return NULL;
  return g_steal_pointer (&sidecar);
}

void
gst_img_naming_prepend (
    GstImgInfo *whole, GstImgPlaces *places, const gchar *name, gsize size, guint place)
{
  memmove (places->of + 1, places->of, whole->rank * sizeof *places->of);
  places->of[0] = place;
  gst_img_info_insert_axis (whole, 0, name, size);
}
