/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Plays a Verasonics recording: RcvData or a raw file, with the workspace that describes it. */
#pragma once

#include "common/gstimgreader.h"
#include "gst/arrayio/mat/tree.h"

/* Whether `path` is a MAT file with a workspace or RcvData, and no other variable is asked for. */
gboolean gst_img_verasonics_claims (const gchar *path, const GstImgReadOptions *options);
/* Whether it is named as a file of raw frames, which has no signature. */
gboolean gst_img_verasonics_is_raw (const gchar *path);

/* `shared` keeps a workspace that serves many blocks, from one call to the next. It starts as NULL,
 * and the caller frees it. */
GstImgReader *gst_img_verasonics_open (
    const gchar *path, const GstImgReadOptions *options, GstImgMatTree **shared, GError **error);
