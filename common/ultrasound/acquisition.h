/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* An ultrasound acquisition as JSON: in a file of its own, or in the `acquisition` field of caps.
 */
#pragma once

#include "common/gstimginfo.h"
#include "common/ultrasound/geometry.h"

#define GST_IMG_DEFAULT_SOUND_SPEED 1540.0

/* Elements at the origin that face +z, and unsteered plane waves. The optional arrays are
 * allocated by the caller with g_new(), and freed with the rest. */
ImgAcquisition *gst_img_acquisition_new (gsize element_count, gsize transmit_count);
void gst_img_acquisition_free (ImgAcquisition *acquisition);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (ImgAcquisition, gst_img_acquisition_free)

/* Errors start with `origin`, which says where the text came from. */
ImgAcquisition *gst_img_acquisition_parse (const gchar *json, const gchar *origin, GError **error);
ImgAcquisition *gst_img_acquisition_load (const gchar *path, GError **error);

/* Restates the transmits as the waves that they make at `sound_speed`, and sets that speed. Their
 * firing times and their clocks stay as they are. Delays that meet in a focus become that focus.
 * The result is for the beamformer, and cannot be written as JSON. */
void gst_img_acquisition_resolve_waves (ImgAcquisition *acquisition, gdouble sound_speed);
/* Whether the elements that fire reach across most of the probe. A wave from a narrower part has
 * its plane or spherical shape only ahead of that part; beside it, it comes from the part's edge.
 */
gboolean gst_img_acquisition_spans_probe (
    const ImgAcquisition *acquisition, const ImgTransmit *transmit);

/* Describes one frame of channel data, with the acquisition in its fields. */
GstImgInfo *gst_img_acquisition_to_info (
    const ImgAcquisition *acquisition, GstImgType type, gsize samples);
/* Sets the fields that outlive beamforming: sound-speed, acquisition-rate, and center-frequency,
 * which is that of the echoes. */
void gst_img_acquisition_annotate (const ImgAcquisition *acquisition, GstImgInfo *info);
