/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Recognises the files that other plugins read, without loading those. */

#include "common/io/fileio.h"
#include "gst/arrayio/plugins/plugin.h"

/* Defines gst_img_format_NAME from probe_NAME() and the plugin arrayNAME. */
#define DEFINE_FORMAT(name) \
  static GstImgReader *open_##name (const GstImgFile *file, GError **error) \
  { \
    const GstImgFormatPlugin *plugin = gst_img_format_plugin_load (#name, file->path, error); \
    return plugin ? plugin->open (file, error) : NULL; \
  } \
  const GstImgFormat gst_img_format_##name = { probe_##name, open_##name }

/* The byte order, and then 42, or 43 for BigTIFF. */
static gboolean
probe_tiff (const GstImgFile *file)
{
  return !memcmp (file->head, "II*\0", 4) || !memcmp (file->head, "MM\0*", 4) ||
      !memcmp (file->head, "II+\0", 4) || !memcmp (file->head, "MM\0+", 4);
}

DEFINE_FORMAT (tiff);

/* No other format is a folder. */
static gboolean
probe_dicom (const GstImgFile *file)
{
  return gst_img_file_is_dicom (file) || g_file_test (file->path, G_FILE_TEST_IS_DIR);
}

DEFINE_FORMAT (dicom);

/* Neither OBJ nor binary STL has a signature. */
static gboolean
probe_assimp (const GstImgFile *file)
{
  return file->head_bytes > 0 &&
      (gst_img_path_has_suffix (file->path, ".obj") ||
          gst_img_path_has_suffix (file->path, ".stl"));
}

DEFINE_FORMAT (assimp);
