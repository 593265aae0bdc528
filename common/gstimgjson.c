/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Takes checked values from JSON, and writes numbers exactly. */
#include "common/gstimgjson.h"

void
gst_img_json_append_number (GString *text, gdouble number)
{
  gchar digits[G_ASCII_DTOSTR_BUF_SIZE];

  if (!isfinite (number)) {
    g_string_append (text, "null");
    return;
  }
  if (g_ascii_strtod (g_ascii_formatd (digits, sizeof digits, "%.15g", number), NULL) != number)
    g_ascii_dtostr (digits, sizeof digits, number);
  g_string_append (text, digits);
  if (!strpbrk (digits, ".e"))
    g_string_append (text, ".0");
}

guint
gst_img_json_length (JsonNode *list)
{
  if (!list || !JSON_NODE_HOLDS_ARRAY (list))
    return 0;
  return json_array_get_length (json_node_get_array (list));
}

JsonNode *
gst_img_json_entry (JsonNode *list, guint index)
{
  if (index >= gst_img_json_length (list))
    return NULL;
  return json_array_get_element (json_node_get_array (list), index);
}

gboolean
gst_img_json_to_number (JsonNode *node, const GstImgJsonRange *range, gdouble *number)
{
  GType type = node && JSON_NODE_HOLDS_VALUE (node) ? json_node_get_value_type (node) : G_TYPE_NONE;

  if (type != G_TYPE_DOUBLE && type != G_TYPE_INT64)
    return FALSE;
  *number = json_node_get_double (node);
  return *number >= range->minimum && *number <= range->maximum;
}

gboolean
gst_img_json_to_whole (JsonNode *node, gsize minimum, gsize maximum, gsize *number)
{
  const GstImgJsonRange range = { (gdouble) minimum, (gdouble) maximum, NULL };
  gdouble value = 0;

  if (!gst_img_json_to_number (node, &range, &value) || value != floor (value))
    return FALSE;
  *number = (gsize) value;
  return TRUE;
}

gboolean
gst_img_json_to_vector (JsonNode *node, const GstImgJsonRange *range, ImgVector *vector)
{
  return gst_img_json_length (node) == 3 &&
      gst_img_json_to_number (gst_img_json_entry (node, 0), range, &vector->x) &&
      gst_img_json_to_number (gst_img_json_entry (node, 1), range, &vector->y) &&
      gst_img_json_to_number (gst_img_json_entry (node, 2), range, &vector->z);
}

JsonNode *
gst_img_json_get (const GstImgJson *self, const gchar *key)
{
  return json_object_get_member (self->object, key);
}

gboolean
gst_img_json_refuse_node (
    const GstImgJson *self, const gchar *name, JsonNode *node, const gchar *expected)
{
  const glong shown = 60;
  g_autofree gchar *text = node ? json_to_string (node, FALSE) : g_strdup ("missing");
  glong length = g_utf8_strlen (text, -1);
  g_autofree gchar *start = g_utf8_substring (text, 0, MIN (length, shown));

  return gst_img_fail_settings (self->error, "%s: %s%s is %s%s; expected %s", self->origin,
      self->path, name, start, length > shown ? "..." : "", expected);
}

gboolean
gst_img_json_refuse (const GstImgJson *self, const gchar *key, const gchar *expected, ...)
{
  va_list values;

  va_start (values, expected);
  g_autofree gchar *text = g_strdup_vprintf (expected, values);
  va_end (values);
  return gst_img_json_refuse_node (self, key, gst_img_json_get (self, key), text);
}

gboolean
gst_img_json_refuse_entry (
    const GstImgJson *self, const gchar *key, JsonNode *list, guint index, const gchar *expected)
{
  g_autofree gchar *name = g_strdup_printf ("%s[%u]", key, index);
  return gst_img_json_refuse_node (self, name, gst_img_json_entry (list, index), expected);
}

gboolean
gst_img_json_check_keys (const GstImgJson *self, const gchar *const *keys)
{
  g_autoptr (GList) found = json_object_get_members (self->object);

  for (const GList *key = found; key; key = key->next) {
    if (!g_strv_contains (keys, key->data)) {
      g_autofree gchar *list = g_strjoinv (", ", (gchar **) keys);
      return gst_img_fail_settings (self->error, "%s: unknown key \"%s%s\"; expected one of %s",
          self->origin, self->path, (const gchar *) key->data, list);
    }
  }
  return TRUE;
}

gboolean
gst_img_json_enter (const GstImgJson *self, const gchar *name, JsonNode *node,
    const gchar *const *keys, GstImgJson *inner)
{
  if (!node || !JSON_NODE_HOLDS_OBJECT (node)) {
    g_autofree gchar *list = g_strjoinv (", ", (gchar **) keys);
    g_autofree gchar *expected = g_strconcat ("an object with keys from ", list, NULL);
    return gst_img_json_refuse_node (self, name, node, expected);
  }
  *inner = *self;
  inner->object = json_node_get_object (node);
  g_snprintf (inner->path, sizeof inner->path, "%s%s.", self->path, name);
  return gst_img_json_check_keys (inner, keys);
}

gboolean
gst_img_json_choose (const GstImgJson *self, const gchar *const *keys, guint count, guint *chosen)
{
  g_autoptr (GString) list = g_string_new (NULL);
  guint found = 0;

  for (guint i = 0; i < count; i++) {
    g_string_append_printf (list, "%s%s%s", i ? ", " : "", self->path, keys[i]);
    if (gst_img_json_get (self, keys[i])) {
      *chosen = i;
      found++;
    }
  }
  return found == 1 ||
      gst_img_fail_settings (
          self->error, "%s has %u of %s; expected exactly one", self->origin, found, list->str);
}

gboolean
gst_img_json_exclude (const GstImgJson *self, const gchar *key, const gchar *other)
{
  return !gst_img_json_get (self, key) || !gst_img_json_get (self, other) ||
      gst_img_json_refuse (self, key, "no such key beside %s", other);
}

gboolean
gst_img_json_check_length (
    const GstImgJson *self, const gchar *key, JsonNode *list, gsize length, const gchar *one_per)
{
  return gst_img_json_length (list) == length ||
      gst_img_fail_settings (self->error,
          "%s: %s%s has %u entries; expected a list of %zu, one per %s", self->origin, self->path,
          key, gst_img_json_length (list), length, one_per);
}

gboolean
gst_img_json_read (
    const GstImgJson *self, const gchar *key, const GstImgJsonRange *range, gdouble *number)
{
  return gst_img_json_to_number (gst_img_json_get (self, key), range, number) ||
      gst_img_json_refuse (self, key, "%s", range->expected);
}

gboolean
gst_img_json_read_optional (
    const GstImgJson *self, const gchar *key, const GstImgJsonRange *range, gdouble *number)
{
  return !gst_img_json_get (self, key) || gst_img_json_read (self, key, range, number);
}

gboolean
gst_img_json_read_whole (
    const GstImgJson *self, const gchar *key, gsize minimum, gsize maximum, gsize *number)
{
  return gst_img_json_to_whole (gst_img_json_get (self, key), minimum, maximum, number) ||
      gst_img_json_refuse (self, key, "a whole number from %zu to %zu", minimum, maximum);
}
