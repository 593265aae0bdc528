/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "gst/arrayio/mrd/pending.h"

#define FIRST_IN_SLICE GST_IMG_MRD_FLAG (7)
#define LAST_IN_SLICE GST_IMG_MRD_FLAG (8)
#define LAST_IN_REPETITION GST_IMG_MRD_FLAG (14)
/* Last in contrast, phase or set. A segmented scan may set these at the end of every segment. */
#define LAST_IN_LOOP (GST_IMG_MRD_FLAG (10) | GST_IMG_MRD_FLAG (12) | GST_IMG_MRD_FLAG (16))

/* The counters that tell images apart, slowest first. */
static const GstImgMrdCounter image_counters[] = { GST_IMG_MRD_REPETITION, GST_IMG_MRD_PHASE,
  GST_IMG_MRD_SET, GST_IMG_MRD_CONTRAST, GST_IMG_MRD_SLICE };

static void
free_image (gpointer data)
{
  GstImgMrdImage *image = data;

  g_ptr_array_unref (image->readouts);
  g_hash_table_unref (image->lines);
  g_free (image);
}

GstImgMrdPending *
gst_img_mrd_pending_new (const GstImgMrdEncoding *encoding)
{
  GstImgMrdPending *self = g_new0 (GstImgMrdPending, 1);

  self->encoding = encoding;
  self->images = g_ptr_array_new_with_free_func (free_image);
  return self;
}

void
gst_img_mrd_pending_free (GstImgMrdPending *self)
{
  g_ptr_array_unref (self->images);
  g_free (self);
}

guint64
gst_img_mrd_limit_count (const GstImgMrdEncoding *encoding, GstImgMrdCounter counter)
{
  const GstImgMrdLimit *limit = &encoding->limits[counter];

  return MAX (limit->maximum - MAX (limit->minimum, 0), 0) + 1;
}

/* The lines and averages of a fully sampled image, or 0 if the limits do not say. */
static guint64
full_count (const GstImgMrdEncoding *encoding)
{
  for (guint axis = 1; axis < 3; axis++)
    if (encoding->encoded.matrix[axis] > 1 && encoding->limits[axis - 1].maximum <= 0)
      return 0;
  return gst_img_mrd_limit_count (encoding, GST_IMG_MRD_STEP_1) *
      gst_img_mrd_limit_count (encoding, GST_IMG_MRD_STEP_2) *
      gst_img_mrd_limit_count (encoding, GST_IMG_MRD_AVERAGE);
}

/* The same, after the stated acceleration and with no calibration lines. */
static guint64
least_count (const GstImgMrdEncoding *encoding)
{
  return full_count (encoding) / encoding->acceleration[0] / encoding->acceleration[1];
}

static gboolean
has_enough (const GstImgMrdPending *self, const GstImgMrdImage *image)
{
  return least_count (self->encoding) > 0 &&
      g_hash_table_size (image->lines) >= least_count (self->encoding);
}

gboolean
gst_img_mrd_pending_lacks_lines (const GstImgMrdPending *self, const GstImgMrdImage *image)
{
  return !image->is_whole &&
      (self->has_flags || g_hash_table_size (image->lines) < least_count (self->encoding));
}

static gint
compare_images (const GstImgMrdReadout *a, const GstImgMrdReadout *b)
{
  for (guint i = 0; i < G_N_ELEMENTS (image_counters); i++)
    if (a->counters[image_counters[i]] != b->counters[image_counters[i]])
      return a->counters[image_counters[i]] - b->counters[image_counters[i]];
  return a->coils - b->coils;
}

