/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Arithmetic that the compiler must take as it is written, in kernels that have no registers to
 * spare. */
#pragma once

#include "kernels/num/launch.cuh"

/* Hides that a value is the same in every turn of a loop. The compiler would otherwise work out all
 * that follows from it ahead of the loop, and keep each result in a register. */
IMG_DEVICE unsigned
opaque (unsigned value)
{
  asm volatile("" : "+r"(value));
  return value;
}

/* An address from which later ones follow, rather than each being worked out anew. */
template <typename Sample>
IMG_DEVICE Sample *
stepped (Sample *start, int step_bytes, int steps)
{
  asm("mad.wide.s32 %0, %1, %2, %0;" : "+l"(start) : "r"(step_bytes), "r"(steps));
  return start;
}
