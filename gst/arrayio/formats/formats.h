/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The file formats that only arrayio reads. */
#pragma once

#include "common/gstimgreader.h"

extern const GstImgFormat gst_img_format_mat;
extern const GstImgFormat gst_img_format_ply;
