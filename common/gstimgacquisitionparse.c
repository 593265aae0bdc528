/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Reads an acquisition from JSON. It is strict, as a slip here would give a plausible picture of
 * the wrong thing; the ranges are wide, and catch a value in the wrong unit. */
#include "common/formats/fileio.h"
#include "common/gstimgacquisition.h"

#include <json-glib/json-glib.h>

typedef struct {
  gdouble minimum, maximum;
  const gchar *expected;
} Range;

static const Range SPEED = { 10, 1e5, "metres a second, from 10 to 1e5" };
static const Range FREQUENCY = { 1e3, 1e12, "hertz, from 1e3 to 1e12" };
static const Range MIXER = { 0, 1e12, "hertz, from 1e3 to 1e12, or 0" };
static const Range RATE = { 1e-9, 1e12, "frames a second, above 0" };
static const Range BANDWIDTH = { 1e-9, 2, "a fraction of the centre frequency, above 0, up to 2" };
static const Range TIME = { -0.5, 0.5, "seconds, from -0.5 to 0.5" };
static const Range ANGLES = { -IMG_PI / 2, IMG_PI / 2,
  "[azimuth, elevation] in radians, from -pi/2 to pi/2" };
static const Range POSITION = { -1e3, 1e3, "[x, y, z] in metres" };
static const Range NORMAL = { -1e100, 1e100, "a direction [x, y, z], not all zeros" };

/* Where the reading has got to, for messages. */
typedef struct {
  const gchar *origin;
  gchar within[48]; /* such as "transmits[2]." */
  GError **error;
} Place;

static gboolean
refuse (const Place *place, const gchar *name, JsonNode *node, const gchar *expected)
{
  const glong shown = 60;
  g_autofree gchar *text = node ? json_to_string (node, FALSE) : g_strdup ("missing");
  glong length = g_utf8_strlen (text, -1);
  g_autofree gchar *start = g_utf8_substring (text, 0, MIN (length, shown));

  return gst_img_fail_settings (place->error, "%s: %s%s is %s%s; expected %s", place->origin,
      place->within, name, start, length > shown ? "..." : "", expected);
}

static gboolean
refuse_entry (
    const Place *place, const gchar *list, guint index, JsonNode *node, const gchar *expected)
{
  g_autofree gchar *name = g_strdup_printf ("%s[%u]", list, index);
  return refuse (place, name, node, expected);
}

static gboolean
check_keys (const Place *place, JsonObject *object, const gchar *const *known)
{
  g_autoptr (GList) keys = json_object_get_members (object);

  for (const GList *key = keys; key; key = key->next) {
    if (!g_strv_contains (known, key->data)) {
      g_autofree gchar *list = g_strjoinv (", ", (gchar **) known);
      return gst_img_fail_settings (place->error, "%s: unknown key \"%s%s\"; expected one of %s",
          place->origin, place->within, (const gchar *) key->data, list);
    }
  }
  return TRUE;
}

/* 0 for anything but a list. */
static guint
length_of (JsonNode *node)
{
  return node && JSON_NODE_HOLDS_ARRAY (node) ? json_array_get_length (json_node_get_array (node))
                                              : 0;
}

static JsonNode *
entry_of (JsonNode *list, guint index)
{
  return json_array_get_element (json_node_get_array (list), index);
}

static gboolean
get_number (JsonNode *node, const Range *range, gdouble *number)
{
  GType type = node && JSON_NODE_HOLDS_VALUE (node) ? json_node_get_value_type (node) : G_TYPE_NONE;

  if (type != G_TYPE_DOUBLE && type != G_TYPE_INT64)
    return FALSE;
  *number = json_node_get_double (node);
  return *number >= range->minimum && *number <= range->maximum;
}

static gboolean
get_vector (JsonNode *node, const Range *range, ImgVector *vector)
{
  return length_of (node) == 3 && get_number (entry_of (node, 0), range, &vector->x) &&
      get_number (entry_of (node, 1), range, &vector->y) &&
      get_number (entry_of (node, 2), range, &vector->z);
}

static gboolean
read_number (
    const Place *place, JsonObject *object, const gchar *key, const Range *range, gdouble *number)
{
  JsonNode *node = json_object_get_member (object, key);
  return get_number (node, range, number) || refuse (place, key, node, range->expected);
}

