/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A format that needs a heavy library lives in a plugin of its own, libgstarrayNAME.so. That lies
 * beside arrayio, which recognises the format's files and only then loads it. */
#pragma once

#include "common/io/file.h"
#include "common/io/textures.h"
#include "common/io/writer.h"
#include "config.h"

/* What a player needs to know of a file's pixels, beyond their array. */
typedef struct {
  guint white; /* the highest level of a picture, or 0 for measurements */
  gboolean is_rgb; /* in the first three samples */
  gboolean has_alpha, is_premultiplied; /* after the grey or the RGB */
} GstImgTones;

typedef struct {
  GstImgReader *(*open) (const GstImgFile *file, GError **error);
  const GstImgWriteFormat *writer; /* one for each suffix, or NULL */
  GstImgTextureLoad load_texture; /* only in the plugin for meshes */
  gboolean (*read_tones) (const gchar *path, GstImgTones *tones, GError **error); /* only TIFF's */
} GstImgFormatPlugin;

#define GST_IMG_FORMAT_PLUGIN_KEY "gst-img-format-" VERSION

/* Defines the plugin arrayNAME. What follows `description` initialises a GstImgFormatPlugin. */
#define GST_IMG_DEFINE_FORMAT_PLUGIN(name, description, ...) \
  static gboolean plugin_init (GstPlugin *plugin) \
  { \
    static GstImgFormatPlugin format = { __VA_ARGS__ }; \
    g_object_set_data (G_OBJECT (plugin), GST_IMG_FORMAT_PLUGIN_KEY, &format); \
    return TRUE; \
  } \
  GST_PLUGIN_DEFINE (GST_VERSION_MAJOR, GST_VERSION_MINOR, array##name, description, plugin_init, \
      VERSION, "LGPL", PACKAGE, PACKAGE)

/* For arrayio. Loads the plugin arrayNAME, which the file at `path` needs, and which stays. */
const GstImgFormatPlugin *gst_img_format_plugin_load (
    const gchar *name, const gchar *path, GError **error);
