/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A series of SRAD's iterations on the GPU. Images of square pixels that fit in the chip's
 * registers stay there throughout, and their tiles meet only between passes. Others stream through
 * memory. */

#include "kernels/image/srad/luma.cuh"
#include "kernels/image/srad/rims.cuh"

namespace
{

template <bool GAPS>
__device__ __forceinline__ void
run_series (Band &band, Ledges &ledges, const ImgSradSeries &series, float level, const Rims &rims)
{
  const int left = band.x - threadIdx.x % WARP * COUNT, right = min (band.grid.width, left + WIDTH);
  unsigned exchange = rims.exchanges_so_far (), places[ROWS][QUADS];
  float weights[COUNT + 1];

  rims.find_places (band, places);
#pragma unroll
  for (int i = 0; i <= COUNT; i++)
    weights[i] = band.x + i > left && band.x + i < right ? band.grid.weight[IMG_SRAD_X] : 0;
  for (int done = 0;;) {
    bool fences = threadIdx.x == 0;

    band.show_edges (ledges);
#pragma unroll 1
    for (int end = min (done + IMG_SRAD_FUSED, series.iterations); done < end; done++) {
      band.iterate<GAPS> (ledges,
          img_srad_make_rule (series.factor[done] * level, series.pass.step), weights, fences);
      fences = false;
    }
    if (done == series.iterations)
      break;
    rims.trade (band, places, exchange++);
  }
  if (threadIdx.x == 0)
    rims.exchanges_so_far () = exchange;
}

template <bool LUMA>
__global__ void
__launch_bounds__ (MOST_WARPS *WARP, 1)
    diffuse_on_chip (const ImgSradGroup group, const __grid_constant__ ImgSradSeries series,
        const __grid_constant__ Luma luma, Tally *tallies, const Rims rims)
{
  __shared__ Ledges ledges;
  const ImgSradPass &pass = series.pass;
  Band band (group.grid);
  ImgSradMeasures measures;

  if constexpr (LUMA)
    measures = decode_luma (band, ledges, group, series, luma, tallies);
  else {
    measures = group.measures[blockIdx.y];
    band.load (img_srad_source (pass.from, &measures).data);
    if (!pass.from.scaled)
      band.scale (measures.gain);
  }

  /* The shuffles tell the compiler that the whole warp agrees, which spares the lanes' registers.
   */
  const float level = __shfl_sync (ALL_LANES, measures.level, 0);
  const bool gaps = __shfl_sync (ALL_LANES, measures.gaps, 0);
  if (gaps)
    run_series<true> (band, ledges, series, level, rims);
  else
    run_series<false> (band, ledges, series, level, rims);

  if (!pass.to.scaled)
    band.multiply (measures.inverse_gain);
  if constexpr (LUMA) {
    band.forget ();
    if (gaps)
      encode_luma<true> (band, luma.video.plane[0]);
    else
      encode_luma<false> (band, luma.video.plane[0]);
  } else {
    if (pass.input && blockIdx.x == 0 && threadIdx.x == 0)
      tallies[blockIdx.y].range = {};
    if (pass.input && measures.restores)
      band.restore_gaps (pass.input, group.coding);
    band.store (pass.to.data, ledges);
  }
}

size_t
tiles_in_image (const ImgSradGrid &grid, int warps)
{
  return size_t (count_tiles (grid.width, WIDTH)) * count_tiles (grid.height, warps * ROWS);
}

/* The fewest that hold the images, in equal numbers for the four schedulers, or 0 if none do. */
int
count_warps (const ImgExec *exec, const ImgSradGroup *group)
{
  const ImgSradGrid &grid = group->grid;

  if (grid.depth > 1 || !has_square_quads (grid))
    return 0;
  for (int warps = 4; warps <= MOST_WARPS && warps * ROWS <= grid.height; warps += 4)
    if (tiles_in_image (grid, warps) * group->entries <= size_t (exec->multiprocessors))
      return warps;
  return 0;
}

/* Video gains in any case, as it needs no other launch. Samples must be spared a trip through
 * memory, and fill their tiles well. On an H200, a pass takes as long as three rows of a march for
 * each warp. */
bool
suits_chip (const ImgExec *exec, const ImgSradGroup *group, const ImgSradSeries *series)
{
  const int warps = workspace_of (group).tile_warps;
  const ImgSradVideo *video = series->video;

  if (warps == 0 || series->pass.coefficient != IMG_SRAD_RATIONAL)
    return false;
  if (video)
    return video->layout.bytes * video->layout.planes == 1 && is_aligned_to (video->plane[0], QUAD);
  return series->passes > 1 && img_srad_time_of_pass_cuda (exec, group) > 3 * warps;
}

/* Sets `ran` if the images could stay on the chip. */
bool
try_on_chip (ImgExec *exec, const ImgSradGroup *group, const ImgSradSeries *series, bool *ran)
{
  Workspace &workspace = *static_cast<Workspace *> (group->workspace);

  *ran = suits_chip (exec, group, series);
  if (!*ran)
    return true;

  const dim3 blocks (unsigned (tiles_in_image (group->grid, workspace.tile_warps)), group->entries);
  Luma luma = series->video ? Luma{ *series->video, workspace.rounds, ++workspace.frames } : Luma{};
  Rims rims (group->grid, workspace.tile_warps * ROWS);

  rims.boxes = static_cast<Quad *> (workspace.boxes);
  rims.exchanges = workspace.exchanges;
  cudaError_t error = img_launch_cooperatively (exec,
      series->video ? diffuse_on_chip<true> : diffuse_on_chip<false>, blocks,
      workspace.tile_warps * WARP, 0, *group, *series, luma, workspace.tallies, rims);
  if (error != cudaErrorCooperativeLaunchTooLarge)
    return img_cuda_check (exec, error, "SRAD's iterations");

  /* This process has the use of only some multiprocessors, as under MPS. */
  (void) cudaGetLastError ();
  workspace.tile_warps = 0;
  *ran = false;
  return true;
}

bool
diffuse_in_passes (ImgExec *exec, const ImgSradGroup *group, const ImgSradSeries *series)
{
  for (int i = 0; i < series->passes; i++) {
    const ImgSradPass pass = img_srad_series_pass (series, i);

    if (!img_srad_diffuse_cuda (exec, group, &pass))
      return false;
  }
  return true;
}

bool
diffuse_video_in_steps (ImgExec *exec, const ImgSradGroup *group, const ImgSradSeries *series)
{
  const ImgSradBox *region = is_empty (series->region) ? nullptr : &series->region;
  ImgSradSeries samples = *series;

  samples.video = nullptr;
  return img_srad_decode_video_cuda (exec, group, series->video, series->pass.from,
             img_srad_series_pass (series, 0).to, region) &&
      img_srad_diffuse_series_cuda (exec, group, &samples) &&
      img_srad_encode_video_cuda (exec, group, series->pass.to, series->video);
}

template <typename Item>
Item *
allocate_filled (ImgExec *exec, size_t count, uint8_t byte)
{
  const char *what = "SRAD's tiles";
  Item *items = img_alloc_as<Item> (exec, count, what);

  return items &&
          img_cuda_check (
              exec, cudaMemsetAsync (items, byte, count * sizeof (Item), img_stream (exec)), what)
      ? items
      : nullptr;
}

} // namespace

bool
img_srad_prepare_tiles_cuda (ImgExec *exec, const ImgSradGroup *group, Workspace *workspace)
{
  workspace->tile_warps = workspace->cooperates ? count_warps (exec, group) : 0;
  if (workspace->tile_warps == 0)
    return true;

  const Rims rims (group->grid, workspace->tile_warps * ROWS);
  workspace->boxes = allocate_filled<Quad> (
      exec, size_t (group->entries) * rims.BOXES * rims.in_box, uint8_t (rims.VACANT));
  workspace->exchanges = allocate_filled<unsigned> (exec, exec->multiprocessors, 0);
  workspace->rounds = allocate_filled<unsigned> (exec, IMG_SRAD_ROUNDS * IMG_SRAD_BINS, 0);
  return workspace->boxes && workspace->exchanges && workspace->rounds;
}

bool
img_srad_diffuse_series_cuda (ImgExec *exec, const ImgSradGroup *group, const ImgSradSeries *series)
{
  bool ran;

  return try_on_chip (exec, group, series, &ran) &&
      (ran || (series->video ? diffuse_video_in_steps : diffuse_in_passes) (exec, group, series));
}
