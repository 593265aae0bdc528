/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* SRAD's iterations over volumes on the GPU, up to two in each pass.
 *
 * A block marches along z with a tile of the plane, and each thread with a patch of 4 x 4 voxels of
 * that. The first iteration feeds the second two planes behind. Threads trade the rims of their
 * patches through shared memory: what one step of the march posts, the next reads, so a step has
 * one barrier. The border of the tile, like that of the volume, is made of faces of weight 0. */

#include "kernels/image/srad/sums.cuh"

#include <cuda_pipeline_primitives.h>

namespace
{

constexpr int FUSED = 2; /* iterations in a pass */
constexpr int ROWS = 4; /* of a patch */
constexpr int MOST_THREADS = 256; /* which leaves each all the registers that it can name */
constexpr int SLOTS = 4, AHEAD = SLOTS - 1; /* planes of input in shared memory */

using Patch = Quad[ROWS];

/* The samples that a tile reads before and after those that it writes, in whole units. */
struct Halo {
  int before, after;

  __host__ __device__ constexpr Halo (int iterations, int unit)
      : before ((iterations + unit - 1) / unit * unit),
        after ((2 * iterations + unit - 1) / unit * unit)
  {
  }
};

/* The tiles along one axis. Those at its ends need no halo there. */
struct Cut {
  int patches, tiles;
  int stride, before; /* samples */

  /* Which samples of a patch its tile writes. */
  __device__ Span written (int tile, int origin, int size) const
  {
    return { origin, tile > 0 ? tile * stride + before : 0,
      tile < tiles - 1 ? (tile + 1) * stride + before : size };
  }
};

/* Each block takes one run of planes of one tile, and blockIdx.y is the entry. */
struct Tiling {
  Cut x, y;
  int runs, run_length;

