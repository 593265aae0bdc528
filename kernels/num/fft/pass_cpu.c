/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* An FFT pass on the CPU. The shifts and the crop happen as a tile is copied in and out. */

#include "kernels/num/fft/pass.h"
#include "kernels/num/fft/tile.h"

#include <omp.h>

struct ImgFftPass {
  ImgFftPassParams params;
  int threads;
  ImgFftTiles *tiles;
};

static ImgFftPass *
create (ImgExec *exec, const ImgFftPassParams *params)
{
  ImgFftPass *pass = img_alloc_host (exec, 1, sizeof *pass, "an FFT pass");
  if (!pass)
    return NULL;
  pass->params = *params;
  pass->threads = omp_get_max_threads ();
  pass->tiles = img_fft_tiles_create (exec, params->length, pass->threads);
  return pass->tiles ? pass : NULL;
}

static bool
run (ImgExec *exec, ImgFftPass *pass, const ImgComplex *in, ImgComplex *out, size_t outer)
{
  const ImgFftPassParams *params = &pass->params;
  float scale = (float) (1 / sqrt ((double) params->length));

  /* A sheet is a set of evenly spaced lines: all the rows, or the columns of one outer index. */
  bool rows = params->inner == 1;
  size_t sheets = rows ? 1 : outer;
  size_t width = rows ? outer : params->inner;
  ImgFftSteps in_steps = { params->inner, rows ? params->length : 1 };
  ImgFftSteps out_steps = { params->inner, rows ? params->kept : 1 };
  size_t tiles = img_div_up (width, IMG_FFT_TILE_LINES);

#pragma omp parallel for num_threads(pass->threads) schedule(static)
  for (size_t tile = 0; tile < sheets * tiles; tile++) {
    if (img_cancelled (exec))
      continue;
    size_t sheet = tile / tiles;
    size_t line = tile % tiles * IMG_FFT_TILE_LINES;
    size_t lines = img_min_size (width - line, IMG_FFT_TILE_LINES);

    img_fft_tile_load (pass->tiles, lines,
        in + sheet * params->length * width + line * in_steps.across, in_steps, params->centre);
    img_fft_tile_transform (pass->tiles, lines, params->direction, scale);
    if (params->taper)
      img_fft_tile_taper (
          pass->tiles, lines, params->taper, img_fft_wrap (params, params->first), params->kept);
    img_fft_tile_store (pass->tiles, lines,
        out + sheet * params->kept * width + line * out_steps.across, out_steps,
        img_fft_wrap (params, params->first), params->kept);
  }
  return true;
}

static bool
widen (ImgExec *exec, const float *in, ImgComplex *out, size_t count)
{
#pragma omp parallel for simd schedule(static)
  for (size_t i = 0; i < count; i++) {
    out[i].re = in[i];
    out[i].im = 0;
  }
  return true;
}

const ImgFftPassTable img_fft_pass_cpu = { create, run, widen };
