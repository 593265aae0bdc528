/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Takes a group of entries at a time through a scratch buffer, so that its size does not grow with
 * the batch. A plain sum commutes with the FFT, so it comes first and leaves one transform. */

#include "kernels/mri/coil/kspace.h"
#include "kernels/mri/coil/fused.h"

/* The GPU needs long launches; the CPU needs the scratch to stay in its last cache. */
#define GPU_GROUP_BYTES ((size_t) 1 << 30)
#define CPU_GROUP_BYTES ((size_t) 4 << 20)

struct ImgCoilKspace {
  ImgCoilSumParams sum;
  size_t samples; /* of one coil's k-space */
  size_t group; /* entries */
  ImgFft *fft; /* NULL if the sum does all the passes itself */
  ImgComplex *scratch;

  const ImgCoilFusedTable *fused; /* NULL unless the sum does the last passes itself */
  void *fused_plan;
};

/* Hands as many of the last axes as it can to the sum, and takes them off `rest`. */
static bool
fuse (ImgExec *exec, ImgCoilKspace *plan, ImgFftParams *rest)
{
#if IMG_HAVE_CUDA
  static const ImgCoilFusedTable *const tables[] = { &img_coil_planes_cuda, &img_coil_ring_cuda,
    &img_coil_rows_cuda };

  for (size_t i = 0; i < 3 && exec->backend == IMG_BACKEND_CUDA && !plan->fused; i++) {
    int left = rest->rank - tables[i]->rank;
    if (left < 0)
      continue;
    ImgFftPassParams passes[IMG_FFT_MAX_RANK];
    for (int axis = left; axis < rest->rank; axis++)
      passes[axis - left] = img_fft_pass_params (rest, axis);

    if (!tables[i]->create (exec, passes, plan->sum.coils, &plan->fused_plan))
      return false;
    if (plan->fused_plan) {
      plan->fused = tables[i];
      rest->rank = left;
      if (left > 0)
        rest->axes[left - 1].gap = passes[0].length * passes[0].inner;
    }
  }
#endif
  return true;
}

/* As few groups as fit the budget, of even size. */
static size_t
choose_group (const ImgExec *exec, size_t entries, size_t entry_bytes)
{
  size_t budget = exec->backend == IMG_BACKEND_CUDA ? GPU_GROUP_BYTES : CPU_GROUP_BYTES;
  size_t most = entry_bytes < budget ? budget / entry_bytes : 1;
  return img_div_up (entries, img_div_up (entries, most));
}

ImgCoilKspace *
img_coil_kspace_create (ImgExec *exec, const ImgFftParams *fft, const ImgCoilSumParams *sum)
{
  ImgCoilKspace *plan = img_alloc_host (exec, 1, sizeof *plan, "a reconstruction");
  if (!plan)
    return NULL;

  ImgFftParams rest = *fft;
  while (rest.rank > 1 && rest.axes[rest.rank - 1].length == 1)
    rest.rank--;
  ImgFftPassParams first = img_fft_pass_params (&rest, 0);
  bool plain = sum->rule == IMG_COIL_PLAIN;
  size_t images = plain ? 1 : sum->coils;

  plan->sum = *sum;
  plan->group = sum->entries;
  plan->samples = first.length * first.inner;
  rest.entries = sum->entries * images;
  if (!plain && !fuse (exec, plan, &rest))
    return NULL;
  if (rest.rank == 0)
    return plan;

  plan->group = choose_group (exec, sum->entries, images * plan->samples * sizeof (ImgComplex));
  rest.entries = plan->group * images;
  ImgFftPassParams last = img_fft_pass_params (&rest, rest.rank - 1);
  size_t stored = plain ? rest.entries * plan->samples : last.outer * last.kept * last.inner;
  plan->fft = img_fft_create (exec, &rest);
  plan->scratch = img_alloc (exec, stored, sizeof (ImgComplex), "the coil images");
  return plan->fft && plan->scratch ? plan : NULL;
}

static bool
run_group (
    ImgExec *exec, ImgCoilKspace *plan, ImgCoilSumParams sum, const ImgComplex *in, void *out)
{
  const ImgCoilTable *table = IMG_TABLE (img_coil, exec);

  if (sum.rule == IMG_COIL_PLAIN) {
    sum.pixels = plan->samples;
    return table->sum (exec, &sum, in, plan->scratch) &&
        img_fft_run (exec, plan->fft, plan->scratch, out, sum.entries);
  }
  if (plan->fft) {
    if (!img_fft_run (exec, plan->fft, in, plan->scratch, sum.entries * sum.coils))
      return false;
    in = plan->scratch;
  }
  return plan->fused ? plan->fused->run (exec, plan->fused_plan, &sum, in, out)
                     : table->sum (exec, &sum, in, out);
}

bool
img_coil_kspace_run (ImgExec *exec, ImgCoilKspace *plan, const ImgComplex *in, void *out)
{
  for (size_t entry = 0; entry < plan->sum.entries && !img_cancelled (exec); entry += plan->group) {
    ImgCoilSumParams sum = plan->sum;
    sum.entries = img_min_size (sum.entries - entry, plan->group);
    if (sum.rule == IMG_COIL_WEIGHTED)
      sum.weights.starts += entry;

    if (!run_group (exec, plan, sum, in + entry * sum.coils * plan->samples,
            (char *) out + entry * sum.pixels * img_coil_pixel_bytes (sum.rule)))
      return false;
  }
  return true;
}
