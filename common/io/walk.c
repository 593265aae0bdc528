/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* An odometer over an array's axes. */

#include "common/io/walk.h"

#include "common/core/parallel.h"

#define PIECE_SAMPLES ((gsize) 1 << 16)

GstImgPlaces
gst_img_places_in_order (const GstImgInfo *info)
{
  GstImgPlaces places = { 0 };

  for (guint i = 0; i < info->rank; i++)
    places.of[i] = info->rank - 1 - i;
  return places;
}

gsize
gst_img_places_count (const GstImgPlaces *places, const GstImgInfo *info, guint first, guint end)
{
  gsize count = 1;
  for (guint axis = 0; axis < info->rank; axis++) {
    if (places->of[axis] >= first && places->of[axis] < end)
      count *= info->axes[axis].size;
  }
  return count;
}

static gsize
stride_of (const GstImgInfo *info, guint axis, gint slowest)
{
  gsize stride = 1;
  for (guint other = 0; other < info->rank; other++) {
    if ((gint) other != slowest && (other > axis || (gint) axis == slowest))
      stride *= info->axes[other].size;
  }
  return stride;
}

/* An axis that carries on where the one before it ends merely lengthens that one. */
static void
add_axis (GstImgWalk *walk, gsize size, gsize stride)
{
  guint last = walk->rank - 1;

  if (walk->axes[last].size == 1) {
    walk->axes[last].size = size;
    walk->axes[last].stride = stride;
  } else if (walk->axes[last].size * walk->axes[last].stride == stride) {
    walk->axes[last].size *= size;
  } else {
    walk->axes[walk->rank].size = size;
    walk->axes[walk->rank++].stride = stride;
  }
}

void
gst_img_walk_init (
    GstImgWalk *walk, const GstImgInfo *info, const GstImgPlaces *places, gint slowest)
{
  *walk = (GstImgWalk){
    .sample_bytes = gst_img_type_size (info->type),
    .rank = 1,
    .axes = { { .size = 1, .stride = 1 } },
  };
  for (guint place = 0; place < GST_IMG_MAX_RANK; place++) {
    for (guint axis = 0; axis < info->rank; axis++) {
      if (places->of[axis] == place && info->axes[axis].size > 1)
        add_axis (walk, info->axes[axis].size, stride_of (info, axis, slowest));
    }
  }
}

gboolean
gst_img_walk_is_straight (const GstImgWalk *walk)
{
  return walk->rank == 1;
}

void
gst_img_walk_seek (GstImgWalk *walk, gsize index)
{
  walk->offset = 0;
  for (guint i = 0; i < walk->rank; i++) {
    walk->axes[i].index = index % walk->axes[i].size;
    walk->offset += walk->axes[i].index * walk->axes[i].stride;
    index /= walk->axes[i].size;
  }
}

/* Passes at most `count` samples along the fastest axis, and returns how many. */
static gsize
advance (GstImgWalk *walk, gsize count)
{
  gsize run = MIN (count, walk->axes[0].size - walk->axes[0].index);
  gsize carry = run;

  for (guint i = 0; i < walk->rank; i++, carry = 1) {
    walk->axes[i].index += carry;
    walk->offset += carry * walk->axes[i].stride;
    if (walk->axes[i].index < walk->axes[i].size)
      break;
    walk->axes[i].index = 0;
    walk->offset -= walk->axes[i].size * walk->axes[i].stride;
  }
  return run;
}

static inline void
copy_each (guint8 *to, gsize to_step, const guint8 *from, gsize from_step, gsize count, gsize bytes)
{
  for (gsize i = 0; i < count; i++)
    memcpy (to + i * to_step, from + i * from_step, bytes);
}

/* Steps are in bytes. With a constant size, each memcpy() becomes one move. */
static void
copy_run (guint8 *to, gsize to_step, const guint8 *from, gsize from_step, gsize count, gsize bytes)
{
  if (to_step == from_step)
    memcpy (to, from, count * bytes);
  else if (bytes == 1)
    copy_each (to, to_step, from, from_step, count, 1);
  else if (bytes == 2)
    copy_each (to, to_step, from, from_step, count, 2);
  else if (bytes == 4)
    copy_each (to, to_step, from, from_step, count, 4);
  else
    copy_each (to, to_step, from, from_step, count, 8);
}

void
gst_img_walk_scatter (GstImgWalk *walk, gpointer array, gconstpointer piece, gsize count)
{
  gsize bytes = walk->sample_bytes;

  for (gsize done = 0; done < count;) {
    guint8 *to = (guint8 *) array + walk->offset * bytes;
    gsize run = advance (walk, count - done);
    copy_run (
        to, walk->axes[0].stride * bytes, (const guint8 *) piece + done * bytes, bytes, run, bytes);
    done += run;
  }
}

void
gst_img_walk_gather (GstImgWalk *walk, gconstpointer array, gpointer piece, gsize count)
{
  gsize bytes = walk->sample_bytes;

  for (gsize done = 0; done < count;) {
    const guint8 *from = (const guint8 *) array + walk->offset * bytes;
    gsize run = advance (walk, count - done);
    copy_run (
        (guint8 *) piece + done * bytes, bytes, from, walk->axes[0].stride * bytes, run, bytes);
    done += run;
  }
}

typedef struct {
  const GstImgWalk *walk;
  gpointer array;
  const guint8 *stored;
  gsize count;
} Scattering;

static gboolean
scatter_piece (gpointer data, gsize index, guint worker, GError **error)
{
  const Scattering *all = data;
  const gsize first = index * PIECE_SAMPLES;
  GstImgWalk walk = *all->walk;

  gst_img_walk_seek (&walk, first);
  gst_img_walk_scatter (&walk, all->array, all->stored + first * walk.sample_bytes,
      MIN (PIECE_SAMPLES, all->count - first));
  return TRUE;
}

void
gst_img_walk_scatter_all (const GstImgWalk *walk, gpointer array, gconstpointer stored, gsize count)
{
  Scattering all = { walk, array, stored, count };

  gst_img_parallel (gst_img_count_pieces (count, PIECE_SAMPLES), scatter_piece, &all, NULL);
}
