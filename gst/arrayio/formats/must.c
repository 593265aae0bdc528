/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Channel data as MUST and PyMUST keep it: RF (sample, element, frame) and the struct param. */
#include "common/gstimgacquisition.h"
#include "gst/arrayio/formats/mat.h"

typedef struct {
  GstImgReader parent;
  GstImgMat *mat;
  GstImgMatPages frames;
} MustReader;

typedef struct {
  const gchar *path;
  matvar_t *fields;
  GError **error;
} Param;

/* A missing field leaves `value` alone; if that is NaN, the field is required. */
static gboolean
read_scalar (const Param *param, const gchar *name, gdouble above, gdouble most, gdouble *value)
{
  matvar_t *field = gst_img_mat_field (param->fields, name);
  gsize count = 0;
  g_autofree gdouble *numbers = gst_img_mat_numbers (field, &count);

  if (!field)
    return !isnan (*value) ||
        gst_img_fail_format (
            param->error, "%s: param.%s is missing; expected a number", param->path, name);
  if (count != 1)
    return gst_img_fail_format (param->error, "%s: param.%s holds %zu real numbers; expected one",
        param->path, name, count);
  *value = numbers[0];
  return (*value > above && *value <= most) ||
      gst_img_fail_format (param->error, "%s: param.%s is %g; expected more than %g and at most %g",
          param->path, name, *value, above, most);
}

static gboolean
read_signal (const Param *param, ImgAcquisition *acquisition)
{
  gdouble percent = 0;

  acquisition->sample_rate = acquisition->center_frequency = NAN;
  if (!read_scalar (param, "fs", 1e3, 1e12, &acquisition->sample_rate) ||
      !read_scalar (param, "fc", 1e3, 1e12, &acquisition->center_frequency) ||
      !read_scalar (param, "c", 10, 1e5, &acquisition->sound_speed) ||
      !read_scalar (param, "PRF", 0, 1e12, &acquisition->acquisition_rate) ||
      !read_scalar (param, "t0", -0.5, 0.5, &acquisition->transmits[0].start_time) ||
      !read_scalar (param, "bandwidth", 0, 200, &percent))
    return FALSE;
  acquisition->demodulation_frequency = acquisition->center_frequency;
  acquisition->bandwidth = percent / 100;
  return TRUE;
}

/* A matrix probe lists x, y and perhaps z: as rows, or as columns. */
static gboolean
read_positions (const Param *param, const matvar_t *field, ImgAcquisition *acquisition)
{
  gsize count = 0, elements = acquisition->element_count;
  g_autofree gdouble *numbers = gst_img_mat_numbers (field, &count);
  gboolean as_rows = field->rank == 2 && field->dims[1] == elements;
  gsize coordinates = count / elements;

  if ((!as_rows && field->dims[0] != elements) || coordinates < 2 || coordinates > 3)
    return gst_img_fail_format (param->error,
        "%s: param.elements holds %zu real numbers; expected 2 or 3 rows of %zu, as RF has columns",
        param->path, count, elements);
  for (gsize i = 0; i < elements; i++) {
    gdouble place[3] = { 0 };
    for (gsize axis = 0; axis < coordinates; axis++)
      place[axis] = numbers[as_rows ? i * coordinates + axis : axis * elements + i];
    acquisition->elements[i] = img_vector (place[0], place[1], place[2]);
    if (!isfinite (img_vector_length (acquisition->elements[i])))
      return gst_img_fail_format (param->error,
          "%s: entry %zu of param.elements is not finite; expected metres", param->path, i + 1);
  }
  return TRUE;
}

/* A convex probe's pitch is a chord, and its two end elements lie at z = 0. */
static gboolean
read_row (const Param *param, ImgAcquisition *acquisition)
{
  gdouble pitch = NAN, radius = INFINITY, middle = (gdouble) (acquisition->element_count - 1) / 2;

  if (!read_scalar (param, "pitch", 0, 0.1, &pitch) ||
      !read_scalar (param, "radius", pitch / 2, INFINITY, &radius))
    return FALSE;

  gdouble step = 2 * asin (pitch / (2 * radius));
  for (gsize i = 0; i < acquisition->element_count; i++) {
    gdouble place = (gdouble) i - middle, angle = place * step;
    acquisition->normals[i] = img_vector (sin (angle), 0, cos (angle));
    acquisition->elements[i] = isinf (radius)
        ? img_vector (place * pitch, 0, 0)
        : img_vector (radius * sin (angle), 0, radius * (cos (angle) - cos (middle * step)));
  }
  return TRUE;
}

