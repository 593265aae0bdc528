/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "gst/arrayio/mrd/measurement.h"

/* Some writers of 2D scans give the number of slices as the matrix's z. */
static void
flatten_slices (GstImgMrdEncoding *encoding)
{
  const gint depth = encoding->encoded.matrix[2];

  if (depth > 1 && encoding->limits[GST_IMG_MRD_STEP_2].maximum <= 0 &&
      encoding->limits[GST_IMG_MRD_SLICE].maximum == depth - 1) {
    encoding->encoded.matrix[2] = 1;
    encoding->encoded.field_of_view[2] /= depth;
  }
}

GstImgMrdMeasurement *
gst_img_mrd_measurement_new (const gchar *xml, gsize size, const gint *center, GError **error)
{
  GstImgMrdHeader *header = gst_img_mrd_header_parse (xml, size, error);
  if (!header)
    return NULL;

  GstImgMrdMeasurement *self = g_new0 (GstImgMrdMeasurement, 1);
  self->header = header;
  self->encoding = *gst_img_mrd_header_encoding (header, 0);
  flatten_slices (&self->encoding);
  self->grid = gst_img_mrd_grid (&self->encoding, NULL);
  self->placement = gst_img_mrd_placement (&self->encoding, center);
  self->layouts =
      g_hash_table_new_full (NULL, NULL, NULL, (GDestroyNotify) gst_img_mrd_layout_free);
  self->calibrations =
      g_hash_table_new_full (NULL, NULL, NULL, (GDestroyNotify) gst_img_mrd_calibration_free);
  self->stacked = g_ptr_array_new_with_free_func ((GDestroyNotify) gst_img_lines_unref);
  return self;
}

void
gst_img_mrd_measurement_free (GstImgMrdMeasurement *self)
{
  gst_img_mrd_header_free (self->header);
  g_hash_table_unref (self->layouts);
  g_hash_table_unref (self->calibrations);
  g_clear_pointer (&self->noise, gst_img_mrd_noise_free);
  gst_img_scan_set (&self->scan, NULL);
  g_ptr_array_unref (self->stacked);
  g_free (self);
}

void
gst_img_mrd_measurement_follow (GstImgMrdMeasurement *self, GstImgMrdMeasurement *before)
{
  const gboolean labelled =
      self->header->coil_names->len > 0 && before->header->coil_names->len > 0;

  if (labelled || !before->layout) {
    self->noise = g_steal_pointer (&before->noise);
    self->noise_is_inherited = TRUE;
  }
}

gboolean
gst_img_mrd_measurement_survey (
    GstImgMrdMeasurement *self, const GstImgMrdReadout *readout, GError **error)
{
  if (!gst_img_mrd_readout_check (readout, error))
    return FALSE;
  if (gst_img_mrd_is_calibration (readout) && readout->space >= self->header->encodings->len)
    return gst_img_fail_format (error,
        "encoding_space_ref is %u, but the XML header has only %u encoding(s)", readout->space,
        self->header->encodings->len);
  if (!gst_img_mrd_is_imaging (readout))
    return TRUE;
  /* Only now, since the header of a noise scan need not describe an image. */
  if (!self->layout && !gst_img_mrd_encoding_check (&self->encoding, error))
    return FALSE;

  GstImgMrdLayout *layout = g_hash_table_lookup (self->layouts, GUINT_TO_POINTER (readout->coils));
  if (!layout) {
    layout = gst_img_mrd_layout_new ();
    g_hash_table_insert (self->layouts, GUINT_TO_POINTER (readout->coils), layout);
  }
  gst_img_mrd_layout_add (layout, readout);
  self->imaging_readouts++;
  if (!self->layout || layout->readouts > self->layout->readouts ||
      (layout->readouts == self->layout->readouts && layout->coils > self->layout->coils))
    self->layout = layout;
  return TRUE;
}

static gpointer
calibration_key (guint coils, guint slice)
{
  return GUINT_TO_POINTER (coils << 16 | slice);
}

GstImgMrdCalibration *
gst_img_mrd_measurement_calibration (const GstImgMrdMeasurement *self, guint coils, guint slice)
{
  return g_hash_table_lookup (self->calibrations, calibration_key (coils, slice));
}

static gboolean
keep_noise (GstImgMrdMeasurement *self, const GstImgMrdReadout *readout)
{
  if (self->noise_is_inherited)
    g_clear_pointer (&self->noise, gst_img_mrd_noise_free);
  self->noise_is_inherited = FALSE;
  if (!self->noise)
    self->noise = gst_img_mrd_noise_new (self->header);
  if (gst_img_mrd_noise_is_full (self->noise))
    return FALSE;
  if (readout->values)
    gst_img_mrd_noise_add (self->noise, readout);
  return TRUE;
}

