/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* FFT plans on the CPU: one pass per axis, in which each thread copies a tile of neighbouring lines
 * to aligned scratch, transforms them there and copies them out. FFTW's unmeasured plans are only
 * fast on contiguous lines, and every line meets the same plan however many threads there are. */

#include "kernels/fft/line.h"

#include <omp.h>
#include <string.h>

#define TILE_LINES 16
#define LOOPS IMG_FFT_MAX_RANK

/* One index of the array, with its steps in samples. */
typedef struct {
  size_t count, in_step, out_step;
} Loop;

typedef struct {
  Loop line;
  Loop across[LOOPS]; /* the other axes and the batch; tiles run along the first */
  fftwf_plan forward, inverse;
} Pass;

struct ImgFftPlan {
  int rank, threads;
  Pass passes[IMG_FFT_MAX_RANK];
  size_t pitch;
  ImgComplex *scratch; /* TILE_LINES + 1 lines for each thread */
};

static size_t
axis_step (const ImgFftLayout *layout, int rank, int axis)
{
  size_t step = layout->stride;
  for (int faster = axis + 1; faster < rank; faster++)
    step *= layout->embed[faster];
  return step;
}

/* `loops` holds the axes, loops of one step for those that are absent, and the batch. */
static bool
create_pass (ImgExec *exec, Pass *pass, const Loop *loops, int axis)
{
  int count = 0;
  for (int other = 0; other <= LOOPS; other++) {
    if (other == axis)
      continue;
    Loop loop = loops[other];
    Loop first = pass->across[0];
    bool nearer = count > 0 && loop.count > 1 && (first.count == 1 || loop.in_step < first.in_step);
    pass->across[count++] = nearer ? first : loop;
    if (nearer)
      pass->across[0] = loop;
  }

  pass->line = loops[axis];
  pass->forward = img_fft_line_create (exec, pass->line.count, IMG_FFT_FORWARD);
  pass->inverse = img_fft_line_create (exec, pass->line.count, IMG_FFT_INVERSE);
  return pass->forward && pass->inverse;
}

static ImgFftPlan *
create (ImgExec *exec, const ImgFftPlanParams *params)
{
  ImgFftPlan *plan = img_alloc_host (exec, 1, sizeof *plan, "an FFT plan");
  if (!plan)
    return NULL;

  int rank = params->rank;
  ImgFftLayout in = img_fft_layout_complete (params, params->in);
  ImgFftLayout out = img_fft_layout_complete (params, params->out);
  Loop loops[LOOPS + 1] = { { 1 }, { 1 }, { 1 }, { params->batch, in.distance, out.distance } };
  for (int axis = 0; axis < rank; axis++) {
    loops[axis] =
        (Loop){ params->size[axis], axis_step (&in, rank, axis), axis_step (&out, rank, axis) };
    if (img_fft_line_pitch (params->size[axis]) > plan->pitch)
      plan->pitch = img_fft_line_pitch (params->size[axis]);
  }

  for (int pass = 0; pass < rank; pass++) {
    if (!create_pass (exec, &plan->passes[pass], loops, rank - 1 - pass))
      return NULL;
    /* Later passes work within the output. */
    for (int loop = 0; loop <= LOOPS; loop++)
      loops[loop].in_step = loops[loop].out_step;
  }

  plan->rank = rank;
  plan->threads = omp_get_max_threads ();
  plan->scratch = img_alloc (exec, plan->pitch,
      (size_t) plan->threads * (TILE_LINES + 1) * sizeof (ImgComplex), "the FFT's scratch lines");
  return plan->scratch ? plan : NULL;
}

/* Where a tile's sample i of line j lies: at i * along + j * across. */
typedef struct {
  size_t along, across;
} Steps;

static void
copy_tile (ImgComplex *restrict to, Steps to_steps, const ImgComplex *restrict from,
    Steps from_steps, size_t length, size_t lines)
{
  if (to_steps.along == 1 && from_steps.along == 1) {
    for (size_t j = 0; j < lines; j++)
      memcpy (to + j * to_steps.across, from + j * from_steps.across, length * sizeof *to);
    return;
  }
  for (size_t i = 0; i < length; i++) {
    for (size_t j = 0; j < lines; j++)
      to[i * to_steps.along + j * to_steps.across] =
          from[i * from_steps.along + j * from_steps.across];
  }
}

static void
run_tile (const ImgFftPlan *plan, const Pass *pass, fftwf_plan line_plan, size_t tile,
    const ImgComplex *in, ImgComplex *out)
{
  const Loop *across = pass->across;
  size_t tiles = img_div_up (across[0].count, TILE_LINES);
  size_t index[LOOPS] = { tile % tiles * TILE_LINES, tile / tiles % across[1].count,
    tile / tiles / across[1].count };
  for (int loop = 0; loop < LOOPS; loop++) {
    in += index[loop] * across[loop].in_step;
    out += index[loop] * across[loop].out_step;
  }

  size_t lines = across[0].count - index[0] < TILE_LINES ? across[0].count - index[0] : TILE_LINES;
  size_t pitch = plan->pitch;
  ImgComplex *scratch = plan->scratch + (size_t) omp_get_thread_num () * (TILE_LINES + 1) * pitch;
  Steps packed = { 1, pitch };

  /* Each line's transform takes the place of the line before it. */
  copy_tile (scratch + pitch, packed, in, (Steps){ pass->line.in_step, across[0].in_step },
      pass->line.count, lines);
  for (size_t j = 0; j < lines; j++)
    img_fft_line_run (line_plan, scratch + (j + 1) * pitch, scratch + j * pitch);
  copy_tile (out, (Steps){ pass->line.out_step, across[0].out_step }, scratch, packed,
      pass->line.count, lines);
}

static bool
run (ImgExec *exec, ImgFftPlan *plan, const ImgComplex *in, ImgComplex *out,
    ImgFftDirection direction)
{
  for (int index = 0; index < plan->rank; index++) {
    const Pass *pass = &plan->passes[index];
    fftwf_plan line_plan = direction == IMG_FFT_FORWARD ? pass->forward : pass->inverse;
    size_t tiles = img_div_up (pass->across[0].count, TILE_LINES) * pass->across[1].count *
        pass->across[2].count;

#pragma omp parallel for num_threads(plan->threads) schedule(static) if (tiles > 1)
    for (size_t tile = 0; tile < tiles; tile++) {
      if (!img_cancelled (exec))
        run_tile (plan, pass, line_plan, tile, index == 0 ? in : out, out);
    }
  }
  return true;
}

const ImgFftPlanTable img_fft_plan_cpu = { create, run };
