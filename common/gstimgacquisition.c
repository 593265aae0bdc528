/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Makes acquisitions, and writes them into caps. */
#include "common/gstimgacquisition.h"

#include <json-glib/json-glib.h>

ImgAcquisition *
gst_img_acquisition_new (gsize element_count, gsize transmit_count)
{
  ImgAcquisition *self = g_new0 (ImgAcquisition, 1);

  self->sound_speed = GST_IMG_DEFAULT_SOUND_SPEED;
  self->element_count = self->channel_count = element_count;
  self->transmit_count = transmit_count;
  self->elements = g_new0 (ImgVector, element_count);
  self->normals = g_new0 (ImgVector, element_count);
  self->transmits = g_new0 (ImgTransmit, transmit_count);
  for (gsize i = 0; i < element_count; i++)
    self->normals[i].z = 1;
  return self;
}

void
gst_img_acquisition_free (ImgAcquisition *acquisition)
{
  for (gsize i = 0; i < acquisition->transmit_count; i++) {
    g_free (acquisition->transmits[i].delays);
    g_free (acquisition->transmits[i].firing);
    g_free (acquisition->transmits[i].channels);
  }
  g_free (acquisition->transmits);
  g_free (acquisition->sensitivity);
  g_free (acquisition->extents);
  g_free (acquisition->normals);
  g_free (acquisition->elements);
  g_free (acquisition);
}

/* NaN becomes null. */
static JsonArray *
numbers_to_json (const gdouble *numbers, gsize count)
{
  JsonArray *array = json_array_new ();

  for (gsize i = 0; i < count; i++) {
    if (isnan (numbers[i]))
      json_array_add_null_element (array);
    else
      json_array_add_double_element (array, numbers[i]);
  }
  return array;
}

static JsonArray *
vector_to_json (ImgVector vector)
{
  return numbers_to_json ((gdouble[]){ vector.x, vector.y, vector.z }, 3);
}

static JsonArray *
vectors_to_json (const ImgVector *vectors, gsize count)
{
  JsonArray *array = json_array_new ();

  for (gsize i = 0; i < count; i++)
    json_array_add_array_element (array, vector_to_json (vectors[i]));
  return array;
}

static JsonObject *
transmit_to_json (const ImgTransmit *transmit, gsize element_count)
{
  JsonObject *object = json_object_new ();

  switch (transmit->kind) {
    case IMG_TRANSMIT_PLANE:
      json_object_set_array_member (object, "plane",
          numbers_to_json ((gdouble[]){ transmit->azimuth, transmit->elevation }, 2));
      break;
    case IMG_TRANSMIT_SOURCE:
      json_object_set_array_member (object, "source", vector_to_json (transmit->source));
      break;
    case IMG_TRANSMIT_ELEMENT:
      json_object_set_int_member (object, "element", (gint64) transmit->element);
      break;
    case IMG_TRANSMIT_DELAYS:
      json_object_set_array_member (
          object, "delays", numbers_to_json (transmit->delays, element_count));
      break;
  }
  json_object_set_double_member (object, "start-time", transmit->start_time);
  return object;
}

static gboolean
all_face_forward (const ImgAcquisition *self)
{
  for (gsize i = 0; i < self->element_count; i++)
    if (self->normals[i].z != 1)
      return FALSE;
  return TRUE;
}

static gchar *
to_json (const ImgAcquisition *self)
{
  g_autoptr (JsonObject) object = json_object_new ();
  JsonArray *transmits = json_array_new ();

  json_object_set_double_member (object, "sound-speed", self->sound_speed);
  json_object_set_double_member (object, "sample-rate", self->sample_rate);
  json_object_set_double_member (object, "center-frequency", self->center_frequency);
  json_object_set_double_member (object, "demodulation-frequency", self->demodulation_frequency);
  if (self->bandwidth > 0)
    json_object_set_double_member (object, "bandwidth", self->bandwidth);
  if (self->acquisition_rate > 0)
    json_object_set_double_member (object, "acquisition-rate", self->acquisition_rate);
  json_object_set_array_member (
      object, "elements", vectors_to_json (self->elements, self->element_count));
  if (!all_face_forward (self))
    json_object_set_array_member (
        object, "normals", vectors_to_json (self->normals, self->element_count));
  for (gsize i = 0; i < self->transmit_count; i++)
    json_array_add_object_element (
        transmits, transmit_to_json (&self->transmits[i], self->element_count));
  json_object_set_array_member (object, "transmits", transmits);

  g_autoptr (JsonNode) root = json_node_init_object (json_node_alloc (), object);
  return json_to_string (root, FALSE);
}

GstImgInfo *
gst_img_acquisition_to_info (const ImgAcquisition *acquisition, GstImgType type, gsize samples)
{
  const gsize sizes[] = { acquisition->transmit_count, acquisition->element_count, samples };
  GstImgInfo *info = gst_img_info_new (type, "transmit:channel:sample", sizes);
  g_autofree gchar *json = to_json (acquisition);

  gst_structure_set (info->fields, "acquisition", G_TYPE_STRING, json, NULL);
  gst_img_acquisition_annotate (acquisition, info);
  return info;
}

void
gst_img_acquisition_annotate (const ImgAcquisition *acquisition, GstImgInfo *info)
{
  gst_img_info_set_double (info, "sound-speed", acquisition->sound_speed);
  gst_img_info_set_double (info, "center-frequency", acquisition->center_frequency);
  if (acquisition->acquisition_rate > 0)
    gst_img_info_set_double (info, "acquisition-rate", acquisition->acquisition_rate);
}
