/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Looks up each control's value as a recipe adds it. */

#include "controls.h"

#include <string.h>

Settings *
settings_with (Settings *old, const gchar *key, const gchar *value)
{
  Settings *settings = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free);

  if (old) {
    GHashTableIter iter;
    gpointer old_key, old_value;

    g_hash_table_iter_init (&iter, old);
    while (g_hash_table_iter_next (&iter, &old_key, &old_value))
      g_hash_table_insert (settings, g_strdup (old_key), g_strdup (old_value));
  }
  if (value)
    g_hash_table_insert (settings, g_strdup (key), g_strdup (value));
  return settings;
}

const gchar *
settings_get (Settings *settings, const gchar *key, const gchar *otherwise)
{
  const gchar *value = g_hash_table_lookup (settings, key);

  return value ? value : otherwise;
}

static void
add (Controls *controls, Control control, const gchar *key, const gchar *label)
{
  control.group = controls->group;
  control.key = g_intern_string (key);
  control.label = g_intern_string (label);
  g_array_append_val (controls->list, control);
}

gdouble
controls_slide (Controls *controls, const gchar *key, const gchar *label, Range range)
{
  const gchar *text = settings_get (controls->settings, key, NULL);
  const gdouble wanted = text ? g_ascii_strtod (text, NULL) : range.initial;
  const gdouble number = CLAMP (wanted, range.low, range.high);

  if (range.low < range.high)
    add (controls, (Control){ CONTROL_SLIDER, .range = range, .number = number }, key, label);
  return number;
}

const gchar *
controls_choose (Controls *controls, const gchar *key, const gchar *label, const gchar *choices,
    const gchar *initial)
{
  const gchar *wanted = settings_get (controls->settings, key, initial);
  g_autofree gchar *entry = g_strconcat ("|", wanted, "=", NULL);
  const gboolean is_offered = g_str_has_prefix (choices, entry + 1) || strstr (choices, entry);
  const gchar *chosen = g_intern_string (is_offered ? wanted : initial);

  add (controls, (Control){ CONTROL_CHOICE, .choices = choices, .chosen = chosen }, key, label);
  return chosen;
}

gboolean
controls_switch (Controls *controls, const gchar *key, const gchar *label, gboolean initial)
{
  const gboolean is_on = *settings_get (controls->settings, key, initial ? "1" : "0") == '1';

  add (controls, (Control){ CONTROL_SWITCH, .number = is_on }, key, label);
  return is_on;
}