  int threads () const
  {
    return int (img_round_up (x.patches * y.patches, WARP));
  }
  size_t blocks () const
  {
    return size_t (x.tiles) * y.tiles * runs;
  }
};

/* What one iteration of a thread shows its neighbours. */
struct Rim {
  Quad top, bottom, left, right; /* of the newest plane */
  Quad top_conductance, left_conductance; /* of the plane before */
};

/* One thread's. Its size is an odd number of quads, which spreads a warp over the banks. */
template <int ITERATIONS> struct Board {
  Rim rims[ITERATIONS][2]; /* for even and odd steps */
  Quad padding;
};

/* One warp's input, which is copied here AHEAD steps before it is due. */
using Inbox = Quad[SLOTS][ROWS][WARP];

template <int ITERATIONS>
constexpr size_t SHARED_EACH = sizeof (Board<ITERATIONS>) + sizeof (Inbox) / WARP;

/* A patch's place among the others. Where it has no neighbour it is its own. */
template <int ITERATIONS> struct Place {
  Board<ITERATIONS> *own, *north, *south, *west, *east;
  float weights_x[QUAD + 1], weights_y[ROWS + 1]; /* of the faces before each voxel and after all */
};

/* One iteration over one patch. */
template <ImgSradCoefficient COEFFICIENT, bool GAPS> struct Layer {
  ImgSradRule rule;
  Trail trails[ROWS][QUAD];
  /* w d on the last faces, whose conductances the neighbours will show in the next step. */
  float owed_east[ROWS], owed_south[QUAD];

  __device__ __forceinline__ void settle (Quad east, Quad south)
  {
#pragma unroll
    for (int y = 0; y < ROWS; y++)
      trails[y][QUAD - 1].unfinished += east.at[y] * owed_east[y];
#pragma unroll
    for (int x = 0; x < QUAD; x++)
      trails[ROWS - 1][x].unfinished += south.at[x] * owed_south[x];
  }

  /* Takes plane z of the iterate, and leaves in its place plane z - 2 of the next. `joined` says
   * whether planes z - 1 and z both lie in the volume. */
  template <int ITERATIONS>
  __device__ __forceinline__ void advance (
      Patch &plane, const Place<ITERATIONS> &place, int layer, int parity, float total, bool joined)
  {
    auto rim = [&] (const Board<ITERATIONS> *board) -> const Rim & {
      return board->rims[layer][parity];
    };
    Quad north = rim (place.north).bottom, south = rim (place.south).top;
    Quad west = rim (place.west).right, east = rim (place.east).left;
    Rim shown = { plane[0], plane[ROWS - 1] };
    Face above[QUAD];

    settle (rim (place.east).left_conductance, rim (place.south).top_conductance);
#pragma unroll
    for (int i = 0; i < QUAD; i++)
      above[i] = make_face (north.at[i], trails[0][i].centre, place.weights_y[0], GAPS);
#pragma unroll
    for (int y = 0; y < ROWS; y++) {
      shown.left.at[y] = plane[y].at[0];
      shown.right.at[y] = plane[y].at[QUAD - 1];
      Face left = make_face (west.at[y], trails[y][0].centre, place.weights_x[0], GAPS);
#pragma unroll
      for (int x = 0; x < QUAD; x++) {
        Trail &trail = trails[y][x];
        Face right = make_face (trail.centre, x < QUAD - 1 ? trails[y][x + 1].centre : east.at[y],
            place.weights_x[x + 1], GAPS);
        Face below = make_face (trail.centre, y < ROWS - 1 ? trails[y + 1][x].centre : south.at[x],
            place.weights_y[y + 1], GAPS);
        float sample = plane[y].at[x];
        float rise = joined ? img_srad_rise (trail.centre, sample, GAPS) : 0;
        float behind = trail.rise + left.weighted + above[x].weighted;
        float sum = right.weighted + below.weighted - behind + rise;
        float squares = trail.rise * trail.rise;

        for (Face face : { left, right, above[x], below, Face{ rise, rise } })
          squares = fmaf (face.weighted, face.rise, squares);
        float conductance = img_srad_conductance (
            img_srad_moments (trail.centre, sum, squares, total), rule, COEFFICIENT);

        plane[y].at[x] = fmaf (conductance, trail.rise, trail.unfinished);
        trail = { sample, rise, fmaf (-conductance, behind, trail.centre) };
        if (x > 0)
          trails[y][x - 1].unfinished += conductance * left.weighted;
        else
          shown.left_conductance.at[y] = conductance;
        if (y > 0)
          trails[y - 1][x].unfinished += conductance * above[x].weighted;
        else
          shown.top_conductance.at[x] = conductance;
        left = right, above[x] = below;
      }
      owed_east[y] = left.weighted;
    }
#pragma unroll
    for (int x = 0; x < QUAD; x++)
      owed_south[x] = above[x].weighted;
    place.own->rims[layer][!parity] = shown;
  }
};

/* A thread's part in a pass. */
template <int ITERATIONS> struct Column {
  const ImgSradGrid &grid;
  const ImgSradPass &pass;
  Place<ITERATIONS> place;
  Quad *inbox;
  float *source, *target; /* in the first plane: the top of its columns, and the patch itself */
  size_t source_plane, target_plane; /* floats */
  int x, y; /* of the patch */
  int first, end; /* of the planes that it writes */
  unsigned written; /* a bit for each row that it writes */

  __device__ __forceinline__ Column (
      const ImgSradGrid &grid, const ImgSradPass &pass, const Tiling &tiling)
      : grid (grid), pass (pass)
  {
    extern __shared__ Quad shared[];
    int column = threadIdx.x % tiling.x.patches, row = threadIdx.x / tiling.x.patches;
    int tile_x = blockIdx.x % tiling.x.tiles, tile_y = blockIdx.x / tiling.x.tiles % tiling.y.tiles;
    bool spare = row >= tiling.y.patches; /* only there to fill a warp */
    auto *inboxes = reinterpret_cast<Inbox *> (shared);
    auto *own = reinterpret_cast<Board<ITERATIONS> *> (inboxes + blockDim.x / WARP) + threadIdx.x;

    inbox = &inboxes[threadIdx.x / WARP][0][0][threadIdx.x % WARP];
    x = tile_x * tiling.x.stride + column * QUAD;
    y = tile_y * tiling.y.stride + row * ROWS;
    source =
        img_srad_row (pass.from, &grid, blockIdx.y, 0, 0) + min (x, grid.width - 1) / QUAD * QUAD;
    target = img_srad_row (pass.to, &grid, blockIdx.y, 0, y) + x;
    source_plane = grid.height * pass.from.pitch, target_plane = grid.height * pass.to.pitch;
    first = blockIdx.x / tiling.x.tiles / tiling.y.tiles * tiling.run_length;
    end = min (first + tiling.run_length, grid.depth);
    written = !spare && tiling.x.written (tile_x, x, grid.width).has (0)
        ? tiling.y.written (tile_y, y, grid.height).bits
        : 0;
    place = { own, row > 0 ? own - tiling.x.patches : own,
      row < tiling.y.patches - 1 ? own + tiling.x.patches : own, column > 0 ? own - 1 : own,
      column < tiling.x.patches - 1 && !spare ? own + 1 : own };
    weigh (place.weights_x, IMG_SRAD_X, grid.width - x, place.west, place.east);
    weigh (place.weights_y, IMG_SRAD_Y, grid.height - y, place.north, place.south);
    *own = {};
  }

  /* `inside` counts the samples from the patch's first to the end of the axis. */
  template <int FACES>
  __device__ __forceinline__ void weigh (
      float (&weights)[FACES], int axis, int inside, const void *before, const void *after) const
  {
#pragma unroll
    for (int i = 0; i < FACES; i++) {
      bool open = (i > 0 || before != place.own) && (i < FACES - 1 || after != place.own);
      weights[i] = open && i < inside ? grid.weight[axis] : 0;
    }
  }

  /* Only a pass leaves the padding of rows fit to be read. */
  __device__ bool reads_quads () const
  {
    return pass.from.scaled || grid.width % QUAD == 0;
  }

  __device__ Quad *slot (int z, int row) const
  {
    return inbox + ((z & AHEAD) * ROWS + row) * WARP;
  }

  __device__ __forceinline__ void fetch (int z, bool aligned) const
  {
    float *plane = source + clamp_index (z, min (end + 2 * ITERATIONS, grid.depth)) * source_plane;
    auto row = [&] (int i) {
      return rows_below (plane, min (y + i, grid.height - 1), pass.from.pitch * sizeof (float));
    };

    if (aligned)
#pragma unroll
      for (int i = 0; i < ROWS; i++)
        __pipeline_memcpy_async (slot (z, i), row (i), sizeof (Quad));
    else
#pragma unroll 1
      for (int i = 0; i < ROWS; i++)
        for (int j = 0; j < QUAD; j++)
          __pipeline_memcpy_async (
              &slot (z, i)->at[j], row (i) + min (j, max (grid.width - 1 - x, 0)), sizeof (float));
    __pipeline_commit ();
  }

  __device__ __forceinline__ void take (int z, Patch &plane, float gain) const
  {
    __pipeline_wait_prior (AHEAD - 1);
#pragma unroll
    for (int i = 0; i < ROWS; i++)
      plane[i] = *slot (z, i);
    if (!pass.from.scaled)
      for (Quad &quad : plane)
        for (float &value : quad.at)
          value = img_srad_scale (value, gain);
  }

  __device__ __forceinline__ void store (int z, Patch &plane, float gain, bool aligned) const
  {
    unsigned wanted = z >= first && z < end ? written : 0;
    auto row = [&] (int i) {
      return rows_below (target + z * target_plane, i, pass.to.pitch * sizeof (float));
    };

#pragma unroll
    for (Quad &quad : plane)
      for (float &value : quad.at)
        value *= gain;
    if (aligned)
#pragma unroll
      for (int i = 0; i < ROWS; i++)
        store_quad_if (wanted >> i & 1, row (i), plane[i]);
    else
#pragma unroll
      for (int i = 0; i < ROWS; i++)
        for (int j = 0; j < QUAD; j++)
          if (wanted >> i & 1 && x + j < grid.width)
            row (i)[j] = plane[i].at[j];
  }
};

/* Returns the sums of what this thread wrote in the region, if ITERATIONS is 1. GENERAL allows for
 * gaps and for rows that are not aligned. Without them no branch parts the reads and writes from
 * the arithmetic, which must hide them, as all warps are in step. */
template <ImgSradCoefficient COEFFICIENT, bool GENERAL, int ITERATIONS>
__device__ __forceinline__ Sums
march (const Column<ITERATIONS> &column, ImgSradMeasures measures, const ImgSradBox &region)
{
  Layer<COEFFICIENT, GENERAL> layers[ITERATIONS] = {};
  Span columns (column.x, region, IMG_SRAD_X), rows (column.y, region, IMG_SRAD_Y);
  float out_gain = column.pass.to.scaled ? 1 : measures.inverse_gain;
  Sums sums = {};

  rows.bits &= columns.bits % (1 << QUAD) ? column.written : 0;
#pragma unroll
  for (int i = 0; i < ITERATIONS; i++)
    layers[i].rule = img_srad_rule (&column.pass, i, measures.level);

  /* Steps go in pairs, so that old and new values can swap registers instead of moving. */
  for (int z = column.first - ITERATIONS; z < column.end + 2 * ITERATIONS;)
#pragma unroll
    for (int parity = 0; parity < 2; parity++, z++) {
      Patch plane;
      int done = z - 2 * ITERATIONS;

      column.take (z, plane, measures.gain);
      __syncthreads ();
      /* The input repeats its first and last planes, which joins nothing to them. */
#pragma unroll
      for (int i = 0; i < ITERATIONS; i++) {
        if (i == ITERATIONS - 1)
          column.fetch (z + AHEAD, !GENERAL || column.reads_quads ());
        layers[i].advance (plane, column.place, i, parity, column.grid.total,
            i == 0 || (z - 2 * i > 0 && z - 2 * i < column.grid.depth));
      }
      column.store (done, plane, out_gain, !GENERAL || is_aligned (column.pass.to));
      if (ITERATIONS == 1 && done >= max (column.first, region.first[IMG_SRAD_Z]) &&
          done < min (column.end, region.end[IMG_SRAD_Z]))
#pragma unroll
        for (int i = 0; i < ROWS; i++)
          if (rows.has (i))
            add_quad (sums, plane[i], columns, GENERAL);
    }
  return sums;
}

/* Unless the region is empty, a pass of one iteration measures the level for the next. */
template <int ITERATIONS, ImgSradCoefficient COEFFICIENT>
__global__ void
__launch_bounds__ (MOST_THREADS, 1) diffuse_volume (const ImgSradGroup group,
    const ImgSradPass pass, const Tiling tiling, const ImgSradBox region, const Workspace workspace)
{
  const Column<ITERATIONS> column (group.grid, pass, tiling);
  Column<ITERATIONS> shifted = column;
  int entry = blockIdx.y;

  await_turn ();
  const ptrdiff_t shift = pass.from.scaled ? 0 : group.measures[entry].shift;
  shifted.source += shift;
  for (int step = 0; step < AHEAD; step++)
    shifted.fetch (column.first - ITERATIONS + step, column.reads_quads ());
  ImgSradMeasures measures = group.measures[entry];
  bool general = measures.gaps || shift != 0 || !column.reads_quads () || !is_aligned (pass.to);
  Sums sums = general ? march<COEFFICIENT, true> (shifted, measures, region)
                      : march<COEFFICIENT, false> (column, measures, region);
  __pipeline_wait_prior (0);
  if (ITERATIONS > 1 || is_empty (region))
    return;

  Sums *totals = workspace.sums + entry * gridDim.x;
  sums = block_total (sums, measures.gaps);
  if (threadIdx.x == 0)
    totals[blockIdx.x] = sums;
  if (is_last_block (workspace.tallies[entry]) && threadIdx.x < WARP)
    group.measures[entry].level = level_of_blocks (totals, region, measures.gaps);
}

/* The fewest tiles of at most so many patches, made no larger than they need be. No tiles if the
 * halo would fill them. */
Cut
cut_axis (int size, int patches, int side, Halo halo)
{
  int overlap = halo.before + halo.after;

  if (patches * side >= size)
    return { (size + side - 1) / side, 1 };
  if (patches * side <= overlap)
    return {};
  int tiles = (size - overlap - 1) / (patches * side - overlap) + 1;
  patches = ((size - overlap - 1) / tiles + overlap) / side + 1;
  return { patches, tiles, patches * side - overlap, halo.before };
}

template <int ITERATIONS>
int
most_threads (const ImgExec *exec)
{
  constexpr size_t STATIC_BYTES = 2048;
  size_t fit = (exec->shared_bytes - STATIC_BYTES) / SHARED_EACH<ITERATIONS> / WARP * WARP;

  return int (std::min<size_t> (fit, MOST_THREADS));
}

/* The tiles and runs that finish soonest. A multiprocessor holds one block, and takes a time for
 * each step that goes with the warps on each of its four schedulers. */
template <int ITERATIONS>
Tiling
choose_tiling (const ImgExec *exec, const ImgSradGroup *group)
{
  int most = most_threads<ITERATIONS> (exec);
  const ImgSradGrid &grid = group->grid;
  Tiling best = {};
  float least = INFINITY;

  for (int threads = most; threads >= std::min (most, 4 * WARP); threads /= 2)
    for (int across = std::min (threads / 2, 2 * WARP); across > 0; across--) {
      Cut x = cut_axis (grid.width, across, QUAD, { ITERATIONS, QUAD });
      if (x.tiles == 0)
        break;
      across = x.patches;
      Cut y = cut_axis (grid.height, threads / across, ROWS, { ITERATIONS, 1 });
      size_t tiles = size_t (x.tiles) * y.tiles * group->entries;

      for (size_t waves = 1; waves <= 8 && tiles > 0; waves *= 2) {
        int length = int (
            img_div_up (grid.depth, std::max<size_t> (waves * exec->multiprocessors / tiles, 1)));
        Tiling tiling = { x, y, (grid.depth + length - 1) / length, length };
        /* The constants stand for the start of a block, for stalls, and for short rows. */
        float time = float (img_div_up (tiles * tiling.runs, exec->multiprocessors)) *
            (length + 3 * ITERATIONS + 2) * (img_div_up (tiling.threads (), 4 * WARP) + 0.5f) *
            (1 + 0.5f / x.patches);

        if (time < least)
          least = time, best = tiling;
      }
    }
  return best;
}

const Tiling &
tiling_of (const ImgSradGroup *group, int iterations)
{
  return static_cast<const Tiling *> (workspace_of (group).tilings)[iterations - 1];
}

/* A kernel, fitted to the device and to the volumes. */
template <int ITERATIONS> struct Launcher {
  ImgExec *exec;
  const ImgSradGroup *group;
  decltype (&diffuse_volume<ITERATIONS, IMG_SRAD_RATIONAL>) kernel;
  Tiling tiling;
  bool ready;

  Launcher (ImgExec *exec, const ImgSradGroup *group, ImgSradCoefficient coefficient)
      : exec (exec), group (group)
  {
    kernel = coefficient == IMG_SRAD_RATIONAL ? diffuse_volume<ITERATIONS, IMG_SRAD_RATIONAL>
                                              : diffuse_volume<ITERATIONS, IMG_SRAD_EXPONENTIAL>;
    tiling = tiling_of (group, ITERATIONS);
    ready = img_allow_shared (exec, kernel,
        most_threads<ITERATIONS> (exec) * SHARED_EACH<ITERATIONS>, "SRAD's iterations");
  }

  bool run (const ImgSradPass &pass, const ImgSradBox &region) const
  {
    return ready &&
        launch_sharing (exec, group, "SRAD's iterations", kernel,
            dim3 (unsigned (tiling.blocks ()), group->entries), tiling.threads (),
            tiling.threads () * SHARED_EACH<ITERATIONS>, *group, pass, tiling, region,
            workspace_of (group));
  }
};

} // namespace

