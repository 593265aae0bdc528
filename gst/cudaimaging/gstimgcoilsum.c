/* SPDX-License-Identifier: LGPL-2.1-or-later */

/**
 * SECTION:element-cudacoilsum
 *
 * Combines the images of an MRI scanner's receive coils into one. With kspace=true it takes
 * k-space, and does the centred inverse FFT on the way.
 *
 * |[
 * gst-launch-1.0 arraytestsrc pattern=kspace ! cudacoilsum kspace=true ! cudarender ! \
 *     videoconvert ! autovideosink
 * ]|
 */

#include "common/gstimgtransform.h"
#include "gst/cudaimaging/elements.h"
#include "gst/cudaimaging/gstimgcoils.h"
#include "gst/cudaimaging/gstimgfftshape.h"
#include "kernels/coil/kspace.h"

GST_DEBUG_CATEGORY_STATIC (gst_img_coil_sum_debug);
#define GST_CAT_DEFAULT gst_img_coil_sum_debug

typedef enum { MODE_RSS, MODE_SUM, MODE_MEAN, MODE_ADJOINT, MODE_ROEMER } Mode;

G_DECLARE_FINAL_TYPE (GstImgCoilSum, gst_img_coil_sum, GST_IMG, COIL_SUM, GstImgTransform)

struct _GstImgCoilSum {
  GstImgTransform parent;

  Mode mode;
  GstImgMapsFile maps;
  bool kspace;
  GstImgRecon recon;

  ImgCoilSumParams params;
  ImgCoilKspace *plan; /* NULL when the input is coil images */
};

G_DEFINE_TYPE (GstImgCoilSum, gst_img_coil_sum, GST_IMG_TYPE_TRANSFORM)
GST_ELEMENT_REGISTER_DEFINE (
    cudacoilsum, "cudacoilsum", GST_RANK_NONE, gst_img_coil_sum_get_type ());

static const GEnumValue modes[] = {
  { MODE_RSS, "Root of the sum of squared magnitudes, as float32", "rss" },
  { MODE_SUM, "Complex sum", "sum" },
  { MODE_MEAN, "Complex sum over the number of coils", "mean" },
  { MODE_ADJOINT, "Sum of the images times the conjugate maps", "adjoint" },
  { MODE_ROEMER, "The adjoint over the sum of the maps' squared magnitudes", "roemer" },
  { 0 },
};

static const ImgCoilRule rules[] = {
  [MODE_RSS] = IMG_COIL_RSS,
  [MODE_SUM] = IMG_COIL_PLAIN,
  [MODE_MEAN] = IMG_COIL_PLAIN,
  [MODE_ADJOINT] = IMG_COIL_WEIGHTED,
  [MODE_ROEMER] = IMG_COIL_WEIGHTED,
};

static const GstImgProperty properties[] = {
  GST_IMG_PROPERTY_ENUM (
      GstImgCoilSum, mode, "mode", GST_IMG_REBUILD, MODE_RSS, modes, "How to combine the coils"),
  GST_IMG_PROPERTIES_MAPS (GstImgCoilSum),
  GST_IMG_PROPERTY_BOOLEAN (GstImgCoilSum, kspace, "kspace", GST_IMG_REBUILD, FALSE,
      "The input is k-space: do the centred, unitary inverse FFT too"),
  GST_IMG_PROPERTY_RECON (GstImgCoilSum, x),
  GST_IMG_PROPERTY_RECON (GstImgCoilSum, y),
  GST_IMG_PROPERTY_RECON (GstImgCoilSum, z),
  { 0 },
};

static gboolean
check_settings (const GstImgCoilSum *self, GError **error)
{
  const gchar *mode = modes[self->mode].value_nick;
  gboolean uses_maps = rules[self->mode] == IMG_COIL_WEIGHTED;

  if (uses_maps && !self->maps.path)
    return gst_img_fail_settings (error, "mode=%s needs maps to name a .cfl or .npy file", mode);
  if (!uses_maps && self->maps.path)
    return gst_img_fail_settings (error,
        "maps=%s has no effect with mode=%s: it needs mode=adjoint or mode=roemer", self->maps.path,
        mode);
  if (!uses_maps && self->maps.set != 0)
    return gst_img_fail_settings (error, "map-set=%d has no effect: it needs maps", self->maps.set);
  return self->kspace || gst_img_recon_check_used (&self->recon, NULL, "kspace=true", error);
}

