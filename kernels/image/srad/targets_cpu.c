/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Makes gaps of point targets, on the CPU. */

#include "kernels/image/srad/targets.h"

/* Leaves in `to` whether each sample of a row needs the full test. */
IMG_VECTORISED static void
find_candidates (const float *restrict row, ptrdiff_t pitch, int width, bool has_whole_ring,
    float gain, float ratio, float *restrict to)
{
  for (int x = 0; x < width; x++)
    to[x] = 1;
  if (has_whole_ring)
#pragma omp simd
    for (ptrdiff_t x = IMG_SRAD_RING_OUTER; x < width - IMG_SRAD_RING_OUTER; x++)
      to[x] = img_srad_may_be_target (row + x, pitch, gain, ratio) ? 1 : 0;
}

static bool
hold_in_row (const ImgSradGroup *group, const ImgSradPass *pass, const ImgSradRing *ring, int entry,
    int z, int y)
{
  const ImgSradGrid *grid = &group->grid;
  const ImgSradMeasures *measures = &group->measures[entry];
  const float *row = img_srad_row (img_srad_source (pass->from, measures), grid, entry, z, y);
  const ptrdiff_t pitch = (ptrdiff_t) pass->from.pitch;
  const float gain = measures->gain, ratio = img_srad_target_ratio (group->coding, measures->level);
  float *to = img_srad_row (pass->to, grid, entry, z, y);
  bool found = false;

  find_candidates (
      row, pitch, grid->width, img_srad_has_whole_ring (y, grid->height), gain, ratio, to);
  for (int x = 0; x < grid->width; x++) {
    const float value = img_srad_scale (row[x], gain);
    bool target = false;

    if (to[x] != 0 && value > 0 &&
        img_srad_may_be_target_anywhere (row + x, pitch, grid, y, x, gain, ratio)) {
      ImgSradClutter clutter = { 0 };

      for (int i = 0; i < ring->count; i++)
        img_srad_add_clutter (&clutter, ring->offsets[i], row + x, pitch, grid, z, y, x, gain);
      target = img_srad_stands_out (value, clutter, ratio);
    }
    to[x] = target ? NAN : value;
    found |= target;
  }
  return found;
}

bool
img_srad_hold_targets_cpu (ImgExec *exec, const ImgSradGroup *group, const ImgSradPass *pass)
{
  const ImgSradRing ring = img_srad_ring (&group->grid);

  for (int entry = 0; entry < group->entries && !img_cancelled (exec); entry++) {
    bool found = false;

#pragma omp parallel for collapse(2) schedule(static, 16) reduction(|| : found)
    for (int z = 0; z < group->grid.depth; z++)
      for (int y = 0; y < group->grid.height; y++)
        if (hold_in_row (group, pass, &ring, entry, z, y))
          found = true;
    group->measures[entry].gaps |= found;
    group->measures[entry].restores |= found;
  }
  return true;
}
