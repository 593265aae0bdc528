/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The parts of a tile's geometry on the CPU that are not inlined. */
#include "kernels/ultrasound/beamform/tile_cpu.h"

#define VOXELS IMG_TILE_VOXELS

void
img_tile_start (const ImgScene *scene, uint32_t tile_number, ImgTileWork *work)
{
  *work = (ImgTileWork){ .tile = img_scene_tile (scene, tile_number) };
  for (int v = 0; v < VOXELS; v++) {
    work->voxels[v] = img_scene_voxel (scene, &work->tile, v);
    ImgSpot spot = img_scene_spot (&work->tile, &work->voxels[v]);
    work->spots.x[v] = spot.offset.x;
    work->spots.y[v] = spot.offset.y;
    work->spots.z[v] = spot.offset.z;
    work->spots.square[v] = spot.square;
  }
}

ImgArrival
img_tile_arrival_through_layers (const ImgScene *scene, const ImgWave *wave, const ImgVoxel *voxel)
{
  return img_arrival (scene, scene->media_count, wave, voxel);
}

IMG_INLINE void
refract_through (const ImgScene *scene, int media, const ImgChannel *channel,
    const ImgTileWork *work, ImgTilePaths *restrict echoes)
{
  for (int v = 0; v < VOXELS; v++) {
    float straight =
        (float) (int32_t) (echoes->positions[v] - channel->position) / IMG_POSITION_ONE;
    float beyond = img_layers_refract (scene, media, channel, (float) work->tile.centre.z,
        img_tile_spot (&work->spots, v), straight);
    ImgComplex turn = img_scene_phasor ((beyond - straight) * scene->radians_per_sample);
    echoes->positions[v] = img_scene_echo (scene, channel, beyond).position;
    img_tile_set (&echoes->phasors, v, img_mul (img_tile_get (&echoes->phasors, v), turn));
  }
}

IMG_VECTORISED static void
refract_tile (
    const ImgScene *scene, const ImgChannel *channel, const ImgTileWork *work, ImgTilePaths *echoes)
{
  if (scene->media_count == 2)
    refract_through (scene, 2, channel, work, echoes);
  else
    refract_through (scene, IMG_MAX_LAYERS + 1, channel, work, echoes);
}

void
img_tile_refract (
    const ImgScene *scene, ImgChannel channel, const ImgTileWork *work, ImgTilePaths *echoes)
{
  refract_tile (scene, &channel, work, echoes);
}
