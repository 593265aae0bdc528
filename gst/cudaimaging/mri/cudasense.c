/* SPDX-License-Identifier: LGPL-2.1-or-later */

/**
 * SECTION:element-cudasense
 *
 * Reconstructs undersampled k-space by SENSE, with or without compressed sensing. A Cartesian
 * sample that is zero in every coil counts as not acquired. Unless maps are given, ESPIRiT
 * estimates them from the scan.
 *
 * |[
 * gst-launch-1.0 arrayfilesrc location=scan.h5 ! cudasense ! arrayfilesink location=image.nii
 * ]|
 */

#include "common/base/element.h"
#include "common/core/trajectory.h"
#include "gst/cudaimaging/mri/coilmapsbase.h"
#include "gst/cudaimaging/mri/fftshape.h"
#include "gst/cudaimaging/mri/overhang.h"
#include "gst/cudaimaging/mri/sampling.h"
#include "kernels/mri/toeplitz/toeplitz.h"

G_DECLARE_FINAL_TYPE (GstImgSense, gst_img_sense, GST_IMG, SENSE, GstImgCoilMapsBase)

struct _GstImgSense {
  GstImgCoilMapsBase parent;

  ImgSenseParams params;
  GstImgRecon recon;
  gdouble oversampling;
  GstImgOverhang overhang;
  ImgSense *plan;
  GstImgSampling sampling;
  /* These take the plan's place for non-Cartesian input, and are otherwise NULL. */
  ImgToeplitz *toeplitz;
  GstImgTrajectoryUse *trajectories;
};

GST_IMG_DEFINE_ELEMENT_WITH_INIT (
    cudasense, GstImgSense, gst_img_sense, GST_IMG_TYPE_COIL_MAPS_BASE, "CG-SENSE")

static const GEnumValue regularisers[] = {
  { IMG_SENSE_L2, "The image's energy, for regular undersampling", "l2" },
  { IMG_SENSE_WAVELET, "Sparse wavelets, for irregular undersampling", "wavelet" },
  { IMG_SENSE_TIME_TV, "Sparse changes from frame to frame, for a cine", "time-tv" },
  { 0 },
};

static const GstImgProperty properties[] = {
  GST_IMG_PROPERTY_ENUM (GstImgSense, params.regulariser, "regularization", GST_IMG_REBUILD,
      IMG_SENSE_L2, regularisers, "What is kept small, where the samples leave the image open"),
  GST_IMG_PROPERTY_INT (GstImgSense, params.iterations, "iterations", GST_IMG_REBUILD, 0, 0, 1000,
      "The most steps of the solver; 0 is 30 for l2, and 100 for the others"),
  GST_IMG_PROPERTY_DOUBLE (GstImgSense, params.lambda, "lambda", GST_IMG_REBUILD, -1, -1, 1e20,
      "The regularisation weight: more gives less noise and less detail; -1 chooses one that suits "
      "the regulariser and the sampling"),
  GST_IMG_PROPERTY_BOOLEAN (GstImgSense, params.partial_fourier, "partial-fourier", GST_IMG_REBUILD,
      FALSE,
      "Fill in a side of k-space that was left out, by taking the image's phase to be smooth"),
  GST_IMG_PROPERTY_DOUBLE (GstImgSense, oversampling, "oversampling", GST_IMG_REBUILD, 0, 0, 2,
      "For non-Cartesian data, how many fields of view wide to solve before cropping; 0 finds how "
      "far the object reaches"),
  GST_IMG_PROPERTY_RECON (GstImgSense, x),
  GST_IMG_PROPERTY_RECON (GstImgSense, y),
  GST_IMG_PROPERTY_RECON (GstImgSense, z),
  { 0 },
};

static const gchar *const space[IMG_SENSE_AXES] = { "z", "y", "x" };

static GstImgMapsSource
find_source (GstImgSense *self)
{
  g_autofree gchar *given = gst_img_coil_maps_base_describe_given (GST_IMG_COIL_MAPS_BASE (self));
  return given ? GST_IMG_MAPS_GIVEN : GST_IMG_MAPS_ESPIRIT;
}

