/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Plans the NUFFT, sorts its trajectory and chains its steps, on either back end. */

#include "kernels/num/nufft/nufft.h"

#include "kernels/num/fft/fft.h"
#include "kernels/num/nufft/gridding.h"

#define DENSITY_STEPS 20
/* A tile is crowded if its runs hold more samples than this, on average. */
#define PART_RUN_LENGTH 32
/* The grids of a group of images. The CPU's should stay in its cache. */
#define CUDA_GROUP_BYTES ((size_t) 1 << 30)
#define CPU_GROUP_BYTES ((size_t) 1 << 22)

struct ImgNufft {
  ImgGridding gridding;
  size_t view[3];
  unsigned group;
  ImgComplex *grids;
  ImgFft *to_image, *to_kspace;
  bool has_shares;

  /* On the host. The CPU back end reads them where they are. */
  ImgGridPlace *places;
  uint32_t *starts, *first_parts, *part_tiles;
};

/* Whole tiles, and a length whose FFT is fast. */
static uint32_t
choose_grid (size_t size)
{
  for (size_t length = img_round_up (size < 4 ? 8 : 2 * size, IMG_GRID_TILE);;
       length += IMG_GRID_TILE) {
    size_t rest = length;
    for (size_t factor = 2; factor <= 7; factor++)
      while (rest % factor == 0)
        rest /= factor;
    if (rest == 1)
      return (uint32_t) length;
  }
}

static float *
make_taper (ImgExec *exec, uint32_t size, size_t view, uint32_t grid)
{
  float *taper = img_alloc_host (exec, size, sizeof *taper, "a NUFFT plan");
  const uint32_t middle = size / 2;

  for (uint32_t i = 0; taper && i < size; i++)
    taper[i] = (float) (sqrt ((double) grid / (double) view) /
        img_grid_window_spectrum (((double) i - middle) / grid));
  return taper ? img_alloc_copy (exec, taper, size, sizeof *taper, "a NUFFT plan") : NULL;
}

static ImgFft *
plan_fft (ImgExec *exec, const ImgNufft *nufft, ImgFftDirection direction)
{
  const ImgGridding *gridding = &nufft->gridding;
  const uint32_t *kept = direction == IMG_FFT_INVERSE ? gridding->size : gridding->grid;
  ImgFftParams params = { .entries = nufft->group, .direction = direction, .centered = true };

  for (int axis = gridding->depth > 1 ? 2 : 1; axis >= 0; axis--)
    params.axes[params.rank++] = (ImgFftAxis){ gridding->grid[axis], kept[axis], 1,
      direction == IMG_FFT_INVERSE ? gridding->tapers[axis] : NULL };
  return img_fft_create (exec, &params);
}

static bool
check_size (ImgExec *exec, const ImgNufftParams *params)
{
  const size_t *size = params->size;

  if (size[0] > IMG_NUFFT_MAX_SIZE || size[1] > IMG_NUFFT_MAX_SIZE ||
      size[2] > IMG_NUFFT_MAX_SIZE || size[0] * size[1] * size[2] > IMG_NUFFT_MAX_PIXELS)
    return img_fail (exec, IMG_ERROR_SETTINGS,
        "The image is %zu x %zu x %zu, but a NUFFT takes at most %d pixels along an axis, and %zu "
        "in all",
        size[0], size[1], size[2], IMG_NUFFT_MAX_SIZE, IMG_NUFFT_MAX_PIXELS);
  return params->samples <= IMG_NUFFT_MAX_SAMPLES ||
      img_fail (exec, IMG_ERROR_SETTINGS,
          "The trajectory has %zu samples, but a NUFFT takes at most %zu", params->samples,
          IMG_NUFFT_MAX_SAMPLES);
}

