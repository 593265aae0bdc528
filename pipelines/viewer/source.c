/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Finds out what a file holds, by reading its first frame. */

#include "source.h"

#include "common/gstimgtrajectory.h"
#include "common/io/fileio.h"
#include "common/io/json.h"
#include "layout.h"

#include <gio/gio.h>
#include <math.h>

/* decodebin loses the error of a demuxer that fails as it starts, and then just waits. */
#define DECODER_PATIENCE 10 /* seconds */
#define COUNTING_TIME (2 * G_TIME_SPAN_SECOND)
/* What our sources give. A DICOM clip is video. */
#define OWN_CAPS ARRAY_CAPS "; video/x-raw"
#define USUAL_RATE 30
#define USUAL_SOUND_SPEED 1540

const Phantom phantoms[] = {
  { "ultrasound", "Ultrasound B-mode", 30 },
  { "ultrasound-volume", "Ultrasound volume", 48 },
  { "ultrasound-flow", "Blood flow", 32, 8, "power" },
  { "ultrasound-bubbles", "Microbubbles", 128, 8, "bubbles" },
  { "kspace", "Multi-coil MRI", 30 },
  { "radial", "Radial MRI", 30 },
  { "points", "Hologram", 120 },
  { "speckle", "Speckle", 60 },
  { NULL },
};

const Phantom *
phantom_find (const gchar *pattern)
{
  for (const Phantom *phantom = phantoms; phantom->pattern; phantom++)
    if (g_str_equal (phantom->pattern, pattern))
      return phantom;
  return NULL;
}

static const gchar *
intern_if_given (const gchar *text)
{
  return text && *text ? g_intern_string (text) : NULL;
}

Source *
source_new (const Source *fields)
{
  Source source = { fields->phantom, g_intern_string (fields->location),
    intern_if_given (fields->variable), intern_if_given (fields->axes),
    intern_if_given (fields->acquisition), intern_if_given (fields->acquisitions),
    intern_if_given (fields->trajectory) };

  return g_atomic_rc_box_dup (sizeof source, &source);
}

Source *
source_ref (Source *source)
{
  return g_atomic_rc_box_acquire (source);
}

void
source_unref (Source *source)
{
  g_atomic_rc_box_release (source);
}

gchar *
source_get_title (const Source *source)
{
  return source->phantom ? g_strconcat (source->phantom->title, " phantom", NULL)
                         : g_filename_display_basename (source->location);
}

static Line *
array_line (const Source *source)
{
  Line *line = line_new ();

  line_add_element (line, source->phantom ? "arraytestsrc" : "arrayfilesrc");
  if (source->phantom) {
    line_add_property (line, "pattern", source->phantom->pattern);
    line_add_number (line, "batch", source->phantom->batch);
  }
  line_add_property (line, "location", source->location);
  line_add_property (line, "variable", source->variable);
  line_add_property (line, "axes", source->axes);
  line_add_property (line, "acquisitions", source->acquisitions);
  line_add_property (line, "trajectory", source->trajectory);
  return line;
}

