/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "common/gstimgtransform.h"

#include "common/gstimgengine.h"
#include "common/gstimgnegotiate.h"
#include "common/gstimgtiming.h"

GST_DEBUG_CATEGORY_STATIC (gst_img_transform_debug);
#define GST_CAT_DEFAULT gst_img_transform_debug

/* The streaming thread's, except where marked. */
typedef struct {
  GstImgBackendChoice backend;
  gint device_id;
  GstImgEngine engine;
  gint active_backend; /* atomic */
  GstClockTime delay; /* under the object lock */

  GstCaps *in_caps, *out_caps, *downstream;
  GstImgInfo *in, *out;
  gboolean to_host;
  gboolean needs_prepare, needs_reset, failed;

  /* The latest input. Its memory is held only while outputs are due. */
  GstBuffer *input;
  GstImgAccess input_access;
  GstImgJob job;
  guint outputs;
  GQueue held; /* inputs that are to come again */
  gboolean holds_input, replays;
  GstBuffer *output; /* during process() */
  GstImgTiming timing;
  gboolean has_own_span; /* the subclass has timed the output in hand */
  GstImgSpan own_span;
} GstImgTransformPrivate;

typedef GstImgTransformPrivate Private;

G_DEFINE_ABSTRACT_TYPE_WITH_PRIVATE (GstImgTransform, gst_img_transform, GST_TYPE_BASE_TRANSFORM)

#define PARENT GST_BASE_TRANSFORM_CLASS (gst_img_transform_parent_class)

static const GstImgProperty properties[] = {
  GST_IMG_PROPERTY_ENUM (Private, backend, "backend", GST_IMG_AT_START, GST_IMG_BACKEND_AUTO,
      gst_img_backend_choices, "Where to compute; auto obeys GST_IMG_BACKEND if that is set"),
  GST_IMG_PROPERTY_INT (Private, device_id, "cuda-device-id", GST_IMG_AT_START, -1, -1, G_MAXINT,
      "The GPU to use; -1 for the pipeline's, or else the first"),
  { NULL },
};

enum { PROP_ACTIVE_BACKEND = G_N_ELEMENTS (properties) };

static GObjectGetPropertyFunc get_setting;

static Private *
private_of (gpointer self)
{
  return gst_img_transform_get_instance_private (self);
}

/* Posts the one error of this run. Buffers are refused from now until a flush or a restart. */
static GstFlowReturn
fail (GstImgTransform *self, GError *error)
{
  Private *priv = private_of (self);

  gst_img_fail_exec (&error, &priv->engine.exec);
  if (img_cancelled (&priv->engine.exec)) {
    g_error_free (error);
    return GST_FLOW_FLUSHING;
  }
  priv->failed = TRUE;
  gst_img_post_error (self, error);
  return GST_IMG_FLOW_REPORTED;
}

static void
set_cancelled (GstImgTransform *self, gboolean cancelled)
{
  g_atomic_int_set (&private_of (self)->engine.exec.cancel, cancelled);
}

/* Negotiation */

static gboolean
takes_video (GstPad *pad)
{
  static GstStaticCaps video = GST_STATIC_CAPS ("video/x-raw");
  g_autoptr (GstCaps) any_video = gst_static_caps_get (&video);
  g_autoptr (GstCaps) template = gst_pad_get_pad_template_caps (pad);

  return gst_caps_can_intersect (template, any_video);
}

static GstCaps *
gst_img_transform_transform_caps (
    GstBaseTransform *base, GstPadDirection direction, GstCaps *caps, GstCaps *filter)
{
  g_autoptr (GstCaps) template =
      gst_pad_get_pad_template_caps (direction == GST_PAD_SINK ? base->srcpad : base->sinkpad);
  g_autoptr (GstCaps) result =
      gst_img_caps_across (caps, template, !GST_IMG_TRANSFORM_GET_CLASS (base)->changes_rate,
          takes_video (base->sinkpad) && takes_video (base->srcpad));

  /* The source side keeps it, so that a peer which insists on it hears from us why it cannot. */
  if (direction == GST_PAD_SRC &&
      g_atomic_int_get (&private_of (base)->active_backend) == GST_IMG_BACKEND_CPU)
    result = gst_img_caps_without_device (result);
  return filter ? gst_caps_intersect_full (filter, result, GST_CAPS_INTERSECT_FIRST)
                : g_steal_pointer (&result);
}

