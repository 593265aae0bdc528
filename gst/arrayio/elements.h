/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The elements of the arrayio plugin. */
#pragma once

#include <gst/gst.h>

GST_ELEMENT_REGISTER_DECLARE (arrayfilesink);
GST_ELEMENT_REGISTER_DECLARE (arrayfilesrc);
GST_ELEMENT_REGISTER_DECLARE (arrayparse);
GST_ELEMENT_REGISTER_DECLARE (arraytestsrc);
GST_ELEMENT_REGISTER_DECLARE (mrdparse);
GST_ELEMENT_REGISTER_DECLARE (rgbdpoints);