/* Where the readout's image is, or would be. */
static guint
search (const GstImgMrdPending *self, const GstImgMrdReadout *readout)
{
  guint low = 0, high = self->images->len;

  while (low < high) {
    const guint middle = low + (high - low) / 2;
    if (compare_images (gst_img_mrd_image_first (self->images->pdata[middle]), readout) < 0)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

/* A slice that goes on to a later time is done with the earlier ones, unless the scan visits them
 * in turn: repetitions line by line, or the phases of a cine segment by segment. */
static void
close_earlier (GstImgMrdPending *self, guint end, const GstImgMrdReadout *readout)
{
  for (guint i = 0; i < end; i++) {
    GstImgMrdImage *image = self->images->pdata[i];
    const GstImgMrdReadout *first = gst_img_mrd_image_first (image);
    const gboolean repeated =
        first->counters[GST_IMG_MRD_REPETITION] < readout->counters[GST_IMG_MRD_REPETITION];

    if (first->coils == readout->coils &&
        first->counters[GST_IMG_MRD_SLICE] == readout->counters[GST_IMG_MRD_SLICE] &&
        gst_img_mrd_time (first) < gst_img_mrd_time (readout))
      image->is_whole |= has_enough (self, image) ||
          (repeated && !self->has_flags &&
              g_hash_table_size (image->lines) >
                  gst_img_mrd_limit_count (self->encoding, GST_IMG_MRD_AVERAGE));
  }
}

void
gst_img_mrd_pending_add (GstImgMrdPending *self, const GstImgMrdReadout *readout)
{
  const guint index = search (self, readout);
  GstImgMrdImage *image = index < self->images->len ? self->images->pdata[index] : NULL;
  const gsize bytes = sizeof *readout + gst_img_mrd_readout_bytes (readout);

  if (!image || compare_images (gst_img_mrd_image_first (image), readout) != 0) {
    close_earlier (self, index, readout);
    image = g_new0 (GstImgMrdImage, 1);
    image->readouts = g_ptr_array_new_with_free_func (g_free);
    image->lines = g_hash_table_new (NULL, NULL);
    g_ptr_array_insert (self->images, (gint) index, image);
  }
  g_ptr_array_add (image->readouts, gst_img_mrd_readout_copy (readout));
  g_hash_table_add (image->lines, gst_img_mrd_line_key (readout));
  image->bytes += bytes;
  self->bytes += bytes;
  image->is_whole |= g_hash_table_size (image->lines) == full_count (self->encoding);
}

/* Writers flag the last line of each image, or only that of the last echo, phase and so on. So a
 * flag also ends the images that are no later in any counter. */
static gboolean
is_ended_by (const GstImgMrdReadout *first, const GstImgMrdReadout *readout)
{
  for (guint i = 0; i < G_N_ELEMENTS (image_counters); i++)
    if (first->counters[image_counters[i]] > readout->counters[image_counters[i]])
      return FALSE;
  return first->coils == readout->coils &&
      (readout->flags & LAST_IN_REPETITION ||
          (readout->flags & LAST_IN_SLICE &&
              first->counters[GST_IMG_MRD_SLICE] == readout->counters[GST_IMG_MRD_SLICE]));
}

void
gst_img_mrd_pending_heed_flags (GstImgMrdPending *self, const GstImgMrdReadout *readout)
{
  self->has_flags |= (readout->flags & (FIRST_IN_SLICE | LAST_IN_SLICE)) != 0;
  if (!(readout->flags & (LAST_IN_SLICE | LAST_IN_REPETITION | LAST_IN_LOOP)) ||
      readout->counters[GST_IMG_MRD_AVERAGE] < self->encoding->limits[GST_IMG_MRD_AVERAGE].maximum)
    return;
  for (guint i = 0; i < self->images->len; i++) {
    GstImgMrdImage *image = self->images->pdata[i];
    const GstImgMrdReadout *first = gst_img_mrd_image_first (image);

    /* Calibration that comes first ends with the same flags, as a scan of its own. */
    if (gst_img_mrd_is_imaging (readout) || has_enough (self, image))
      image->is_whole |= is_ended_by (first, readout) ||
          (compare_images (first, readout) == 0 && has_enough (self, image));
  }
}

void
gst_img_mrd_pending_remove (GstImgMrdPending *self, guint first, guint count)
{
  for (guint i = first; i < first + count; i++)
    self->bytes -= ((GstImgMrdImage *) self->images->pdata[i])->bytes;
  g_ptr_array_remove_range (self->images, first, count);
}
