/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Keeps the memory for drawing, and runs its steps on either back end. */

#include "kernels/holography/wrp/raster.h"

#include "kernels/holography/wrp/raster_steps.h"

struct ImgRasteriser {
  ImgRaster raster;
  size_t capacity; /* in shapes */
  void *memory; /* for the shapes, the masks and the next two */
  uint32_t *keys;
  void *sorting;
  const ImgWrpPose *in_place; /* its centre and scale leave points where they are */
};

ImgRasteriser *
img_rasteriser_create (ImgExec *exec, const ImgOptics *optics)
{
  const ImgWrpPose in_place = { .scale = { 1, 1, 1 } };
  ImgRasteriser *self = img_alloc_host (exec, 1, sizeof *self, "the rasteriser");
  if (!self)
    return NULL;

  for (int axis = IMG_X; axis <= IMG_Y; axis++)
    self->raster.tiles[axis] = (int) img_div_up (optics->size[axis], IMG_RASTER_TILE);
  self->raster.points = img_alloc (exec, (size_t) optics->size[IMG_X] * optics->size[IMG_Y],
      IMG_RASTER_FIELDS * sizeof (float), "the points of the surfaces");
  self->in_place = img_alloc_copy (exec, &in_place, 1, sizeof in_place, "the points' pose");
  return self->raster.points && self->in_place ? self : NULL;
}

static size_t
count_words (size_t shapes)
{
  return img_round_up (img_div_up (shapes, IMG_RASTER_WORD), IMG_RASTER_RUN);
}

static size_t
mask_bytes (const ImgRaster *raster, size_t shapes)
{
  return count_words (shapes) * sizeof (uint32_t) * (raster->tiles[IMG_X] + raster->tiles[IMG_Y]);
}

/* Returns the bytes that are needed. */
static size_t
share_out (ImgExec *exec, ImgRasteriser *self, bool sorts)
{
  ImgScratch parts = { self->memory, 0 };

  self->raster.shapes = img_scratch_take (&parts, self->capacity * sizeof (ImgRasterShape));
  self->raster.masks = img_scratch_take (&parts, mask_bytes (&self->raster, self->capacity));
  if (sorts) {
    self->keys = img_scratch_take (&parts, self->capacity * sizeof *self->keys);
    self->sorting =
        img_scratch_take (&parts, IMG_TABLE (img_wrp_sort, exec)->scratch_bytes (self->capacity));
  }
  return parts.used;
}

/* Grows with room to spare, so that a stream whose counts vary soon stops allocating. */
static bool
reserve (ImgExec *exec, ImgRasteriser *self, size_t count, bool sorts)
{
  if (self->memory && count <= self->capacity)
    return true;

  img_free (exec, self->memory);
  self->memory = NULL;
  self->capacity = count + count / 4;
  self->memory = img_alloc (exec, share_out (exec, self, sorts), 1, "the surfaces");
  share_out (exec, self, sorts);
  return self->memory != NULL;
}

static bool
order_splats (ImgExec *exec, ImgRasteriser *self, const ImgWrpCloud *cloud)
{
  ImgRaster *raster = &self->raster;
  if (!IMG_TABLE (img_raster, exec)->find_keys (exec, cloud, raster, self->keys))
    return false;

  raster->order = IMG_TABLE (img_wrp_sort, exec)
                      ->order (exec, self->keys, raster->count, self->sorting, self->capacity);
  return raster->order != NULL;
}

static ImgWrpCloud
cloud_of_pixels (const ImgRaster *raster, const ImgWrpCloud *drawn)
{
  const int *size = drawn->params.optics.size;
  ImgWrpCloud cloud = { .params = drawn->params,
    .view = drawn->view,
    .rotation = { { 1, 0, 0 }, { 0, 1, 0 }, { 0, 0, 1 } },
    .points = raster->points,
    .count = (uint32_t) size[IMG_X] * size[IMG_Y],
    .splits = { 1, 1 } };

  /* The scene has been placed, and its strays are gone. */
  cloud.params.scene = IMG_WRP_POINTS;
  cloud.params.fields = IMG_RASTER_FIELDS;
  cloud.params.fit = true;
  cloud.params.drops_strays = false;
  for (int color = 0; color < IMG_WRP_MAX_COLORS; color++)
    cloud.params.primaries[color] = color;
  return cloud;
}

bool
img_rasterise (ImgExec *exec, ImgRasteriser *self, ImgWrpCloud *cloud, ImgWrpPose *pose)
{
  const bool has_splats = cloud->params.scene == IMG_WRP_SPLATS;
  ImgRaster *raster = &self->raster;

  raster->pose = pose;
  raster->count = has_splats ? cloud->count : cloud->count / 3;
  raster->words = (uint32_t) count_words (raster->count);
  if (!reserve (exec, self, raster->count, has_splats) ||
      (has_splats && !order_splats (exec, self, cloud)) ||
      !img_zero (exec, raster->masks, mask_bytes (raster, raster->count)) ||
      !IMG_TABLE (img_raster, exec)->draw (exec, cloud, raster))
    return false;

  *cloud = cloud_of_pixels (raster, cloud);
  return img_copy (exec, pose, self->in_place, offsetof (ImgWrpPose, fence));
}