/* A power of two, since the images share out the lanes of a warp. */
static unsigned
choose_group (const ImgExec *exec, const ImgGridding *gridding, size_t images)
{
  size_t room = exec->backend == IMG_BACKEND_CUDA ? CUDA_GROUP_BYTES : CPU_GROUP_BYTES;
  size_t bytes = ((size_t) gridding->cells + 2 * (size_t) gridding->samples) * sizeof (ImgComplex);
  size_t group = 1;

  while (group < img_min_size (images, IMG_GRID_MAX_GROUP) && 2 * group * bytes <= room)
    group *= 2;
  return (unsigned) group;
}

static void
allocate_tables (ImgExec *exec, ImgNufft *nufft)
{
  static const char what[] = "the NUFFT's sorted trajectory";
  ImgGridding *gridding = &nufft->gridding;
  const size_t samples = gridding->samples, bounds = (size_t) gridding->tiles + 1;

  gridding->places = nufft->places = img_alloc_host (exec, samples, sizeof (ImgGridPlace), what);
  gridding->starts = nufft->starts = img_alloc_host (exec, bounds + 1, sizeof (uint32_t), what);
  gridding->windows = img_alloc (exec, samples, sizeof (ImgGridWindow), what);
  gridding->depths = img_alloc (exec, samples, gridding->depth * sizeof (float), what);
  gridding->ranks = img_alloc (exec, samples, sizeof (uint32_t), what);
  gridding->shares = img_alloc (exec, samples, sizeof (float), what);
  gridding->staged = img_alloc (exec, samples, nufft->group * sizeof (ImgComplex), what);
  if (exec->backend != IMG_BACKEND_CUDA)
    return;

  /* Every part is more than half full. */
  const size_t parts = 2 * samples / PART_RUN_LENGTH;
  nufft->first_parts = img_alloc_host (exec, bounds, sizeof (uint32_t), what);
  nufft->part_tiles = img_alloc_host (exec, parts, sizeof (uint32_t), what);
  gridding->places = img_alloc (exec, samples, sizeof (ImgGridPlace), what);
  gridding->starts = img_alloc (exec, bounds, sizeof (uint32_t), what);
  gridding->first_parts = img_alloc (exec, bounds, sizeof (uint32_t), what);
  gridding->part_tiles = img_alloc (exec, parts, sizeof (uint32_t), what);
  gridding->part_sums = img_alloc (
      exec, parts * IMG_GRID_TILE * IMG_GRID_TILE, nufft->group * sizeof (ImgComplex), what);
}

ImgNufft *
img_nufft_create (ImgExec *exec, const ImgNufftParams *params)
{
  ImgNufft *nufft =
      check_size (exec, params) ? img_alloc_host (exec, 1, sizeof *nufft, "a NUFFT plan") : NULL;
  if (!nufft)
    return NULL;

  ImgGridding *gridding = &nufft->gridding;
  gridding->depth = params->size[2] > 1 ? IMG_GRID_WIDTH : 1;
  gridding->samples = (uint32_t) params->samples;
  gridding->cells = gridding->pixels = 1;
  for (int axis = 0; axis < 3; axis++) {
    gridding->size[axis] = (uint32_t) params->size[axis];
    gridding->grid[axis] = axis < 2 || gridding->depth > 1 ? choose_grid (params->size[axis]) : 1;
    nufft->view[axis] = params->view[axis] ? params->view[axis] : params->size[axis];
    gridding->tapers[axis] =
        make_taper (exec, gridding->size[axis], nufft->view[axis], gridding->grid[axis]);
    gridding->pixels *= gridding->size[axis];
    if (__builtin_mul_overflow (gridding->cells, gridding->grid[axis], &gridding->cells)) {
      img_fail (exec, IMG_ERROR_SETTINGS, "The image is too large for a NUFFT");
      return NULL;
    }
  }
  gridding->tiles = gridding->cells / (IMG_GRID_TILE * IMG_GRID_TILE);
  nufft->group = choose_group (exec, gridding, params->images);
  nufft->grids =
      img_alloc (exec, gridding->cells, nufft->group * sizeof (ImgComplex), "the NUFFT's grids");
  if (exec->status != IMG_OK)
    return NULL;

  allocate_tables (exec, nufft);
  nufft->to_image = plan_fft (exec, nufft, IMG_FFT_INVERSE);
  nufft->to_kspace = plan_fft (exec, nufft, IMG_FFT_FORWARD);
  return exec->status == IMG_OK ? nufft : NULL;
}

