/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The elements of the cudaimaging plugin. */
#pragma once

#include <gst/gst.h>

GST_ELEMENT_REGISTER_DECLARE (cudabeamform3d);
GST_ELEMENT_REGISTER_DECLARE (cudacoilcompress);
GST_ELEMENT_REGISTER_DECLARE (cudacoilprod);
GST_ELEMENT_REGISTER_DECLARE (cudacoilsum);
GST_ELEMENT_REGISTER_DECLARE (cudadoppler);
GST_ELEMENT_REGISTER_DECLARE (cudafft);
GST_ELEMENT_REGISTER_DECLARE (cudapropagate);
GST_ELEMENT_REGISTER_DECLARE (cudarender);
GST_ELEMENT_REGISTER_DECLARE (cudasense);
GST_ELEMENT_REGISTER_DECLARE (cudaslmdecode);
GST_ELEMENT_REGISTER_DECLARE (cudaslmencode);
GST_ELEMENT_REGISTER_DECLARE (cudasrad);
GST_ELEMENT_REGISTER_DECLARE (cudawrp);
