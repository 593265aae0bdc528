/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Plans the batch path: chooses the shape of its tiles, decides whether it pays, and cuts a buffer
 * into slices. Both choices rest on a survey, which counts the work in a sample of the scene. */
#include "kernels/ultrasound/beamform/batchterms.cuh"

#include <algorithm>

namespace img_batch
{
namespace
{

constexpr int SHAPES = (PATCH_BITS + 1) * (PATCH_BITS + 2) / 2;
constexpr int PROBES = 512; /* of the survey: each is a round of channels, for one tile */
constexpr double WIDEST_TILE = 512; /* in samples; a wider one could never pay */
constexpr size_t SMALLEST_SLICE_BYTES = 1 << 20;

/* Products are those of single warps, for all frames. */
struct Tally {
  uint32_t rounds, rows, products, terms;
};

/* A fraction of `count`, from a sequence that covers five dimensions evenly. */
__device__ uint32_t
pick (int dimension, uint32_t count)
{
  constexpr uint32_t STRIDES[] = { 3785032107, 3335640777, 2939605098, 2590590159, 2283013282 };
  return __umulhi (0x80000000 + blockIdx.x * STRIDES[dimension], count);
}

__device__ void
count_in (uint32_t *total, uint32_t own)
{
  own = warp_sum (own);
  if (threadIdx.x % WARP == 0)
    atomicAdd (total, own);
}

/* A block takes one probe. */
__global__ void
__launch_bounds__ (THREADS)
    survey (const __grid_constant__ ImgBatch batch, int transmits, Tally *tally)
{
  __shared__ View<false> view;
  const ImgScene &scene = batch.scene;
  const int first = pick (3, img_div_up (scene.channels, THREADS)) * THREADS;
  const Round round = { int (pick (4, transmits)), first, min (THREADS, scene.channels - first), 0,
    0, 0, IMG_MAX_SAMPLES };
  Target targets[OWN_VOXELS];
  Tally own = { threadIdx.x == 0 };

  view.move_to (scene,
      (pick (2, scene.tiles[2]) * scene.tiles[1] + pick (1, scene.tiles[1])) * scene.tiles[0] +
          pick (0, scene.tiles[0]));
  if (!view.light (scene, round.transmit))
    return;
  view.aim (batch, targets);
  bool exists[OWN_VOXELS];
  for (int i = 0; i < OWN_VOXELS; i++)
    exists[i] = img_scene_voxel (&scene, &view.tile, view.own_voxel (batch, i)).exists;
  const int entries = view.list (scene, round).entries;
  own.rows = (int) threadIdx.x < entries ? view.entries[threadIdx.x].pairs + 1 : 0;
  for (int number = threadIdx.x % STEP; number < img_round_up (entries, STEP); number += STEP) {
    const Entry entry = view.entries[number];
    Term terms[OWN_VOXELS];
    uint32_t from = 0, first;
    do {
      view.find_terms (scene, 0, entry, number, from, targets, terms);
      first = find_window (terms, entry.pairs);
      for (int i = 0; i < OWN_VOXELS; i++)
        own.terms += exists[i] && terms[i].pair - first < WINDOW_PAIRS;
      own.products += threadIdx.x % WARP == 0;
      from = first + WINDOW_PAIRS;
    } while (__any_sync (ALL_LANES, overflows (terms, first)));
  }
  count_in (&tally->rounds, own.rounds);
  count_in (&tally->rows, own.rows);
  count_in (&tally->products, own.products);
  count_in (&tally->terms, own.terms);
}

/* Grows a patch into a tile, along the axis on which its delays differ least. Depth counts there
 * and back. Returns whether the tile is worth a survey. */
bool
shape_tile (ImgBatch &batch)
{
  ImgScene &scene = batch.scene;
  const double slopes[] = { 0.5, 0.5, 2 };
  double tiles = 1, width = 0;

  std::copy_n (batch.patch_bits, 3, scene.tile_bits);
  for (int bit = PATCH_BITS; bit < TILE_BITS; bit++) {
    int best = 0;
    double least = INFINITY;
    for (int axis = 0; axis < 3; axis++) {
      const double spread = ldexp (slopes[axis] * scene.grid[axis].spacing, scene.tile_bits[axis]);
      if (scene.grid[axis].size > 1U << scene.tile_bits[axis] && spread < 0.99 * least) {
        least = spread;
        best = axis;
      }
    }
    scene.tile_bits[best]++;
  }
  for (int axis = 0; axis < 3; axis++) {
    const size_t edge = std::min ((size_t) 1 << scene.tile_bits[axis], scene.grid[axis].size);
    scene.tiles[axis] = img_div_up (scene.grid[axis].size, edge);
    tiles *= scene.tiles[axis];
    width += (edge - 1) * scene.grid[axis].spacing;
  }
  scene.tile_count = (uint32_t) std::min<double> (tiles, INT32_MAX);
  return width <= WIDEST_TILE && tiles <= INT32_MAX;
}

/* Lists the batch with each shape of patch that is worth a survey. Returns their number. */
int
list_shapes (ImgBatch batch, ImgBatch (&shapes)[SHAPES])
{
  int count = 0;

  for (int z = 0; z <= PATCH_BITS; z++) {
    for (int y = 0; y + z <= PATCH_BITS; y++) {
      batch.patch_bits[0] = PATCH_BITS - y - z, batch.patch_bits[1] = y, batch.patch_bits[2] = z;
      if (shape_tile (batch))
        shapes[count++] = batch;
    }
  }
  return count;
}

bool
take_survey (ImgExec *exec, const ImgBatch *shapes, int count, int transmits, Tally *tallies)
{
  Tally *counters = img_alloc_as<Tally> (exec, SHAPES, "a survey");

  if (!counters || !img_zero (exec, counters, SHAPES * sizeof (Tally)))
    return false;
  for (int i = 0; i < count; i++)
    survey<<<PROBES, THREADS, 0, img_stream (exec)>>> (shapes[i], transmits, counters + i);
  return img_launched (exec, "the survey of a batch") &&
      img_download (exec, tallies, counters, SHAPES * sizeof (Tally));
}

/* The packed samples take no more room than the input and half the output, unless that is tiny. */
void
shape_slices (ImgBatch &batch)
{
  const ImgTraces &traces = batch.scene.traces;
  const size_t input = batch.frames * traces.transmits * traces.channels * traces.samples *
      img_traces_sample_bytes (&traces);
  const size_t output = batch.frames * batch.scene.voxels * sizeof (ImgComplex);

  batch.frames_per_slice = std::min<size_t> (batch.frames, MOST_FRAMES);
  const size_t room = std::max (input + output / 2, SMALLEST_SLICE_BYTES);
  const size_t samples = std::min<size_t> (room / pitch_of (batch), INT32_MAX / OCTET);
  const size_t slices = img_div_up (batch.traces, std::max<size_t> (samples / traces.samples, 1));
  batch.traces_per_slice = img_div_up (batch.traces, slices);
}

/* The cost model, in clock cycles, as fitted on an H200. */
constexpr double LAUNCH_CYCLES = 4000;
constexpr double BYTES_PER_CYCLE = 12; /* to and from memory, for each multiprocessor */

/* From a count in the survey to the count in a frame. */
double
in_a_frame (const ImgBeamformPlan &plan, const ImgBatch &shape, uint32_t count)
{
  return (double) count / PROBES * shape.scene.tile_count * plan.transmits *
      img_div_up (shape.scene.channels, THREADS);
}

double
cycles_frame_by_frame (const ImgExec *exec, const ImgBeamformPlan &plan, double terms)
{
  const ImgTraces &traces = plan.scene.traces;
  const int members = plan.group * plan.group_frames;
  const double per_term =
      traces.form == IMG_ENTRY_HALF ? 0.11 + 0.22 / members : 0.16 * traces.pairs + 0.38 / members;
  const double samples = (double) plan.transmits * plan.scene.channels * traces.samples;
  const double bytes =
      samples * (img_traces_sample_bytes (&traces) + img_traces_entry_bytes (&traces));

  return 2 * LAUNCH_CYCLES +
      plan.frames * (terms * per_term + bytes / BYTES_PER_CYCLE) / exec->multiprocessors;
}

double
cycles_in_a_batch (
    const ImgExec *exec, const ImgBeamformPlan &plan, const ImgBatch &batch, const Tally &tally)
{
  const ImgTraces &traces = batch.scene.traces;
  const auto counted = [&] (uint32_t count) { return in_a_frame (plan, batch, count); };
  const double passes = img_div_up (batch.frames, batch.frames_per_slice);
  const double slices = passes * img_div_up (batch.traces, batch.traces_per_slice);
  const double octets = octets_for (batch.frames), stored = batch.split ? 2 * octets : octets;
  const double sums = 3000 * slices * batch.scene.tile_count +
      1000 * passes * counted (tally.rounds) +
      (36 * passes + (batch.split ? 13 : 4) * octets) * counted (tally.products) +
      0.4 * stored * counted (tally.rows);
  const double bytes = (double) batch.traces * traces.samples *
      (2 * batch.frames * img_traces_sample_bytes (&traces) + 2 * stored * sizeof (Octet));
  /* A block that is alone keeps about two thirds of a multiprocessor busy. */
  const double busy = std::min<double> (exec->multiprocessors, batch.scene.tile_count / 1.5);

  return (2 + 2 * slices) * LAUNCH_CYCLES + traces.pairs * sums / busy +
      bytes / BYTES_PER_CYCLE / exec->multiprocessors;
}

/* Gives the batch its best patches, and says whether it then beats frame by frame. */
bool
choose_shape (ImgExec *exec, const ImgBeamformPlan &plan, ImgBatch &batch, bool *pays)
{
  ImgBatch shapes[SHAPES];
  Tally tallies[SHAPES];
  const int count = list_shapes (batch, shapes);
  double least = INFINITY;

  if (!take_survey (exec, shapes, count, plan.transmits, tallies))
    return false;
  for (int i = 0; i < count; i++) {
    const double cycles = cycles_in_a_batch (exec, plan, shapes[i], tallies[i]);
    if (cycles < least) {
      const double terms = in_a_frame (plan, shapes[i], tallies[i].terms);
      least = cycles;
      batch = shapes[i];
      *pays = cycles < 0.85 * cycles_frame_by_frame (exec, plan, terms);
    }
  }
  return true;
}

/* The nearest sample is the first of a pair, whose second may lie past the last trace. It has no
 * weight, but must be finite. */
bool
allocate (ImgExec *exec, ImgBatch &batch)
{
  const size_t rows = (size_t) batch.traces_per_slice * batch.scene.traces.samples + 1;

  batch.packed =
      static_cast<Octet *> (img_alloc (exec, rows, pitch_of (batch), "the packed frames"));
  return batch.packed && img_zero (exec, batch.packed, rows * pitch_of (batch)) &&
      img_traces_scale (exec, &batch.scene.traces, batch.frames, PEAK_BITS);
}

} /* namespace */
} /* namespace img_batch */

