/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Rays through flat layers, for both back ends.
 *
 * A ray keeps its slowness p along the layers. Through media of thickness h and slowness s, it
 * takes p * aside + the sum of h sqrt (s^2 - p^2). That time is stationary in p, so a few of
 * Newton's steps find it closely. */
#pragma once

#include "kernels/ultrasound/beamform/scene.h"

IMG_BEGIN_DECLS

#define IMG_RAY_STEPS 4

/* The CPU unrolls these loops, so that the one over the voxels round them can be vectorised. On the
 * GPU they would make up most of each kernel's code. */
#if defined(__CUDA_ARCH__)
#define IMG_LAYERS_LOOP _Pragma ("unroll 1")
#elif defined(__CUDACC__)
#define IMG_LAYERS_LOOP
#else
#define IMG_LAYERS_LOOP _Pragma ("GCC unroll 8")
#endif

/* How much of a medium lies between two depths. */
IMG_INLINE float
img_layers_thickness (const ImgMedium *medium, float low, float high)
{
  return img_clamp (high, medium->top, medium->bottom) -
      img_clamp (low, medium->top, medium->bottom);
}

/* How much longer sound takes between two points than it would in the deepest medium. `count` is
 * at least the scene's number of media. The unknown is the tangent of the ray's angle in the
 * fastest medium on its way. The distance aside is concave in it, so the steps never overshoot. */
IMG_INLINE float
img_layers_delay (const ImgScene *scene, int count, float from, float to, float distance)
{
  const ImgMedium *media = scene->media;
  float low = from < to ? from : to;
  float high = img_larger (img_larger (from, to), low + 1e-3F + 1e-6F * fabsf (low));
  float aside =
      img_scene_root (img_larger ((distance - (to - from)) * (distance + (to - from)), 0));
  float least = FLT_MAX, tangent = 0, time = 0;

  IMG_LAYERS_LOOP
  for (int i = 0; i < count; i++) {
    float slowness = img_layers_thickness (&media[i], low, high) > 0 ? media[i].slowness : FLT_MAX;
    least = slowness < least ? slowness : least;
  }
  IMG_LAYERS_LOOP
  for (int step = 0; step < IMG_RAY_STEPS + 1; step++) {
    float spread = 0, slope = 0, along = 0;
    IMG_LAYERS_LOOP
    for (int i = 0; i < count; i++) {
      float thickness = img_layers_thickness (&media[i], low, high);
      float square = media[i].slowness * media[i].slowness;
      float upright = square + img_larger (square - least * least, 0) * tangent * tangent;
      float inverse = img_scene_inverse_root (upright), share = thickness * inverse;
      spread += share;
      slope += share * (square * inverse * inverse);
      along += share * upright;
    }
    time = (least * tangent * aside + along) * img_scene_inverse_root (1 + tangent * tangent);
    tangent += img_scene_divide (aside - least * tangent * spread, least * slope);
  }
  return time - distance;
}

/* Turns a straight path's `beyond` into the ray's. `depth` is that of the tile's centre. */
IMG_INLINE float
img_layers_refract (const ImgScene *scene, int count, const ImgChannel *channel, float depth,
    ImgSpot spot, float beyond)
{
  float delay = img_layers_delay (
      scene, count, depth - channel->twice.z / 2, depth + spot.offset.z, channel->range + beyond);
  return img_clamp (beyond + delay, 1 - IMG_MAX_SAMPLES, IMG_MAX_SAMPLES - 1);
}

/* The time between two points. `count` is 0 if there are no layers. */
IMG_INLINE double
img_layers_time (const ImgScene *scene, int count, ImgVector ray, ImgVector end)
{
  double distance = img_vector_length (ray);

  if (count == 0)
    return distance;
  return distance +
      img_layers_delay (scene, count, (float) (end.z - ray.z), (float) end.z, (float) distance);
}

/* A beam that leaves the probe along `direction` is bent by the layers. This moves `point` to where
 * the beam would have the same shape if the first medium went on, and returns how much later the
 * bent beam is. That is exact for a plane wave, and holds near the axis of a focused one. It is
 * NaN beyond a layer that reflects the beam totally. */
IMG_INLINE double
img_layers_straighten (const ImgScene *scene, ImgVector direction, ImgVector *point)
{
  double first = scene->media[0].slowness, cosine = fmax (direction.z, 1e-3), later = 0;
  double level = first * first * (1 - cosine * cosine), upright = first * cosine;
  ImgVector shift = { 0, 0, 0 };

  for (int i = 1; i < scene->media_count && point->z > scene->media[i].top; i++) {
    const ImgMedium *medium = &scene->media[i];
    double thickness = fmin (point->z, (double) medium->bottom) - medium->top;
    double bent = sqrt ((double) medium->slowness * medium->slowness - level);
    double ratio = medium->slowness * cosine / bent, stretch = ratio * ratio * upright / bent;
    double aside = thickness * (stretch / cosine - first / bent);
    shift = img_vector_step (
        shift, 1, img_vector (aside * direction.x, aside * direction.y, thickness * (stretch - 1)));
    later += thickness * (bent - upright);
  }
  *point = img_vector_step (*point, 1, shift);
  return later - first * img_vector_dot (direction, shift);
}

IMG_END_DECLS