/* Swaps contents, so that what prepare() was given stays valid. */
static void
renew_info (GstImgInfo **kept, GstImgInfo **fresh)
{
  if (!*kept) {
    *kept = g_steal_pointer (fresh);
    return;
  }
  const GstImgInfo old = **kept;
  **kept = **fresh;
  **fresh = old;
}

/* Applies the shape rule to `in_caps`. Plans survive if nothing but origins has changed. */
static gboolean
work_out_caps (GstImgTransform *self, GstCaps *in_caps, GError **error)
{
  const GstImgTransformClass *klass = GST_IMG_TRANSFORM_GET_CLASS (self);
  Private *priv = private_of (self);
  GstPad *pad = GST_BASE_TRANSFORM_SRC_PAD (self);
  g_autoptr (GstCaps) template = gst_pad_get_pad_template_caps (pad);
  g_autoptr (GstCaps) wanted = gst_pad_peer_query_caps (pad, NULL);
  g_autoptr (GstCaps) usable = gst_caps_intersect_full (wanted, template, GST_CAPS_INTERSECT_FIRST);
  g_autoptr (GstImgInfo) in = gst_img_info_from_caps (in_caps, error);

  if (!in)
    return FALSE;
  g_autoptr (GstImgInfo) out = gst_img_info_copy (in);
  gst_caps_replace (&priv->downstream, gst_caps_is_empty (usable) ? template : usable);
  if (!klass->shape (self, in, out, error) || !gst_img_info_validate (out, error))
    return FALSE;
  g_autoptr (GstCaps) out_caps =
      gst_img_caps_choose (out, wanted, priv->engine.device != NULL, error);
  if (!out_caps)
    return FALSE;

  GST_DEBUG_OBJECT (self, "%" GST_PTR_FORMAT " becomes %" GST_PTR_FORMAT, in_caps, out_caps);
  if (!gst_img_caps_alike (priv->in_caps, in_caps) ||
      !gst_img_caps_alike (priv->out_caps, out_caps))
    priv->needs_prepare |= !klass->continues || !klass->continues (self, in);
  renew_info (&priv->in, &in);
  renew_info (&priv->out, &out);
  gst_caps_replace (&priv->in_caps, in_caps);
  gst_caps_replace (&priv->out_caps, out_caps);
  priv->to_host = !gst_img_caps_name_device (out_caps);
  return TRUE;
}

static GstCaps *
gst_img_transform_fixate_caps (
    GstBaseTransform *base, GstPadDirection direction, GstCaps *caps, GstCaps *other_caps)
{
  gst_caps_unref (other_caps);
  if (!work_out_caps (GST_IMG_TRANSFORM (base), caps, NULL))
    return gst_caps_new_empty ();
  return gst_caps_ref (private_of (base)->out_caps);
}

/* The parent gives up on `caps` at several places and says why at none. This finds the cause. */
static GstFlowReturn
fail_negotiation (GstImgTransform *self, GstCaps *caps)
{
  g_autoptr (GstPad) peer = gst_pad_get_peer (GST_BASE_TRANSFORM_SRC_PAD (self));
  GError *error = NULL;

  if (peer && GST_PAD_IS_FLUSHING (peer))
    return GST_FLOW_FLUSHING;
  if (!caps) {
    gst_img_fail_layout (&error, "A buffer came without caps; files are read by arrayfilesrc");
  } else if (work_out_caps (self, caps, &error)) {
    g_autofree gchar *layout = gst_img_info_describe (private_of (self)->out);
    gst_img_fail_layout (&error, "The next element refuses %s", layout);
  }
  return fail (self, error);
}

