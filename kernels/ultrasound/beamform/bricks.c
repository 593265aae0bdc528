/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Sizes bricks and their windows. */
#include "kernels/ultrasound/beamform/bricks.h"

/* A warp takes up to two channels at once, and has a bit for each of a chunk's. */
#define LEAST_SHARE 2
#define MOST_CHUNK 32
/* A longer window takes more time to copy than it saves. Half precision saves the most. */
#define MOST_PIECES_PER_MEMBER 20
#define MOST_HALF_PIECES 100
/* In samples. An echo's position in its window must stay under IMG_FRACTION_BIAS. */
#define MOST_REACH 60
/* In samples: more than the rounding of any path within a brick. */
#define MARGIN 0.0625

static ImgVector
span_of (const ImgScene *scene)
{
  double spans[3];

  for (int axis = 0; axis < 3; axis++) {
    const ImgGridAxis *grid = &scene->grid[axis];
    size_t edge = img_min_size ((size_t) 1 << scene->tile_bits[axis], grid->size);
    spans[axis] = (double) (edge - 1) * fabs (grid->spacing);
  }
  return img_vector (spans[0], spans[1], spans[2]);
}

/* The most by which a wave's times differ within a brick. */
static double
spread_of (const ImgWave *wave, ImgVector span)
{
  ImgVector way = wave->direction;

  if (wave->kind == IMG_WAVE_PASSIVE)
    return 0;
  if (wave->kind == IMG_WAVE_PLANE)
    return img_vector_dot (img_vector (fabs (way.x), fabs (way.y), fabs (way.z)), span);
  return img_vector_length (span) * (wave->kind == IMG_WAVE_FOCUSED ? wave->secant : 1);
}

static ImgScene
with_bricks (ImgScene scene, int part_bits)
{
  for (int bit = part_bits; bit < IMG_BRICK_BITS; bit++)
    img_beamform_grow_tiles (&scene);
  return scene;
}

/* The chunk is 0 if the bricks are too large. */
static ImgBricks
size_bricks (const ImgBeamformPlan *plan, ImgEntryForm form, int arch, int part_bits)
{
  const ImgScene scene = with_bricks (plan->scene, part_bits);
  const ImgVector span = span_of (&scene);
  const double reach = img_vector_length (span) / 2 + MARGIN;
  const int members = plan->group * plan->group_frames, room = IMG_BRICK_ROOM (arch, members);
  ImgBricks bricks = { .reach = (float) reach };
  double spread = 0;

  if (reach > MOST_REACH)
    return bricks;
  for (int t = 0; t < plan->transmits; t++)
    spread = fmax (spread, spread_of (&plan->host_waves[t], span));
  /* The origin and the lead are each rounded down to a piece. */
  bricks.pieces = (int) ((spread + 2 * reach + MARGIN) / (form == IMG_ENTRY_HALF ? 2 : 1)) + 3;
  bricks.piece_share = (uint32_t) img_div_up (1 << 20, bricks.pieces);
  for (int chunk = LEAST_SHARE << part_bits; chunk <= MOST_CHUNK; chunk *= 2)
    if (2 * chunk * bricks.pieces <= room)
      bricks.chunk = chunk;
  bricks.bytes =
      (size_t) IMG_BRICK_PIECE * ((members - 1) * room + 2 * bricks.chunk * bricks.pieces);
  memcpy (bricks.tile_bits, plan->scene.tile_bits, sizeof bricks.tile_bits);
  return bricks;
}

bool
img_bricks_suit (const ImgBeamformPlan *plan, ImgEntryForm form, int arch)
{
  const ImgBricks bricks = size_bricks (plan, form, arch, 0);
  const int most = form == IMG_ENTRY_HALF
      ? MOST_HALF_PIECES
      : MOST_PIECES_PER_MEMBER * plan->group * plan->group_frames;

  return img_scene_is_plain (&plan->scene) && plan->scene.traces.pairs == 1 && bricks.chunk > 0 &&
      bricks.pieces <= most;
}

void
img_bricks_plan (ImgBeamformPlan *plan, int arch)
{
  while (size_bricks (plan, plan->scene.traces.form, arch, plan->part_bits).chunk == 0)
    plan->part_bits--;
  plan->bricks = size_bricks (plan, plan->scene.traces.form, arch, plan->part_bits);
  plan->scene = with_bricks (plan->scene, plan->part_bits);
}
