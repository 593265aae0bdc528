/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Gridding on the GPU, with a warp for each tile. */

#include "kernels/num/nufft/tilesums.cuh"

#include <type_traits>

constexpr unsigned WARPS = 8;
constexpr unsigned THREADS = WARP * WARPS;
static_assert (IMG_GRID_MAX_GROUP == WARP && WARPS * TILE == WARP);

#define PLAN const __grid_constant__ ImgGridding gridding

static __global__ void
tabulate_windows (PLAN)
{
  if (thread_index () < gridding.samples)
    img_grid_tabulate (&gridding, thread_index ());
}

/* A block turns 32 samples of each image about, through shared memory. */
static __global__ void
stage_samples (PLAN, const float2 *samples, unsigned count, unsigned shift, float share_scale)
{
  __shared__ float2 turned[WARP][WARP + 1];
  __shared__ unsigned ranks[WARP];
  unsigned lane = threadIdx.x % WARP, first = blockIdx.x * WARP, images = 1U << shift;
  bool exists = first + lane < gridding.samples;
  unsigned rank = exists ? gridding.ranks[first + lane] : 0;
  float share = share_scale != 0 ? share_scale * gridding.shares[rank] : 1;
  float2 values[WARP / WARPS];

#pragma unroll
  for (unsigned i = 0; i < WARP / WARPS; i++) {
    size_t image = threadIdx.x / WARP + i * WARPS;
    values[i] = exists && image < count ? __ldcs (samples + image * gridding.samples + first + lane)
                                        : float2{};
  }
#pragma unroll
  for (unsigned i = 0; i < WARP / WARPS; i++)
    turned[lane][threadIdx.x / WARP + i * WARPS] = { values[i].x * share, values[i].y * share };
  if (threadIdx.x < WARP)
    ranks[lane] = rank;
  __syncthreads ();

  auto *staged = reinterpret_cast<float2 *> (gridding.staged);
  for (unsigned i = threadIdx.x; i < WARP * images; i += THREADS) {
    unsigned sample = i >> shift, image = i & (images - 1);
    if (first + sample < gridding.samples)
      staged[staged_index (ranks[sample], image, shift)] = turned[sample][image];
  }
}

/* The first blocks sum the parts of crowded tiles, and the rest sum whole tiles, leaving the
 * crowded ones as zeros. A block's tiles lie side by side, so each of their rows is stored by one
 * warp. SHIFT is 0 for any that is less than MATRIX_SHIFT. */
template <bool VOLUME, unsigned SHIFT>
static __global__ void
__launch_bounds__ (THREADS, 3) sum_tiles (PLAN, float2 *grids, unsigned count, unsigned shift)
{
  __shared__ float2 rows[WARP][TILE * WARP + 1];
  const unsigned lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
  const unsigned part_blocks = (gridding.parts + WARPS - 1) / WARPS;
  const bool takes_parts = blockIdx.x < part_blocks;
  const unsigned first_item = (takes_parts ? blockIdx.x : blockIdx.x - part_blocks) * WARPS;
  const unsigned item = first_item + warp;

  if (item < (takes_parts ? gridding.parts : gridding.tiles)) {
    unsigned tile = takes_parts ? gridding.part_tiles[item] : item;
    unsigned first = gridding.first_parts[tile], parts = gridding.first_parts[tile + 1] - first;
    std::conditional_t<SHIFT == 0, LaneSums, MatrixSums<SHIFT>> sums (shift);
    auto *part =
        reinterpret_cast<float2 *> (gridding.part_sums) + (size_t{ item } * TILE_CELLS << shift);

    if (takes_parts || parts == 0)
      sums.add_runs (
          gridding, Run<VOLUME> (gridding, tile, takes_parts ? item - first : 0, max (parts, 1U)));
    if (takes_parts)
      sums.finish ([&] (unsigned image, unsigned cell, float2 sum) {
        part[image * TILE_CELLS + cell] = sum;
      });
    else
      sums.finish ([&] (unsigned image, unsigned cell, float2 sum) {
        rows[image][cell / TILE * WARP + warp * TILE + cell % TILE] = sum;
      });
  }
  if (takes_parts)
    return;
  __syncthreads ();

  unsigned stored = first_item + lane / TILE, row = warp % TILE;
  if (stored >= gridding.tiles)
    return;
  grids += img_grid_first_cell (&gridding, stored) + row * gridding.grid[0] + lane % TILE;
  for (unsigned image = warp / TILE; image < count; image += WARPS / TILE)
    grids[size_t{ image } * gridding.cells] = rows[image][row * WARP + lane];
}

/* A block for each part, and a thread for each cell of each image. The block of a tile's first part
 * adds them all up. */
