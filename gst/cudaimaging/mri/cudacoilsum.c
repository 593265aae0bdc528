/* SPDX-License-Identifier: LGPL-2.1-or-later */

/**
 * SECTION:element-cudacoilsum
 *
 * Combines the images of an MRI scanner's receive coils into one. With kspace=true it takes
 * k-space, and does the centred inverse FFT on the way. The modes walsh and espirit estimate the
 * coils' sensitivity maps from the stream.
 *
 * |[
 * gst-launch-1.0 arraytestsrc pattern=kspace ! cudacoilsum kspace=true ! cudarender ! \
 *     videoconvert ! autovideosink
 * ]|
 */

#include "common/base/element.h"
#include "gst/cudaimaging/mri/coilmapsbase.h"
#include "gst/cudaimaging/mri/fftshape.h"
#include "gst/cudaimaging/mri/sampling.h"
#include "kernels/mri/coil/kspace.h"

typedef enum {
  MODE_RSS,
  MODE_SUM,
  MODE_MEAN,
  MODE_ADJOINT,
  MODE_ROEMER,
  MODE_WALSH,
  MODE_ESPIRIT
} Mode;

G_DECLARE_FINAL_TYPE (GstImgCoilSum, gst_img_coil_sum, GST_IMG, COIL_SUM, GstImgCoilMapsBase)

struct _GstImgCoilSum {
  GstImgCoilMapsBase parent;

  Mode mode;
  bool kspace, allow_aliasing;
  GstImgRecon recon;

  ImgCoilSumParams params;
  ImgCoilKspace *plan; /* NULL when the input is coil images */
  GstImgSampling sampling;
};

GST_IMG_DEFINE_ELEMENT_WITH_INIT (cudacoilsum, GstImgCoilSum, gst_img_coil_sum,
    GST_IMG_TYPE_COIL_MAPS_BASE, "MRI coil combination")

static const GEnumValue modes[] = {
  { MODE_RSS, "Root of the sum of squared magnitudes, as float32", "rss" },
  { MODE_SUM, "Complex sum", "sum" },
  { MODE_MEAN, "Complex sum over the number of coils", "mean" },
  { MODE_ADJOINT, "Sum of the images times the conjugate maps", "adjoint" },
  { MODE_ROEMER, "The adjoint over the sum of the maps' squared magnitudes", "roemer" },
  { MODE_WALSH, "The adjoint, with maps estimated by Walsh's method", "walsh" },
  { MODE_ESPIRIT, "The adjoint, with maps estimated by ESPIRiT", "espirit" },
  { 0 },
};

static const struct {
  ImgCoilRule rule;
  GstImgMapsSource maps;
} methods[] = {
  [MODE_RSS] = { IMG_COIL_RSS, GST_IMG_MAPS_NONE },
  [MODE_SUM] = { IMG_COIL_PLAIN, GST_IMG_MAPS_NONE },
  [MODE_MEAN] = { IMG_COIL_PLAIN, GST_IMG_MAPS_NONE },
  [MODE_ADJOINT] = { IMG_COIL_WEIGHTED, GST_IMG_MAPS_GIVEN },
  [MODE_ROEMER] = { IMG_COIL_WEIGHTED, GST_IMG_MAPS_GIVEN },
  [MODE_WALSH] = { IMG_COIL_WEIGHTED, GST_IMG_MAPS_WALSH },
  [MODE_ESPIRIT] = { IMG_COIL_WEIGHTED, GST_IMG_MAPS_ESPIRIT },
};

static const GstImgProperty properties[] = {
  GST_IMG_PROPERTY_ENUM (
      GstImgCoilSum, mode, "mode", GST_IMG_REBUILD, MODE_RSS, modes, "How to combine the coils"),
  GST_IMG_PROPERTY_BOOLEAN (GstImgCoilSum, kspace, "kspace", GST_IMG_REBUILD, FALSE,
      "The input is k-space, so do the centred, unitary inverse FFT first"),
  GST_IMG_PROPERTY_BOOLEAN (GstImgCoilSum, allow_aliasing, "allow-aliasing", GST_IMG_REBUILD, FALSE,
      "Give the aliased image of an undersampled scan, rather than an error"),
  GST_IMG_PROPERTY_RECON (GstImgCoilSum, x),
  GST_IMG_PROPERTY_RECON (GstImgCoilSum, y),
  GST_IMG_PROPERTY_RECON (GstImgCoilSum, z),
  { 0 },
};

