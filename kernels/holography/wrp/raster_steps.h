/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The steps of drawing, which each back end supplies. Every column and every row of tiles has a
 * mask, with a bit for each shape that reaches it. A tile draws the shapes that are in both of its
 * masks, in their order. So memory does not depend on the shapes' sizes, and results repeat. */
#pragma once

#include "kernels/holography/wrp/raster_shapes.h"

IMG_BEGIN_DECLS

#define IMG_RASTER_TILE 16 /* pixels on a side */
#define IMG_RASTER_WORD 32 /* shapes in a word of a mask */
#define IMG_RASTER_RUN 4 /* a mask is whole runs of this many words */
#define IMG_RASTER_FIELDS 6 /* of a pixel's point: x y z, and an amplitude for each colour */

/* The arrays are in the back end's memory. */
typedef struct {
  const ImgWrpPose *pose;
  uint32_t count; /* of shapes */
  const uint32_t *order; /* of splats, nearest first; NULL for triangles */
  ImgRasterShape *shapes; /* those that are in no mask are not written */
  int tiles[2];
  uint32_t words; /* in a mask */
  uint32_t *masks; /* those of the columns, and then those of the rows */
  float *points; /* y:x:field */
} ImgRaster;

typedef struct {
  bool (*find_keys) (
      ImgExec *exec, const ImgWrpCloud *cloud, const ImgRaster *raster, uint32_t *keys);
  /* The masks must be clear. */
  bool (*draw) (ImgExec *exec, const ImgWrpCloud *cloud, const ImgRaster *raster);
} ImgRasterTable;

extern const ImgRasterTable img_raster_cpu, img_raster_cuda;

IMG_INLINE uint32_t *
img_raster_mask (const ImgRaster *raster, int axis, int tile)
{
  return raster->masks + (size_t) (axis * raster->tiles[IMG_X] + tile) * raster->words;
}

/* Writes a shape, and enters it in the masks. */
IMG_INLINE void
img_raster_project (const ImgWrpCloud *cloud, const ImgRaster *raster, uint32_t slot)
{
  ImgRasterShape shape;
  if (raster->order ? !img_raster_project_splat (cloud, raster->pose, raster->order[slot], &shape)
                    : !img_raster_project_triangle (cloud, raster->pose, slot, &shape))
    return;

  raster->shapes[slot] = shape;
  for (int axis = IMG_X; axis <= IMG_Y; axis++)
    for (int tile = shape.first[axis] / IMG_RASTER_TILE; tile <= shape.last[axis] / IMG_RASTER_TILE;
         tile++) {
      uint32_t *word = img_raster_mask (raster, axis, tile) + slot / IMG_RASTER_WORD;
#ifdef __CUDA_ARCH__
      atomicOr (word, 1u << slot % IMG_RASTER_WORD);
#else
      __atomic_fetch_or (word, 1u << slot % IMG_RASTER_WORD, __ATOMIC_RELAXED);
#endif
    }
}

/* The pixel must lie within the shape's bounds. */
IMG_INLINE void
img_raster_draw (const ImgWrpCloud *cloud, const ImgRaster *raster, uint32_t slot, int x, int y,
    ImgRasterPixel *pixel)
{
  const ImgRasterShape *shape = &raster->shapes[slot];

  if (raster->order)
    img_raster_draw_splat (&shape->as.splat, x, y, pixel);
  else
    img_raster_draw_triangle (cloud, slot, &shape->as.triangle, x, y, pixel);
}

/* Writes a pixel's point: x and y in pixels from the centre, and z in metres. That of a dark pixel
 * is NaN, and so is never recorded. */
IMG_INLINE void
img_raster_emit (
    const ImgWrpCloud *cloud, const ImgRaster *raster, int x, int y, const ImgRasterPixel *pixel)
{
  const int *size = cloud->params.optics.size;
  const int column = x - size[IMG_X] / 2, row = y - size[IMG_Y] / 2;
  const bool is_lit = pixel->light[0] != 0 || pixel->light[1] != 0 || pixel->light[2] != 0;
  float *point = raster->points + ((size_t) y * size[IMG_X] + x) * IMG_RASTER_FIELDS;

  point[IMG_X] = (float) column;
  point[IMG_Y] = (float) row;
  point[IMG_Z] = NAN;
  if (is_lit)
    point[IMG_Z] = raster->pose->scale[IMG_Z] > 0 ? pixel->z / (1 - pixel->clear) : 0;
  for (int color = 0; color < IMG_WRP_MAX_COLORS; color++)
    point[3 + color] = pixel->light[color];
}

IMG_END_DECLS
