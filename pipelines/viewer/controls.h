/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The user's settings, and the controls that a recipe offers for them. */
#pragma once

#include <glib.h>

/* Texts by key, for the controls that the user has moved. One is never changed, only replaced. */
typedef GHashTable Settings;

/* `old` may be NULL, and a NULL `value` adds nothing. */
Settings *settings_with (Settings *old, const gchar *key, const gchar *value);
const gchar *settings_get (Settings *settings, const gchar *key, const gchar *otherwise);

typedef struct {
  gdouble low, high, step, initial;
  const gchar *unit;
} Range;

typedef enum { CONTROL_SLIDER, CONTROL_CHOICE, CONTROL_SWITCH } ControlType;

/* All strings are static or interned. */
typedef struct {
  ControlType type;
  const gchar *group, *key, *label;
  Range range; /* of a slider */
  const gchar *choices; /* such as "db=Decibels|linear=Linear" */
  gdouble number; /* the value of a slider or a switch */
  const gchar *chosen;
} Control;

typedef struct {
  Settings *settings;
  GArray *list; /* of Control */
  const gchar *group; /* the heading of those that are added next */
} Controls;

/* Each adds a control, and returns its value: the user's, or else the initial one. */
gdouble controls_slide (Controls *controls, const gchar *key, const gchar *label, Range range);
const gchar *controls_choose (Controls *controls, const gchar *key, const gchar *label,
    const gchar *choices, const gchar *initial);
gboolean controls_switch (
    Controls *controls, const gchar *key, const gchar *label, gboolean initial);
