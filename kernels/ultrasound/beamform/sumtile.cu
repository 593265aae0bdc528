/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The kernels for delay and sum tile by tile. */
#include "kernels/ultrasound/beamform/sumtile.cuh"

namespace img_sum
{

template <bool Plain>
static Kernel
choose (int pairs, int members)
{
  static constexpr Kernel kernels[][LARGEST_GROUP] = {
    { TILE_KERNEL<1, 1, Plain>, TILE_KERNEL<2, 1, Plain>, TILE_KERNEL<3, 1, Plain>,
        TILE_KERNEL<4, 1, Plain>, TILE_KERNEL<5, 1, Plain> },
    { TILE_KERNEL<1, 2, Plain>, TILE_KERNEL<2, 2, Plain>, TILE_KERNEL<3, 2, Plain> },
  };
  return kernels[pairs - 1][members - 1];
}

Kernel
tile_kernel (const ImgScene &scene, int members)
{
  return img_scene_is_plain (&scene) ? choose<true> (scene.traces.pairs, members)
                                     : choose<false> (scene.traces.pairs, members);
}

} /* namespace img_sum */
