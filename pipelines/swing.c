/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Builds the pipeline, binds an oscillator to the property, and plays to the end. */

#include "swing.h"

#include <gst/controller/gstdirectcontrolbinding.h>
#include <stdlib.h>

#define FRAMES_A_SECOND 30
#define ENDLESS_PERIOD 240 /* frames */

/* A binding maps the oscillator's 0..1 onto the property's whole range. */
static void
bind_oscillator (GstElement *pipeline, const Swing *swing, gint period)
{
  g_autoptr (GstElement) element = gst_bin_get_by_name (GST_BIN (pipeline), swing->element);
  g_autoptr (GstControlSource) oscillator = gst_lfo_control_source_new ();
  const GParamSpecDouble *range = G_PARAM_SPEC_DOUBLE (
      g_object_class_find_property (G_OBJECT_GET_CLASS (element), swing->property));
  const gdouble span = range->maximum - range->minimum, reach = (swing->high - swing->low) / 2;

  g_object_set (oscillator, "waveform", swing->waveform, "frequency",
      (gdouble) FRAMES_A_SECOND / period, "amplitude", reach / span, "offset",
      (swing->low + reach - range->minimum) / span, NULL);
  gst_object_add_control_binding (GST_OBJECT (element),
      gst_direct_control_binding_new (GST_OBJECT (element), swing->property, oscillator));
}

static GstElement *
build (const gchar *cloud, gint frames, gchar **sink, GError **error)
{
  g_autoptr (GStrvBuilder) builder = g_strv_builder_new ();
  g_autofree gchar *location = g_strconcat ("location=", cloud, NULL);
  g_autofree gchar *count = g_strdup_printf ("num-buffers=%d", frames > 0 ? frames : -1);

  if (cloud)
    g_strv_builder_add_many (builder, "arrayfilesrc", "loop=true", location, count, NULL);
  else
    g_strv_builder_add_many (builder, "arraytestsrc", "pattern=points", count, NULL);
  g_strv_builder_add_many (builder, "!", "cudawrp", "name=hologram", "width=960", "height=540", "!",
      "cudapropagate", "name=focus", "!", "cudarender", "!", NULL);
  if (*sink)
    g_strv_builder_addv (builder, (const gchar **) sink);
  else
    g_strv_builder_add_many (builder, "videoconvert", "!", "autovideosink", NULL);

  g_auto (GStrv) words = g_strv_builder_end (builder);
  GstElement *pipeline =
      gst_parse_launchv_full ((const gchar **) words, NULL, GST_PARSE_FLAG_FATAL_ERRORS, error);
  return pipeline ? gst_object_ref_sink (pipeline) : NULL;
}

static void
play (GstElement *pipeline, GError **error)
{
  g_autoptr (GstBus) bus = gst_element_get_bus (pipeline);
  const gboolean started =
      gst_element_set_state (pipeline, GST_STATE_PLAYING) != GST_STATE_CHANGE_FAILURE;
  g_autoptr (GstMessage) end = gst_bus_timed_pop_filtered (
      bus, started ? GST_CLOCK_TIME_NONE : 0, GST_MESSAGE_EOS | GST_MESSAGE_ERROR);

  if (!end)
    g_set_error (error, GST_CORE_ERROR, GST_CORE_ERROR_STATE_CHANGE, "The pipeline did not start");
  else if (GST_MESSAGE_TYPE (end) == GST_MESSAGE_ERROR)
    gst_message_parse_error (end, error, NULL);
  gst_element_set_state (pipeline, GST_STATE_NULL);
}

int
swing_main (int argc, char **argv, const Swing *swing)
{
  gint frames = 0;
  g_autofree gchar *cloud = NULL;
  const GOptionEntry entries[] = {
    { "frames", 'n', 0, G_OPTION_ARG_INT, &frames, "Go through one cycle in N frames, and end",
        "N" },
    { "cloud", 'c', 0, G_OPTION_ARG_FILENAME, &cloud, "Show these points, not the phantom",
        "FILE" },
    { NULL },
  };
  g_autoptr (GOptionContext) options = g_option_context_new ("[SINK...]");
  g_autoptr (GstElement) pipeline = NULL;
  g_autoptr (GError) error = NULL;

  g_option_context_set_summary (options, swing->summary);
  g_option_context_add_main_entries (options, entries, NULL);
  g_option_context_add_group (options, gst_init_get_option_group ());
  if (g_option_context_parse (options, &argc, &argv, &error) && frames < 0)
    g_set_error (&error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
        "--frames is %d, but cannot be negative", frames);
  if (!error)
    pipeline = build (cloud, frames, argv + 1, &error);
  if (pipeline) {
    bind_oscillator (pipeline, swing, frames > 0 ? frames : ENDLESS_PERIOD);
    play (pipeline, &error);
  }
  if (error)
    g_printerr ("%s: %s\n", g_get_prgname (), error->message);
  return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