static gboolean
gst_img_transform_propose_allocation (
    GstBaseTransform *base, GstQuery *decide_query, GstQuery *query)
{
  const Private *priv = private_of (base);

  if (!priv->in)
    return TRUE;
  if (priv->in->is_video)
    gst_query_add_allocation_meta (query, GST_VIDEO_META_API_TYPE, NULL);
  /* What upstream writes into pinned memory goes to the GPU with no further copy. */
  if (priv->engine.device) {
    const gsize size = gst_img_info_bytes (priv->in);

    gst_query_add_allocation_param (query, priv->engine.in_pool, NULL);
    if (size <= G_MAXUINT && !gst_img_info_is_variable (priv->in))
      gst_query_add_allocation_pool (query, NULL, size, 2, 0);
  }
  return TRUE;
}

static gboolean
gst_img_transform_decide_allocation (GstBaseTransform *base, GstQuery *query)
{
  gst_img_query_drop_pools (query);
  return TRUE;
}

/* Buffers */

static gboolean
drop_input (Private *priv, GError **error)
{
  priv->outputs = priv->job.index = 0;
  priv->job.in = (GstImgData){ .info = priv->in };
  const gboolean ended = gst_img_access_end (&priv->input_access, error);
  gst_clear_buffer (&priv->input);
  return ended;
}

static void
drop_held (Private *priv)
{
  g_queue_clear_full (&priv->held, (GDestroyNotify) gst_buffer_unref);
  priv->replays = FALSE;
}

static GstFlowReturn
apply_properties (GstImgTransform *self)
{
  GstImgEffect effect = GST_IMG_LIVE;
  GError *error = NULL;
  const gboolean valid = gst_img_settings_sync (self, &effect, &error);

  private_of (self)->needs_prepare |= effect >= GST_IMG_REBUILD;
  if (effect >= GST_IMG_RESHAPE)
    gst_base_transform_reconfigure_src (GST_BASE_TRANSFORM (self));
  return valid ? GST_FLOW_OK : fail (self, error);
}

static GstFlowReturn
gst_img_transform_submit_input_buffer (
    GstBaseTransform *base, gboolean is_discont, GstBuffer *input)
{
  GstImgTransform *self = GST_IMG_TRANSFORM (base);
  Private *priv = private_of (self);
  g_autoptr (GstBuffer) buffer = input;

  if (priv->failed)
    return GST_IMG_FLOW_REPORTED;
  drop_input (priv, NULL);
  if (priv->replays)
    drop_held (priv);
  /* `is_discont` stays set until an output has gone, which may be many inputs later. */
  priv->needs_reset |= GST_BUFFER_IS_DISCONT (buffer);
  if (gst_object_has_active_control_bindings (GST_OBJECT (self)) &&
      base->segment.format == GST_FORMAT_TIME) {
    const GstClockTime time =
        gst_segment_to_stream_time (&base->segment, GST_FORMAT_TIME, GST_BUFFER_PTS (buffer));
    if (GST_CLOCK_TIME_IS_VALID (time))
      gst_object_sync_values (GST_OBJECT (self), time);
  }

  GstFlowReturn flow = apply_properties (self);
  if (flow != GST_FLOW_OK)
    return flow;
  flow = gst_pad_has_current_caps (base->sinkpad)
      ? PARENT->submit_input_buffer (base, is_discont, g_steal_pointer (&buffer))
      : GST_FLOW_NOT_NEGOTIATED;
  priv->needs_reset |= flow == GST_BASE_TRANSFORM_FLOW_DROPPED;
  if (flow != GST_FLOW_NOT_NEGOTIATED)
    return flow;
  g_autoptr (GstCaps) caps = gst_pad_get_current_caps (base->sinkpad);
  return fail_negotiation (self, caps);
}

static void
note_gap (GstImgTransform *self)
{
  private_of (self)->needs_reset |= GST_IMG_TRANSFORM_GET_CLASS (self)->needs_every_frame;
}