static __global__ void
join_parts (PLAN, float2 *grids, unsigned shift)
{
  const unsigned tile = gridding.part_tiles[blockIdx.x], end = gridding.first_parts[tile + 1];
  const unsigned image = threadIdx.x / TILE_CELLS, cell = threadIdx.x % TILE_CELLS;
  const auto *sums = reinterpret_cast<const float2 *> (gridding.part_sums) + threadIdx.x;
  float2 total = {};

  if (gridding.first_parts[tile] != blockIdx.x)
    return;
#pragma unroll 8
  for (size_t part = blockIdx.x; part < end; part++)
    total = total + __ldg (sums + (part * TILE_CELLS << shift));
  grids[size_t{ image } * gridding.cells + img_grid_first_cell (&gridding, tile) +
      cell / TILE * gridding.grid[0] + cell % TILE] = total;
}

static __global__ void
interpolate_grids (PLAN, const ImgComplex *grids, ImgComplex *samples)
{
  size_t image = blockIdx.y;

  if (thread_index () < gridding.samples)
    samples[image * gridding.samples + gridding.places[thread_index ()].sample] =
        img_grid_interpolate (&gridding, grids + image * gridding.cells, thread_index ());
}

static __global__ void
divide_shares (PLAN, const ImgComplex *grid)
{
  if (thread_index () < gridding.samples)
    img_grid_refine_share (&gridding, grid, thread_index ());
}

static __global__ void
pad_images (PLAN, const ImgComplex *images, ImgComplex *grids)
{
  const uint32_t *size = gridding.grid;
  unsigned index = thread_index (), row = index / size[0];
  size_t image = blockIdx.y;

  if (index < gridding.cells)
    img_store (grids + image * gridding.cells + index,
        img_grid_pad (&gridding, images + image * gridding.pixels, index % size[0], row % size[1],
            row / size[1]));
}

static __global__ void
sample_one_point (PLAN, int3 pixel, ImgComplex *samples)
{
  if (thread_index () < gridding.samples) {
    const ImgGridPlace place = gridding.places[thread_index ()];
    samples[place.sample] = img_grid_sample_point (&gridding, &place, pixel.x, pixel.y, pixel.z);
  }
}

template <typename... Parameters, typename... Arguments>
static bool
launch (ImgExec *exec, void (*kernel) (Parameters...), size_t threads, unsigned images,
    Arguments... arguments)
{
  if (threads > 0)
    kernel<<<dim3 (img_div_up (threads, THREADS), images), THREADS, 0, img_stream (exec)>>> (
        arguments...);
  return img_launched (exec, "the NUFFT");
}

/* The logarithm of the number of images, rounded up. */
static unsigned
shift_for (unsigned count)
{
  return count > 1 ? 32 - __builtin_clz (count - 1) : 0;
}

static bool
tabulate (ImgExec *exec, const ImgGridding *gridding)
{
  return launch (exec, tabulate_windows, gridding->samples, 1, *gridding);
}

static bool
stage (ImgExec *exec, const ImgGridding *gridding, const ImgComplex *samples, unsigned count,
    float share_scale)
{
  return launch (exec, stage_samples, img_div_up (gridding->samples, WARP) * THREADS, 1, *gridding,
      reinterpret_cast<const float2 *> (samples), count, shift_for (count), share_scale);
}

template <bool VOLUME>
static auto
choose_sum (unsigned shift)
{
  return shift == 5 ? sum_tiles<VOLUME, 5>
      : shift == 4  ? sum_tiles<VOLUME, 4>
      : shift == 3  ? sum_tiles<VOLUME, 3>
                    : sum_tiles<VOLUME, 0>;
}

static bool
spread (ImgExec *exec, const ImgGridding *gridding, ImgComplex *grids, unsigned count)
{
  const size_t warps = img_round_up (gridding->parts, WARPS) + gridding->tiles;
  auto *cells = reinterpret_cast<float2 *> (grids);
  auto kernel = (gridding->depth > 1 ? choose_sum<true> : choose_sum<false>) (shift_for (count));

  if (!launch (exec, kernel, warps * WARP, 1, *gridding, cells, count, shift_for (count)))
    return false;
  if (gridding->parts > 0)
    join_parts<<<gridding->parts, count * TILE_CELLS, 0, img_stream (exec)>>> (
        *gridding, cells, shift_for (count));
  return img_launched (exec, "the NUFFT");
}

static bool
interpolate (ImgExec *exec, const ImgGridding *gridding, const ImgComplex *grids,
    ImgComplex *samples, unsigned count)
{
  return launch (exec, interpolate_grids, gridding->samples, count, *gridding, grids, samples);
}

static bool
refine_shares (ImgExec *exec, const ImgGridding *gridding, const ImgComplex *grid)
{
  return launch (exec, divide_shares, gridding->samples, 1, *gridding, grid);
}

static bool
pad (ImgExec *exec, const ImgGridding *gridding, const ImgComplex *images, ImgComplex *grids,
    unsigned count)
{
  return launch (exec, pad_images, gridding->cells, count, *gridding, images, grids);
}

static bool
sample_point (ImgExec *exec, const ImgGridding *gridding, const int pixel[3], ImgComplex *samples)
{
  return launch (exec, sample_one_point, gridding->samples, 1, *gridding,
      int3{ pixel[0], pixel[1], pixel[2] }, samples);
}

const ImgGriddingTable img_gridding_cuda = { tabulate, stage, spread, interpolate, refine_shares,
  pad, sample_point };
