/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Delay and sum on the CPU. A thread takes a tile at a time, and vectors run across its voxels. */
#include "kernels/beamform/scene.h"

#include <string.h>

#define VOXELS IMG_TILE_VOXELS
#define LARGEST_GROUP 16
#define PREFETCH_STEP 9 /* in voxels: a diagonal through the tile */
#define STRETCH 256 /* samples that are demodulated at a time */
#define ENTRIES (STRETCH - IMG_ENTRY_MARGIN)
#define RUN 64 /* samples whose filter sums stay in registers */

/* A value per voxel of a tile, laid out for vectors. */
typedef struct {
  float x[VOXELS], y[VOXELS], z[VOXELS], square[VOXELS];
} Spots;

typedef struct {
  float re[VOXELS], im[VOXELS];
} Values;

/* Arrivals or echoes. */
typedef struct {
  uint32_t positions[VOXELS];
  Values phasors;
} Paths;

/* Numbers first .. first + count - 1 of a trace that has `length`, with zeros beyond its ends. */
IMG_INLINE void
load_numbers (ImgSampleFormat format, const void *in, size_t trace, int length, int first,
    int count, float *numbers)
{
  int end = length - first < count ? length - first : count;

  memset (numbers, 0, count * sizeof *numbers);
  for (int i = first < 0 ? -first : 0; i < end; i++)
    numbers[i] = img_traces_number (format, in, trace * length + first + i);
}

IMG_INLINE void
demodulate (const ImgTraces *traces, const void *in, size_t trace, int first, ImgComplex *iq)
{
  float rf[STRETCH + IMG_MAX_TAPS];

  load_numbers (traces->format, in, trace, traces->samples, first - traces->reach,
      STRETCH + traces->tap_count, rf);
  for (int run = 0; run < STRETCH && first + run < traces->samples; run += RUN) {
    float re[RUN] = { 0 }, im[RUN] = { 0 };
    for (int tap = 0; tap < traces->tap_count; tap++) {
#pragma omp simd
      for (int i = 0; i < RUN; i++) {
        re[i] += traces->taps[tap].re * rf[run + tap + i];
        im[i] += traces->taps[tap].im * rf[run + tap + i];
      }
    }
    for (int i = first + run < 0; i < RUN && first + run + i < traces->samples; i++)
      iq[run + i] = img_mul (img_complex (re[i], im[i]), traces->carrier[first + run + i]);
  }
}

IMG_VECTORISED static void
tabulate (const ImgTraces *traces, const void *in, size_t trace, ImgPair *table)
{
  ImgComplex iq[STRETCH] = { 0 };

  for (int first = 0; first < traces->entries; first += ENTRIES) {
    int sample = first - IMG_ENTRY_BEFORE;
    if (img_traces_are_rf (traces))
      demodulate (traces, in, trace, sample, iq);
    else
      load_numbers (
          traces->format, in, trace, 2 * traces->samples, 2 * sample, 2 * STRETCH, (float *) iq);
    for (int k = first; k < first + ENTRIES && k < traces->entries; k++)
      img_traces_make_entry (traces, &iq[k - sample], k, table + (size_t) k * traces->pairs);
  }
}

IMG_INLINE ImgComplex
value_at (const Values *values, int v)
{
  return img_complex (values->re[v], values->im[v]);
}

IMG_INLINE void
set_value (Values *values, int v, ImgComplex value)
{
  values->re[v] = value.re;
  values->im[v] = value.im;
}

/* The flags are constants at each call, so that the loop has no branches. */
IMG_INLINE void
find_echoes (const ImgScene *scene, const ImgChannel *channel, const Spots *spots, bool weighted,
    bool windowed, Paths *restrict echoes)
{
  for (int v = 0; v < VOXELS; v++) {
    ImgSpot spot = { { spots->x[v], spots->y[v], spots->z[v] }, spots->square[v] };
    ImgEcho echo = img_scene_echo (scene, channel, spot);
    echoes->positions[v] = echo.position;
    set_value (&echoes->phasors, v,
        weighted ? img_scene_weigh (scene, channel, spot, echo, windowed) : echo.phasor);
  }
}

typedef float Four __attribute__ ((vector_size (16), may_alias));
typedef float Eight __attribute__ ((vector_size (32), may_alias, aligned (4)));

/* The pairs of eight voxels from `v` on. Loading each whole and then transposing, within the halves
 * of a vector, is much quicker than gathering their numbers one by one. */
