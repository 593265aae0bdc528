/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Non-local means on the CPU. A thread takes a tile through one offset of the window after another,
 * in loops that vectorise. */

#include "kernels/image/srad/nlm.h"

enum { WIDTH = 64, HEIGHT = 32, RIM = IMG_NLM_PATCH - 1 };
/* The window, the patch and the guide's smoothing reach this far at most. */
enum { HALO = IMG_NLM_MAX_RADIUS + IMG_NLM_PATCH_RADIUS + 1, PITCH = WIDTH + 2 * HALO };

/* A tile's part of one slice, with its halo. */
typedef struct {
  float samples[HEIGHT + 2 * HALO][PITCH], guide[HEIGHT + 2 * HALO][PITCH];
} Slice;

typedef struct {
  int top, left, height, width;
  float weights[HEIGHT][WIDTH], rises[HEIGHT][WIDTH];
} Tile;

IMG_VECTORISED static void
load_slice (
    const Tile *tile, ImgNlmSource source, const ImgSradGrid *grid, int z, int radius, Slice *slice)
{
  const int reach = radius + IMG_NLM_PATCH_RADIUS;

  for (int y = -reach - 1; y <= tile->height + reach; y++)
    for (int x = -reach - 1; x <= tile->width + reach; x++)
      slice->samples[HALO + y][HALO + x] =
          img_nlm_read (source, grid, z, tile->top + y, tile->left + x);
  for (int y = HALO - reach; y < HALO + tile->height + reach; y++)
    for (int x = HALO - reach; x < HALO + tile->width + reach; x++)
      slice->guide[y][x] = img_nlm_guide ((const float *) slice->samples + y * PITCH + x, PITCH);
}

IMG_VECTORISED static void
add_offset (Tile *tile, const Slice *own, const Slice *other, int dy, int dx, ImgNlmRule rule)
{
  const int corner = HALO - IMG_NLM_PATCH_RADIUS, width = tile->width;
  float squares[HEIGHT + RIM][WIDTH + RIM], columns[WIDTH + RIM];

  for (int y = 0; y < tile->height + RIM; y++) {
    const float *guide = &own->guide[corner + y][corner];
    const float *moved = &other->guide[corner + y + dy][corner + dx];
#pragma omp simd
    for (int x = 0; x < width + RIM; x++)
      squares[y][x] = img_nlm_mismatch (guide[x], moved[x], rule.level, true);
  }
  for (int y = 0; y < tile->height; y++) {
    const float *samples = &own->samples[HALO + y][HALO];
    const float *moved = &other->samples[HALO + y + dy][HALO + dx];
#pragma omp simd
    for (int x = 0; x < width + RIM; x++)
      columns[x] = (squares[y][x] + squares[y + 1][x]) + (squares[y + 2][x] + squares[y + 3][x]) +
          squares[y + 4][x];
#pragma omp simd
    for (int x = 0; x < width; x++) {
      float distance =
          (columns[x] + columns[x + 1]) + (columns[x + 2] + columns[x + 3]) + columns[x + 4];

      img_nlm_add (&tile->weights[y][x], &tile->rises[y][x], samples[x], moved[x], distance,
          rule.slope, true);
    }
  }
}

static void
average_tile (const ImgSradGroup *group, const ImgSradPass *pass, int radius, int entry, int z,
    int top, int left)
{
  const ImgSradGrid *grid = &group->grid;
  const ImgNlmSource source = img_nlm_source (group, pass->from, entry);
  const ImgNlmRule rule = img_nlm_rule (pass, group->measures[entry].level, radius);
  const float gain = pass->to.scaled ? 1 : group->measures[entry].inverse_gain;
  Tile tile = { top, left, img_min_int (HEIGHT, grid->height - top),
    img_min_int (WIDTH, grid->width - left) };
  Slice own, other;

  for (int i = 0; i <= 2 * rule.slice_radius; i++) {
    Slice *slice = i == 0 ? &own : &other;

    if (!img_srad_contains (grid, z + img_nlm_slice_offset (i), 0, 0))
      continue;
    load_slice (&tile, source, grid, z + img_nlm_slice_offset (i), rule.radius, slice);
    for (int dy = -rule.radius; dy <= rule.radius; dy++)
      for (int dx = -rule.radius; dx <= rule.radius; dx++)
        add_offset (&tile, &own, slice, dy, dx, rule);
  }
  for (int y = 0; y < tile.height; y++) {
    float *to = img_srad_row (pass->to, grid, entry, z, top + y) + left;

    for (int x = 0; x < tile.width; x++)
      to[x] = gain *
          img_nlm_mean (tile.weights[y][x], tile.rises[y][x], own.samples[HALO + y][HALO + x]);
  }
}

bool
img_nlm_average_cpu (ImgExec *exec, const ImgSradGroup *group, const ImgSradPass *pass, int radius)
{
  const ImgSradGrid *grid = &group->grid;
  const size_t across = img_div_up (grid->width, WIDTH), down = img_div_up (grid->height, HEIGHT);

#pragma omp parallel for schedule(dynamic)
  for (size_t index = 0; index < across * down * grid->depth * group->entries; index++) {
    const size_t slice = index / across / down;

    if (!img_cancelled (exec))
      average_tile (group, pass, radius, (int) (slice / grid->depth), (int) (slice % grid->depth),
          (int) (index / across % down) * HEIGHT, (int) (index % across) * WIDTH);
  }
  return true;
}

static int
count_below (const float *distances, int sites, uint32_t bound)
{
  int count = 0;

  for (int site = 0; site < sites; site++)
    count += img_nlm_is_below (distances[site], bound);
  return count;
}

bool
img_nlm_measure_cpu (
    ImgExec *exec, const ImgSradGroup *group, const ImgSradPass *pass, const ImgSradBox *region)
{
  const ImgNlmLattice lattice = img_nlm_lattice (region);
  float distances[IMG_NLM_MAX_SITES];

  for (int entry = 0; entry < group->entries && !img_cancelled (exec); entry++) {
    const ImgNlmSource source = img_nlm_source (group, pass->from, entry);

#pragma omp parallel for
    for (int site = 0; site < lattice.total; site++) {
      ImgNlmSite sums = { 0 };

      for (int sample = 0; sample < IMG_NLM_PATCH * IMG_NLM_PATCH; sample++)
        img_nlm_add_to_site (&sums, &group->grid, source, &lattice, site, sample);
      distances[site] = img_nlm_site_distance (sums, group->format);
    }

    const int sites = count_below (distances, lattice.total, UINT32_MAX);
    uint32_t quartile = 0;
    for (uint32_t bit = 1u << 30; bit > 0; bit /= 2)
      if (count_below (distances, lattice.total, quartile | bit) <= (sites - 1) / 4)
        quartile |= bit;
    group->measures[entry].level = img_nlm_level (quartile, sites, group->format);
  }
  return true;
}
