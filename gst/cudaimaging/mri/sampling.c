/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "gst/cudaimaging/mri/sampling.h"

#include "gst/cudaimaging/mri/coillayout.h"
#include "kernels/num/mapped.h"

/* For each slice, so that most undersampled scans are refused before anything has come of them. A
 * scan may begin with fully sampled reference frames. */
#define AWAITED_CHECKS 8
#define ALIASED_EVENT "cudaimaging-aliased"

static GstPadProbeReturn
watch_events (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  GstImgSampling *self = data;
  GstEvent *event = GST_PAD_PROBE_INFO_EVENT (info);

  if (GST_EVENT_TYPE (event) == GST_EVENT_STREAM_START)
    self->was_found = self->is_aliased_upstream = FALSE;
  else if (gst_event_has_name (event, ALIASED_EVENT))
    self->is_aliased_upstream = TRUE;
  return GST_PAD_PROBE_OK;
}

void
gst_img_sampling_init (GstImgSampling *self, gpointer element)
{
  gst_pad_add_probe (GST_BASE_TRANSFORM_SINK_PAD (element), GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM,
      watch_events, self, NULL);
}

/* The ImgExec has waited for the probes, and is about to free their flag. */
static void
end_plan (gpointer data)
{
  GstImgSampling *self = data;

  self->was_found |= *self->found;
  self->exec = NULL;
}

void
gst_img_sampling_prepare (
    GstImgSampling *self, ImgExec *exec, const GstImgInfo *in, const gchar *axes, gboolean centered)
{
  static const gchar *const space[] = { "z", "y", "x" };
  g_auto (GStrv) names = g_strsplit (axes ? axes : "z:y:x", ":", -1);
  GstImgCoilLayout layout;

  self->found = img_alloc_mapped (exec, sizeof *self->found, "the search for skipped lines");
  if (!self->found || !gst_img_coil_layout_init (&layout, in, GST_IMG_TYPE_COMPLEX64, NULL) ||
      !img_own (exec, self, end_plan))
    return;
  self->exec = exec;
  self->slices = self->checks = 0;
  self->params = (ImgGapsParams){ layout.entries, layout.coils, .centered = centered };
  for (guint axis = 0; axis < 3; axis++) {
    self->params.lengths[axis] = gst_img_extent_of (in, layout.batch_rank).along[axis];
    self->params.is_checked[axis] = self->params.lengths[axis] > 1 &&
        g_strv_contains ((const gchar *const *) names, space[axis]);
  }
}

static gboolean
probe (GstImgSampling *self, const GstImgJob *job)
{
  /* The element's own kernels, which the probe must follow, may not have been launched. */
  if (img_cancelled (self->exec))
    return TRUE;
  if (job->in.scan->measurement != self->measurement)
    self->slices = self->checks = 0;
  self->measurement = job->in.scan->measurement;
  self->slices = MAX (self->slices, job->in.scan->slice + (gsize) 1);
  return IMG_TABLE (img_gaps, self->exec)
             ->probe (self->exec, &self->params, job->in.data, self->found) &&
      (self->checks++ >= AWAITED_CHECKS * self->slices || img_wait (self->exec));
}

gboolean
gst_img_sampling_check (GstImgSampling *self, const GstImgJob *job, gboolean *is_undersampled)
{
  if (self->exec && !(job ? probe (self, job) : img_wait (self->exec)))
    return FALSE;
  /* A probe that sets it between these two steps loses nothing, as this one is reported. */
  if (self->exec && g_atomic_int_get (self->found)) {
    g_atomic_int_set (self->found, 0);
    self->was_found = TRUE;
  }
  *is_undersampled |= self->was_found;
  self->was_found = FALSE;
  return TRUE;
}

void
gst_img_sampling_tell_downstream (gpointer element)
{
  gst_pad_push_event (GST_BASE_TRANSFORM_SRC_PAD (element),
      gst_event_new_custom (GST_EVENT_CUSTOM_DOWNSTREAM, gst_structure_new_empty (ALIASED_EVENT)));
}