using namespace img_batch;

bool
img_batch_create (
    ImgExec *exec, const ImgBeamformPlan *plan, ImgPrecision precision, ImgBatch **result)
{
  const size_t traces = (size_t) plan->transmits * plan->scene.channels;
  ImgBatch batch = { plan->scene };
  bool pays = false;

  if (plan->frames == 1 || traces > INT32_MAX)
    return true;
  batch.split = precision == IMG_PRECISION_HIGH;
  batch.frames = plan->frames;
  batch.traces = traces;
  shape_slices (batch);
  if (!choose_shape (exec, *plan, batch, &pays))
    return false;
  if (!pays)
    return true;

  *result = static_cast<ImgBatch *> (img_alloc_host (exec, 1, sizeof batch, "the batch"));
  if (!*result)
    return false;
  **result = batch;
  return prepare_sum (exec, **result) && allocate (exec, **result);
}

bool
img_batch_run (ImgExec *exec, ImgBatch *batch, size_t count, const void *in, ImgComplex *out)
{
  ImgPeaks *peaks = &batch->scene.traces.peaks;

  if (peaks->largest && !img_peaks_find_cuda (exec, peaks, count, static_cast<const float *> (in)))
    return false;
  for (size_t frame = 0; frame < count; frame += batch->frames_per_slice) {
    const int frames = std::min<size_t> (count - frame, batch->frames_per_slice);
    for (uint32_t trace = 0; trace < batch->traces; trace += batch->traces_per_slice) {
      const Slice slice = { frame, frames, octets_for (frames), trace,
        std::min (batch->traces - trace, batch->traces_per_slice) };
      if (!pack (exec, *batch, slice, in) || !sum (exec, *batch, slice, out))
        return false;
    }
  }
  return true;
}
