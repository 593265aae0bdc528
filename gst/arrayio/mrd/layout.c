/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "gst/arrayio/mrd/layout.h"

#include "common/gstimghost.h"

GstImgMrdLayout *
gst_img_mrd_layout_new (void)
{
  GstImgMrdLayout *layout = g_new0 (GstImgMrdLayout, 1);

  layout->sets = g_array_new (FALSE, FALSE, sizeof (guint));
  layout->contrasts = g_array_new (FALSE, FALSE, sizeof (guint));
  layout->slices = g_array_new (FALSE, FALSE, sizeof (GstImgMrdSlice));
  return layout;
}

void
gst_img_mrd_layout_free (GstImgMrdLayout *layout)
{
  g_array_unref (layout->sets);
  g_array_unref (layout->contrasts);
  g_array_unref (layout->slices);
  g_free (layout);
}

/* An entry of any of the three arrays starts with its counter. */
static guint
counter_at (GArray *entries, guint index)
{
  return *(const guint *) (entries->data + (gsize) index * g_array_get_element_size (entries));
}

static void
include (GArray *entries, const guint *entry)
{
  guint index = 0;

  while (index < entries->len && counter_at (entries, index) < *entry)
    index++;
  if (index == entries->len || counter_at (entries, index) != *entry)
    g_array_insert_vals (entries, index, entry, 1);
}

void
gst_img_mrd_layout_add (GstImgMrdLayout *layout, const GstImgMrdReadout *readout)
{
  const GstImgMrdSlice slice = { readout->counters[GST_IMG_MRD_SLICE], readout->pose };

  if (layout->readouts++ == 0) {
    layout->coils = readout->coils;
    layout->dwell = readout->dwell;
  }
  include (layout->sets, &(guint){ readout->counters[GST_IMG_MRD_SET] });
  include (layout->contrasts, &(guint){ readout->counters[GST_IMG_MRD_CONTRAST] });
  include (layout->slices, (const guint *) &slice);
}

GstImgInfo *
gst_img_mrd_layout_describe (GstImgMrdLayout *layout, const GstImgMrdGrid *grid, GError **error)
{
  const struct {
    const gchar *name;
    gsize size;
    gboolean always;
  } axes[] = { { "set", layout->sets->len, FALSE }, { "echo", layout->contrasts->len, FALSE },
    { "slice", layout->slices->len, FALSE }, { "coil", layout->coils, TRUE },
    { "z", grid->size[2], FALSE }, { "y", grid->size[1], TRUE }, { "x", grid->size[0], TRUE } };
  g_autoptr (GstImgInfo) info = gst_img_info_new (GST_IMG_TYPE_COMPLEX64, NULL, NULL);
  GstImgMrdSlice *slices = (GstImgMrdSlice *) layout->slices->data;

  for (guint i = 0; i < G_N_ELEMENTS (axes); i++)
    if (axes[i].always || axes[i].size > 1)
      gst_img_info_insert_axis (info, info->rank, axes[i].name, axes[i].size);
  if (!gst_img_info_validate (info, error))
    return NULL;
  if (gst_img_info_bytes (info) > gst_img_host_bytes ()) {
    g_autofree gchar *text = gst_img_info_describe (info);
    gst_img_fail_memory (
        error, "The header and the counters call for %s, more than memory holds", text);
    return NULL;
  }
  gst_img_mrd_slices_sort (slices, layout->slices->len);
  gst_img_mrd_slices_describe (slices, layout->slices->len, grid, info);
  return g_steal_pointer (&info);
}

gsize
gst_img_mrd_layout_images (const GstImgMrdLayout *layout)
{
  return (gsize) layout->sets->len * layout->contrasts->len * layout->slices->len;
}

gssize
gst_img_mrd_layout_find (
    const GstImgMrdLayout *layout, const GstImgMrdReadout *readout, GError **error)
{
  static const GstImgMrdCounter counters[] = { GST_IMG_MRD_SET, GST_IMG_MRD_CONTRAST,
    GST_IMG_MRD_SLICE };
  GArray *const axes[] = { layout->sets, layout->contrasts, layout->slices };
  gssize image = 0;

  for (guint i = 0; i < G_N_ELEMENTS (axes); i++) {
    const guint counter = readout->counters[counters[i]];
    guint index = 0;

    while (index < axes[i]->len && counter_at (axes[i], index) != counter)
      index++;
    if (index == axes[i]->len) {
      gst_img_fail_format (error,
          "The counter %s is %u, which the first time step lacked; expected the XML header's "
          "encodingLimits to announce it",
          gst_img_mrd_counter_names[counters[i]], counter);
      return -1;
    }
    image = image * axes[i]->len + index;
  }
  return image;
}
