/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Moves the focus of a hologram's replay from the middle of the scene to its front, to its back and
 * to the middle again.
 *
 *   focus-sweep [--frames N] [--cloud FILE] [SINK...] */

#include "swing.h"

/* cudawrp's defaults, in metres. */
#define DISTANCE 0.1
#define DEPTH_RANGE 5e-3

int
main (int argc, char **argv)
{
  static const Swing sweep = {
    .summary = "Sweeps the focus through a hologram's replay, shown in a window or in SINK.",
    .element = "focus",
    .property = "distance",
    .waveform = GST_LFO_WAVEFORM_TRIANGLE,
    .low = -DISTANCE - DEPTH_RANGE / 2,
    .high = -DISTANCE + DEPTH_RANGE / 2,
  };

  return swing_main (argc, argv, &sweep);
}