static gboolean
read_probe (const Param *param, ImgAcquisition *acquisition)
{
  const matvar_t *positions = gst_img_mat_field (param->fields, "elements");
  gdouble stated = (gdouble) acquisition->element_count;

  if (!read_scalar (param, "Nelements", 0, IMG_MAX_ELEMENTS, &stated))
    return FALSE;
  if (stated != (gdouble) acquisition->element_count)
    return gst_img_fail_format (param->error,
        "%s: param.Nelements is %g; expected %zu, as RF has columns", param->path, stated,
        acquisition->element_count);
  return positions ? read_positions (param, positions, acquisition) : read_row (param, acquisition);
}

static gboolean
read_delays (const Param *param, ImgAcquisition *acquisition)
{
  ImgTransmit *transmit = &acquisition->transmits[0];
  gsize count = 0, firing = 0;

  transmit->kind = IMG_TRANSMIT_DELAYS;
  transmit->delays = gst_img_mat_numbers (gst_img_mat_field (param->fields, "TXdelay"), &count);
  if (count != acquisition->element_count)
    return gst_img_fail_format (param->error,
        "%s: param.TXdelay holds %zu real numbers; expected %zu, as RF has columns", param->path,
        count, acquisition->element_count);
  for (gsize i = 0; i < count; i++) {
    if (fabs (transmit->delays[i]) > 0.5)
      return gst_img_fail_format (param->error, "%s: param.TXdelay(%zu) is %g; expected seconds",
          param->path, i + 1, transmit->delays[i]);
    firing += !isnan (transmit->delays[i]);
  }
  return firing > 0 ||
      gst_img_fail_format (param->error,
          "%s: param.TXdelay is all NaN; expected at least one element that fires", param->path);
}

/* Fields that would change the picture, and that an acquisition cannot state. */
static gboolean
check_unsupported (const Param *param)
{
  static const gchar *const names[] = { "passive", "RXdelay" };

  for (gsize n = 0; n < G_N_ELEMENTS (names); n++) {
    gsize count = 0;
    g_autofree gdouble *numbers =
        gst_img_mat_numbers (gst_img_mat_field (param->fields, names[n]), &count);
    for (gsize i = 0; i < count; i++)
      if (numbers[i] != 0)
        return gst_img_fail_format (param->error,
            "%s: param.%s holds %g, which is not supported; expected 0", param->path, names[n],
            numbers[i]);
  }
  return TRUE;
}

static gboolean
describe (MustReader *self, GError **error)
{
  const gchar *path = self->mat->path;
  g_autoptr (matvar_t) fields = gst_img_mat_read (self->mat, "param", error);
  const Param param = { path, fields, error };

  if (!fields)
    return FALSE;
  if (self->frames.columns > IMG_MAX_ELEMENTS)
    return gst_img_fail_format (error, "%s: RF has %zu columns; expected at most %d elements", path,
        self->frames.columns, IMG_MAX_ELEMENTS);

  g_autoptr (ImgAcquisition) acquisition = gst_img_acquisition_new (self->frames.columns, 1);
  if (!read_signal (&param, acquisition) || !read_probe (&param, acquisition) ||
      !read_delays (&param, acquisition) || !check_unsupported (&param))
    return FALSE;
  self->parent.info =
      gst_img_acquisition_to_info (acquisition, self->frames.type, self->frames.rows);
  self->parent.steps = self->frames.pages;
  return TRUE;
}

static gboolean
read_frame (GstImgReader *reader, guint64 step, gpointer data, GError **error)
{
  return gst_img_mat_pages_read (&((MustReader *) reader)->frames, step, data, error);
}

static void
close_reader (GstImgReader *reader)
{
  MustReader *self = (MustReader *) reader;

  gst_img_mat_pages_clear (&self->frames);
  gst_img_mat_free (self->mat);
}

static gboolean
probe (GstImgMat *mat)
{
  return gst_img_mat_has (mat, "RF") && gst_img_mat_has (mat, "param");
}

static GstImgReader *
open_reader (GstImgMat *mat, GError **error)
{
  MustReader *self = g_new0 (MustReader, 1);
  g_autoptr (GstImgReader) reader = &self->parent;

  self->mat = mat;
  reader->read = read_frame;
  reader->close = close_reader;
  if (!gst_img_mat_pages_open (&self->frames, mat, "RF", error) || !describe (self, error))
    return NULL;
  return g_steal_pointer (&reader);
}

const GstImgMatLayout gst_img_mat_layout_must = { "MUST's variables RF and param", probe,
  open_reader };
