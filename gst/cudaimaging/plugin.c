/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "config.h"

#include <gst/gst.h>

gboolean gst_element_register_cudabeamform3d (GstPlugin *plugin)
    __attribute__ ((weak, visibility ("default")));
gboolean gst_element_register_cudacoilprod (GstPlugin *plugin)
    __attribute__ ((weak, visibility ("default")));
gboolean gst_element_register_cudacoilsum (GstPlugin *plugin)
    __attribute__ ((weak, visibility ("default")));
gboolean gst_element_register_cudafft (GstPlugin *plugin)
    __attribute__ ((weak, visibility ("default")));
gboolean gst_element_register_cudapropagate (GstPlugin *plugin)
    __attribute__ ((weak, visibility ("default")));
gboolean gst_element_register_cudarender (GstPlugin *plugin)
    __attribute__ ((weak, visibility ("default")));
gboolean gst_element_register_cudasrad (GstPlugin *plugin)
    __attribute__ ((weak, visibility ("default")));
gboolean gst_element_register_cudawrp (GstPlugin *plugin)
    __attribute__ ((weak, visibility ("default")));

static gboolean
plugin_init (GstPlugin *plugin)
{
  if (gst_element_register_cudabeamform3d)
    GST_ELEMENT_REGISTER (cudabeamform3d, plugin);
  if (gst_element_register_cudacoilprod)
    GST_ELEMENT_REGISTER (cudacoilprod, plugin);
  if (gst_element_register_cudacoilsum)
    GST_ELEMENT_REGISTER (cudacoilsum, plugin);
  if (gst_element_register_cudafft)
    GST_ELEMENT_REGISTER (cudafft, plugin);
  if (gst_element_register_cudapropagate)
    GST_ELEMENT_REGISTER (cudapropagate, plugin);
  if (gst_element_register_cudarender)
    GST_ELEMENT_REGISTER (cudarender, plugin);
  if (gst_element_register_cudasrad)
    GST_ELEMENT_REGISTER (cudasrad, plugin);
  if (gst_element_register_cudawrp)
    GST_ELEMENT_REGISTER (cudawrp, plugin);
  return TRUE;
}

GST_PLUGIN_DEFINE (GST_VERSION_MAJOR, GST_VERSION_MINOR, cudaimaging,
    "Ultrasound, MRI and holography on CUDA or the CPU", plugin_init, VERSION, "LGPL", PACKAGE,
    PACKAGE)
