/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The batch path's sum. A block copies the rows of its listed channels to shared memory, a *stage*
 * at a time, while its warps sum the stage before.
 *
 * Each channel has a *slot* in the stage, and every second one starts a chunk late. With the gap
 * after each row, the windows of two channels then lie in different banks, wherever they start. */
#include "kernels/ultrasound/beamform/batchproducts.cuh"

namespace img_batch
{
namespace
{

constexpr int BLOCKS = 2; /* of a multiprocessor */
#if __CUDA_ARCH__ >= 800
constexpr int BLOCKS_IN_REGISTERS = BLOCKS;
#else
constexpr int BLOCKS_IN_REGISTERS = 1; /* Turing's shared memory seldom holds more */
#endif
constexpr int AMPLE_ROWS = 12; /* for a channel of most tiles */

/* Tensor cores round their sums towards zero. After this many entries the sums move to the output,
 * before that bias can use up a third of the error allowed. */
template <bool Split> constexpr int MOST_ENTRIES = Split ? 640 : 6144;

/* Fills a stage, with a warp to each entry. From Hopper on, one instruction copies all its rows. */
template <int Pitch> struct Copier {
  uint32_t barrier, turn;

  /* A block's barrier must follow. */
  __device__ Copier (uint64_t *place) : barrier (__cvta_generic_to_shared (place)), turn (0)
  {
#if __CUDA_ARCH__ >= 900
    if (threadIdx.x == 0)
      asm volatile(
          "mbarrier.init.shared.b64 [%0], %1; fence.mbarrier_init.release.cluster;" ::"r"(barrier),
          "n"(WARPS)
          : "memory");
#endif
  }

  /* By one lane from Hopper on, and else by all. */
  __device__ __forceinline__ void copy (uint32_t to, const char *from, uint32_t bytes) const
  {
#if __CUDA_ARCH__ >= 900
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes "
                 "[%0], [%1], %2, [%3];" ::"r"(to),
                 "l"(from), "r"(bytes), "r"(barrier)
                 : "memory");
#else
#pragma unroll 1
    for (uint32_t at = own_thread () % WARP * CHUNK; at < bytes; at += WARP * CHUNK)
#if __CUDA_ARCH__ >= 800
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to + at), "l"(from + at)
                   : "memory");
#else
      *static_cast<uint4 *> (__cvta_shared_to_generic (to + at)) =
          __ldcg (reinterpret_cast<const uint4 *> (from + at));
#endif
#endif
  }

  template <bool Plain>
  __device__ __forceinline__ void start (const ImgBatch &batch, const View<Plain> &view, int first,
      int end, uint32_t stage, int slot_bytes) const
  {
    const int warp = uniform (own_thread () / WARP);
    uint32_t copies = 1;

#if __CUDA_ARCH__ >= 900
    asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.b32 %0, 1, 0, p; }"
                 : "=r"(copies));
#endif
    if (copies) {
      [[maybe_unused]] uint32_t total = 0;
#pragma unroll 1
      for (int n = first + warp; n < end; n += WARPS) {
        const uint32_t bytes = (view.entries[n].pairs + 1) * Pitch - GAP;
        copy (stage + (n - first) * slot_bytes + (n & 1) * CHUNK,
            reinterpret_cast<const char *> (batch.packed) + (size_t) view.first_rows[n] * Pitch,
            bytes);
        total += bytes;
      }
#if __CUDA_ARCH__ >= 900
      asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier), "r"(total)
                   : "memory");
#endif
    }
    __syncwarp ();
  }

  /* Once after each start(). Waits for the copies, and until all are done with the other stage. */
  __device__ __forceinline__ void finish ()
  {
#if __CUDA_ARCH__ >= 900
    asm volatile("{ .reg .pred full; again: mbarrier.try_wait.parity.shared.b64 full, [%0], %1;"
                 "@!full bra again; }" ::"r"(barrier),
                 "r"(turn)
                 : "memory");
    turn ^= 1;
#elif __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
    __syncthreads ();
  }
};

template <int Octets, bool Split, bool Plain, int Pitch>
__device__ __forceinline__ void
add_list (const ImgBatch &batch, const View<Plain> &view, int lag, Listing listing,
    Copier<Pitch> &copier, Sums<Octets, Split> &sums)
{
  const int lane = own_thread () % WARP, q = lane % STEP;
  const int slot_bytes = (listing.pairs + 1) * Pitch, step_bytes = uniform (STEP * slot_bytes);
  const int each = uniform (batch.stage_bytes / step_bytes * STEP);
  const int entries = (listing.entries + STEP - 1) / STEP * STEP;
  uint32_t stage = __cvta_generic_to_shared (&view + 1), spare = stage + batch.stage_bytes;
  uint32_t place = __cvta_generic_to_shared (view.entries + q);
  Target targets[OWN_VOXELS];

  await_turn ();
  copier.start (batch, view, 0, min (each, entries), stage, slot_bytes);
  view.aim (batch, targets);
#pragma unroll 1
  for (int first = 0; first < entries;) {
    const int end = min (first + each, entries);
    copier.finish ();
    if (end < entries)
      copier.start (batch, view, end, min (end + each, entries), spare, slot_bytes);

    /* A step with terms beyond its windows is taken again. With an inner loop for that, or with a
     * branch, the compiler would keep the terms in registers that the products need. */
    uint32_t slot = stage + q * slot_bytes + (q % 2 + lane / 16) * CHUNK, from = 0;
#pragma unroll 1
    do {
      const Entry entry = *static_cast<const Entry *> (__cvta_shared_to_generic (place));
      Term terms[OWN_VOXELS];
      view.find_terms (batch.scene, lag, entry, first + q, from, targets, terms);
      const uint32_t window = find_window (terms, entry.pairs);
      const Windows windows = sums.take (terms, window, slot, entry.pairs, lane);
      uint32_t is_done = !__any_sync (ALL_LANES, overflows (terms, window));
      asm volatile("" : "+r"(is_done));
      first += is_done * STEP;
      place += is_done * (STEP * (int) sizeof (Entry));
      slot += is_done * step_bytes;
      sums.add (windows);
      from = (window + WINDOW_PAIRS) & (is_done - 1);
    } while (first < end);
    first = end; /* which the compiler knows to be uniform */

    const uint32_t used = stage;
    stage = spare, spare = used;
  }
}

