/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The files that an element writes in one run. One that would replace an earlier file waits under a
 * name of its own, such as rec.partial-5f3a9c.npy, and stays there unless the run is complete. */
#pragma once

#include "common/io/writer.h"

typedef struct _GstImgOutput GstImgOutput;

/* The data is complete when EOS has passed `pad`. Messages come from the pad's element. */
GstImgOutput *gst_img_output_new (GstPad *pad);
/* Names a file of an earlier series. A complete run that does not replace it renames it. */
void gst_img_output_supersede (
    GstImgOutput *output, const GstImgWriteFormat *format, const gchar *path);
/* Finishes a file. It may take the place of one that this run finished just before. */
gboolean gst_img_output_finish (GstImgOutput *output, GstImgWriter *writer, GError **error);
/* Says that the element has failed. */
void gst_img_output_fail (GstImgOutput *output);
/* To be called once the element has stopped streaming. */
void gst_img_output_close (GstImgOutput *output);
