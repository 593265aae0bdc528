/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The kernels for the coherence factor and for delay, multiply and sum, tile by tile. Their groups
 * have odd sizes only, which keeps their number down. */
#include "kernels/ultrasound/beamform/sumtile.cuh"

namespace img_sum
{

template <ImgMethod Method>
static Kernel
choose (const ImgScene &scene, int members)
{
  static constexpr Kernel kernels[][3] = {
    { TILE_KERNEL<1, 1, false, Method>, TILE_KERNEL<3, 1, false, Method>,
        TILE_KERNEL<5, 1, false, Method> },
    { TILE_KERNEL<1, 2, false, Method>, TILE_KERNEL<3, 2, false, Method> },
  };
  return kernels[scene.traces.pairs - 1][members / 2];
}

Kernel
coherence_tile_kernel (const ImgScene &scene, int members)
{
  return scene.method == IMG_METHOD_CF ? choose<IMG_METHOD_CF> (scene, members)
                                       : choose<IMG_METHOD_DMAS> (scene, members);
}

} /* namespace img_sum */
