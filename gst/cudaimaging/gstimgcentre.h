/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The middle of one slice's k-space, averaged over frames, and its fully sampled part. */
#pragma once

#include "common/gstimgscan.h"

G_BEGIN_DECLS

/* Along z, y and x. */
typedef struct {
  gsize along[3];
} GstImgExtent;

static inline gsize
gst_img_extent_count (GstImgExtent extent)
{
  return extent.along[0] * extent.along[1] * extent.along[2];
}

/* That of the last axes of coil data, which follow `batch_rank` others. */
GstImgExtent gst_img_extent_of (const GstImgInfo *info, guint batch_rank);

typedef struct GstImgCentre GstImgCentre;

GstImgCentre *gst_img_centre_new (gsize coils, GstImgExtent extent, GError **error);
void gst_img_centre_free (GstImgCentre *centre);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (GstImgCentre, gst_img_centre_free)

/* Adds a frame's k-space, [coils][z][y][x] of any extent. A sample was acquired if its power over
 * the coils exceeds `floor` times the largest. A frame that is blank or not finite is ignored. */
void gst_img_centre_add (
    GstImgCentre *centre, const ImgComplex *values, GstImgExtent extent, gdouble floor);

/* How many frames have counted. */
guint gst_img_centre_frames (const GstImgCentre *centre);
/* Whether more frames are unlikely to give better maps. */
gboolean gst_img_centre_suffices (const GstImgCentre *centre);
/* Fails if the fully sampled part is too small to give maps. */
gboolean gst_img_centre_check (const GstImgCentre *centre, GError **error);

/* The average over the fully sampled part, as coil:z:y:x. */
GstImgLines *gst_img_centre_take_mean (const GstImgCentre *centre, GError **error);

G_END_DECLS
