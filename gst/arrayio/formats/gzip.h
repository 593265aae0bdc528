/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* gzip files, read at any offset in bounded memory, and written from a draft. */
#pragma once

#include "common/formats/fileio.h"

/* The contents of a file that may be compressed. If it is, their size is not known, and `size` is
 * the most that it could be. */
GstImgInput *gst_img_gzip_open (const gchar *path, GError **error);
/* Ignores whatever follows the first `size` bytes. To read the last of them verifies a checksum. */
void gst_img_gzip_limit (GstImgInput *input, guint64 size);

/* A second draft for the same path, with the first `size` bytes of `plain` compressed. */
GstImgDraft *gst_img_gzip_pack (const GstImgDraft *plain, guint64 size, GError **error);
