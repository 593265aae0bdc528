/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Sizes the bricks of sumbrick.cuh, and the windows that they keep in shared memory. `arch` is what
 * the kernels were compiled for, such as 900 for Hopper. */
#pragma once

#include "kernels/ultrasound/beamform/plan.h"

IMG_BEGIN_DECLS

#define IMG_BRICK_BITS 2 /* log2 of a block's warps, and of the most tiles in a brick */
#define IMG_BRICK_PIECE 16 /* bytes that are copied at once */

/* The pieces that one member's windows may take. A multiprocessor must hold several blocks, and has
 * about half as much shared memory on a graphics card. In half precision, a position cannot count
 * more than 2048 pieces. */
#define IMG_BRICK_ROOM(arch, members) \
  (((arch) == 800 || (arch) / 100 == 9 || (arch) / 100 == 10 ? 2048 : 1024) / (members) / 8 * 8)

/* Whether bricks can take a plan's scene, and gain by it, if its entries have this form. */
bool img_bricks_suit (const ImgBeamformPlan *plan, ImgEntryForm form, int arch);

/* Sets `bricks` of such a plan, once it has its passes. Its scene's tiles become bricks, and it may
 * get fewer parts. */
void img_bricks_plan (ImgBeamformPlan *plan, int arch);

IMG_END_DECLS