/* Returns the tile in which the sample's window starts. */
IMG_INLINE uint32_t
locate (
    const ImgGridding *gridding, const double *scales, const float *position, ImgGridPlace *place)
{
  for (int axis = 0; axis < (gridding->depth > 1 ? 3 : 2); axis++) {
    const uint32_t length = gridding->grid[axis];
    /* Two whole grids are added, so that the conversion rounds down. */
    const double start = position[axis] * scales[axis] + 2.5 * length - 0.5 * IMG_GRID_WIDTH;
    uint32_t cell = (uint32_t) start + 1;

    place->offset[axis] = (float) (cell - start);
    while (cell >= length)
      cell -= length;
    place->cell[axis] = (uint16_t) cell;
  }
  return (place->cell[2] * (gridding->grid[1] / IMG_GRID_TILE) + place->cell[1] / IMG_GRID_TILE) *
      (gridding->grid[0] / IMG_GRID_TILE) +
      place->cell[0] / IMG_GRID_TILE;
}

/* A counting sort, which keeps the order of a tile's samples. The counts stand two places on, so
 * that each ends up as the start of the next tile. */
static void
sort_samples (ImgNufft *nufft, const float *positions)
{
  const ImgGridding *gridding = &nufft->gridding;
  uint32_t *starts = nufft->starts;
  ImgGridPlace place = { 0 };
  double scales[3];

  for (int axis = 0; axis < 3; axis++)
    scales[axis] = (double) gridding->grid[axis] / (double) nufft->view[axis];
  memset (starts, 0, ((size_t) gridding->tiles + 2) * sizeof *starts);
  for (size_t i = 0; i < gridding->samples; i++)
    starts[locate (gridding, scales, positions + 3 * i, &place) + 2]++;
  for (size_t tile = 0; tile < gridding->tiles; tile++)
    starts[tile + 2] += starts[tile + 1];
  for (size_t i = 0; i < gridding->samples; i++) {
    const uint32_t tile = locate (gridding, scales, positions + 3 * i, &place);
    place.sample = (uint32_t) i;
    nufft->places[starts[tile + 1]++] = place;
  }
}

static void
split_crowded_tiles (ImgNufft *nufft)
{
  ImgGridding *gridding = &nufft->gridding;
  const uint32_t runs = img_grid_runs (gridding), across = gridding->grid[0] / IMG_GRID_TILE;
  const uint32_t part_length = runs * PART_RUN_LENGTH;
  uint32_t parts = 0;

  for (uint32_t row = 0; row < gridding->tiles; row += across) {
    const uint32_t *starts[2 * IMG_GRID_WIDTH];
    uint32_t before = 0;

    for (uint32_t i = 0; i < runs / 2; i++) {
      starts[i] = nufft->starts + img_grid_run_tile (gridding, row, 2 * i);
      before += starts[i][across] - starts[i][across - 1];
    }
    for (uint32_t x = 0; x < across; x++) {
      uint32_t own = 0;
      for (uint32_t i = 0; i < runs / 2; i++)
        own += starts[i][x + 1] - starts[i][x];

      const uint32_t load = before + own;
      nufft->first_parts[row + x] = parts;
      for (uint32_t done = 0; load > part_length && done < load; done += part_length)
        nufft->part_tiles[parts++] = row + x;
      before = own;
    }
  }
  gridding->parts = nufft->first_parts[gridding->tiles] = parts;
}

static bool
upload_tables (ImgExec *exec, ImgNufft *nufft)
{
  const ImgGridding *gridding = &nufft->gridding;
  const size_t bounds_bytes = ((size_t) gridding->tiles + 1) * sizeof (uint32_t);

  split_crowded_tiles (nufft);
  return img_upload (
             exec, gridding->places, nufft->places, gridding->samples * sizeof (ImgGridPlace)) &&
      img_upload (exec, gridding->starts, nufft->starts, bounds_bytes) &&
      img_upload (exec, gridding->first_parts, nufft->first_parts, bounds_bytes) &&
      (gridding->parts == 0 ||
          img_upload (
              exec, gridding->part_tiles, nufft->part_tiles, gridding->parts * sizeof (uint32_t)));
}

