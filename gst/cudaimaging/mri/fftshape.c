/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Finds the axes of an FFT in a stream's layout, and the sizes to crop them to. */

#include "gst/cudaimaging/mri/fftshape.h"

static const gchar *const spatial_axes[] = { "z", "y", "x", NULL };

static gint
recon_property (const GstImgRecon *recon, const gchar *axis)
{
  if (g_str_equal (axis, "x"))
    return recon->x;
  if (g_str_equal (axis, "y"))
    return recon->y;
  return g_str_equal (axis, "z") ? recon->z : 0;
}

gboolean
gst_img_recon_check_used (
    const GstImgRecon *recon, const gchar *const *cropped, const gchar *remedy, GError **error)
{
  for (const gchar *const *axis = spatial_axes; *axis; axis++) {
    gint size = recon_property (recon, *axis);
    if (size != 0 && !(cropped && g_strv_contains (cropped, *axis)))
      return gst_img_fail_settings (
          error, "%s-recon=%d has no effect: it needs %s", *axis, size, remedy);
  }
  return TRUE;
}

/* Lists the axes to transform in the order that `in` has them. */
static gboolean
choose_axes (const GstImgInfo *in, const gchar *axes, const gchar **chosen, GError **error)
{
  g_autofree gchar *layout = gst_img_info_describe (in);
  if (in->is_video || gst_img_info_is_variable (in) ||
      !(in->type & (GST_IMG_TYPE_FLOAT32 | GST_IMG_TYPE_COMPLEX64)))
    return gst_img_fail_layout (
        error, "Expected a float32 or complex64 array of a fixed size, but got %s", layout);

  g_auto (GStrv) named = axes ? g_strsplit (axes, ":", -1) : NULL;
  const gchar *const *wanted = named ? (const gchar *const *) named : spatial_axes;
  guint count = 0;
  for (guint axis = 0; axis < in->rank && count < IMG_FFT_MAX_RANK; axis++) {
    if (g_strv_contains (wanted, in->axes[axis].name))
      chosen[count++] = in->axes[axis].name;
  }

  if (named && count != g_strv_length (named))
    return gst_img_fail_settings (
        error, "axes=%s must name one to three different axes of the input, %s", axes, layout);
  if (count == 0)
    return gst_img_fail_layout (
        error, "Expected an axis x, y or z, or else the property axes, but got %s", layout);
  return TRUE;
}

static gboolean
choose_kept (
    const GstImgInfo *in, const gchar *axis, const GstImgRecon *recon, gsize *kept, GError **error)
{
  gsize length = gst_img_info_size (in, axis);
  gint property = recon_property (recon, axis);
  gdouble size =
      property != 0 ? property : gst_img_info_get_axis_double (in, axis, "recon", (gdouble) length);

  if (!(size >= 1 && size <= (gdouble) length) || size != floor (size))
    return gst_img_fail_settings (error,
        "%s-recon=%.10g%s must be a whole number from 1 to the size of %s, %" G_GSIZE_FORMAT, axis,
        size, property != 0 ? "" : " in the caps", axis, length);
  *kept = (gsize) size;
  return TRUE;
}

static void
apply_crop (GstImgInfo *out, GstImgAxis *axis, gsize kept)
{
  g_autofree gchar *recon = g_strconcat (axis->name, "-recon", NULL);
  gst_structure_remove_field (out->fields, recon);

  gdouble origin = gst_img_info_get_axis_double (out, axis->name, "origin", NAN);
  gdouble spacing = gst_img_info_get_axis_double (out, axis->name, "spacing", NAN);
  if (!isnan (origin) && !isnan (spacing))
    gst_img_info_set_geometry (out, axis->name,
        origin + spacing * (gdouble) img_fft_first_kept (axis->size, kept), spacing);
  axis->size = kept;
}

gboolean
gst_img_fft_resolve (const GstImgInfo *in, const gchar *axes, const GstImgRecon *recon,
    ImgFftParams *params, GstImgInfo *out, GError **error)
{
  const gchar *chosen[IMG_FFT_MAX_RANK + 1] = { NULL };
  gboolean inverse = params->direction == IMG_FFT_INVERSE;
  if (!choose_axes (in, axes, chosen, error) ||
      !gst_img_recon_check_used (
          recon, inverse ? chosen : NULL, "an inverse FFT along that axis", error))
    return FALSE;

  params->real = in->type == GST_IMG_TYPE_FLOAT32;
  params->entries = gst_img_info_count (in, 0, gst_img_info_find (in, chosen[0]));
  params->rank = 0;
  for (const gchar **name = chosen; *name; name++) {
    guint position = gst_img_info_find (in, name[0]);
    guint next = name[1] ? (guint) gst_img_info_find (in, name[1]) : in->rank;
    ImgFftAxis *axis = &params->axes[params->rank++];
    gsize length = in->axes[position].size;
    *axis = (ImgFftAxis){ length, length, gst_img_info_count (in, position + 1, next) };

    if (inverse && !choose_kept (in, *name, recon, &axis->kept, error))
      return FALSE;
    if (inverse && out)
      apply_crop (out, &out->axes[position], axis->kept);
  }
  if (out)
    out->type = GST_IMG_TYPE_COMPLEX64;
  return TRUE;
}
