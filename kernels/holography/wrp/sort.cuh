/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A stable radix sort on the GPU. It is CUB's, which is slow to compile, so only sort.cu has it. */
#pragma once

#include "kernels/num/launch.cuh"

/* The first of each two arrays holds the data, and the second is spare. A sort may swap them. */
struct ImgSortPairs {
  uint32_t *keys[2], *values[2];
  void *scratch;
  size_t scratch_bytes;
};

size_t img_sort_scratch_bytes (size_t capacity);
/* By the keys' lowest `bits`. */
bool img_sort_pairs (
    ImgExec *exec, ImgSortPairs *pairs, uint32_t count, int bits, const char *what);
