/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Visits an array in memory in the order in which a file stores it. */
#pragma once

#include "common/gstimginfo.h"

/* Where a file keeps each axis of an array: the lower its place, the faster it varies. */
typedef struct {
  guint of[GST_IMG_MAX_RANK];
} GstImgPlaces;

/* The order of memory: the last axis varies fastest. */
GstImgPlaces gst_img_places_in_order (const GstImgInfo *info);
/* The product of the sizes of the axes whose places are first .. end - 1. */
gsize gst_img_places_count (
    const GstImgPlaces *places, const GstImgInfo *info, guint first, guint end);

typedef struct {
  gsize sample_bytes;
  guint rank;
  struct {
    gsize size, stride, index; /* in samples */
  } axes[GST_IMG_MAX_RANK + 1]; /* fastest in the file first */
  gsize offset;
} GstImgWalk;

/* Starts at the first sample. Memory holds the axes of `info` in order, except that `slowest`,
 * unless it is -1, comes before them all. */
void gst_img_walk_init (
    GstImgWalk *walk, const GstImgInfo *info, const GstImgPlaces *places, gint slowest);
/* Whether the two orders are the same. */
gboolean gst_img_walk_is_straight (const GstImgWalk *walk);
/* Goes to the sample that the file has at `index`. */
void gst_img_walk_seek (GstImgWalk *walk, gsize index);
/* Each moves the next `count` samples between the array and a piece of the file. */
void gst_img_walk_scatter (GstImgWalk *walk, gpointer array, gconstpointer piece, gsize count);
void gst_img_walk_gather (GstImgWalk *walk, gconstpointer array, gpointer piece, gsize count);
/* Scatters all `count` samples of the file, on every core. */
void gst_img_walk_scatter_all (
    const GstImgWalk *walk, gpointer array, gconstpointer stored, gsize count);