static gboolean
check_settings (GstImgCoilSum *self, GError **error)
{
  const gchar *mode = modes[self->mode].value_nick;
  const GstImgMapsSource source = methods[self->mode].maps;
  g_autofree gchar *given = gst_img_coil_maps_base_describe_given (GST_IMG_COIL_MAPS_BASE (self));

  if (source == GST_IMG_MAPS_GIVEN && !given)
    return gst_img_fail_settings (error,
        "mode=%s needs maps to name a .cfl or .npy file; mode=walsh and mode=espirit find their "
        "own",
        mode);
  if (source != GST_IMG_MAPS_GIVEN && given)
    return gst_img_fail_settings (
        error, "%s has no effect with mode=%s: it needs mode=adjoint or mode=roemer", given, mode);
  return gst_img_coil_maps_base_check (GST_IMG_COIL_MAPS_BASE (self), source, error) &&
      (self->kspace || gst_img_recon_check_used (&self->recon, NULL, "kspace=true", error));
}

/* Turns `images`, a copy of `in`, into the layout of the coil images that are summed. */
static gboolean
shape_coil_images (GstImgCoilSum *self, const GstImgInfo *in, GstImgInfo *images,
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
    .rule = methods[self->mode].rule,
    .scale = self->mode == MODE_MEAN ? 1 / (gfloat) layout.coils : 1,
  };

  const GstImgMapsUse use = {
    .source = methods[self->mode].maps,
    .weighting = self->mode == MODE_ROEMER ? GST_IMG_WEIGHTS_ROEMER : GST_IMG_WEIGHTS_CONJUGATE,
    .in = in,
    .is_kspace = self->kspace,
    .images = images,
  };
  if (!gst_img_coil_maps_base_prepare (
          GST_IMG_COIL_MAPS_BASE (self), exec, &use, &self->params.weights, error))
    return FALSE;

  self->plan = self->kspace ? img_coil_kspace_create (exec, &fft, &self->params) : NULL;
  if (self->kspace && !self->allow_aliasing)
    gst_img_sampling_prepare (&self->sampling, exec, in, NULL, TRUE);
  return exec->status == IMG_OK;
}

/* At the end of the stream, `job` is NULL. */
static gboolean
check_sampling (GstImgCoilSum *self, const GstImgJob *job, GError **error)
{
  gboolean is_aliased = job ? job->in.scan->is_aliased : self->sampling.is_aliased_upstream;

  if (!gst_img_sampling_check (&self->sampling, job, &is_aliased))
    return FALSE;
  if (is_aliased && !self->allow_aliasing)
    return gst_img_fail_format (error,
        "The scan is undersampled, so its image would be aliased. Give its k-space to cudasense, "
        "or set allow-aliasing=true");
  return TRUE;
}

static gboolean
gst_img_coil_sum_process (GstImgTransform *base, const GstImgJob *job, GError **error)
{
  GstImgCoilSum *self = GST_IMG_COIL_SUM (base);
  const gboolean ran = self->plan
      ? img_coil_kspace_run (job->exec, self->plan, job->in.data, job->out.data)
      : IMG_TABLE (img_coil, job->exec)
            ->sum (job->exec, &self->params, job->in.data, job->out.data);

  return ran && check_sampling (self, job, error);
}

static gboolean
gst_img_coil_sum_finish (GstImgTransform *base, GError **error)
{
  return check_sampling (GST_IMG_COIL_SUM (base), NULL, error) &&
      GST_IMG_TRANSFORM_CLASS (gst_img_coil_sum_parent_class)->finish (base, error);
}

static GstImgDependence
gst_img_coil_sum_depends (GstImgTransform *base)
{
  return gst_img_coil_maps_base_depends (
      GST_IMG_COIL_MAPS_BASE (base), methods[GST_IMG_COIL_SUM (base)->mode].maps);
}

static void
gst_img_coil_sum_class_init (GstImgCoilSumClass *klass)
{
  GstImgTransformClass *transform = GST_IMG_TRANSFORM_CLASS (klass);

  gst_img_transform_class_describe (transform, "MRI coil combination", "Filter/Converter/Array",
      "Combines multi-coil images or k-space into one image", GST_IMG_ARRAY_CAPS,
      GST_IMG_ARRAY_CAPS, properties);
  gst_img_coil_maps_base_class_add_estimation (GST_IMG_COIL_MAPS_BASE_CLASS (klass));
  transform->shape = gst_img_coil_sum_shape;
  transform->prepare = gst_img_coil_sum_prepare;
  transform->process = gst_img_coil_sum_process;
  transform->finish = gst_img_coil_sum_finish;
  transform->depends = gst_img_coil_sum_depends;
}

static void
gst_img_coil_sum_init (GstImgCoilSum *self)
{
  gst_img_sampling_init (&self->sampling, self);
}
