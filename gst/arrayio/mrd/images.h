/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The reconstructed images of an MRD file: a group such as dataset/image_0. */
#pragma once

#include "common/gstimgreader.h"
#include "gst/arrayio/formats/h5.h"

gboolean gst_img_mrd_images_probe (hid_t file, const gchar *group);
/* One image a step, as [coil:][z:]y:x. */
GstImgReader *gst_img_mrd_images_open (hid_t file, const gchar *group, GError **error);
