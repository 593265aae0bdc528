/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The persistence kernel on the CPU. */

#include "persistence.h"

bool
persistence_run_cpu (ImgExec *exec, Persistence filter, const float *in, float *out)
{
  for (size_t i = 0; i < filter.count; i++)
    out[i] = filter.average[i] = persistence_blend (filter.average[i], in[i], filter.weight);
  return true;
}
