/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A tile's geometry on the CPU, laid out for vectors. Single frames and batches share it. */
#pragma once

#include "kernels/ultrasound/beamform/aperture.h"
#include "kernels/ultrasound/beamform/arrival.h"
#include "kernels/ultrasound/beamform/plan.h"

IMG_BEGIN_DECLS

typedef float ImgFour __attribute__ ((vector_size (16), may_alias));
typedef float ImgEight __attribute__ ((vector_size (32), may_alias, aligned (4)));

/* A value per voxel of a tile, laid out for vectors. */
typedef struct {
  float x[IMG_TILE_VOXELS], y[IMG_TILE_VOXELS], z[IMG_TILE_VOXELS], square[IMG_TILE_VOXELS];
} ImgTileSpots;

typedef struct {
  float re[IMG_TILE_VOXELS], im[IMG_TILE_VOXELS];
} ImgTileValues;

/* Arrivals or echoes. */
typedef struct {
  uint32_t positions[IMG_TILE_VOXELS];
  ImgTileValues phasors;
} ImgTilePaths;

typedef struct {
  ImgTile tile;
  ImgVoxel voxels[IMG_TILE_VOXELS];
  ImgTileSpots spots;
  ImgTileValues totals;
} ImgTileWork;

void img_tile_start (const ImgScene *scene, uint32_t tile_number, ImgTileWork *work);

ImgArrival img_tile_arrival_through_layers (
    const ImgScene *scene, const ImgWave *wave, const ImgVoxel *voxel);

/* Makes echoes along straight paths follow the rays through the layers. */
void img_tile_refract (
    const ImgScene *scene, ImgChannel channel, const ImgTileWork *work, ImgTilePaths *echoes);

ImgBeamformPlan *img_cpu_batch_plan (ImgExec *exec, const ImgBeamformParams *params);
void img_cpu_batch_run (
    ImgExec *exec, const ImgBeamformPlan *plan, size_t frames, const void *in, ImgComplex *out);

IMG_INLINE ImgComplex
img_tile_get (const ImgTileValues *values, int v)
{
  return img_complex (values->re[v], values->im[v]);
}

IMG_INLINE void
img_tile_set (ImgTileValues *values, int v, ImgComplex value)
{
  values->re[v] = value.re;
  values->im[v] = value.im;
}

IMG_INLINE ImgSpot
img_tile_spot (const ImgTileSpots *spots, int v)
{
  ImgSpot spot = { { spots->x[v], spots->y[v], spots->z[v] }, spots->square[v] };
  return spot;
}

/* The flag, and whether there is a line or a place, are constants at each call: the loop has no
 * branches. */
IMG_INLINE void
img_tile_find_echoes (const ImgScene *scene, const ImgChannel *channel, const ImgLine *line,
    const ImgTileSpots *spots, bool weighted, const ImgPlace *place,
    ImgTilePaths *__restrict echoes)
{
  for (int v = 0; v < IMG_TILE_VOXELS; v++) {
    ImgSpot spot = img_tile_spot (spots, v);
    ImgPath path = img_scene_path (channel, line, spot);
    ImgEcho echo = img_scene_echo (scene, channel, path.beyond);
    float weight = weighted ? img_aperture_weight (scene, channel, place, spot, path) : 1;
    echoes->positions[v] = echo.position;
    img_tile_set (
        &echoes->phasors, v, img_complex (weight * echo.phasor.re, weight * echo.phasor.im));
  }
}

IMG_INLINE bool
img_tile_listen_with (const ImgScene *scene, const ImgWave *wave, int number, ImgLine *line,
    const ImgTileWork *work, ImgTilePaths *echoes)
{
  ImgChannel channel;
  ImgApertureCover cover =
      img_scene_listen (scene, &work->tile, wave->receivers, number, &channel, line);

  if (cover == IMG_COVER_NONE)
    return false;
  if (cover == IMG_COVER_FULL) {
    img_tile_find_echoes (scene, &channel, line, &work->spots, false, NULL, echoes);
  } else if (!scene->places) {
    img_tile_find_echoes (scene, &channel, line, &work->spots, true, NULL, echoes);
  } else {
    const ImgPlace place = scene->places[img_scene_receiver (wave->receivers, number)];
    img_tile_find_echoes (scene, &channel, line, &work->spots, true, &place, echoes);
  }
  if (scene->media_count > 0)
    img_tile_refract (scene, channel, work, echoes);
  return true;
}

/* Finds the echoes on a channel, and returns whether it can see the tile. */
IMG_INLINE bool
img_tile_hear (const ImgScene *scene, const ImgWave *wave, int number, const ImgTileWork *work,
    ImgTilePaths *echoes)
{
  ImgLine line;
  return scene->extents ? img_tile_listen_with (scene, wave, number, &line, work, echoes)
                        : img_tile_listen_with (scene, wave, number, NULL, work, echoes);
}

/* Returns whether any voxel hears the wave. */
IMG_INLINE bool
img_tile_find_arrivals (
    const ImgScene *scene, const ImgWave *wave, const ImgVoxel *voxels, ImgTilePaths *arrivals)
{
  bool heard = false;

  for (int v = 0; v < IMG_TILE_VOXELS; v++) {
    ImgArrival arrival = scene->media_count == 0
        ? img_arrival (scene, 0, wave, &voxels[v])
        : img_tile_arrival_through_layers (scene, wave, &voxels[v]);
    arrivals->positions[v] = arrival.position;
    img_tile_set (&arrivals->phasors, v, arrival.phasor);
    heard = heard || img_arrival_is_heard (&arrival);
  }
  return heard;
}

IMG_INLINE size_t
img_trace_pairs (const ImgScene *scene)
{
  return (size_t) scene->traces.entries * scene->traces.pairs;
}

IMG_INLINE size_t
img_transmit_pairs (const ImgScene *scene)
{
  return (size_t) scene->transmit_entries * scene->traces.pairs;
}

IMG_INLINE void
img_tile_store (const ImgVoxel *voxel, ImgComplex value, bool adds, ImgComplex *out)
{
  if (voxel->exists)
    out[voxel->index] = adds ? img_add_scaled (value, 1, out[voxel->index]) : value;
}

IMG_END_DECLS
