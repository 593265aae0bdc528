/* SPDX-License-Identifier: LGPL-2.1-or-later */

/**
 * SECTION:element-arrayfilesink
 *
 * Writes arrays to a NumPy, BART, MATLAB or NIfTI file, on a time axis if there are several, or to
 * a numbered series with a file for each buffer.
 *
 * |[
 * gst-launch-1.0 arraytestsrc pattern=kspace num-buffers=8 ! arrayfilesink location=cine.cfl
 * ]|
 */

#include "common/formats/cfl.h"
#include "common/formats/npy.h"
#include "common/gstimgsettings.h"
#include "gst/arrayio/elements.h"
#include "gst/arrayio/formats/formats.h"
#include "gst/arrayio/numbering.h"

#include <gst/base/gstbasesink.h>

GST_DEBUG_CATEGORY_STATIC (file_sink_debug);
#define GST_CAT_DEFAULT file_sink_debug

G_DECLARE_FINAL_TYPE (GstImgFileSink, gst_img_file_sink, GST_IMG, FILE_SINK, GstBaseSink)

struct _GstImgFileSink {
  GstBaseSink parent;

  const gchar *location;

  const GstImgWriteFormat *format;
  GstImgNumbering *numbering;
  guint64 number; /* of the next file */
  GstImgWriter *writer;
  GstCaps *step_caps; /* of the steps in `writer` */
  gboolean failed;
};

G_DEFINE_TYPE (GstImgFileSink, gst_img_file_sink, GST_TYPE_BASE_SINK)
GST_ELEMENT_REGISTER_DEFINE (
    arrayfilesink, "arrayfilesink", GST_RANK_NONE, gst_img_file_sink_get_type ())