/* Turns `images`, a copy of `in`, into the layout of the coil images that are summed. */
static gboolean
shape_coil_images (const GstImgCoilSum *self, const GstImgInfo *in, GstImgInfo *images,
    GstImgCoilLayout *layout, ImgFftParams *fft, GError **error)
{
  if (!check_settings (self, error) ||
      !gst_img_coil_layout_init (layout, in, GST_IMG_TYPE_COMPLEX64, error))
    return FALSE;
  if (!self->kspace)
    return TRUE;

  gboolean volume = in->rank - layout->batch_rank - layout->has_coil_axis == 3;
  *fft = (ImgFftParams){ .direction = IMG_FFT_INVERSE, .centered = true };
  return gst_img_fft_resolve (in, volume ? "z:y:x" : "y:x", &self->recon, fft, images, error) &&
      gst_img_coil_layout_init (layout, images, GST_IMG_TYPE_COMPLEX64, error);
}

static gboolean
gst_img_coil_sum_shape (
    GstImgTransform *base, const GstImgInfo *in, GstImgInfo *out, GError **error)
{
  GstImgCoilSum *self = GST_IMG_COIL_SUM (base);
  GstImgCoilLayout layout;
  ImgFftParams fft;

  if (!shape_coil_images (self, in, out, &layout, &fft, error))
    return FALSE;
  if (layout.has_coil_axis)
    gst_img_info_remove_axes (out, layout.batch_rank, layout.batch_rank + 1);
  if (self->mode == MODE_RSS)
    out->type = GST_IMG_TYPE_FLOAT32;
  return TRUE;
}

static gboolean
gst_img_coil_sum_prepare (GstImgTransform *base, ImgExec *exec, const GstImgInfo *in,
    const GstImgInfo *out, GError **error)
{
  GstImgCoilSum *self = GST_IMG_COIL_SUM (base);
  g_autoptr (GstImgInfo) images = gst_img_info_copy (in);
  GstImgCoilLayout layout;
  ImgFftParams fft;

  if (!shape_coil_images (self, in, images, &layout, &fft, error))
    return FALSE;
  GST_INFO_OBJECT (self, "%zu coils of %zu pixels", layout.coils, layout.pixels);
  self->params = (ImgCoilSumParams){
    .entries = layout.entries,
    .coils = layout.coils,
    .pixels = layout.pixels,
    .rule = rules[self->mode],
    .scale = self->mode == MODE_MEAN ? 1 / (gfloat) layout.coils : 1,
  };

  GstImgWeighting weighting =
      self->mode == MODE_ROEMER ? GST_IMG_WEIGHTS_ROEMER : GST_IMG_WEIGHTS_CONJUGATE;
  if (self->maps.path &&
      !gst_img_maps_make_weights (
          &self->maps, images, weighting, exec, &self->params.weights, error))
    return FALSE;

  self->plan = self->kspace ? img_coil_kspace_create (exec, &fft, &self->params) : NULL;
  return self->plan || !self->kspace;
}

static gboolean
gst_img_coil_sum_process (GstImgTransform *base, const GstImgJob *job, GError **error)
{
  GstImgCoilSum *self = GST_IMG_COIL_SUM (base);

  if (self->plan)
    return img_coil_kspace_run (job->exec, self->plan, job->in.data, job->out.data);
  return IMG_TABLE (img_coil, job->exec)
      ->sum (job->exec, &self->params, job->in.data, job->out.data);
}

static void
gst_img_coil_sum_class_init (GstImgCoilSumClass *klass)
{
  GstImgTransformClass *transform = GST_IMG_TRANSFORM_CLASS (klass);

  GST_DEBUG_CATEGORY_INIT (gst_img_coil_sum_debug, "cudacoilsum", 0, "MRI coil combination");
  gst_img_transform_class_describe (transform, "MRI coil combination", "Filter/Converter/Array",
      "Combines multi-coil images or k-space into one image", GST_IMG_ARRAY_CAPS,
      GST_IMG_ARRAY_CAPS, properties);
  transform->shape = gst_img_coil_sum_shape;
  transform->prepare = gst_img_coil_sum_prepare;
  transform->process = gst_img_coil_sum_process;
}

static void
gst_img_coil_sum_init (GstImgCoilSum *self)
{
}
