/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The bytes of one variable of a MAT v5 file, from its tag on, whether compressed or not. */
#pragma once

#include "gst/arrayio/mat/format.h"
#include "gst/arrayio/mat/tree.h"

typedef struct _GstImgMatStream GstImgMatStream;

gboolean gst_img_mat_fail_truncated (const GstImgInput *input, guint64 expected, GError **error);

/* Borrows `input`, in which the variable starts at `place`. */
GstImgMatStream *gst_img_mat_stream_open (const GstImgInput *input, guint64 place, GError **error);
/* Whether the file is big-endian. */
gboolean gst_img_mat_stream_is_swapped (const GstImgMatStream *stream);
/* Where the next variable starts. */
guint64 gst_img_mat_stream_next (const GstImgMatStream *stream);
/* No variable of its size in the file holds more bytes than this. */
guint64 gst_img_mat_stream_limit (const GstImgMatStream *stream);
/* Going backwards costs a new start. */
gboolean gst_img_mat_stream_read (
    GstImgMatStream *stream, guint64 offset, gpointer data, gsize bytes, GError **error);
/* Reads on to the end of a compressed variable, for the sake of its checksum. */
gboolean gst_img_mat_stream_verify (GstImgMatStream *stream, GError **error);
void gst_img_mat_stream_free (GstImgMatStream *stream);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (GstImgMatStream, gst_img_mat_stream_free)

/* The two ways to stream an array: by rows of every column, and by entries along an axis. */
GstImgSamples *gst_img_mat_stream_samples (
    GstImgMatTree *tree, const GstImgMatValue *value, gsize rows_at_once);
GstImgVariable *gst_img_mat_stream_array (GstImgMatTree *tree, const GstImgMatValue *value);
