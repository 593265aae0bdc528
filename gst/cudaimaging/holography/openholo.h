/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Openholo's XML settings for its WRP method, restated in cudawrp's terms. */
#pragma once

#include "common/gstimgerror.h"
#include "kernels/holography/wrp/wrp.h"

/* Lengths are metres. */
typedef struct {
  ImgOptics optics;
  gint colors;
  gdouble wavelengths[IMG_WRP_MAX_COLORS];
  gdouble scale[3]; /* for each unit of the cloud; the signs orient the picture */
  gdouble distance; /* the hologram's z */
  ImgWrpPhase phase;
} GstImgOpenholo;

gboolean gst_img_openholo_load (const gchar *path, GstImgOpenholo *project, GError **error);