static gboolean
read_optional (
    const Place *place, JsonObject *object, const gchar *key, const Range *range, gdouble *number)
{
  return !json_object_has_member (object, key) || read_number (place, object, key, range, number);
}

static gboolean
check_one_per_element (const Place *place, const gchar *key, JsonNode *list, gsize element_count)
{
  return length_of (list) == element_count ||
      gst_img_fail_settings (place->error,
          "%s: %s%s has %u entries; expected a list of %zu, one per element", place->origin,
          place->within, key, length_of (list), element_count);
}

static gboolean
read_frequencies (const Place *place, JsonObject *object, ImgAcquisition *self)
{
  const gchar *mixer = "demodulation-frequency";

  if (!read_number (place, object, "sample-rate", &FREQUENCY, &self->sample_rate) ||
      !read_optional (place, object, mixer, &MIXER, &self->demodulation_frequency))
    return FALSE;
  if (self->demodulation_frequency > 0 && self->demodulation_frequency < FREQUENCY.minimum)
    return refuse (place, mixer, json_object_get_member (object, mixer), MIXER.expected);

  /* Either frequency stands in for the other. */
  self->center_frequency = self->demodulation_frequency;
  if ((self->center_frequency == 0 || json_object_has_member (object, "center-frequency")) &&
      !read_number (place, object, "center-frequency", &FREQUENCY, &self->center_frequency))
    return FALSE;
  if (!json_object_has_member (object, mixer))
    self->demodulation_frequency = self->center_frequency;
  return read_optional (place, object, "bandwidth", &BANDWIDTH, &self->bandwidth) &&
      read_optional (place, object, "acquisition-rate", &RATE, &self->acquisition_rate);
}

static gboolean
read_probe (const Place *place, JsonNode *elements, JsonNode *normals, ImgAcquisition *self)
{
  if (normals && !check_one_per_element (place, "normals", normals, self->element_count))
    return FALSE;

  for (guint i = 0; i < self->element_count; i++) {
    ImgVector *normal = &self->normals[i];
    if (!get_vector (entry_of (elements, i), &POSITION, &self->elements[i]))
      return refuse_entry (place, "elements", i, entry_of (elements, i), POSITION.expected);
    if (normals &&
        (!get_vector (entry_of (normals, i), &NORMAL, normal) || img_vector_length (*normal) == 0))
      return refuse_entry (place, "normals", i, entry_of (normals, i), NORMAL.expected);
    *normal = img_vector_unit (*normal);
  }
  return TRUE;
}

static gboolean
read_plane (const Place *place, JsonNode *node, ImgTransmit *transmit)
{
  return (length_of (node) == 2 && get_number (entry_of (node, 0), &ANGLES, &transmit->azimuth) &&
             get_number (entry_of (node, 1), &ANGLES, &transmit->elevation)) ||
      refuse (place, "plane", node, ANGLES.expected);
}

static gboolean
read_element (const Place *place, JsonNode *node, gsize element_count, ImgTransmit *transmit)
{
  g_autofree gchar *expected = g_strdup_printf ("a whole number from 0 to %zu", element_count - 1);
  const Range range = { 0, (gdouble) element_count - 1, expected };
  gdouble number = 0;

  if (!get_number (node, &range, &number) || number != floor (number))
    return refuse (place, "element", node, expected);
  transmit->element = (gsize) number;
  return TRUE;
}

static gboolean
read_delays (const Place *place, JsonNode *list, gsize element_count, ImgTransmit *transmit)
{
  gboolean fires = FALSE;

  if (!check_one_per_element (place, "delays", list, element_count))
    return FALSE;
  transmit->delays = g_new (gdouble, element_count);
  for (guint i = 0; i < element_count; i++) {
    JsonNode *node = entry_of (list, i);
    if (JSON_NODE_HOLDS_NULL (node))
      transmit->delays[i] = NAN;
    else if (get_number (node, &TIME, &transmit->delays[i]))
      fires = TRUE;
    else
      return refuse_entry (place, "delays", i, node, "seconds, from -0.5 to 0.5, or null");
  }
  return fires || refuse (place, "delays", list, "at least one element that fires");
}