/* The position of an axis of space, or -1. A `z` ahead of `coil` is a batch axis. */
static gint
find_space (const GstImgInfo *info, const GstImgCoilLayout *layout, guint axis)
{
  gint position = gst_img_info_find (info, space[axis]);
  return position >= (gint) layout->batch_rank ? position : -1;
}

/* The axis that time-tv runs along. */
static const gchar *
name_time (const GstImgInfo *info)
{
  return gst_img_info_find (info, "time") >= 0 ? "time" : "frame";
}

static gboolean
resolve_samples (const GstImgSense *self, GstImgSampleLayout *samples, const GstImgInfo *in,
    GstImgInfo *images, GError **error)
{
  if (self->params.partial_fourier)
    return gst_img_fail_settings (error, "partial-fourier=true needs Cartesian k-space");
  return gst_img_sample_layout_to_images (samples, in, &self->recon, images, error);
}

/* `out` becomes the layout of the coil images, and `layout` says where their coils are. */
static gboolean
resolve_images (const GstImgSense *self, GstImgCoilLayout *layout, const GstImgInfo *in,
    GstImgInfo *out, GError **error)
{
  ImgFftParams fft = { .direction = IMG_FFT_INVERSE };
  GstImgSampleLayout samples;

  if (gst_img_info_is_non_cartesian (in))
    return resolve_samples (self, &samples, in, out, error) &&
        gst_img_coil_layout_init (layout, out, GST_IMG_TYPE_COMPLEX64, error);
  if (self->oversampling != 0)
    return gst_img_fail_settings (
        error, "Property oversampling has no effect: it needs non-Cartesian data");
  return gst_img_sample_layout_refuse_image (in, error) &&
      gst_img_coil_layout_init (layout, in, GST_IMG_TYPE_COMPLEX64, error) &&
      gst_img_fft_resolve (
          in, find_space (in, layout, 0) >= 0 ? "z:y:x" : "y:x", &self->recon, &fft, out, error);
}

static gboolean
gst_img_sense_shape (GstImgTransform *base, const GstImgInfo *in, GstImgInfo *out, GError **error)
{
  GstImgSense *self = GST_IMG_SENSE (base);
  GstImgCoilLayout layout;

  if (!gst_img_coil_maps_base_check (GST_IMG_COIL_MAPS_BASE (self), find_source (self), error) ||
      !resolve_images (self, &layout, in, out, error))
    return FALSE;
  if (self->params.regulariser == IMG_SENSE_TIME_TV && gst_img_info_find (in, name_time (in)) < 0)
    return gst_img_fail_layout (error,
        "regularization=time-tv needs several frames in one buffer, along a frame or time axis. "
        "Set batch on the source to the number of frames");
  if (layout.has_coil_axis)
    gst_img_info_remove_axes (out, layout.batch_rank, layout.batch_rank + 1);
  return TRUE;
}

/* What lies outside the output folds into it too, so the solve covers all that the maps do, and
 * estimated ones cover everything. Given maps of no fitting size are left for the base class to
 * refuse. `images`, a copy of the input's layout, gets the sizes of the maps. */
static void
choose_axes (ImgSenseAxis *axes, const GstImgCoilLayout *layout, const GstImgInfo *out,
    const GstImgInfo *given, GstImgInfo *images)
{
  for (guint axis = 0; axis < IMG_SENSE_AXES; axis++) {
    gint position = find_space (images, layout, axis);
    axes[axis] = (ImgSenseAxis){ 1, 1, 1 };
    if (position < 0)
      continue;

    gsize length = images->axes[position].size;
    gsize kept = gst_img_info_size (out, space[axis]);
    gsize mapped = given ? gst_img_info_size (given, space[axis]) : length;
    axes[axis] = (ImgSenseAxis){ length, CLAMP (mapped, kept, length), kept };
    images->axes[position].size = axes[axis].mapped;
  }
}

/* Given maps of the output's own size leave no room for more. */
static void
widen (const GstImgSense *self, const GstImgSampleLayout *samples, const GstImgInfo *given,
    GstImgInfo *images)
{
  const gdouble stated[] = { self->oversampling, self->oversampling, self->oversampling };

  if (self->oversampling != 0)
    gst_img_overhang_widen (stated, samples, images);
  else if (!given || gst_img_info_size (given, "x") != samples->nufft.size[0])
    gst_img_overhang_widen (self->overhang.widths, samples, images);
}

