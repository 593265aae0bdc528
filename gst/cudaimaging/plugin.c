/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "config.h"
#include "gst/cudaimaging/elements.h"

static gboolean
plugin_init (GstPlugin *plugin)
{
  gboolean registered = TRUE;

  registered &= GST_ELEMENT_REGISTER (cudabeamform3d, plugin);
  registered &= GST_ELEMENT_REGISTER (cudacoilcompress, plugin);
  registered &= GST_ELEMENT_REGISTER (cudacoilprod, plugin);
  registered &= GST_ELEMENT_REGISTER (cudacoilsum, plugin);
  registered &= GST_ELEMENT_REGISTER (cudadoppler, plugin);
  registered &= GST_ELEMENT_REGISTER (cudafft, plugin);
  registered &= GST_ELEMENT_REGISTER (cudapropagate, plugin);
  registered &= GST_ELEMENT_REGISTER (cudarender, plugin);
  registered &= GST_ELEMENT_REGISTER (cudasense, plugin);
  registered &= GST_ELEMENT_REGISTER (cudaslmdecode, plugin);
  registered &= GST_ELEMENT_REGISTER (cudaslmencode, plugin);
  registered &= GST_ELEMENT_REGISTER (cudasrad, plugin);
  registered &= GST_ELEMENT_REGISTER (cudawrp, plugin);
  return registered;
}

GST_PLUGIN_DEFINE (GST_VERSION_MAJOR, GST_VERSION_MINOR, cudaimaging,
    "Ultrasound, MRI and holography on CUDA or the CPU", plugin_init, VERSION, "LGPL", PACKAGE,
    PACKAGE)
