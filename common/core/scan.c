/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "common/gstimgscan.h"

#include "common/core/scancontent.h"

GstImgLines *
gst_img_lines_new_like (const GstImgInfo *info, GError **error)
{
  if (!gst_img_info_validate (info, error))
    return NULL;

  const gsize bytes = gst_img_info_bytes (info);
  ImgComplex *values = g_try_malloc0 (bytes);
  if (!values) {
    gst_img_fail_memory (error, "There is no room for %zu bytes of noise or calibration", bytes);
    return NULL;
  }
  GstImgLines *lines = g_atomic_rc_box_new (GstImgLines);
  *lines = (GstImgLines){ gst_img_info_copy (info), values };
  return lines;
}

GstImgLines *
gst_img_lines_new (const gchar *axes, const gsize *sizes, GError **error)
{
  g_autoptr (GstImgInfo) info = gst_img_info_new (GST_IMG_TYPE_COMPLEX64, axes, sizes);

  return gst_img_lines_new_like (info, error);
}

GstImgLines *
gst_img_lines_ref (GstImgLines *lines)
{
  return lines ? g_atomic_rc_box_acquire (lines) : NULL;
}

static void
clear_lines (gpointer data)
{
  GstImgLines *lines = data;

  gst_img_info_free (lines->info);
  g_free (lines->values);
}

void
gst_img_lines_unref (GstImgLines *lines)
{
  if (lines)
    g_atomic_rc_box_release_full (lines, clear_lines);
}

void
gst_img_scan_set (GstImgScan *to, const GstImgScan *from)
{
  const GstImgScan old = *to;

  *to = from ? *from : (GstImgScan){ 0 };
  gst_img_lines_ref (to->noise);
  gst_img_lines_ref (to->calibration);
  gst_img_lines_unref (old.noise);
  gst_img_lines_unref (old.calibration);
}

typedef struct {
  GstMeta meta;
  GstImgScan scan;
} ScanMeta;

static gboolean
meta_init (GstMeta *meta, gpointer params, GstBuffer *buffer)
{
  ((ScanMeta *) meta)->scan = (GstImgScan){ 0 };
  return TRUE;
}

static void
meta_free (GstMeta *meta, GstBuffer *buffer)
{
  gst_img_scan_set (&((ScanMeta *) meta)->scan, NULL);
}

static gboolean
meta_transform (GstBuffer *to, GstMeta *meta, GstBuffer *from, GQuark type, gpointer data)
{
  if (!GST_META_TRANSFORM_IS_COPY (type))
    return FALSE;
  gst_img_buffer_set_scan (to, &((ScanMeta *) meta)->scan);
  return TRUE;
}

/* The tag makes a transform drop it, unless the element says that it still holds. */
static gpointer
register_meta (gpointer unused)
{
  static const gchar *tags[] = { "coil", NULL };

  return (gpointer) gst_meta_register (gst_meta_api_type_register ("GstImgScanMetaAPI", tags),
      "GstImgScanMeta", sizeof (ScanMeta), meta_init, meta_free, meta_transform);
}

static const GstMetaInfo *
meta_info (void)
{
  static GOnce once = G_ONCE_INIT;

  return g_once (&once, register_meta, NULL);
}

void
gst_img_buffer_set_scan (GstBuffer *buffer, const GstImgScan *scan)
{
  GstMeta *meta = gst_buffer_get_meta (buffer, meta_info ()->api);

  if (!meta && (gst_img_scan_has_content (scan) || scan->measurement))
    meta = gst_buffer_add_meta (buffer, meta_info (), NULL);
  if (meta)
    gst_img_scan_set (&((ScanMeta *) meta)->scan, scan);
}

const GstImgScan *
gst_img_buffer_get_scan (GstBuffer *buffer)
{
  static const GstImgScan nothing;
  const ScanMeta *meta = (ScanMeta *) gst_buffer_get_meta (buffer, meta_info ()->api);

  return meta ? &meta->scan : &nothing;
}