static gboolean
read_transmit (const Place *outer, guint index, JsonNode *node, ImgAcquisition *self)
{
  static const gchar *const keys[] = { [IMG_TRANSMIT_PLANE] = "plane",
    [IMG_TRANSMIT_SOURCE] = "source",
    [IMG_TRANSMIT_ELEMENT] = "element",
    [IMG_TRANSMIT_DELAYS] = "delays",
    "start-time",
    NULL };
  const gchar *expected = "an object with exactly one of plane, source, element and delays";
  ImgTransmit *transmit = &self->transmits[index];
  Place place = *outer;

  if (!JSON_NODE_HOLDS_OBJECT (node))
    return refuse_entry (outer, "transmits", index, node, expected);
  JsonObject *object = json_node_get_object (node);
  g_snprintf (place.within, sizeof place.within, "transmits[%u].", index);
  if (!check_keys (&place, object, keys) ||
      !read_optional (&place, object, "start-time", &TIME, &transmit->start_time))
    return FALSE;
  if (json_object_get_size (object) != (json_object_has_member (object, "start-time") ? 2 : 1))
    return refuse_entry (outer, "transmits", index, node, expected);

  while (!json_object_has_member (object, keys[transmit->kind]))
    transmit->kind++;
  JsonNode *value = json_object_get_member (object, keys[transmit->kind]);
  switch (transmit->kind) {
    case IMG_TRANSMIT_PLANE:
      return read_plane (&place, value, transmit);
    case IMG_TRANSMIT_SOURCE:
      return get_vector (value, &POSITION, &transmit->source) ||
          refuse (&place, "source", value, POSITION.expected);
    case IMG_TRANSMIT_ELEMENT:
      return read_element (&place, value, self->element_count, transmit);
    default:
      return read_delays (&place, value, self->element_count, transmit);
  }
}

static ImgAcquisition *
read_acquisition (const Place *place, JsonObject *object)
{
  JsonNode *elements = json_object_get_member (object, "elements");
  JsonNode *transmits = json_object_get_member (object, "transmits");
  /* MATLAB writes a list of one struct as that struct. */
  gboolean lone = transmits && JSON_NODE_HOLDS_OBJECT (transmits);
  gdouble start_time = 0;

  if (length_of (elements) == 0 || length_of (elements) > IMG_MAX_ELEMENTS) {
    refuse (place, "elements", elements,
        "a list of 1 to " G_STRINGIFY (IMG_MAX_ELEMENTS) " positions [x, y, z]");
    return NULL;
  }
  if (!lone && length_of (transmits) == 0) {
    refuse (place, "transmits", transmits, "a list such as [{\"plane\": [0, 0]}]");
    return NULL;
  }

  g_autoptr (ImgAcquisition) self =
      gst_img_acquisition_new (length_of (elements), lone ? 1 : length_of (transmits));
  if (!read_optional (place, object, "sound-speed", &SPEED, &self->sound_speed) ||
      !read_optional (place, object, "start-time", &TIME, &start_time) ||
      !read_frequencies (place, object, self) ||
      !read_probe (place, elements, json_object_get_member (object, "normals"), self))
    return NULL;
  for (guint i = 0; i < self->transmit_count; i++) {
    self->transmits[i].start_time = start_time;
    if (!read_transmit (place, i, lone ? transmits : entry_of (transmits, i), self))
      return NULL;
  }
  return g_steal_pointer (&self);
}

ImgAcquisition *
gst_img_acquisition_parse (const gchar *json, const gchar *origin, GError **error)
{
  static const gchar *const keys[] = { "sound-speed", "sample-rate", "center-frequency",
    "demodulation-frequency", "bandwidth", "start-time", "acquisition-rate", "elements", "normals",
    "transmits", NULL };
  const Place place = { origin, "", error };
  g_autoptr (JsonParser) parser = json_parser_new ();
  g_autoptr (GError) cause = NULL;

  if (!json_parser_load_from_data (parser, json, -1, &cause)) {
    gst_img_fail_settings (error, "%s is not valid JSON: %s", origin, cause->message);
    return NULL;
  }
  JsonNode *root = json_parser_get_root (parser);
  if (!root || !JSON_NODE_HOLDS_OBJECT (root)) {
    refuse (&place, "the acquisition", root, "a JSON object");
    return NULL;
  }
  JsonObject *object = json_node_get_object (root);
  return check_keys (&place, object, keys) ? read_acquisition (&place, object) : NULL;
}

ImgAcquisition *
gst_img_acquisition_load (const gchar *path, GError **error)
{
  g_autofree gchar *json = gst_img_read_text (path, error);
  return json ? gst_img_acquisition_parse (json, path, error) : NULL;
}