static gboolean
take_input (GstImgTransform *self, GError **error)
{
  const GstImgTransformClass *klass = GST_IMG_TRANSFORM_GET_CLASS (self);
  Private *priv = private_of (self);
  ImgExec *exec = &priv->engine.exec;

  if (priv->needs_prepare) {
    img_exec_release (exec);
    if (!klass->prepare (self, exec, priv->in, priv->out, error))
      return FALSE;
    priv->needs_prepare = FALSE;
    priv->needs_reset = TRUE;
  }
  if (!gst_img_timing_follow (&priv->timing, priv->input, priv->in))
    note_gap (self);
  if (priv->needs_reset && klass->reset && !klass->reset (self, exec))
    return FALSE;
  priv->needs_reset = FALSE;

  priv->job = (GstImgJob){ .exec = exec, .out.info = priv->out, .was_held = priv->replays };
  priv->outputs = 1;
  priv->holds_input = FALSE;
  if (!gst_img_engine_read (
          &priv->engine, priv->input, priv->in, &priv->input_access, &priv->job.in, error))
    return FALSE;
  priv->job.in.time = priv->timing.input.time;
  priv->job.in.duration = priv->timing.input.duration;
  priv->job.in.scan = gst_img_buffer_get_scan (priv->input);
  if (klass->take && !klass->take (self, &priv->job, &priv->outputs, error))
    return FALSE;
  if (priv->replays || (!priv->holds_input && priv->held.length == 0))
    return TRUE;
  g_queue_push_tail (&priv->held, gst_buffer_ref (priv->input));
  priv->replays = !priv->holds_input;
  priv->outputs = 0;
  return TRUE;
}

/* Outputs share their input's time. Those that a drain brings follow the last at the frame rate. */
static void
stamp (GstImgTransform *self, GstBuffer *output)
{
  GstBaseTransform *base = GST_BASE_TRANSFORM (self);
  Private *priv = private_of (self);
  GstImgSpan span = { priv->timing.next_time, gst_img_time_of_buffers (priv->out, 1) };

  if (priv->has_own_span) {
    span = priv->own_span;
  } else if (priv->input) {
    span = gst_img_timing_share (&priv->timing, priv->job.index, priv->outputs);
    GST_BASE_TRANSFORM_GET_CLASS (base)->copy_metadata (base, priv->input, output);
    if (priv->outputs > 1)
      GST_BUFFER_DTS (output) = GST_BUFFER_OFFSET (output) = GST_BUFFER_OFFSET_END (output) =
          GST_BUFFER_OFFSET_NONE;
    if (priv->job.index > 0)
      GST_BUFFER_FLAG_UNSET (output, GST_BUFFER_FLAG_DISCONT);
  }
  gst_img_timing_stamp (&priv->timing, output, span);
}

static GstBuffer *
make_output (GstImgTransform *self, GError **error)
{
  Private *priv = private_of (self);
  g_autoptr (GstBuffer) output = gst_buffer_new ();
  GstImgAccess access = { 0 };

  priv->has_own_span = FALSE;
  priv->output = output;
  if (!gst_img_engine_write (&priv->engine, output, priv->out, &access, &priv->job.out, error) ||
      !GST_IMG_TRANSFORM_GET_CLASS (self)->process (self, &priv->job, error) ||
      img_cancelled (&priv->engine.exec) ||
      !gst_img_engine_commit (&priv->engine, &access, priv->to_host, error)) {
    gst_img_access_end (&access, NULL);
    return NULL;
  }
  stamp (self, output);
  priv->job.index++;
  return g_steal_pointer (&output);
}

