/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Negotiation: caps through the shape rule, and the allocation query. */

#include "common/transform/private.h"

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

/* What a shape rule may choose from. Where the memory lies is not its concern. */
static GstCaps *
find_choices (GstCaps *wanted, GstCaps *template, gboolean has_device)
{
  GstCaps *choices = gst_caps_intersect_full (wanted, template, GST_CAPS_INTERSECT_FIRST);

  if (!has_device)
    choices = gst_img_caps_without_device (choices);
  if (gst_caps_is_empty (choices))
    gst_caps_replace (&choices, template);
  choices = gst_caps_make_writable (choices);
  gst_caps_set_features_simple (choices, NULL);
  return choices;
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
  g_autoptr (GstImgInfo) in = gst_img_info_from_caps (in_caps, error);

  if (!in)
    return FALSE;
  g_autoptr (GstImgInfo) out = gst_img_info_copy (in);
  gst_clear_caps (&priv->downstream);
  priv->downstream = find_choices (wanted, template, priv->engine.device != NULL);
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
  if (!priv->out_caps || !gst_caps_is_equal (priv->out_caps, out_caps))
    gst_img_frames_drop_pool (&priv->engine.frames);
  renew_info (&priv->in, &in);
  renew_info (&priv->out, &out);
  gst_caps_replace (&priv->in_caps, in_caps);
  gst_caps_replace (&priv->out_caps, out_caps);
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
GstFlowReturn
gst_img_transform_fail_negotiation (GstImgTransform *self, GstCaps *caps)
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
  return gst_img_transform_fail (self, error);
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

    if (gst_img_caps_memory (priv->in_caps, 0) != GST_IMG_MEMORY_FRAMES)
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

void
gst_img_transform_class_init_caps (GstBaseTransformClass *base_class)
{
  base_class->transform_caps = gst_img_transform_transform_caps;
  base_class->fixate_caps = gst_img_transform_fixate_caps;
  base_class->propose_allocation = gst_img_transform_propose_allocation;
  base_class->decide_allocation = gst_img_transform_decide_allocation;
}