/* The packing lets this kernel start only once all before it has ended. */
template <int Octets, bool Split, bool Plain>
__global__ void
__launch_bounds__ (THREADS, BLOCKS_IN_REGISTERS)
    sum_tiles (const __grid_constant__ ImgBatch batch, const Slice slice, ImgComplex *out)
{
  extern __shared__ __align__ (128) char memory[]; /* the view, and two stages */
  View<Plain> &view = *reinterpret_cast<View<Plain> *> (memory);
  const ImgScene &scene = batch.scene;
  const int last_lag = !Plain && scene.traces.interpolation == IMG_INTERPOLATION_CUBIC;
  Sums<Octets, Split> sums = {};
  Copier<sums.PITCH> copier (&view.copied);
  Round round = { int (slice.first_trace / scene.channels),
    int (slice.first_trace % scene.channels) };
  bool heard = false, stored = slice.first_trace > 0;
  int entries = 0; /* added since the sums were last stored */

  round.most_pairs = batch.stage_bytes / (STEP * sums.PITCH) - 1;
  if ((int) threadIdx.x < slice.frames)
    view.scales[threadIdx.x] =
        img_peaks_unscale (&scene.traces.peaks, slice.first_frame + threadIdx.x);
  view.move_to (scene, blockIdx.x);
  for (uint32_t trace = 0; trace < slice.traces;) {
    round.channels =
        min (min (THREADS, scene.channels - round.first_channel), slice.traces - trace);
    round.first_row = trace * scene.traces.samples;
    if (trace == 0 || round.first_channel == 0)
      heard = __any_sync (ALL_LANES, view.light (scene, round.transmit)); /* see uniform() */
#pragma unroll 1
    for (round.lag = -last_lag, round.skipped = 0; heard && round.lag <= last_lag;) {
      const Listing listing = view.list (scene, round);
      const bool is_whole = listing.pairs <= round.most_pairs;
      if (listing.entries > 0)
        add_list (batch, view, round.lag,
            { listing.entries, min (listing.pairs, round.most_pairs) }, copier, sums);
      entries += listing.entries;
      round.skipped = is_whole ? 0 : round.skipped + round.most_pairs;
      round.lag += is_whole ? 2 : 0;
    }

    trace += round.channels;
    round.first_channel += round.channels;
    if (round.first_channel == scene.channels) {
      round.first_channel = 0;
      round.transmit++;
    }
    if (trace == slice.traces || entries >= MOST_ENTRIES<Split>) {
      sums.store (batch, slice, view, stored, out);
      stored = true, entries = 0;
    }
  }
  await_turn (); /* even with nothing to sum, lest the next packing overtake that one */
}

bool
is_plain (const ImgScene &scene)
{
  return img_scene_is_plain (&scene) && scene.traces.interpolation == IMG_INTERPOLATION_LINEAR;
}

template <bool Split, bool Plain>
auto
kernel_for (int octets)
{
  static constexpr decltype (&sum_tiles<2, Split, Plain>) kernels[] = { sum_tiles<2, Split, Plain>,
    sum_tiles<4, Split, Plain>, sum_tiles<6, Split, Plain>, sum_tiles<8, Split, Plain> };
  return kernels[octets / 2 - 1];
}

auto
kernel_for (const ImgBatch &batch, int octets)
{
  if (is_plain (batch.scene))
    return batch.split ? kernel_for<true, true> (octets) : kernel_for<false, true> (octets);
  return batch.split ? kernel_for<true, false> (octets) : kernel_for<false, false> (octets);
}

size_t
view_bytes (const ImgBatch &batch)
{
  return is_plain (batch.scene) ? sizeof (View<true>) : sizeof (View<false>);
}

} /* namespace */

/* Blocks share a multiprocessor only if that leaves them enough. Each costs the driver 1 KiB. */
bool
prepare_sum (ImgExec *exec, ImgBatch &batch)
{
  const auto stage_bytes = [&] (int blocks) {
    return (int (exec->shared_bytes) / blocks - 1024 - int (view_bytes (batch))) / 256 * 128;
  };
  const bool shares = stage_bytes (BLOCKS) >= STEP * AMPLE_ROWS * pitch_of (batch);
  cudaFuncAttributes built;

  batch.stage_bytes = stage_bytes (shares ? BLOCKS : 1);
  for (int octets = 2; octets <= octets_for (batch.frames_per_slice); octets += 2)
    if (!img_allow_shared (exec, kernel_for (batch, octets), exec->shared_bytes, "the batch"))
      return false;
  if (!img_cuda_check (exec, cudaFuncGetAttributes (&built, kernel_for (batch, 2)), "the batch"))
    return false;
  batch.overlaps = built.ptxVersion >= 90;
  return true;
}

bool
sum (ImgExec *exec, const ImgBatch &batch, const Slice &slice, ImgComplex *out)
{
  launch_early (exec, batch.overlaps, kernel_for (batch, slice.octets), batch.scene.tile_count,
      THREADS, view_bytes (batch) + 2 * batch.stage_bytes, batch, slice, out);
  return img_launched (exec, "delay and sum of a batch");
}

} /* namespace img_batch */
