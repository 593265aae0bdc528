/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* SRAD's iterations over volumes on the GPU. */

#include "kernels/srad/march.cuh"

namespace
{

/* A lane holds one column of a tile's rows, with a halo of one before and two after, as are the
 * lanes themselves. Coordinates are clamped, which makes every difference across the border 0. */
constexpr int TILE_WIDTH = WARP - 3, TILE_HEIGHT = 8, TILE_ROWS = TILE_HEIGHT + 3;

/* Takes plane z, and leaves in rows 1 .. TILE_HEIGHT plane z - 2 of the next iterate. */
__device__ __forceinline__ void
advance_tile (Trail (&trails)[TILE_ROWS], float (&plane)[TILE_ROWS], const ImgSradGrid &grid,
    ImgSradRule rule, ImgSradCoefficient coefficient)
{
  float weight_x = grid.weight[IMG_SRAD_X], weight_y = grid.weight[IMG_SRAD_Y];
  Face above = make_face (trails[0].centre, trails[1].centre, weight_y, true);

  trails[0].centre = plane[0];
#pragma unroll
  for (int i = 1; i < TILE_ROWS - 1; i++) {
    Trail &trail = trails[i];
    Face left =
        make_face (__shfl_up_sync (ALL_LANES, trail.centre, 1), trail.centre, weight_x, true);
    Face right =
        make_face (trail.centre, __shfl_down_sync (ALL_LANES, trail.centre, 1), weight_x, true);
    Face below = make_face (trail.centre, trails[i + 1].centre, weight_y, true);
    float rise = img_srad_rise (trail.centre, plane[i], true);
    float behind = trail.rise + left.weighted + above.weighted;
    float squares = trail.rise * trail.rise + left.weighted * left.rise +
        right.weighted * right.rise + above.weighted * above.rise + below.weighted * below.rise +
        rise * rise;
    float sum = right.weighted + below.weighted - behind + rise;
    float conductance = img_srad_conductance (
        img_srad_moments (trail.centre, sum, squares, grid.total), rule, coefficient);
    float finished = trail.unfinished + conductance * trail.rise;

    trails[i - 1].unfinished += conductance * above.weighted;
    if (i <= TILE_HEIGHT)
      trail.unfinished = trail.centre - conductance * behind +
          __shfl_down_sync (ALL_LANES, conductance, 1) * right.weighted;
    trail.centre = plane[i];
    trail.rise = rise;
    plane[i] = finished;
    above = below;
  }
  trails[TILE_ROWS - 1].centre = plane[TILE_ROWS - 1];
}

template <ImgSradCoefficient COEFFICIENT>
__global__ void
__launch_bounds__ (THREADS, RESIDENT)
    diffuse_volume (const ImgSradGroup group, const ImgSradPass pass, const Division division)
{
  const ImgSradGrid &grid = group.grid;
  Task task = find_task (division, grid.depth);
  if (task.entry >= group.entries)
    return;

  int offset = int (threadIdx.x % WARP) - 1;
  int x = task.tile_x * TILE_WIDTH + offset, y = task.tile_y * TILE_HEIGHT;
  int rows_out = offset >= 0 && offset < TILE_WIDTH && x < grid.width ? grid.height - y : 0;
  unsigned from_bytes = pass.from.pitch * sizeof (float), to_bytes = pass.to.pitch * sizeof (float);
  Trail trails[TILE_ROWS] = {};
  Queue<float, TILE_ROWS> queue = {};
  auto fetch = [&] (int z) {
    int plane = clamp_index (min (z, task.end + 1), grid.depth);
    float *from =
        img_srad_row (pass.from, &grid, task.entry, plane, 0) + clamp_index (x, grid.width);

    queue.request ([&] (int i, float *slot) {
      __pipeline_memcpy_async (
          slot, rows_below (from, clamp_index (y + i - 1, grid.height), from_bytes), sizeof *slot);
    });
  };

  await_previous_kernel ();
  for (int step = 0; step < queue.AHEAD; step++)
    fetch (task.first - 1 + step);
  ImgSradMeasures measures = group.measures[task.entry];
  ImgSradRule rule = img_srad_rule (&pass, 0, measures.level);
  float out_gain = pass.to.scaled ? 1 : measures.inverse_gain;

  for (int z = task.first - 1; z < task.end + 2; z++) {
    float plane[TILE_ROWS];

    fetch (z + queue.AHEAD);
    queue.take (plane);
    if (!pass.from.scaled)
      for (float &value : plane)
        value = img_srad_scale (value, measures.gain);
    advance_tile (trails, plane, grid, rule, COEFFICIENT);
    if (z - 2 < task.first)
      continue;

    float *to = img_srad_row (pass.to, &grid, task.entry, z - 2, y) + x;
#pragma unroll
    for (int i = 0; i < TILE_HEIGHT; i++)
      if (i < rows_out)
        *rows_below (to, i, to_bytes) = plane[i + 1] * out_gain;
  }
  __pipeline_wait_prior (0);
}

} // namespace

bool
img_srad_diffuse_volume_cuda (ImgExec *exec, const ImgSradGroup *group, const ImgSradPass *pass)
{
  return launch_march (exec,
      pass->coefficient == IMG_SRAD_RATIONAL ? diffuse_volume<IMG_SRAD_RATIONAL>
                                             : diffuse_volume<IMG_SRAD_EXPONENTIAL>,
      group, pass, { TILE_WIDTH, TILE_HEIGHT, 3, 2 });
}