/* Takes `input`, if there is one, and leaves `*output` NULL when none is due. */
static gboolean
step (GstImgTransform *self, GstBuffer *input, GstBuffer **output, GError **error)
{
  Private *priv = private_of (self);
  g_autoptr (GstBuffer) fresh = input;

  if (!fresh && priv->job.index == priv->outputs)
    return TRUE;
  if (fresh && GST_BUFFER_FLAG_IS_SET (fresh, GST_BUFFER_FLAG_GAP) &&
      gst_buffer_get_size (fresh) == 0) {
    note_gap (self);
    return TRUE;
  }

  GST_IMG_WITH_DEVICE (priv->engine.device);
  if (fresh) {
    priv->input = g_steal_pointer (&fresh);
    if (!take_input (self, error))
      return FALSE;
  }
  if (priv->job.index < priv->outputs) {
    *output = make_output (self, error);
    if (!*output)
      return FALSE;
  }
  return priv->job.index < priv->outputs || drop_input (priv, error);
}

static gboolean
advance (GstImgTransform *self, GstBuffer **output, GError **error)
{
  Private *priv = private_of (self);

  if (!step (self, g_steal_pointer (&GST_BASE_TRANSFORM (self)->queued_buf), output, error))
    return FALSE;
  while (!*output && priv->replays && priv->held.length > 0)
    if (!step (self, g_queue_pop_head (&priv->held), output, error))
      return FALSE;
  priv->replays &= priv->held.length > 0;
  return TRUE;
}

static GstFlowReturn
gst_img_transform_generate_output (GstBaseTransform *base, GstBuffer **output)
{
  GError *error = NULL;

  *output = NULL;
  if (advance (GST_IMG_TRANSFORM (base), output, &error))
    return GST_FLOW_OK;
  gst_clear_buffer (output);
  drop_input (private_of (base), NULL);
  return fail (GST_IMG_TRANSFORM (base), error);
}

static void
push_due (GstImgTransform *self)
{
  GstBaseTransform *base = GST_BASE_TRANSFORM (self);
  GstBuffer *output = NULL;

  while (gst_img_transform_generate_output (base, &output) == GST_FLOW_OK && output &&
      gst_pad_push (base->srcpad, output) == GST_FLOW_OK)
    ;
}

static void
release_held (GstImgTransform *self)
{
  Private *priv = private_of (self);

  drop_input (priv, NULL);
  priv->replays = TRUE;
  if (!priv->failed)
    push_due (self);
  drop_input (priv, NULL);
  drop_held (priv);
}

static void
drain (GstImgTransform *self)
{
  const GstImgTransformClass *klass = GST_IMG_TRANSFORM_GET_CLASS (self);
  Private *priv = private_of (self);

  if (!klass->drain || priv->failed || priv->needs_prepare || priv->needs_reset)
    return;
  priv->outputs = klass->drain (self);
  push_due (self);
  priv->needs_reset = TRUE;
}

/* Events and queries */

static gboolean
handle_caps (GstImgTransform *self, GstEvent *event)
{
  Private *priv = private_of (self);
  GstFlowReturn flow = GST_IMG_FLOW_REPORTED;
  GstCaps *caps;

  gst_event_parse_caps (event, &caps);
  release_held (self);
  if (!gst_img_caps_alike (priv->in_caps, caps))
    drain (self);
  if (!priv->failed)
    flow = apply_properties (self);
  if (flow == GST_FLOW_OK && !PARENT->sink_event (GST_BASE_TRANSFORM (self), gst_event_ref (event)))
    flow = fail_negotiation (self, caps);
  gst_event_unref (event);
  /* Refusing caps that were reported would make upstream post a second error. */
  return flow != GST_FLOW_FLUSHING;
}

static void
handle_eos (GstImgTransform *self)
{
  const GstImgTransformClass *klass = GST_IMG_TRANSFORM_GET_CLASS (self);
  Private *priv = private_of (self);
  GError *error = NULL;

  release_held (self);
  drain (self);
  GST_IMG_WITH_DEVICE (priv->engine.device);
  if (!priv->failed &&
      (!gst_img_engine_finish (&priv->engine, &error) ||
          (klass->finish && !klass->finish (self, &error))))
    fail (self, error);
}

