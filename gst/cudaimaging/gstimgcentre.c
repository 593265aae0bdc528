/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "gst/cudaimaging/gstimgcentre.h"

#include "kernels/crop/crop.h"

/* The fewest samples along an axis that give maps, and that one frame is trusted with. */
#define LEAST_EXTENT 6
#define GOOD_EXTENT 12

struct GstImgCentre {
  gsize coils;
  GstImgExtent extent;
  gdouble (*sums)[2]; /* [coils][z][y][x] */
  guint *counts; /* [z][y][x] */
  guint frames;
  gboolean has_grown; /* the last frame had a sample that the earlier ones lacked */
};

GstImgExtent
gst_img_extent_of (const GstImgInfo *info, guint batch_rank)
{
  const gboolean is_volume = gst_img_info_find (info, "z") >= (gint) batch_rank;

  return (GstImgExtent){ { is_volume ? gst_img_info_size (info, "z") : 1,
      gst_img_info_size (info, "y"), gst_img_info_size (info, "x") } };
}

GstImgCentre *
gst_img_centre_new (gsize coils, GstImgExtent extent, GError **error)
{
  g_autoptr (GstImgCentre) centre = g_new0 (GstImgCentre, 1);
  const gsize count = gst_img_extent_count (extent);

  centre->coils = coils;
  centre->extent = extent;
  centre->sums = g_try_malloc0_n (coils * count, sizeof *centre->sums);
  centre->counts = g_try_new0 (guint, count);
  if (centre->sums && centre->counts)
    return g_steal_pointer (&centre);
  gst_img_fail_memory (error, "There is no room for %zu calibration samples", coils * count);
  return NULL;
}

void
gst_img_centre_free (GstImgCentre *centre)
{
  g_free (centre->sums);
  g_free (centre->counts);
  g_free (centre);
}

/* The indexing of the middle of `whole`, for one coil. */
static ImgCropParams
middle_of (GstImgExtent whole, GstImgExtent part)
{
  ImgCropParams crop = { .entries = 1 };

  for (guint axis = 0; axis < 3; axis++) {
    crop.from[axis] = whole.along[axis];
    crop.to[axis] = MIN (whole.along[axis], part.along[axis]);
  }
  return crop;
}

static gdouble
power_of (const ImgComplex *sample, gsize coils, gsize step)
{
  gdouble power = 0;

  for (gsize i = 0; i < coils * step; i += step)
    power += (gdouble) sample[i].re * sample[i].re + (gdouble) sample[i].im * sample[i].im;
  return power;
}

void
gst_img_centre_add (
    GstImgCentre *centre, const ImgComplex *values, GstImgExtent extent, gdouble floor)
{
  const ImgCropParams from = middle_of (extent, centre->extent);
  const ImgCropParams to = middle_of (centre->extent, extent);
  const gsize from_step = gst_img_extent_count (extent);
  const gsize to_step = gst_img_extent_count (centre->extent);
  gdouble peak = 0;

  for (gsize i = 0; i < img_crop_count (&from); i++) {
    const gdouble power = power_of (values + img_crop_source (&from, i), centre->coils, from_step);
    if (!isfinite (power))
      return;
    peak = MAX (peak, power);
  }
  if (peak == 0)
    return;

  centre->frames++;
  centre->has_grown = FALSE;
  for (gsize i = 0; i < img_crop_count (&from); i++) {
    const ImgComplex *sample = values + img_crop_source (&from, i);
    const gsize place = img_crop_source (&to, i);

    if (power_of (sample, centre->coils, from_step) <= floor * peak)
      continue;
    centre->has_grown |= centre->counts[place]++ == 0;
    for (gsize coil = 0; coil < centre->coils; coil++) {
      centre->sums[coil * to_step + place][0] += sample[coil * from_step].re;
      centre->sums[coil * to_step + place][1] += sample[coil * from_step].im;
    }
  }
}

guint
gst_img_centre_frames (const GstImgCentre *centre)
{
  return centre->frames;
}

static gboolean
is_full (const GstImgCentre *centre, GstImgExtent part)
{
  const ImgCropParams crop = middle_of (centre->extent, part);

  for (gsize i = 0; i < img_crop_count (&crop); i++)
    if (centre->counts[img_crop_source (&crop, i)] == 0)
      return FALSE;
  return TRUE;
}

/* Grows a box from k = 0, along each axis in turn, for as long as it has no gap. */
static GstImgExtent
find_full (const GstImgCentre *centre)
{
  GstImgExtent full = { { 1, 1, 1 } };

  if (is_full (centre, centre->extent))
    return centre->extent;
  for (gboolean grows = TRUE; grows;) {
    grows = FALSE;
    for (guint axis = 0; axis < 3; axis++) {
      GstImgExtent wider = full;
      if (++wider.along[axis] <= centre->extent.along[axis] && is_full (centre, wider)) {
        full = wider;
        grows = TRUE;
      }
    }
  }
  return full;
}

static gboolean
reaches (const GstImgCentre *centre, GstImgExtent full, gsize size)
{
  for (guint axis = 0; axis < 3; axis++)
    if (full.along[axis] < MIN (size, centre->extent.along[axis]))
      return FALSE;
  return TRUE;
}

gboolean
gst_img_centre_suffices (const GstImgCentre *centre)
{
  const gsize later = centre->has_grown ? G_MAXSIZE : LEAST_EXTENT;

  return centre->frames > 0 &&
      reaches (centre, find_full (centre), centre->frames == 1 ? GOOD_EXTENT : later);
}

gboolean
gst_img_centre_check (const GstImgCentre *centre, GError **error)
{
  const GstImgExtent full = find_full (centre);

  if (centre->frames > 0 && reaches (centre, full, LEAST_EXTENT))
    return TRUE;
  g_autofree gchar *depth =
      centre->extent.along[0] > 1 ? g_strdup_printf ("%zu x ", full.along[0]) : g_strdup ("");
  return gst_img_fail_format (error,
      "The fully sampled middle of k-space is %s%zu x %zu after %u frames, and no calibration "
      "lines make up for it; estimating coil maps takes %d samples along each axis",
      depth, full.along[1], full.along[2], centre->frames, LEAST_EXTENT);
}

GstImgLines *
gst_img_centre_take_mean (const GstImgCentre *centre, GError **error)
{
  ImgCropParams crop = middle_of (centre->extent, find_full (centre));
  const gsize sizes[] = { centre->coils, crop.to[0], crop.to[1], crop.to[2] };
  GstImgLines *mean = gst_img_lines_new ("coil:z:y:x", sizes, error);

  crop.entries = centre->coils;
  for (gsize i = 0; mean && i < img_crop_count (&crop); i++) {
    const gsize place = img_crop_source (&crop, i);
    const guint count = MAX (centre->counts[place % gst_img_extent_count (centre->extent)], 1);

    mean->values[i] = img_complex (
        (gfloat) (centre->sums[place][0] / count), (gfloat) (centre->sums[place][1] / count));
  }
  return mean;
}