IMG_INLINE void
gather_pairs (const ImgPair *trace, const uint32_t *indices, int v, Values *low, Values *high)
{
  Eight rows[4];

  for (int i = 0; i < 4; i++)
    rows[i] = __builtin_shufflevector (*(const Four *) &trace[indices[v + i]],
        *(const Four *) &trace[indices[v + i + 4]], 0, 1, 2, 3, 4, 5, 6, 7);
  Eight low01 = __builtin_shufflevector (rows[0], rows[1], 0, 1, 8, 9, 4, 5, 12, 13);
  Eight low23 = __builtin_shufflevector (rows[2], rows[3], 0, 1, 8, 9, 4, 5, 12, 13);
  Eight high01 = __builtin_shufflevector (rows[0], rows[1], 2, 3, 10, 11, 6, 7, 14, 15);
  Eight high23 = __builtin_shufflevector (rows[2], rows[3], 2, 3, 10, 11, 6, 7, 14, 15);
  *(Eight *) &low->re[v] = __builtin_shufflevector (low01, low23, 0, 2, 8, 10, 4, 6, 12, 14);
  *(Eight *) &low->im[v] = __builtin_shufflevector (low01, low23, 1, 3, 9, 11, 5, 7, 13, 15);
  *(Eight *) &high->re[v] = __builtin_shufflevector (high01, high23, 0, 2, 8, 10, 4, 6, 12, 14);
  *(Eight *) &high->im[v] = __builtin_shufflevector (high01, high23, 1, 3, 9, 11, 5, 7, 13, 15);
}

IMG_INLINE void
add_trace (const ImgTraces *traces, int pairs, const ImgPair *trace, const Paths *arrivals,
    const Paths *echoes, Values *restrict sums)
{
  uint32_t positions[VOXELS], indices[VOXELS];
  Values low[2], high[2];

  for (int v = 0; v < VOXELS; v++) {
    positions[v] = img_traces_clamp (traces, arrivals->positions[v] + echoes->positions[v]);
    indices[v] = (positions[v] >> IMG_POSITION_BITS) * pairs;
  }
  /* The next channel, most often the neighbouring element, will want much the same entries. */
  for (int v = 0; v < VOXELS; v += PREFETCH_STEP)
    __builtin_prefetch (trace + (size_t) traces->entries * pairs + indices[v]);
  for (int pair = 0; pair < pairs; pair++) {
#pragma GCC unroll 1
    for (int v = 0; v < VOXELS; v += 8)
      gather_pairs (trace + pair, indices, v, &low[pair], &high[pair]);
  }
  for (int v = 0; v < VOXELS; v++) {
    const ImgPair entry[] = { { value_at (&low[0], v), value_at (&high[0], v) },
      { value_at (&low[pairs - 1], v), value_at (&high[pairs - 1], v) } };
    ImgComplex sample = img_traces_evaluate (entry, pairs, positions[v]);
    set_value (
        sums, v, img_add_product (value_at (sums, v), sample, value_at (&echoes->phasors, v)));
  }
}

/* Returns whether any voxel hears the wave. */
IMG_INLINE bool
find_arrivals (const ImgScene *scene, const ImgWave *wave, const ImgVoxel *voxels, Paths *arrivals)
{
  bool heard = false;

  for (int v = 0; v < VOXELS; v++) {
    ImgArrival arrival = img_scene_arrival (scene, wave, &voxels[v]);
    arrivals->positions[v] = arrival.position;
    set_value (&arrivals->phasors, v, arrival.phasor);
    heard = heard || img_arrival_is_heard (&arrival);
  }
  return heard;
}

typedef struct {
  ImgTile tile;
  ImgVoxel voxels[VOXELS];
  Spots spots;
  Values totals;
} Work;

static void
start_work (const ImgScene *scene, uint32_t tile_number, Work *work)
{
  *work = (Work){ .tile = img_scene_tile (scene, tile_number) };
  for (int v = 0; v < VOXELS; v++) {
    work->voxels[v] = img_scene_voxel (scene, &work->tile, v);
    ImgSpot spot = img_scene_spot (&work->tile, &work->voxels[v]);
    work->spots.x[v] = spot.offset.x;
    work->spots.y[v] = spot.offset.y;
    work->spots.z[v] = spot.offset.z;
    work->spots.square[v] = spot.square;
  }
}

static size_t
transmit_pairs (const ImgScene *scene)
{
  return (size_t) scene->transmit_entries * scene->traces.pairs;
}

