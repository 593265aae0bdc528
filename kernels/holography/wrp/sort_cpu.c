/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Surveying and sorting on the CPU. The sort is a counting sort, which is stable. */

#include "kernels/holography/wrp/sort.h"

/* Each point's cell, and its place among the points of that cell. */
typedef struct {
  uint32_t cell, rank;
} Ticket;

static size_t
scratch_bytes (size_t capacity)
{
  return capacity * sizeof (Ticket);
}

static bool
survey (ImgExec *exec, const ImgWrpCloud *cloud, ImgWrpSurvey kind, const ImgWrpSorted *sorted)
{
  ImgWrpBounds bounds = img_wrp_bounds_empty ();

#pragma omp parallel
  {
    ImgWrpBounds own = img_wrp_bounds_empty ();
#pragma omp for nowait
    for (uint32_t index = 0; index < cloud->count; index++)
      img_wrp_survey_point (cloud, sorted->pose, kind, index, &own);
#pragma omp critical(img_wrp_survey)
    img_wrp_bounds_merge (&bounds, &own);
  }
  img_wrp_survey_finish (cloud, kind, &bounds, sorted->pose);
  return true;
}

static bool
sort (
    ImgExec *exec, const ImgWrpCloud *cloud, const ImgWrpCanvas *canvas, const ImgWrpSorted *sorted)
{
  const uint32_t cells = img_wrp_cells (canvas);
  const uint32_t first = cloud->piece.first, count = cloud->piece.end - first;
  uint32_t *starts = sorted->starts;
  Ticket *tickets = sorted->scratch;

#pragma omp parallel for
  for (uint32_t i = 0; i < count; i++)
    tickets[i].cell = img_wrp_cell (cloud, sorted->pose, canvas, first + i);

  memset (starts, 0, ((size_t) cells + 1) * sizeof *starts);
  for (uint32_t i = 0; i < count; i++)
    if (tickets[i].cell < cells)
      tickets[i].rank = starts[tickets[i].cell + 1]++;
  for (uint32_t cell = 0; cell < cells; cell++)
    starts[cell + 1] += starts[cell];
  for (int slab = 0; slab <= canvas->planes; slab++)
    sorted->slab_starts[slab] = starts[(size_t) slab * img_wrp_plane_cells (canvas)];

#pragma omp parallel for
  for (uint32_t i = 0; i < count; i++) {
    const Ticket *ticket = &tickets[i];

    if (ticket->cell < cells)
      img_wrp_emit (
          cloud, canvas, sorted, first + i, ticket->cell, starts[ticket->cell] + ticket->rank);
  }
  return true;
}

/* A counting sort for each byte of the keys, from the lowest. */
static const uint32_t *
order (ImgExec *exec, const uint32_t *keys, uint32_t count, void *scratch, size_t capacity)
{
  uint32_t *sides[2] = { scratch, (uint32_t *) scratch + capacity };

  for (uint32_t i = 0; i < count; i++)
    sides[0][i] = i;
  for (int byte = 0; byte < 4; byte++) {
    const uint32_t *from = sides[byte % 2];
    uint32_t starts[UINT8_MAX + 2] = { 0 };

    for (uint32_t i = 0; i < count; i++)
      starts[(uint8_t) (keys[i] >> 8 * byte) + 1]++;
    for (int value = 0; value < UINT8_MAX; value++)
      starts[value + 1] += starts[value];
    for (uint32_t i = 0; i < count; i++)
      sides[1 - byte % 2][starts[(uint8_t) (keys[from[i]] >> 8 * byte)]++] = from[i];
  }
  return sides[0];
}

const ImgWrpSortTable img_wrp_sort_cpu = { scratch_bytes, survey, sort, order };
