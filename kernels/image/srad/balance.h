/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Gives the result of non-local means the local mean of its input.
 *
 * A rare bright patch takes in more of its common neighbours than they take of it, so a textured
 * radar scene would lose 0.2 dB. The correction is a smooth gain. Each node of a coarse grid has a
 * tent t, and the tents add up to 1 everywhere. With the input J and the result R, a node's
 * shortfall is s = sum t (J - R) / sum t R, and R is multiplied by 1 + sum t s over the nodes. That
 * restores the sum of J. */
#pragma once

#include "kernels/image/srad/nlm.h"

#define IMG_NLM_NODE_SPACING 32

IMG_BEGIN_DECLS

/* Each corrects pass->to, which is not scaled. */
bool img_nlm_balance_cpu (ImgExec *exec, const ImgSradGroup *group, const ImgSradPass *pass);
bool img_nlm_balance_cuda (ImgExec *exec, const ImgSradGroup *group, const ImgSradPass *pass);

IMG_END_DECLS

/* Along an axis. The first lies on the first sample, and the last beyond the last. */
IMG_INLINE int
img_nlm_count_nodes (int size)
{
  return (size - 1) / IMG_NLM_NODE_SPACING + 2;
}

IMG_INLINE size_t
img_nlm_nodes_in_entry (const ImgSradGrid *grid)
{
  return (size_t) grid->depth * img_nlm_count_nodes (grid->height) *
      img_nlm_count_nodes (grid->width);
}

/* At so many samples from a node along one axis. */
IMG_INLINE float
img_nlm_tent (int offset)
{
  return 1 - fabsf ((float) offset) / IMG_NLM_NODE_SPACING;
}

typedef struct {
  float lost, kept; /* sum t (J - R) and sum t R, scaled */
} ImgNlmTotals;

/* The totals of column x under a row of nodes, with the tents' weights along y alone. The rows of
 * all slices are counted together. */
IMG_INLINE ImgNlmTotals
img_nlm_sum_column (
    const ImgSradGroup *group, const ImgSradPass *pass, int entry, size_t row, int x)
{
  const ImgSradGrid *grid = &group->grid;
  const size_t down = img_nlm_count_nodes (grid->height);
  const int z = (int) (row / down), y = (int) (row % down) * IMG_NLM_NODE_SPACING;
  const ImgNlmSource input = img_nlm_source (group, pass->from, entry);
  const ImgNlmSource result = { img_srad_row (pass->to, grid, entry, 0, 0), pass->to.pitch,
    group->measures[entry].gain };
  ImgNlmTotals totals = { 0, 0 };

  if (x < 0 || x >= grid->width)
    return totals;

  const int first = img_max_int (y + 1 - IMG_NLM_NODE_SPACING, 0);
  const int rows = img_min_int (y + IMG_NLM_NODE_SPACING, grid->height) - first;
  const float *inputs = input.data + ((size_t) z * grid->height + first) * input.pitch + x;
  const float *results = result.data + ((size_t) z * grid->height + first) * result.pitch + x;
#ifdef __CUDA_ARCH__
#pragma unroll 21
#endif
  for (int i = 0; i < rows; i++, inputs += input.pitch, results += result.pitch) {
    float before = *inputs * input.gain, after = *results * result.gain;
    float tent = img_nlm_tent (first + i - y);

    totals.lost += isnan (after) ? 0 : tent * (before - after);
    totals.kept += isnan (after) ? 0 : tent * after;
  }
  return totals;
}

/* The bounds matter only where samples of both signs all but cancel. */
IMG_INLINE float
img_nlm_shortfall (ImgNlmTotals totals)
{
  return totals.kept > 0 ? img_clamp (totals.lost / totals.kept, -0.5f, 0.5f) : 0;
}

IMG_INLINE float
img_nlm_balanced (const ImgSradGroup *group, int entry, int z, int y, int x, float value)
{
  const ImgSradGrid *grid = &group->grid;
  const size_t across = img_nlm_count_nodes (grid->width);
  const float *above = group->shortfalls + entry * img_nlm_nodes_in_entry (grid) +
      ((size_t) z * img_nlm_count_nodes (grid->height) + y / IMG_NLM_NODE_SPACING) * across +
      x / IMG_NLM_NODE_SPACING;
  const float *below = above + across;
  const float left = img_nlm_tent (x % IMG_NLM_NODE_SPACING);
  const float up = img_nlm_tent (y % IMG_NLM_NODE_SPACING);

  return value +
      value *
      (up * (left * above[0] + (1 - left) * above[1]) +
          (1 - up) * (left * below[0] + (1 - left) * below[1]));
}