gboolean
gst_img_mrd_measurement_keep (GstImgMrdMeasurement *self, const GstImgMrdReadout *readout)
{
  const guint slice = readout->counters[GST_IMG_MRD_SLICE];

  if (gst_img_mrd_is_noise (readout))
    return !self->scan.noise && keep_noise (self, readout);
  if (!gst_img_mrd_is_calibration (readout))
    return FALSE;

  GstImgMrdCalibration *calibration =
      gst_img_mrd_measurement_calibration (self, readout->coils, slice);
  if (!calibration) {
    calibration = gst_img_mrd_calibration_new ();
    g_hash_table_insert (self->calibrations, calibration_key (readout->coils, slice), calibration);
  }
  return gst_img_mrd_calibration_add (calibration, readout);
}

gboolean
gst_img_mrd_measurement_begin (const GstImgMrdMeasurement *self, const GstImgMrdLayout *layout,
    gpointer data, GstImgMrdKspace *kspace, GError **error)
{
  const gsize *size = self->grid.size;

  *kspace = (GstImgMrdKspace){ .placement = self->placement,
    .images = gst_img_mrd_layout_images (layout),
    .coils = layout->coils,
    .size = { size[0], size[1], size[2] },
    .values = data };
  return gst_img_mrd_kspace_begin (kspace, error);
}

/* slice:coil:[z:]y:x, as large as the largest. */
static GstImgLines *
stack (const GPtrArray *slices, GError **error)
{
  g_autoptr (GstImgInfo) info = gst_img_info_copy (((GstImgLines *) slices->pdata[0])->info);

  for (guint i = 0; i < slices->len; i++)
    for (guint axis = 0; axis < info->rank; axis++)
      info->axes[axis].size =
          MAX (info->axes[axis].size, ((GstImgLines *) slices->pdata[i])->info->axes[axis].size);
  gst_img_info_insert_axis (info, 0, "slice", slices->len);

  GstImgLines *all = gst_img_lines_new_like (info, error);
  for (guint i = 0; all && i < slices->len; i++)
    gst_img_mrd_lines_center (
        slices->pdata[i], info, all->values + i * gst_img_info_count (info, 1, info->rank));
  return all;
}

/* There is none unless every slice has its own. */
static gboolean
update_calibration (GstImgMrdMeasurement *self, const GstImgMrdLayout *layout, GError **error)
{
  g_autoptr (GPtrArray) slices =
      g_ptr_array_new_with_free_func ((GDestroyNotify) gst_img_lines_unref);
  gboolean same = self->stacked->len == layout->slices->len;

  for (guint i = 0; i < layout->slices->len; i++) {
    GstImgMrdCalibration *calibration = gst_img_mrd_measurement_calibration (
        self, layout->coils, g_array_index (layout->slices, GstImgMrdSlice, i).counter);
    if (!calibration) {
      g_ptr_array_set_size (self->stacked, 0);
      g_clear_pointer (&self->scan.calibration, gst_img_lines_unref);
      return TRUE;
    }
    GstImgLines *lines = gst_img_mrd_calibration_lines (
        calibration, self->header, &self->placement, &self->grid, error);
    if (!lines)
      return FALSE;
    g_ptr_array_add (slices, gst_img_lines_ref (lines));
    same = same && lines == self->stacked->pdata[i];
  }
  if (same)
    return TRUE;
  gst_img_lines_unref (self->scan.calibration);
  self->scan.calibration =
      slices->len == 1 ? gst_img_lines_ref (slices->pdata[0]) : stack (slices, error);
  g_ptr_array_unref (self->stacked);
  self->stacked = g_steal_pointer (&slices);
  return self->scan.calibration != NULL;
}

const GstImgScan *
gst_img_mrd_measurement_scan (
    GstImgMrdMeasurement *self, const GstImgMrdLayout *layout, GError **error)
{
  if (self->scan_coils != layout->coils) {
    g_clear_pointer (&self->scan.noise, gst_img_lines_unref);
    self->scan.measurement = gst_util_seqnum_next ();
    self->scan_coils = layout->coils;
  }
  if (self->noise && !self->scan.noise &&
      !gst_img_mrd_noise_fit (
          self->noise, self->header, layout->coils, layout->dwell, &self->scan.noise, error))
    return NULL;
  return update_calibration (self, layout, error) ? &self->scan : NULL;
}