static gboolean
gst_img_transform_sink_event (GstBaseTransform *base, GstEvent *event)
{
  GstImgTransform *self = GST_IMG_TRANSFORM (base);
  Private *priv = private_of (self);

  switch (GST_EVENT_TYPE (event)) {
    case GST_EVENT_CAPS:
      return handle_caps (self, event);
    case GST_EVENT_EOS:
      handle_eos (self);
      break;
    case GST_EVENT_GAP:
      note_gap (self);
      break;
    case GST_EVENT_FLUSH_START:
      set_cancelled (self, TRUE);
      break;
    case GST_EVENT_FLUSH_STOP:
      drop_input (priv, NULL);
      drop_held (priv);
      if (priv->failed)
        gst_base_transform_reconfigure_src (base);
      priv->failed = FALSE;
      priv->needs_reset = TRUE;
      set_cancelled (self, FALSE);
      break;
    default:
      break;
  }
  return PARENT->sink_event (base, event);
}

static gboolean
gst_img_transform_query (GstBaseTransform *base, GstPadDirection direction, GstQuery *query)
{
  Private *priv = private_of (base);

  if (gst_img_device_answer (GST_ELEMENT (base), &priv->engine.device, query))
    return TRUE;
  /* The parent would negotiate again, and add a warning to the error. */
  if (GST_QUERY_TYPE (query) == GST_QUERY_ALLOCATION && priv->failed)
    return FALSE;
  if (!PARENT->query (base, direction, query))
    return FALSE;
  if (GST_QUERY_TYPE (query) == GST_QUERY_LATENCY) {
    GstClockTime least, most;
    gboolean live;

    GST_OBJECT_LOCK (base);
    const GstClockTime delay = priv->delay;
    GST_OBJECT_UNLOCK (base);
    gst_query_parse_latency (query, &live, &least, &most);
    gst_query_set_latency (
        query, live, least + delay, GST_CLOCK_TIME_IS_VALID (most) ? most + delay : most);
  }
  return TRUE;
}

/* Life cycle */

static void
set_active_backend (GstBaseTransform *base, GstImgBackendChoice backend)
{
  g_atomic_int_set (&private_of (base)->active_backend, backend);
  g_object_notify (G_OBJECT (base), "active-backend");
}

static gboolean
gst_img_transform_start (GstBaseTransform *base)
{
  Private *priv = private_of (base);
  GError *error = NULL;

  if (!gst_img_settings_sync (base, NULL, &error) ||
      !gst_img_engine_start (
          &priv->engine, GST_ELEMENT (base), priv->backend, priv->device_id, &error)) {
    gst_img_post_error (base, error);
    return FALSE;
  }
  priv->failed = FALSE;
  priv->needs_prepare = TRUE;
  set_active_backend (base, priv->engine.device ? GST_IMG_BACKEND_CUDA : GST_IMG_BACKEND_CPU);
  return TRUE;
}

static gboolean
gst_img_transform_stop (GstBaseTransform *base)
{
  Private *priv = private_of (base);

  drop_input (priv, NULL);
  drop_held (priv);
  gst_img_engine_stop (&priv->engine, GST_ELEMENT (base));
  gst_clear_caps (&priv->in_caps);
  gst_clear_caps (&priv->out_caps);
  gst_clear_caps (&priv->downstream);
  g_clear_pointer (&priv->in, gst_img_info_free);
  g_clear_pointer (&priv->out, gst_img_info_free);
  g_atomic_int_set (&priv->active_backend, GST_IMG_BACKEND_AUTO);
  return TRUE;
}

static GstStateChangeReturn
gst_img_transform_change_state (GstElement *element, GstStateChange transition)
{
  if (transition == GST_STATE_CHANGE_PAUSED_TO_READY)
    set_cancelled (GST_IMG_TRANSFORM (element), TRUE);
  return GST_ELEMENT_CLASS (PARENT)->change_state (element, transition);
}

static void
gst_img_transform_get_property (GObject *object, guint id, GValue *value, GParamSpec *spec)
{
  if (id == PROP_ACTIVE_BACKEND)
    g_value_set_enum (value, g_atomic_int_get (&private_of (object)->active_backend));
  else
    get_setting (object, id, value, spec);
}