/* `endings` is such as "npy|mat". */
static gboolean
ends_in (const gchar *location, const gchar *endings)
{
  g_autofree gchar *pattern = g_strdup_printf ("\\.(%s)$", endings);

  return g_regex_match_simple (pattern, location, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

/* Inside decodebin, GStreamer 1.22's y4mdec gives garbled frames after a seek. */
static Line *
video_line (const Source *source)
{
  Line *line = line_new ();

  line_add_element (line, "filesrc");
  line_add_property (line, "location", source->location);
  line_add_element (line, ends_in (source->location, "y4m") ? "y4mdec" : "decodebin");
  return line;
}

/* After the first buffer. A picture has no duration, and neither have some films. Those are counted
 * if that is quick, and if their frames have times to seek by. */
static gint64
count_buffers (const Survey *survey, Stage *stage)
{
  const GstClockTime duration = stage_get_duration (stage);
  const gint64 end = g_get_monotonic_time () + COUNTING_TIME;

  if (GST_CLOCK_TIME_IS_VALID (duration) && duration > 0)
    return (gint64) MAX (
        gst_util_uint64_scale_round (duration, survey->rate_n, survey->rate_d * GST_SECOND), 1);
  for (gint64 count = 1; g_get_monotonic_time () < end; count++) {
    g_autoptr (GstSample) next = stage_pull (stage, NULL);

    if (!next)
      return count == 1 || stage_seek (stage, 0) ? count : 0;
    if (!GST_BUFFER_PTS_IS_VALID (gst_sample_get_buffer (next)))
      break;
  }
  return 0;
}

static void
measure_time (Survey *survey, Stage *stage)
{
  const Phantom *phantom = survey->source->phantom;

  if (!gst_structure_get_fraction (gst_caps_get_structure (survey->caps, 0), "framerate",
          &survey->rate_n, &survey->rate_d) ||
      survey->rate_n == 0) {
    survey->rate_n = USUAL_RATE;
    survey->rate_d = 1;
  }
  survey->buffers = phantom ? phantom->buffers : count_buffers (survey, stage);
}

/* Takes `line`. */
static GstSample *
read_first (Survey *survey, Line *line, const gchar *caps, const Watcher *watcher, GError **error)
{
  g_clear_pointer (&survey->line, g_ptr_array_unref);
  survey->line = line;

  g_autoptr (Stage) stage = stage_new (line, caps, watcher, error);
  if (stage && !g_str_equal (caps, OWN_CAPS))
    stage_set_deadline (stage, DECODER_PATIENCE);
  GstSample *sample = stage ? stage_pull (stage, error) : NULL;
  if (sample) {
    survey->caps = gst_caps_ref (gst_sample_get_caps (sample));
    if (survey->source->location && g_str_equal (caps, OWN_CAPS))
      g_object_get (stage_get_first (stage), "acquisition-kinds", &survey->acquisition_kinds, NULL);
    measure_time (survey, stage);
  } else if (!*error) {
    g_set_error (error, GST_STREAM_ERROR, GST_STREAM_ERROR_FAILED, "%s holds no frames",
        survey->source->location);
  }
  return sample;
}

/* The axes that the user gave are the likely cause of any setting that the source refuses. */
static void
question_axes (const Source *source, GError **error)
{
  if (source->axes && g_error_matches (*error, GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_SETTINGS)) {
    g_autoptr (GError) cause = g_steal_pointer (error);
    g_set_error_literal (error, QUESTION, QUESTION_AXES, cause->message);
  }
}

/* filesrc would wait for ever to open a named pipe. */
static gboolean
may_be_video (const gchar *location)
{
  return location && g_file_test (location, G_FILE_TEST_IS_REGULAR) &&
      !ends_in (location,
          "npy|npz|cfl|hdr|mat|h5|hdf5|mrd|dat|uff|nii|img|gz|nrrd|nhdr|mha|mhd|tif|tiff|dcm|ima|"
          "ply|obj|stl|xyz|xyzi|xyzn|xyzrgb|pts|asc|csv|tsv|txt");
}

/* A file that is neither an array nor video gets the error of the reader that it was meant for. */
static GstSample *
read_array_or_video (Survey *survey, const Watcher *watcher, GError **error)
{
  const Source *source = survey->source;
  g_autoptr (GError) as_array = NULL, as_video = NULL;
  GstSample *sample = read_first (survey, array_line (source), OWN_CAPS, watcher, &as_array);

  if (!sample && as_array->domain == GST_STREAM_ERROR && may_be_video (source->location))
    sample = read_first (survey, video_line (source), "video/x-raw", watcher, &as_video);
  if (sample)
    return sample;
  question_axes (source, &as_array);
  if (!as_video || as_array->domain == QUESTION ||
      g_error_matches (as_video, GST_STREAM_ERROR, GST_STREAM_ERROR_TYPE_NOT_FOUND) ||
      g_error_matches (as_video, GST_STREAM_ERROR, GST_STREAM_ERROR_WRONG_TYPE))
    g_propagate_error (error, g_steal_pointer (&as_array));
  else
    g_propagate_prefixed_error (
        error, g_steal_pointer (&as_video), "%s cannot be played as video: ", source->location);
  return NULL;
}

/* Caps do not tell k-space from images. K-space has much of its energy in the middle eighth of x
 * and y, which is under 2% of the area. Zeros in the middle half are lines that were skipped,
 * where those further out may be padding. */
static void
guess_kspace (Survey *survey, GstSample *sample)
{
  const gint width = layout_get_size (survey->caps, "x");
  const gint height = layout_get_size (survey->caps, "y");
  gdouble energy = 0, central = 0;
  gsize inner = 0, skipped = 0;
  GstMapInfo map;

  if (!layout_says (survey->caps, "type", "complex64") || !layout_ends_with (survey->caps, "y:x") ||
      layout_is_ultrasound (survey->caps) ||
      !gst_buffer_map (gst_sample_get_buffer (sample), &map, GST_MAP_READ))
    return;
  const gsize count = map.size / (2 * sizeof (float));
  const float *value = (const float *) map.data;
  for (gsize row = 0; row < count / width; row++) {
    const gint dy = ABS ((gint) (row % height) - height / 2);

    for (gint x = 0; x < width; x++, value += 2) {
      const gdouble power = (gdouble) value[0] * value[0] + (gdouble) value[1] * value[1];
      const gint dx = ABS (x - width / 2);
      const gboolean is_inner = dx <= width / 4 && dy <= height / 4;

      if (!isfinite (power))
        continue;
      energy += power;
      central += dx <= width / 16 && dy <= height / 16 ? power : 0;
      inner += is_inner;
      skipped += is_inner && power == 0;
    }
  }
  gst_buffer_unmap (gst_sample_get_buffer (sample), &map);
  survey->is_kspace = central > 0.25 * energy;
  survey->is_undersampled =
      survey->is_kspace && skipped > inner / 50 && layout_get_size (survey->caps, "coil") > 1;
}

/* Any other fault of the acquisition is left for the beamformer to explain. */
static gboolean
read_sound_speed (Survey *survey, GError **error)
{
  const gchar *path = survey->source->acquisition;
  const gchar *text =
      gst_structure_get_string (gst_caps_get_structure (survey->caps, 0), "acquisition");

  if (!path && !text) {
    g_set_error (error, QUESTION, QUESTION_ACQUISITION,
        "%s holds channel data, but does not say how they were recorded. Choose the JSON file that "
        "describes the probe and the transmits.",
        survey->source->location);
    return FALSE;
  }
  survey->sound_speed = USUAL_SOUND_SPEED;
  g_autofree gchar *json = path ? gst_img_read_text (path, NULL) : g_strdup (text);
  g_autoptr (JsonNode) root = json ? gst_img_json_parse (json, "The acquisition", NULL) : NULL;
  JsonNode *speed = root && JSON_NODE_HOLDS_OBJECT (root)
      ? json_object_get_member (json_node_get_object (root), "sound-speed")
      : NULL;
  if (speed && JSON_NODE_HOLDS_VALUE (speed) && json_node_get_double (speed) > 0)
    survey->sound_speed = json_node_get_double (speed);
  return TRUE;
}

/* With fewer samples than pixels, gridding leaves strong streaks. */
static gboolean
survey_samples (Survey *survey, GstSample *sample, GError **error)
{
  const GstCaps *caps = survey->caps;
  const gdouble pixels = layout_get_number (caps, "x-recon", 1) *
      layout_get_number (caps, "y-recon", 1) * layout_get_number (caps, "z-recon", 1);

  if (!gst_img_buffer_get_trajectory (gst_sample_get_buffer (sample))) {
    g_set_error (error, QUESTION, QUESTION_TRAJECTORY,
        "%s holds non-Cartesian samples, but does not say where in k-space they lie. Choose the "
        "file of their trajectory.",
        survey->source->location);
    return FALSE;
  }
  survey->is_undersampled = layout_get_size (caps, "coil") > 1 &&
      (gdouble) layout_get_size (caps, "readout") * layout_get_size (caps, "sample") < pixels;
  return TRUE;
}

static gboolean
choose_kind (Survey *survey, GstSample *sample, GError **error)
{
  const GstCaps *caps = survey->caps;
  const gboolean is_complex = layout_says (caps, "type", "complex64");

  if (!layout_has (caps, "axes")) {
    survey->kind = KIND_VIDEO;
  } else if (layout_ends_with (caps, "transmit:channel:sample") ||
      layout_ends_with (caps, "transmit:channel:sample:iq")) {
    survey->kind = KIND_CHANNELS;
    return read_sound_speed (survey, error);
  } else if (is_complex && layout_ends_with (caps, "readout:sample")) {
    survey->kind = KIND_SAMPLES;
    return survey_samples (survey, sample, error);
  } else if (layout_ends_with (caps, "point:field") || layout_ends_with (caps, "splat:field") ||
      layout_ends_with (caps, "triangle:corner:field")) {
    survey->kind = KIND_POINTS;
  } else if (is_complex &&
      (layout_ends_with (caps, "coil:y:x") || layout_ends_with (caps, "coil:z:y:x"))) {
    survey->kind = KIND_COILS;
  } else if (layout_ends_with (caps, "y:x") || layout_ends_with (caps, "z:x") ||
      layout_ends_with (caps, "y:x:color")) {
    survey->kind = is_complex && layout_has (caps, "wavelengths") ? KIND_FIELD : KIND_IMAGE;
  } else {
    g_autofree gchar *layout = layout_describe (caps);
    g_set_error (error, QUESTION, QUESTION_AXES,
        "%s holds %s; expected axes that end in y:x, transmit:channel:sample or point:field",
        survey->source->location, layout);
    return FALSE;
  }
  return TRUE;
}

Survey *
survey_new (Source *source, const Watcher *watcher, GError **error)
{
  g_autoptr (Survey) survey = g_atomic_rc_box_new0 (Survey);

  survey->source = source_ref (source);
  g_autoptr (GstSample) sample = read_array_or_video (survey, watcher, error);
  if (!sample || !choose_kind (survey, sample, error))
    return NULL;
  guess_kspace (survey, sample);
  return g_steal_pointer (&survey);
}

Survey *
survey_ref (Survey *survey)
{
  return g_atomic_rc_box_acquire (survey);
}

static void
clear_survey (gpointer data)
{
  Survey *survey = data;

  source_unref (survey->source);
  g_clear_pointer (&survey->line, g_ptr_array_unref);
  gst_clear_caps (&survey->caps);
  g_strfreev (survey->acquisition_kinds);
}

void
survey_unref (Survey *survey)
{
  g_atomic_rc_box_release_full (survey, clear_survey);
}