bool
img_nufft_set_trajectory (ImgExec *exec, ImgNufft *nufft, const float *positions)
{
  nufft->has_shares = false;
  sort_samples (nufft, positions);
  return (exec->backend != IMG_BACKEND_CUDA || upload_tables (exec, nufft)) &&
      IMG_TABLE (img_gridding, exec)->tabulate (exec, &nufft->gridding);
}

bool
img_nufft_forward (
    ImgExec *exec, ImgNufft *nufft, const ImgComplex *images, ImgComplex *samples, size_t count)
{
  const ImgGriddingTable *table = IMG_TABLE (img_gridding, exec);
  const ImgGridding *gridding = &nufft->gridding;

  for (size_t first = 0; first < count && !img_cancelled (exec); first += nufft->group) {
    const unsigned group = (unsigned) img_min_size (count - first, nufft->group);

    if (!table->pad (exec, gridding, images + first * gridding->pixels, nufft->grids, group) ||
        !img_fft_run (exec, nufft->to_kspace, nufft->grids, nufft->grids, group) ||
        !table->interpolate (
            exec, gridding, nufft->grids, samples + first * gridding->samples, group))
      return false;
  }
  return true;
}

static bool
grid_and_transform (ImgExec *exec, ImgNufft *nufft, const ImgComplex *samples, ImgComplex *images,
    size_t count, float share_scale)
{
  const ImgGriddingTable *table = IMG_TABLE (img_gridding, exec);
  const ImgGridding *gridding = &nufft->gridding;

  for (size_t first = 0; first < count && !img_cancelled (exec); first += nufft->group) {
    const unsigned group = (unsigned) img_min_size (count - first, nufft->group);
    ImgComplex *out = images + first * gridding->pixels;

    if (!table->stage (exec, gridding, samples + first * gridding->samples, group, share_scale) ||
        !table->spread (exec, gridding, nufft->grids, group) ||
        !img_fft_run (exec, nufft->to_image, nufft->grids, out, group))
      return false;
  }
  return true;
}

bool
img_nufft_adjoint (
    ImgExec *exec, ImgNufft *nufft, const ImgComplex *samples, ImgComplex *images, size_t count)
{
  return grid_and_transform (exec, nufft, samples, images, count, 0);
}

/* Pipe and Menon's iteration: the shares are right when they spread to 1 at every sample. */
static bool
estimate_shares (ImgExec *exec, ImgNufft *nufft)
{
  const ImgGriddingTable *table = IMG_TABLE (img_gridding, exec);
  bool done = table->refine_shares (exec, &nufft->gridding, NULL);

  for (int step = 0; done && step < DENSITY_STEPS && !img_cancelled (exec); step++) {
    done = table->spread (exec, &nufft->gridding, nufft->grids, 1) &&
        table->refine_shares (exec, &nufft->gridding, nufft->grids);
  }
  nufft->has_shares = done && !img_cancelled (exec);
  return done;
}

bool
img_nufft_inverse (
    ImgExec *exec, ImgNufft *nufft, const ImgComplex *samples, ImgComplex *images, size_t count)
{
  const float scale =
      (float) ((double) (nufft->view[0] * nufft->view[1] * nufft->view[2]) / nufft->gridding.cells);

  return (nufft->has_shares || estimate_shares (exec, nufft)) &&
      grid_and_transform (exec, nufft, samples, images, count, scale);
}

bool
img_nufft_sample_point (
    ImgExec *exec, const ImgNufft *nufft, const int pixel[3], ImgComplex *samples)
{
  return IMG_TABLE (img_gridding, exec)->sample_point (exec, &nufft->gridding, pixel, samples);
}
