/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The shape rule of an FFT, for the elements that do one. */
#pragma once

#include "common/gstimginfo.h"
#include "common/gstimgsettings.h"
#include "kernels/num/fft/fft.h"

/* The properties x-recon, y-recon and z-recon. */
typedef struct {
  gint x, y, z;
} GstImgRecon;

#define GST_IMG_PROPERTY_RECON(Instance, axis) \
  GST_IMG_PROPERTY_INT (Instance, recon.axis, #axis "-recon", GST_IMG_REBUILD, 0, 0, G_MAXINT, \
      "How many pixels to keep about the middle of " #axis " after an inverse FFT; 0 takes the " \
      "size that the file asks for, or else keeps all")

/* Completes `params`, whose direction is set, for a transform of `in` along `axes`, such as "y:x",
 * or along those of z:y:x that it has if that is NULL. `out`, if given, has the same axes as `in`,
 * and becomes the result's layout. */
gboolean gst_img_fft_resolve (const GstImgInfo *in, const gchar *axes, const GstImgRecon *recon,
    ImgFftParams *params, GstImgInfo *out, GError **error);

/* Fails if a size is set for an axis other than those in `cropped`, a list that ends with NULL.
 * `remedy` says what it would take. */
gboolean gst_img_recon_check_used (
    const GstImgRecon *recon, const gchar *const *cropped, const gchar *remedy, GError **error);