IMG_VECTORISED static void
add_group (const ImgScene *scene, const ImgWave *waves, int count, const ImgPair *table, Work *work)
{
  _Alignas(64) Paths arrivals[LARGEST_GROUP], echoes;
  _Alignas(64) Values sums[LARGEST_GROUP];
  const ImgPair *tables[LARGEST_GROUP];
  int heard = 0;

  for (int t = 0; t < count; t++)
    if (find_arrivals (scene, &waves[t], work->voxels, &arrivals[heard]))
      tables[heard++] = table + t * transmit_pairs (scene);
  memset (sums, 0, heard * sizeof *sums);

  for (int number = 0; heard > 0 && number < scene->channels; number++) {
    ImgChannel channel;
    ImgCover cover = img_scene_channel (scene, &work->tile, number, &channel);
    if (cover == IMG_COVER_NONE)
      continue;
    if (cover == IMG_COVER_FULL)
      find_echoes (scene, &channel, &work->spots, false, false, &echoes);
    else if (scene->window_floor == 1)
      find_echoes (scene, &channel, &work->spots, true, false, &echoes);
    else
      find_echoes (scene, &channel, &work->spots, true, true, &echoes);

    for (int t = 0; t < heard; t++) {
      const ImgPair *trace = tables[t] + (size_t) channel.trace * scene->traces.pairs;
      if (scene->traces.pairs == 1)
        add_trace (&scene->traces, 1, trace, &arrivals[t], &echoes, &sums[t]);
      else
        add_trace (&scene->traces, 2, trace, &arrivals[t], &echoes, &sums[t]);
    }
  }

  for (int t = 0; t < heard; t++)
    for (int v = 0; v < VOXELS; v++)
      set_value (&work->totals, v,
          img_add_product (value_at (&work->totals, v), value_at (&sums[t], v),
              value_at (&arrivals[t].phasors, v)));
}

static void
sum_tile (const ImgBeamformPlan *plan, const ImgPass *pass, size_t frame, uint32_t tile_number,
    ImgComplex *out)
{
  const ImgScene *scene = &plan->scene;
  Work work;

  start_work (scene, tile_number, &work);
  for (int first = 0; first < pass->transmits; first += plan->group) {
    int left = pass->transmits - first;
    add_group (scene, &scene->waves[pass->first_transmit + first],
        left < plan->group ? left : plan->group,
        plan->table + (frame * pass->transmits + first) * transmit_pairs (scene), &work);
  }

  out += (pass->first_frame + frame) * scene->voxels;
  for (int v = 0; v < VOXELS; v++) {
    ImgComplex *voxel = &out[work.voxels[v].index], total = value_at (&work.totals, v);
    if (work.voxels[v].exists)
      *voxel = pass->first_transmit > 0 ? img_add_scaled (total, 1, *voxel) : total;
  }
}

IMG_VECTORISED static void
find_earliest (const ImgScene *scene, const ImgWave *wave, uint32_t tile_number)
{
  double x[VOXELS], y[VOXELS], z[VOXELS], soonest[VOXELS], earliest[VOXELS] = { 0 };
  Work work;

  start_work (scene, tile_number, &work);
  for (int v = 0; v < VOXELS; v++) {
    x[v] = work.voxels[v].position.x;
    y[v] = work.voxels[v].position.y;
    z[v] = work.voxels[v].position.z;
    soonest[v] = INFINITY;
  }
  for (int element = 0; element < scene->channels; element++) {
    for (int v = 0; v < VOXELS; v++) {
      double time = img_scene_wavelet_time (scene, wave, element, img_vector (x[v], y[v], z[v]));
      earliest[v] = time < soonest[v] ? element : earliest[v];
      soonest[v] = time < soonest[v] ? time : soonest[v];
    }
  }
  for (int v = 0; v < VOXELS; v++)
    wave->earliest[work.voxels[v].index] = (uint16_t) earliest[v];
}

static ImgBeamformPlan *
create (ImgExec *exec, const ImgBeamformParams *params)
{
  ImgBeamformPlan *plan = img_beamform_plan_new (exec, params, LARGEST_GROUP);

  for (int t = 0; plan && t < plan->transmits; t++) {
    if (plan->host_waves[t].kind != IMG_WAVE_WAVELETS)
      continue;
#pragma omp parallel for schedule(dynamic, 16)
    for (uint32_t tile = 0; tile < plan->scene.tile_count; tile++)
      if (!img_cancelled (exec))
        find_earliest (&plan->scene, &plan->host_waves[t], tile);
  }
  if (plan && img_cancelled (exec)) {
    img_fail (exec, IMG_CANCELLED, "The search for transmit times was cut short");
    return NULL;
  }
  return plan;
}

static bool
run (ImgExec *exec, ImgBeamformPlan *plan, const void *in, ImgComplex *out)
{
  const ImgScene *scene = &plan->scene;
  size_t trace_pairs = (size_t) scene->traces.entries * scene->traces.pairs;

  for (ImgPass pass = { 0 }; !img_cancelled (exec) && img_beamform_next_pass (plan, &pass);) {
#pragma omp parallel
    {
#pragma omp for schedule(dynamic, 16)
      for (size_t trace = 0; trace < pass.traces; trace++)
        tabulate (&scene->traces, in, pass.first_trace + trace, plan->table + trace * trace_pairs);
#pragma omp for collapse(2) schedule(dynamic, 8)
      for (size_t frame = 0; frame < pass.frames; frame++)
        for (uint32_t tile = 0; tile < scene->tile_count; tile++)
          if (!img_cancelled (exec))
            sum_tile (plan, &pass, frame, tile, out);
    }
  }
  return true;
}

const ImgBeamformTable img_beamform_cpu = { create, run };
