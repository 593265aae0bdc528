/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A third party's plugin, with one element: `persistence` averages each frame with the earlier
 * ones, as an ultrasound scanner's knob of that name does to calm noise. */

#include "persistence.h"

#include <common/gstcudaimaging.h>

G_DECLARE_FINAL_TYPE (MyPersistence, my_persistence, MY, PERSISTENCE, GstImgTransform)

struct _MyPersistence {
  GstImgTransform parent;

  gdouble weight;

  Persistence filter;
  gboolean has_average;
};

G_DEFINE_TYPE (MyPersistence, my_persistence, GST_IMG_TYPE_TRANSFORM)

static const GstImgProperty properties[] = {
  GST_IMG_PROPERTY_DOUBLE (MyPersistence, weight, "weight", GST_IMG_LIVE, 0.7, 0, 0.999,
      "The share of the earlier frames in each output"),
  { 0 },
};

/* `out` comes as a copy of `in`, which is right for this element. */
static gboolean
shape (GstImgTransform *transform, const GstImgInfo *in, GstImgInfo *out, GError **error)
{
  return gst_img_info_expect (in, GST_IMG_TYPE_FLOAT32 | GST_IMG_TYPE_COMPLEX64, "x", error) >= 0;
}

static gboolean
prepare (GstImgTransform *transform, ImgExec *exec, const GstImgInfo *in, const GstImgInfo *out,
    GError **error)
{
  Persistence *filter = &MY_PERSISTENCE (transform)->filter;

#ifndef HAVE_CUDA
  if (exec->backend == IMG_BACKEND_CUDA)
    return gst_img_fail_settings (error, "Property backend must be cpu in a build without nvcc");
#endif
  filter->count = gst_img_info_bytes (in) / sizeof (float);
  filter->average = img_alloc (exec, filter->count, sizeof (float), "the average");
  return filter->average != NULL;
}

static gboolean
reset (GstImgTransform *transform, ImgExec *exec)
{
  MY_PERSISTENCE (transform)->has_average = FALSE;
  return TRUE;
}

static gboolean
process (GstImgTransform *transform, const GstImgJob *job, GError **error)
{
  MyPersistence *self = MY_PERSISTENCE (transform);

  if (!self->has_average && !img_copy (job->exec, self->filter.average, job->in.data, job->in.size))
    return FALSE;
  self->has_average = TRUE;
  self->filter.weight = (float) self->weight;
#ifdef HAVE_CUDA
  if (job->exec->backend == IMG_BACKEND_CUDA)
    return persistence_run_cuda (job->exec, self->filter, job->in.data, job->out.data);
#endif
  return persistence_run_cpu (job->exec, self->filter, job->in.data, job->out.data);
}

static void
my_persistence_class_init (MyPersistenceClass *klass)
{
  GstImgTransformClass *transform_class = GST_IMG_TRANSFORM_CLASS (klass);

  gst_img_transform_class_describe (transform_class, "Persistence", "Filter/Effect",
      "Averages each frame with the earlier ones", GST_IMG_ARRAY_CAPS, GST_IMG_ARRAY_CAPS,
      properties);
  gst_element_class_add_static_metadata (
      GST_ELEMENT_CLASS (klass), GST_ELEMENT_METADATA_AUTHOR, "Your name here");
  transform_class->shape = shape;
  transform_class->prepare = prepare;
  transform_class->reset = reset;
  transform_class->process = process;
}

static void
my_persistence_init (MyPersistence *self)
{
#ifndef HAVE_CUDA
  /* With only a CPU kernel, the element must not follow its neighbours onto the GPU. */
  gst_util_set_object_arg (G_OBJECT (self), "backend", "cpu");
#endif
}

static gboolean
plugin_init (GstPlugin *plugin)
{
  return gst_element_register (plugin, "persistence", GST_RANK_NONE, my_persistence_get_type ());
}

#define PACKAGE "persistence"
GST_PLUGIN_DEFINE (GST_VERSION_MAJOR, GST_VERSION_MINOR, persistence, "Frame averaging",
    plugin_init, "1.0", "LGPL", PACKAGE, PACKAGE)
