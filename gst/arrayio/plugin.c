/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The arrayio plugin: arrays from and to files, and phantoms. */

#include "config.h"
#include "gst/arrayio/elements.h"

static gboolean
plugin_init (GstPlugin *plugin)
{
  return GST_ELEMENT_REGISTER (arrayfilesink, plugin) &&
      GST_ELEMENT_REGISTER (arrayfilesrc, plugin) && GST_ELEMENT_REGISTER (arrayparse, plugin) &&
      GST_ELEMENT_REGISTER (arraytestsrc, plugin) && GST_ELEMENT_REGISTER (mrdparse, plugin) &&
      GST_ELEMENT_REGISTER (rgbdpoints, plugin);
}

GST_PLUGIN_DEFINE (GST_VERSION_MAJOR, GST_VERSION_MINOR, arrayio,
    "Sources and a sink for n-dimensional arrays", plugin_init, VERSION, "LGPL", PACKAGE, PACKAGE)
