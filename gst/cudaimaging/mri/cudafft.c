/* SPDX-License-Identifier: LGPL-2.1-or-later */

/**
 * SECTION:element-cudafft
 *
 * The centred, unitary FFT of an array along one to three of its axes, at any size. An inverse
 * transform can crop its result, as an oversampled MRI readout needs.
 *
 * |[
 * gst-launch-1.0 arraytestsrc pattern=kspace ! cudafft direction=inverse ! cudacoilsum ! \
 *     cudarender ! videoconvert ! autovideosink
 * ]|
 */

#include "common/base/element.h"
#include "common/gstimgtransform.h"
#include "gst/cudaimaging/mri/coillayout.h"
#include "gst/cudaimaging/mri/fftshape.h"
#include "gst/cudaimaging/mri/sampling.h"

G_DECLARE_FINAL_TYPE (GstImgFft, gst_img_fft, GST_IMG, FFT, GstImgTransform)

struct _GstImgFft {
  GstImgTransform parent;

  const gchar *axes;
  gboolean inverse;
  GstImgRecon recon;
  ImgFftParams params;
  ImgFft *fft;
  GstImgSampling sampling;
};

GST_IMG_DEFINE_ELEMENT_WITH_INIT (cudafft, GstImgFft, gst_img_fft, GST_IMG_TYPE_TRANSFORM, "FFT")

static const GEnumValue directions[] = {
  { FALSE, "From an image to k-space: a negative exponent", "forward" },
  { TRUE, "From k-space to an image: a positive exponent", "inverse" },
  { 0 },
};

static const GstImgProperty properties[] = {
  GST_IMG_PROPERTY_ENUM (GstImgFft, inverse, "direction", GST_IMG_REBUILD, FALSE, directions,
      "Which way to transform"),
  GST_IMG_PROPERTY_BOOLEAN (GstImgFft, params.centered, "centered", GST_IMG_REBUILD, TRUE,
      "Put zero at index size / 2 in both the input and the output, rather than at index 0"),
  GST_IMG_PROPERTY_STRING (GstImgFft, axes, "axes", GST_IMG_REBUILD, NULL,
      "One to three axes to transform, such as y:x; if unset, those of z:y:x that the input has"),
  GST_IMG_PROPERTY_RECON (GstImgFft, x),
  GST_IMG_PROPERTY_RECON (GstImgFft, y),
  GST_IMG_PROPERTY_RECON (GstImgFft, z),
  { 0 },
};

static gboolean
gst_img_fft_shape (GstImgTransform *base, const GstImgInfo *in, GstImgInfo *out, GError **error)
{
  GstImgFft *self = GST_IMG_FFT (base);
  ImgFftParams params = { .direction = self->inverse ? IMG_FFT_INVERSE : IMG_FFT_FORWARD };
  return gst_img_fft_resolve (in, self->axes, &self->recon, &params, out, error);
}

static gboolean
gst_img_fft_prepare (GstImgTransform *base, ImgExec *exec, const GstImgInfo *in,
    const GstImgInfo *out, GError **error)
{
  GstImgFft *self = GST_IMG_FFT (base);

  self->params.direction = self->inverse ? IMG_FFT_INVERSE : IMG_FFT_FORWARD;
  if (!gst_img_fft_resolve (in, self->axes, &self->recon, &self->params, NULL, error))
    return FALSE;
  GST_INFO_OBJECT (self, "%zu transforms of rank %d", self->params.entries, self->params.rank);
  self->fft = img_fft_create (exec, &self->params);

  GstImgCoilLayout layout;
  const gboolean is_kspace = self->inverse && gst_img_info_find (in, "coil") >= 0 &&
      gst_img_coil_layout_init (&layout, in, GST_IMG_TYPE_COMPLEX64, NULL);
  if (is_kspace)
    gst_img_sampling_prepare (&self->sampling, exec, in, self->axes, self->params.centered);
  return exec->status == IMG_OK;
}

static gboolean
gst_img_fft_process (GstImgTransform *base, const GstImgJob *job, GError **error)
{
  GstImgFft *self = GST_IMG_FFT (base);
  GstImgScan scan = *job->in.scan;

  if (!img_fft_run (job->exec, self->fft, job->in.data, job->out.data, self->params.entries) ||
      !gst_img_sampling_check (&self->sampling, job, &scan.is_aliased))
    return FALSE;
  /* A crop changes the step in k-space, so the calibration lines no longer belong to the data. */
  if (gst_img_info_count (job->out.info, 0, job->out.info->rank) !=
          gst_img_info_count (job->in.info, 0, job->in.info->rank) ||
      !self->params.centered)
    scan.calibration = NULL;
  gst_img_transform_set_scan (base, &scan);
  return TRUE;
}

static gboolean
gst_img_fft_finish (GstImgTransform *base, GError **error)
{
  gboolean was_aliased = FALSE;

  if (!gst_img_sampling_check (&GST_IMG_FFT (base)->sampling, NULL, &was_aliased))
    return FALSE;
  if (was_aliased)
    gst_img_sampling_tell_downstream (base);
  return TRUE;
}

static void
gst_img_fft_class_init (GstImgFftClass *klass)
{
  GstImgTransformClass *transform = GST_IMG_TRANSFORM_CLASS (klass);

  gst_img_transform_class_describe (transform, "FFT", "Filter/Converter/Array",
      "Centred, unitary FFT along one to three axes", GST_IMG_ARRAY_CAPS, GST_IMG_ARRAY_CAPS,
      properties);
  transform->shape = gst_img_fft_shape;
  transform->prepare = gst_img_fft_prepare;
  transform->process = gst_img_fft_process;
  transform->finish = gst_img_fft_finish;
}

static void
gst_img_fft_init (GstImgFft *self)
{
  gst_img_sampling_init (&self->sampling, self);
}
