/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Describes GStreamer's video to the kernels that take it as a flat picture. */
#pragma once

#include "common/gstimgtransform.h"
#include "kernels/holography/picture/picture.h"

/* Those whose samples lie at even steps, each in a byte or a word of its own. */
#define GST_IMG_PICTURE_CAPS \
  GST_VIDEO_CAPS_MAKE ( \
      "{ RGBA, BGRA, ARGB, ABGR, RGBx, BGRx, xRGB, xBGR, RGB, BGR, RGBP, BGRP, GBR, GBRA, " \
      "NV12, NV21, I420, YV12, Y42B, NV16, NV61, Y444, NV24, Y41B, A420, YUY2, UYVY, YVYU, " \
      "AYUV, VUYA, ARGB64, RGBA64_LE, RGBA64_BE, BGRA64_LE, GBR_10LE, GBR_12LE, AYUV64, " \
      "P010_10LE, P012_LE, P016_LE, I420_10LE, I420_12LE, I422_10LE, I422_12LE, Y444_10LE, " \
      "Y444_12LE, Y444_16LE, GRAY8, GRAY16_LE, GRAY16_BE }")

ImgPictureFormat gst_img_picture_format (const GstVideoInfo *video);
ImgPictureFrame gst_img_picture_frame (const GstImgData *data);
