/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "gst/arrayio/mrd/geometry.h"

#include <math.h>
#include <string.h>

/* Scanners round what they store: a unit vector's components, and a position in metres. */
#define DIRECTION_TOLERANCE 1e-3
#define POSITION_TOLERANCE 2e-5

typedef struct {
  gdouble unit[3][3];
} Frame;

static gdouble
dot (const gdouble *a, const gdouble *b)
{
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

/* FALSE unless the vectors are orthonormal. A missing normal is x cross y. */
static gboolean
frame_of (const GstImgMrdPose *pose, Frame *frame)
{
  gdouble (*unit)[3] = frame->unit;

  for (guint i = 0; i < 9; i++)
    unit[i / 3][i % 3] = pose->directions[i / 3][i % 3];
  if (dot (unit[2], unit[2]) == 0)
    for (guint i = 0; i < 3; i++)
      unit[2][i] =
          unit[0][(i + 1) % 3] * unit[1][(i + 2) % 3] - unit[0][(i + 2) % 3] * unit[1][(i + 1) % 3];
  for (guint i = 0; i < 9; i++)
    if (!(fabs (dot (unit[i / 3], unit[i % 3]) - (i / 3 == i % 3)) < 4 * DIRECTION_TOLERANCE))
      return FALSE;
  return TRUE;
}

static gboolean
shared_frame (const GstImgMrdSlice *slices, guint count, Frame *frame)
{
  Frame other;

  if (!frame_of (&slices[0].pose, frame))
    return FALSE;
  for (guint slice = 1; slice < count; slice++) {
    if (!frame_of (&slices[slice].pose, &other))
      return FALSE;
    for (guint i = 0; i < 9; i++)
      if (fabs (other.unit[i / 3][i % 3] - frame->unit[i / 3][i % 3]) > DIRECTION_TOLERANCE)
        return FALSE;
  }
  return TRUE;
}

/* In metres. */
static gdouble
along (const GstImgMrdSlice *slice, const gdouble *unit)
{
  const gfloat *position = slice->pose.position;

  return 1e-3 * dot ((gdouble[]){ position[0], position[1], position[2] }, unit);
}

/* The constant distance from each slice to the next along `unit`, or NaN. */
static gdouble
pitch_of (const GstImgMrdSlice *slices, guint count, const gdouble *unit)
{
  const gdouble first = along (slices, unit);
  const gdouble pitch = (along (slices + count - 1, unit) - first) / MAX (count - 1, 1);

  for (guint i = 0; i < count; i++)
    if (!(fabs (along (slices + i, unit) - first - i * pitch) <=
            POSITION_TOLERANCE + 1e-2 * fabs (pitch)))
      return NAN;
  return fabs (pitch) * (count - 1) < POSITION_TOLERANCE ? 0 : pitch;
}

static gint
compare_heights (gconstpointer a, gconstpointer b, gpointer unit)
{
  const gdouble difference = along (a, unit) - along (b, unit);

  return (difference > 0) - (difference < 0);
}

void
gst_img_mrd_slices_sort (GstImgMrdSlice *slices, guint count)
{
  Frame frame;

  if (!shared_frame (slices, count, &frame) || !isnan (pitch_of (slices, count, frame.unit[2])))
    return;
  g_autofree GstImgMrdSlice *sorted = g_memdup2 (slices, count * sizeof *slices);
  qsort_r (sorted, count, sizeof *sorted, compare_heights, frame.unit[2]);
  if (pitch_of (sorted, count, frame.unit[2]) > 0)
    memcpy (slices, sorted, count * sizeof *slices);
}

void
gst_img_mrd_slices_describe (
    const GstImgMrdSlice *slices, guint count, const GstImgMrdGrid *grid, GstImgInfo *info)
{
  const gboolean is_volume = grid->size[2] > 1;
  const gchar *const origins[] = { "x-origin", "y-origin",
    is_volume ? "z-origin" : "slice-origin" };
  Frame frame;
  const gboolean oriented = shared_frame (slices, count, &frame);
  gdouble middle[3] = { NAN, NAN, NAN };

  for (guint axis = 0; oriented && axis < 3; axis++)
    if (pitch_of (slices, count, frame.unit[axis]) == 0)
      middle[axis] = along (slices, frame.unit[axis]);
  gst_img_mrd_grid_describe (grid, middle, info);
  for (guint axis = 0; axis < 3; axis++)
    if (isnan (middle[axis]))
      gst_structure_remove_field (info->fields, origins[axis]);

  if (!is_volume && count > 1) {
    const gdouble pitch = oriented ? pitch_of (slices, count, frame.unit[2]) : NAN;

    for (guint i = 0; pitch < 0 && i < 3; i++)
      frame.unit[2][i] = 0 - frame.unit[2][i];
    gst_structure_remove_fields (info->fields, "slice-origin", "slice-spacing", NULL);
    if (fabs (pitch) > 0)
      gst_img_info_set_geometry (info, "slice", along (slices, frame.unit[2]), fabs (pitch));
  }
  if (oriented)
    gst_img_info_set_doubles (info, "direction", (const gdouble *) frame.unit, 9);
}
