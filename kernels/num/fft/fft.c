/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Chains the passes of an FFT, on either back end. A pass that crops nothing works in place, so
 * only a crop needs scratch memory. */

#include "kernels/num/fft/fft.h"

typedef struct {
  ImgFftPass *pass;
  size_t outer; /* for each entry */
  ImgComplex *scratch; /* where the result goes; NULL for the output */
} Step;

struct ImgFft {
  bool real;
  size_t samples; /* of one entry of the input */
  ImgComplex *widened; /* where real input goes; NULL for the output */
  int count;
  Step steps[IMG_FFT_MAX_RANK];
};

ImgFftPassParams
img_fft_pass_params (const ImgFftParams *params, int axis)
{
  const ImgFftAxis *own = &params->axes[axis];
  ImgFftPassParams pass = {
    .outer = params->entries,
    .length = own->length,
    .inner = own->gap,
    .centre = params->centered ? own->length / 2 : 0,
    .first = img_fft_first_kept (own->length, own->kept),
    .kept = own->kept,
    .direction = params->direction,
    .taper = own->taper,
  };
  for (int slower = 0; slower < axis; slower++)
    pass.outer *= params->axes[slower].kept * params->axes[slower].gap;
  for (int faster = axis + 1; faster < params->rank; faster++)
    pass.inner *= params->axes[faster].length * params->axes[faster].gap;
  return pass;
}

ImgFft *
img_fft_create (ImgExec *exec, const ImgFftParams *params)
{
  ImgFft *fft = img_alloc_host (exec, 1, sizeof *fft, "an FFT");
  if (!fft)
    return NULL;
  ImgFftPassParams first = img_fft_pass_params (params, 0);
  fft->real = params->real;
  fft->samples = first.length * first.inner;

  /* Working backwards, each step reads from where it writes, unless it crops. */
  ImgComplex *place = NULL;
  Step *step = fft->steps + IMG_FFT_MAX_RANK;
  for (int axis = params->rank - 1; axis >= 0; axis--) {
    ImgFftPassParams pass = img_fft_pass_params (params, axis);
    if (pass.length == 1 && (axis > 0 || fft->count > 0))
      continue;

    *--step = (Step){ IMG_TABLE (img_fft_pass, exec)->create (exec, &pass),
      pass.outer / params->entries, place };
    fft->count++;
    if (!step->pass)
      return NULL;

    bool reads_input = !params->real && pass.length * pass.inner == fft->samples;
    if (pass.kept < pass.length && !reads_input) {
      place = img_alloc (
          exec, pass.outer * pass.length * pass.inner, sizeof *place, "the FFT's uncropped result");
      if (!place)
        return NULL;
    }
  }
  fft->widened = place;
  return fft;
}

bool
img_fft_run (ImgExec *exec, ImgFft *fft, const void *in, ImgComplex *out, size_t entries)
{
  const ImgFftPassTable *table = IMG_TABLE (img_fft_pass, exec);

  if (fft->real) {
    ImgComplex *to = fft->widened ? fft->widened : out;
    if (!table->widen (exec, in, to, entries * fft->samples))
      return false;
    in = to;
  }
  for (int index = IMG_FFT_MAX_RANK - fft->count; index < IMG_FFT_MAX_RANK; index++) {
    const Step *step = &fft->steps[index];
    ImgComplex *to = step->scratch ? step->scratch : out;
    if (!table->run (exec, step->pass, in, to, entries * step->outer))
      return false;
    in = to;
  }
  return true;
}