static void
gst_img_transform_class_init (GstImgTransformClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  GstBaseTransformClass *base_class = GST_BASE_TRANSFORM_CLASS (klass);

  GST_DEBUG_CATEGORY_INIT (gst_img_transform_debug, "imgtransform", 0, "The cuda* base class");
  gst_img_settings_install_at (klass, properties, g_type_class_get_instance_private_offset (klass));
  get_setting = object_class->get_property;
  object_class->get_property = gst_img_transform_get_property;
  g_object_class_install_property (object_class, PROP_ACTIVE_BACKEND,
      g_param_spec_enum ("active-backend", "active-backend",
          "The back end in use; auto while the element is stopped",
          g_object_class_find_property (object_class, "backend")->value_type, GST_IMG_BACKEND_AUTO,
          G_PARAM_READABLE | G_PARAM_STATIC_STRINGS));

  GST_ELEMENT_CLASS (klass)->change_state = gst_img_transform_change_state;
  base_class->start = gst_img_transform_start;
  base_class->stop = gst_img_transform_stop;
  base_class->transform_caps = gst_img_transform_transform_caps;
  base_class->fixate_caps = gst_img_transform_fixate_caps;
  base_class->propose_allocation = gst_img_transform_propose_allocation;
  base_class->decide_allocation = gst_img_transform_decide_allocation;
  base_class->submit_input_buffer = gst_img_transform_submit_input_buffer;
  base_class->generate_output = gst_img_transform_generate_output;
  base_class->sink_event = gst_img_transform_sink_event;
  base_class->query = gst_img_transform_query;
}

static void
gst_img_transform_init (GstImgTransform *self)
{
  gst_base_transform_set_passthrough (GST_BASE_TRANSFORM (self), FALSE);
}

static void
add_pad_template (
    GstImgTransformClass *klass, const gchar *name, GstPadDirection direction, const gchar *text)
{
  g_autoptr (GstCaps) caps = gst_caps_from_string (text);

  gst_element_class_add_pad_template (
      GST_ELEMENT_CLASS (klass), gst_pad_template_new (name, direction, GST_PAD_ALWAYS, caps));
}

void
gst_img_transform_class_describe (GstImgTransformClass *klass, const gchar *name,
    const gchar *category, const gchar *description, const gchar *sink_caps, const gchar *src_caps,
    const GstImgProperty *table)
{
  gst_element_class_set_metadata (
      GST_ELEMENT_CLASS (klass), name, category, description, "The gst-cuda-imaging authors");
  add_pad_template (klass, "sink", GST_PAD_SINK, sink_caps);
  add_pad_template (klass, "src", GST_PAD_SRC, src_caps);
  if (table)
    gst_img_settings_install (klass, table);
}

const GstCaps *
gst_img_transform_get_downstream (GstImgTransform *self)
{
  return private_of (self)->downstream;
}

void
gst_img_transform_set_delay (GstImgTransform *self, guint buffers)
{
  Private *priv = private_of (self);
  const GstClockTime span = gst_img_time_of_buffers (priv->in, buffers);
  const GstClockTime delay = GST_CLOCK_TIME_IS_VALID (span) ? span : 0;

  GST_OBJECT_LOCK (self);
  const gboolean changed = priv->delay != delay;
  priv->delay = delay;
  GST_OBJECT_UNLOCK (self);
  if (changed)
    gst_element_post_message (GST_ELEMENT (self), gst_message_new_latency (GST_OBJECT (self)));
}

void
gst_img_transform_hold (GstImgTransform *self)
{
  private_of (self)->holds_input = TRUE;
}

void
gst_img_transform_set_scan (GstImgTransform *self, const GstImgScan *scan)
{
  gst_img_buffer_set_scan (private_of (self)->output, scan);
}

void
gst_img_transform_time_output (GstImgTransform *self, GstClockTime time, GstClockTime duration)
{
  Private *priv = private_of (self);

  priv->has_own_span = TRUE;
  priv->own_span = (GstImgSpan){ time, duration };
}
