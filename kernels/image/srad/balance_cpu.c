/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Restores the local mean after non-local means, on the CPU. */

#include "kernels/image/srad/balance.h"

bool
img_nlm_balance_cpu (ImgExec *exec, const ImgSradGroup *group, const ImgSradPass *pass)
{
  const ImgSradGrid *grid = &group->grid;
  const size_t nodes = img_nlm_nodes_in_entry (grid), across = img_nlm_count_nodes (grid->width);

  for (int entry = 0; entry < group->entries && !img_cancelled (exec); entry++) {
#pragma omp parallel for
    for (size_t node = 0; node < nodes; node++) {
      const int x = (int) (node % across) * IMG_NLM_NODE_SPACING;
      ImgNlmTotals totals = { 0, 0 };

      for (int dx = 1 - IMG_NLM_NODE_SPACING; dx < IMG_NLM_NODE_SPACING; dx++) {
        ImgNlmTotals column = img_nlm_sum_column (group, pass, entry, node / across, x + dx);

        totals.lost += img_nlm_tent (dx) * column.lost;
        totals.kept += img_nlm_tent (dx) * column.kept;
      }
      group->shortfalls[entry * nodes + node] = img_nlm_shortfall (totals);
    }
#pragma omp parallel for collapse(2)
    for (int z = 0; z < grid->depth; z++)
      for (int y = 0; y < grid->height; y++) {
        float *row = img_srad_row (pass->to, grid, entry, z, y);

        for (int x = 0; x < grid->width; x++)
          row[x] = img_nlm_balanced (group, entry, z, y, x, row[x]);
      }
  }
  return true;
}