bool
img_srad_prepare_volumes_cuda (ImgExec *exec, const ImgSradGroup *group, Workspace *workspace)
{
  auto *tilings = static_cast<Tiling *> (img_alloc_host (exec, FUSED, sizeof (Tiling), "tilings"));

  if (!tilings)
    return false;
  tilings[0] = choose_tiling<1> (exec, group);
  tilings[FUSED - 1] = choose_tiling<FUSED> (exec, group);
  workspace->tilings = tilings;
  return true;
}

/* In short runs, the planes that a second iteration adds at both ends cost more than it saves. */
int
img_srad_fused_in_volumes_cuda (const ImgExec *exec, const ImgSradGroup *group)
{
  return tiling_of (group, FUSED).run_length >= 20 ? FUSED : 1;
}

bool
img_srad_diffuse_volume_cuda (ImgExec *exec, const ImgSradGroup *group, const ImgSradPass *pass)
{
  return pass->iterations > 1 ? Launcher<FUSED> (exec, group, pass->coefficient).run (*pass, {})
                              : Launcher<1> (exec, group, pass->coefficient).run (*pass, {});
}

bool
img_srad_track_volume_cuda (ImgExec *exec, const ImgSradGroup *group, const ImgSradSeries *series)
{
  Launcher<1> launcher (exec, group, series->pass.coefficient);

  return track_in_passes (exec, group, series, launcher.tiling.blocks (),
      [&] (const ImgSradPass &pass, const ImgSradBox &region) {
        return launcher.run (pass, region);
      });
}