static gboolean
gst_img_sense_prepare (GstImgTransform *base, ImgExec *exec, const GstImgInfo *in,
    const GstImgInfo *out, GError **error)
{
  GstImgSense *self = GST_IMG_SENSE (base);
  GstImgCoilMapsBase *mapped = GST_IMG_COIL_MAPS_BASE (base);
  g_autoptr (GstImgInfo) images = gst_img_info_copy (in);
  GstImgMapsUse use = {
    .source = find_source (self),
    .weighting = GST_IMG_WEIGHTS_CONJUGATE,
    .in = in,
    .is_kspace = TRUE,
    .images = images,
  };

  GstImgSampleLayout samples = { 0 };
  self->trajectories = NULL;
  if (gst_img_info_is_non_cartesian (in)) {
    if (!resolve_samples (self, &samples, in, images, error))
      return FALSE;
    use.in = in = images;
    use.trajectories = self->trajectories = gst_img_trajectory_use_new (exec, &samples);
  }

  GstImgCoilLayout layout;
  if (exec->status != IMG_OK ||
      !gst_img_coil_layout_init (&layout, in, GST_IMG_TYPE_COMPLEX64, error))
    return FALSE;
  const GstImgInfo *given = NULL;
  if (use.source == GST_IMG_MAPS_GIVEN) {
    given = gst_img_coil_maps_base_get_given (mapped, in, error);
    if (!given)
      return FALSE;
  }

  if (self->trajectories)
    widen (self, &samples, given, images);
  self->params.entries = layout.entries;
  self->params.coils = layout.coils;
  if (self->params.regulariser == IMG_SENSE_TIME_TV) {
    self->params.frames = gst_img_info_size (in, name_time (in));
    self->params.frame_step = gst_img_coil_layout_step (&layout, in, name_time (in));
  }
  choose_axes (self->params.axes, &layout, out, self->trajectories ? NULL : given, images);
  GST_INFO_OBJECT (self, "%zu coils, solving for %zu x %zu x %zu pixels", layout.coils,
      self->params.axes[2].mapped, self->params.axes[1].mapped, self->params.axes[0].mapped);
  if (!gst_img_coil_maps_base_prepare (mapped, exec, &use, &self->params.weights, error))
    return FALSE;
  if (self->trajectories) {
    self->toeplitz = img_toeplitz_create (exec, &self->params, samples.nufft.samples);
    return self->toeplitz != NULL;
  }
  self->plan = img_sense_create (exec, &self->params);
  if (layout.coils == 1 && !given)
    gst_img_sampling_prepare (&self->sampling, exec, in, NULL, TRUE);
  return exec->status == IMG_OK;
}

static gboolean
refuse_aliased (GError **error)
{
  return gst_img_fail_format (error,
      "The scan has been through cudafft along an undersampled axis, which hides the lines that "
      "were skipped. Give cudasense the k-space as it was acquired");
}

/* At the end of the stream, `job` is NULL. */
static gboolean
check_sampling (GstImgSense *self, const GstImgJob *job, GError **error)
{
  gboolean cannot_unfold = FALSE;

  if (!gst_img_sampling_check (&self->sampling, job, &cannot_unfold))
    return FALSE;
  if (cannot_unfold)
    return gst_img_fail_format (error,
        "The scan is undersampled, and one coil cannot unfold it. For the aliased image, use "
        "cudacoilsum kspace=true allow-aliasing=true");
  return TRUE;
}

static gboolean
gst_img_sense_take (GstImgTransform *base, const GstImgJob *job, guint *outputs, GError **error)
{
  GstImgSense *self = GST_IMG_SENSE (base);

  return (!self->trajectories ||
             gst_img_trajectory_use_take (self->trajectories, &job->in, error)) &&
      GST_IMG_TRANSFORM_CLASS (gst_img_sense_parent_class)->take (base, job, outputs, error);
}