static GstStaticPadTemplate sink_template = GST_STATIC_PAD_TEMPLATE (
    "sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS (GST_IMG_MEDIA_TYPE));

static const GstImgProperty properties[] = {
  GST_IMG_PROPERTY_STRING (GstImgFileSink, location, "location", GST_IMG_AT_START, NULL,
      "The .npy, .cfl, .mat, .nii or .nii.gz file to write; with a counter such as %05d, a file "
      "for each buffer"),
  { 0 },
};

/* A buffer, seen as time steps. */
typedef struct {
  GstImgInfo *step;
  gsize count;
  gboolean is_batch;
} Steps;

static void
clear_steps (Steps *steps)
{
  g_clear_pointer (&steps->step, gst_img_info_free);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Steps, clear_steps)

static gboolean
find_steps (GstImgFileSink *self, gsize bytes, Steps *steps, GError **error)
{
  g_autoptr (GstCaps) caps = gst_pad_get_current_caps (GST_BASE_SINK_PAD (self));
  if (!caps)
    return gst_img_fail_layout (error, "A buffer for %s came without caps", self->location);
  GstImgInfo *info = steps->step = gst_img_info_from_caps (caps, error);
  if (!info)
    return FALSE;

  gsize unit = gst_img_info_bytes (info);
  gboolean varies = gst_img_info_is_variable (info);
  if (varies ? bytes % unit != 0 : bytes != unit) {
    g_autofree gchar *layout = gst_img_info_describe (info);
    return gst_img_fail_format (error, "A buffer for %s has %zu bytes; expected %s%zu for %s",
        self->location, bytes, varies ? "a multiple of " : "", unit, layout);
  }
  if (varies)
    info->axes[0].size = bytes / unit;

  steps->is_batch = info->rank > 1 &&
      (gst_img_info_find (info, "frame") == 0 || gst_img_info_find (info, "time") == 0);
  steps->count = steps->is_batch ? info->axes[0].size : 1;
  if (steps->is_batch)
    gst_img_info_remove_axes (info, 0, 1);
  return TRUE;
}

/* Opens a file for such steps, or checks that they fit the open one. */
static gboolean
admit (GstImgFileSink *self, const Steps *steps, GError **error)
{
  g_autoptr (GstCaps) caps = gst_img_info_to_caps (steps->step);
  gst_structure_remove_field (gst_caps_get_structure (caps, 0), "framerate");

  if (!self->writer) {
    g_autofree gchar *path = gst_img_numbering_path (self->numbering, self->number++);
    GST_DEBUG_OBJECT (self, "starting %s", path);
    gst_caps_replace (&self->step_caps, caps);
    self->writer = gst_img_writer_new (self->format, path, steps->step, steps->is_batch, error);
    return self->writer != NULL;
  }
  if (gst_caps_is_strictly_equal (caps, self->step_caps))
    return TRUE;

  g_autofree gchar *before = gst_img_info_describe (self->writer->step);
  g_autofree gchar *after = gst_img_info_describe (steps->step);
  return gst_img_fail_layout (error,
      "The caps changed from %s to %s, but %s holds steps of one kind; put %%05d in location for a "
      "file each%s",
      before, g_str_equal (before, after) ? "other geometry or acquisition fields" : after,
      self->location,
      gst_structure_has_field (steps->step->fields, "direction")
          ? ", or set whole-steps=true if these are slices from mrdparse"
          : "");
}

static gboolean
finish_file (GstImgFileSink *self, GError **error)
{
  g_autoptr (GstImgWriter) writer = g_steal_pointer (&self->writer);
  return !writer || gst_img_writer_finish (writer, error);
}

static gboolean
write_steps (GstImgFileSink *self, const guint8 *data, gsize bytes, GError **error)
{
  g_auto (Steps) steps = { 0 };
  if (!find_steps (self, bytes, &steps, error) || !admit (self, &steps, error))
    return FALSE;

  for (gsize i = 0; i < steps.count; i++) {
    if (gst_img_writer_append (self->writer, data + i * (bytes / steps.count), error))
      continue;
    /* What a full disk has cut short is worth keeping, but not in place of another file. */
    if (self->writer->draft->replaces)
      g_clear_pointer (&self->writer, gst_img_writer_free);
    return FALSE;
  }
  return !gst_img_numbering_counts (self->numbering) || finish_file (self, error);
}

/* Closes the file first, since an application may exit as soon as it sees the error. */
static void
report (GstImgFileSink *self, GError *error)
{
  finish_file (self, NULL);
  self->failed = TRUE;
  gst_img_post_error (self, error);
}

static GstFlowReturn
render (GstBaseSink *sink, GstBuffer *buffer)
{
  GstImgFileSink *self = GST_IMG_FILE_SINK (sink);
  GError *error = NULL;
  GstMapInfo map;

  if (self->failed)
    return GST_IMG_FLOW_REPORTED;
  if (gst_buffer_map (buffer, &map, GST_MAP_READ)) {
    write_steps (self, map.data, map.size, &error);
    gst_buffer_unmap (buffer, &map);
  } else {
    gst_img_fail_memory (&error, "A buffer for %s could not be mapped", self->location);
  }
  if (!error)
    return GST_FLOW_OK;
  report (self, error);
  return GST_IMG_FLOW_REPORTED;
}

static gboolean
end_recording (GstImgFileSink *self)
{
  GError *error = NULL;

  if (finish_file (self, &error))
    return TRUE;
  report (self, error);
  return FALSE;
}

static gboolean
handle_event (GstBaseSink *sink, GstEvent *event)
{
  if (GST_EVENT_TYPE (event) == GST_EVENT_EOS)
    end_recording (GST_IMG_FILE_SINK (sink));
  return GST_BASE_SINK_CLASS (gst_img_file_sink_parent_class)->event (sink, event);
}

static gboolean
choose_format (GstImgFileSink *self, GError **error)
{
  static const GstImgWriteFormat *const formats[] = { &gst_img_write_npy, &gst_img_write_cfl,
    &gst_img_write_mat, &gst_img_write_nifti, &gst_img_write_nifti_gzip };
  g_autoptr (GString) suffixes = g_string_new (NULL);

  for (guint i = 0; i < G_N_ELEMENTS (formats); i++) {
    self->format = formats[i];
    if (g_str_has_suffix (self->location, formats[i]->suffix))
      return TRUE;
    g_string_append_printf (suffixes, "%s%s", i ? " or " : "", formats[i]->suffix);
  }
  return gst_img_fail_settings (error, "location=%s names no format; expected it to end in %s",
      self->location, suffixes->str);
}

/* A location that cannot be written fails now, before anything has been computed for it. */
static gboolean
begin_recording (GstImgFileSink *self, GError **error)
{
  if (!gst_img_settings_sync (self, NULL, error))
    return FALSE;
  g_autoptr (GstImgNumbering) numbering = gst_img_numbering_new (self->location, error);
  if (!numbering || !choose_format (self, error))
    return FALSE;
  g_autofree gchar *path = gst_img_numbering_path (numbering, 0);
  g_autoptr (GstImgDraft) trial = gst_img_draft_new (path, error);
  if (!trial)
    return FALSE;

  self->numbering = g_steal_pointer (&numbering);
  self->number = 0;
  self->failed = FALSE;
  return TRUE;
}

/* Not start() and stop(): those run between NULL and READY, and add an error of their own. */
static GstStateChangeReturn
change_state (GstElement *element, GstStateChange transition)
{
  GstImgFileSink *self = GST_IMG_FILE_SINK (element);
  gboolean starting = transition == GST_STATE_CHANGE_READY_TO_PAUSED;
  GError *error = NULL;

  if (starting && !begin_recording (self, &error)) {
    gst_img_post_error (self, error);
    return GST_STATE_CHANGE_FAILURE;
  }
  GstStateChangeReturn result =
      GST_ELEMENT_CLASS (gst_img_file_sink_parent_class)->change_state (element, transition);
  if (transition == GST_STATE_CHANGE_PAUSED_TO_READY ||
      (starting && result == GST_STATE_CHANGE_FAILURE)) {
    end_recording (self);
    g_clear_pointer (&self->numbering, gst_img_numbering_free);
    gst_clear_caps (&self->step_caps);
  }
  return result;
}

static void
gst_img_file_sink_class_init (GstImgFileSinkClass *klass)
{
  GstElementClass *element_class = GST_ELEMENT_CLASS (klass);

  GST_DEBUG_CATEGORY_INIT (file_sink_debug, "arrayfilesink", 0, "Array file sink");
  gst_element_class_set_static_metadata (element_class, "Array file sink", "Sink/File",
      "Writes arrays to NumPy, BART, MATLAB and NIfTI files", "gst-cuda-imaging");
  gst_element_class_add_static_pad_template (element_class, &sink_template);
  gst_img_settings_install (klass, properties);
  element_class->change_state = change_state;
  GST_BASE_SINK_CLASS (klass)->render = render;
  GST_BASE_SINK_CLASS (klass)->event = handle_event;
}

static void
gst_img_file_sink_init (GstImgFileSink *self)
{
  gst_base_sink_set_sync (GST_BASE_SINK (self), FALSE);
  gst_base_sink_set_last_sample_enabled (GST_BASE_SINK (self), FALSE);
}
