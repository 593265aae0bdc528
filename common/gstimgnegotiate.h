/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The caps arithmetic of the base classes. */
#pragma once

#include "common/gstimginfo.h"

#pragma GCC visibility push(hidden)

/* Those of the device are in order of preference. */
typedef enum {
  GST_IMG_MEMORY_SYSTEM,
  GST_IMG_MEMORY_LINEAR, /* memory:CUDALinear */
  GST_IMG_MEMORY_FRAMES, /* memory:CUDAMemory, for video only */
} GstImgMemoryKind;

/* The kind that one structure of `caps` names. ANY names no device. */
GstImgMemoryKind gst_img_caps_memory (const GstCaps *caps, guint index);

/* Takes template caps, and adds for their video the device memory that can hold it. */
GstCaps *gst_img_caps_add_device_video (GstCaps *caps);

/* What the far pad of a transform could carry, given `caps` on the near one: its `template`, at the
 * same frame rate if `keeps_rate`. With `keeps_video`, video maps to itself and arrays to arrays.
 */
GstCaps *gst_img_caps_across (
    const GstCaps *caps, const GstCaps *template, gboolean keeps_rate, gboolean keeps_video);

/* Takes `caps`, and returns them less their device memory. */
GstCaps *gst_img_caps_without_device (GstCaps *caps);

/* Whether two fixed caps differ in origins at most. `caps` may be NULL. */
gboolean gst_img_caps_alike (const GstCaps *caps, const GstCaps *other);

/* Whether `caps` name device memory. ANY does not. */
gboolean gst_img_caps_name_device (const GstCaps *caps);

/* Sets n / d only if the first choice in `caps` is one positive frame rate. */
gboolean gst_img_caps_fixed_rate (const GstCaps *caps, gint *n, gint *d);

/* The fixed caps for sending `info` to a peer that takes `wanted`: in device memory if that is
 * named and `has_device`. The error says what the peer wants instead. */
GstCaps *gst_img_caps_choose (
    const GstImgInfo *info, const GstCaps *wanted, gboolean has_device, GError **error);

/* Empties an allocation query of pools, which a base class would otherwise fill with buffers. */
void gst_img_query_drop_pools (GstQuery *query);

#pragma GCC visibility pop
