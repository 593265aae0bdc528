/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What turntable.c and focus-sweep.c share: a hologram's replay, in which GstController moves one
 * property. */
#pragma once

#include <gst/controller/gstlfocontrolsource.h>

typedef struct {
  const gchar *summary; /* for --help */
  const gchar *element; /* "hologram" is the cudawrp, and "focus" the cudapropagate */
  const gchar *property;
  GstLFOWaveform waveform;
  gdouble low, high;
} Swing;

/* The whole program: [--frames N] [--cloud FILE] [SINK...]. Returns its exit status. */
int swing_main (int argc, char **argv, const Swing *swing);
