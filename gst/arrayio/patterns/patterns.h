/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The phantoms of arraytestsrc. The steps of each make one period of its motion. */
#pragma once

#include "common/gstimgreader.h"

GstImgReader *gst_img_pattern_ultrasound (void) __attribute__ ((weak));
GstImgReader *gst_img_pattern_ultrasound_volume (void) __attribute__ ((weak));
GstImgReader *gst_img_pattern_kspace (void) __attribute__ ((weak));
GstImgReader *gst_img_pattern_points (void) __attribute__ ((weak));
GstImgReader *gst_img_pattern_speckle (void) __attribute__ ((weak));
