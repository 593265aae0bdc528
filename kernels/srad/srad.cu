/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* SRAD's steps on the GPU, and their workspace. */

#include "kernels/srad/convert.h"
#include "kernels/srad/dpad.h"
#include "kernels/srad/sweep.cuh"
#include "kernels/srad/video.h"

namespace
{

void *
prepare (ImgExec *exec, const ImgSradGroup *group)
{
  const char *what = "speckle statistics";
  auto *workspace = static_cast<Workspace *> (img_alloc_host (exec, 1, sizeof (Workspace), what));
  if (!workspace)
    return nullptr;

  /* Sums take a sixty-fourth of a frame, where that is more than a sweep needs. */
  size_t samples =
      size_t (group->entries) * group->grid.depth * group->grid.height * group->grid.width;
  workspace->most_sums = std::max ({ most_blocks (exec), size_t (group->entries), samples / 512 });
  workspace->sums =
      static_cast<Sums *> (img_alloc (exec, workspace->most_sums, sizeof (Sums), what));
  workspace->tallies =
      static_cast<Tally *> (img_alloc (exec, group->entries, sizeof (Tally), what));
  bool ready = workspace->sums && workspace->tallies &&
      img_zero (exec, workspace->tallies, group->entries * sizeof (Tally));
  return ready ? workspace : nullptr;
}

ImgSradPlan *
create (ImgExec *exec, const ImgSradParams *params)
{
  static const ImgSradSteps steps = { prepare, img_srad_decode_cuda, img_srad_measure_median_cuda,
    img_srad_measure_variance_cuda, img_srad_diffuse_cuda, img_dpad_measure_cuda,
    img_dpad_diffuse_cuda, img_srad_decode_video_cuda, img_srad_encode_video_cuda,
    img_srad_track_cuda, img_srad_fused_in_volumes_cuda, img_srad_fused_in_series_cuda };

  return img_srad_create (exec, params, &steps);
}

} // namespace

const ImgSradTable img_srad_cuda = { create, img_srad_run };
