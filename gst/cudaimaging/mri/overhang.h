/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Oversampled spokes also hold whatever lies beyond the field of view. An iterative reconstruction
 * must make room for that, or it forces it into the image. This finds how much room it takes. */
#pragma once

#include "gst/cudaimaging/mri/samplelayout.h"

/* Starts as zeros. */
typedef struct {
  gdouble widths[3]; /* along x, y and z, in fields of view: from 1 to 2 */
  gsize readouts, samples; /* of the trajectory that was measured */
  guint measurement;
} GstImgOverhang;

/* Looks at a buffer that has come through `pad`, if it is the first of a non-Cartesian scan. Any
 * fault of the buffer is left for the element to find. Returns whether the widths changed. */
gboolean gst_img_overhang_measure (GstImgOverhang *self, GstPad *pad, GstBuffer *buffer);

/* Widens the coil images of `layout` about their middle, by `widths` along x, y and z. */
void gst_img_overhang_widen (
    const gdouble *widths, const GstImgSampleLayout *layout, GstImgInfo *images);
