/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The properties that override where an MRD scan says the centre of k-space is. */
#pragma once

#include "common/gstimgsettings.h"

#define GST_IMG_MRD_CENTER_PROPERTY(Instance, axis, name, what) \
  GST_IMG_PROPERTY_INT (Instance, center[axis], name, GST_IMG_AT_START, -1, -1, G_MAXUINT16, \
      "The " what " at the centre of an MRD scan's k-space; -1 takes what the scan says")

/* Rows for an instance that has `gint center[3]`. */
#define GST_IMG_MRD_CENTER_PROPERTIES(Instance) \
  GST_IMG_MRD_CENTER_PROPERTY (Instance, 0, "x-center", "sample"), \
      GST_IMG_MRD_CENTER_PROPERTY (Instance, 1, "y-center", "value of kspace_encode_step_1"), \
      GST_IMG_MRD_CENTER_PROPERTY (Instance, 2, "z-center", "value of kspace_encode_step_2")
