/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Turns a point cloud about its upright axis, and shows each hologram's replay.
 *
 *   turntable [--frames N] [--cloud FILE] [SINK...] */

#include "swing.h"

int
main (int argc, char **argv)
{
  static const Swing turn = {
    .summary = "Turns a point cloud, and shows each hologram's replay in a window or in SINK.",
    .element = "hologram",
    .property = "rotate-y",
    .waveform = GST_LFO_WAVEFORM_REVERSE_SAW,
    .low = 0,
    .high = 2 * G_PI,
  };

  return swing_main (argc, argv, &turn);
}
