/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* SRAD's steps on the GPU, and their workspace. */

#include "kernels/image/srad/balance.h"
#include "kernels/image/srad/convert.h"
#include "kernels/image/srad/dpad.h"
#include "kernels/image/srad/remap.h"
#include "kernels/image/srad/sweep.cuh"
#include "kernels/image/srad/targets.h"
#include "kernels/image/srad/video.h"

namespace
{

/* All kernels are built for the same architectures, so this one tells which code the driver has
 * loaded. That may be older code than the card could run. */
__global__ void
sample_kernel ()
{
}

void *
prepare (ImgExec *exec, const ImgSradGroup *group)
{
  const char *what = "speckle statistics";
  auto *workspace = img_alloc_host_as<Workspace> (exec, what);
  if (!workspace)
    return nullptr;

  /* Sums take a sixty-fourth of a frame, where that is more than a sweep needs. */
  size_t samples =
      size_t (group->entries) * group->grid.depth * group->grid.height * group->grid.width;
  workspace->most_sums = std::max ({ most_blocks (exec), size_t (group->entries), samples / 512 });
  workspace->sums = img_alloc_as<Sums> (exec, workspace->most_sums, what);
  workspace->tallies = img_alloc_as<Tally> (exec, group->entries, what);
  workspace->kernels_await = can_start_early (reinterpret_cast<const void *> (sample_kernel));
  bool ready = workspace->sums && workspace->tallies &&
      img_zero (exec, workspace->tallies, group->entries * sizeof (Tally)) &&
      img_srad_check_cooperation_cuda (exec, &workspace->cooperates) &&
      img_srad_prepare_tiles_cuda (exec, group, workspace) &&
      (group->grid.depth == 1 || img_srad_prepare_volumes_cuda (exec, group, workspace));
  return ready ? workspace : nullptr;
}

ImgSradPlan *
create (ImgExec *exec, const ImgSradParams *params)
{
  static const ImgSradSteps steps = { prepare, img_srad_decode_cuda, img_srad_encode_cuda,
    img_srad_measure_median_cuda, img_srad_measure_variance_cuda, img_srad_diffuse_cuda,
    img_dpad_measure_cuda, img_dpad_diffuse_cuda, img_srad_decode_video_cuda,
    img_srad_encode_video_cuda, img_srad_remap_cuda, img_srad_hold_targets_cuda,
    img_nlm_measure_cuda, img_nlm_average_cuda, img_nlm_balance_cuda, img_srad_track_cuda,
    img_srad_fused_in_volumes_cuda, img_srad_fused_in_series_cuda, img_srad_diffuse_series_cuda };

  return img_srad_create (exec, params, &steps);
}

} // namespace

const ImgSradTable img_srad_cuda = { create, img_srad_run, img_srad_take_negative };