static gboolean
solve_samples (GstImgSense *self, const GstImgJob *job)
{
  const gsize count = job->in.size / sizeof (ImgComplex) / self->params.entries;
  gboolean going = TRUE;

  for (gsize entry = 0; going && entry < self->params.entries; entry++) {
    going = img_toeplitz_add (job->exec, self->toeplitz, entry,
                gst_img_trajectory_use_next (self->trajectories, entry),
                (const ImgComplex *) job->in.data + entry * count) &&
        !img_cancelled (job->exec);
  }
  if (!going)
    gst_img_trajectory_use_forget (self->trajectories);
  return going && img_toeplitz_solve (job->exec, self->toeplitz, job->out.data);
}

static gboolean
gst_img_sense_process (GstImgTransform *base, const GstImgJob *job, GError **error)
{
  GstImgSense *self = GST_IMG_SENSE (base);

  if (job->in.scan->is_aliased)
    return refuse_aliased (error);

  const gboolean ran = self->trajectories
      ? solve_samples (self, job)
      : img_sense_run (job->exec, self->plan, job->in.data, job->out.data);

  return ran && check_sampling (self, job, error);
}

static gboolean
gst_img_sense_finish (GstImgTransform *base, GError **error)
{
  GstImgSense *self = GST_IMG_SENSE (base);

  if (self->sampling.is_aliased_upstream)
    return refuse_aliased (error);
  return check_sampling (self, NULL, error) &&
      GST_IMG_TRANSFORM_CLASS (gst_img_sense_parent_class)->finish (base, error);
}

/* Even with given maps, a scan's first spokes tell how far its object reaches. */
static GstImgDependence
gst_img_sense_depends (GstImgTransform *base)
{
  GstImgDependence dependence = gst_img_coil_maps_base_depends (
      GST_IMG_COIL_MAPS_BASE (base), find_source (GST_IMG_SENSE (base)));
  g_autoptr (GstCaps) caps = gst_pad_get_current_caps (GST_BASE_TRANSFORM_SINK_PAD (base));
  g_autoptr (GstImgInfo) in = caps ? gst_img_info_from_caps (caps, NULL) : NULL;

  if (in && gst_img_info_is_non_cartesian (in))
    dependence.kind = GST_IMG_DEPENDS_ON_SCAN_START;
  return dependence;
}

static GstFlowReturn
gst_img_sense_submit_input_buffer (GstBaseTransform *base, gboolean is_discont, GstBuffer *input)
{
  const GstFlowReturn flow = GST_BASE_TRANSFORM_CLASS (gst_img_sense_parent_class)
                                 ->submit_input_buffer (base, is_discont, input);

  if (base->queued_buf &&
      gst_img_overhang_measure (&GST_IMG_SENSE (base)->overhang, base->sinkpad, base->queued_buf))
    gst_img_transform_prepare_again (GST_IMG_TRANSFORM (base));
  return flow;
}

static gboolean
gst_img_sense_stop (GstBaseTransform *base)
{
  GST_IMG_SENSE (base)->overhang = (GstImgOverhang){ 0 };
  return GST_BASE_TRANSFORM_CLASS (gst_img_sense_parent_class)->stop (base);
}

static void
gst_img_sense_class_init (GstImgSenseClass *klass)
{
  GstImgTransformClass *transform = GST_IMG_TRANSFORM_CLASS (klass);

  gst_img_transform_class_describe (transform, "MRI parallel imaging", "Filter/Converter/Array",
      "Reconstructs undersampled multi-coil k-space by SENSE or compressed sensing",
      GST_IMG_ARRAY_CAPS, GST_IMG_ARRAY_CAPS, properties);
  gst_img_coil_maps_base_class_add_estimation (GST_IMG_COIL_MAPS_BASE_CLASS (klass));
  GST_BASE_TRANSFORM_CLASS (klass)->submit_input_buffer = gst_img_sense_submit_input_buffer;
  GST_BASE_TRANSFORM_CLASS (klass)->stop = gst_img_sense_stop;
  transform->shape = gst_img_sense_shape;
  transform->prepare = gst_img_sense_prepare;
  transform->take = gst_img_sense_take;
  transform->process = gst_img_sense_process;
  transform->finish = gst_img_sense_finish;
  transform->depends = gst_img_sense_depends;
}

static void
gst_img_sense_init (GstImgSense *self)
{
  gst_img_sampling_init (&self->sampling, self);
}
