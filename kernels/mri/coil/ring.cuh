/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The ring through which ring.cu's columns reach its rows, and how blocks wait for each other.
 *
 * A step fills one slot. Its rows wait until all its strips are written, and a strip waits until
 * the slot's last step has been read. Every block takes its steps in order, and reports what it has
 * finished without waiting for anything later. The launch is cooperative, so all the blocks run,
 * and the earliest unfinished step can always go on. */
#pragma once

#include "kernels/num/launch.cuh"

/* A step's place in the ring. */
struct Turn {
  unsigned slot, lap;

  __device__ void advance (unsigned slots)
  {
    if (++slot == slots)
      slot = 0, lap++;
  }
};

struct Ring {
  /* Of a row, in samples. As a constant, it spares the addresses their instructions. */
  static constexpr int PITCH = 512 + 16;
  static constexpr unsigned FEWEST_SLOTS = 4, MOST_SLOTS = 6;
  /* Each counter has a cache line to itself. */
  static constexpr unsigned COUNTER_PITCH = 32, COUNTERS = 2 * MOST_SLOTS * COUNTER_PITCH;

  unsigned slots;
  unsigned *counters;
  float2 *samples; /* [slots][wave][kept rows][PITCH] */

  __device__ unsigned *strips_written (unsigned slot) const
  {
    return counters + 2 * slot * COUNTER_PITCH;
  }

  __device__ unsigned *readers_done (unsigned slot) const
  {
    return counters + (2 * slot + 1) * COUNTER_PITCH;
  }
};

/* A barrier for some of a block's warps. Unlike bar.sync, it holds for a warp that has diverged. */
template <int BARRIER>
IMG_DEVICE void
meet (unsigned threads)
{
  asm volatile("barrier.sync %0, %1;" ::"n"(BARRIER), "r"(threads) : "memory");
}

/* One thread calls this after a barrier, for all the stores before it. */
IMG_DEVICE void
report_written (unsigned *counter)
{
  asm volatile("red.release.gpu.global.add.u32 [%0], 1;" ::"l"(counter) : "memory");
}

/* A count that one whole warp waits for. It looks early and checks late, which hides the trip to
 * the cache. The ring is read past the first cache, so the wait needs no fence. */
class Awaited
{
public:
  __device__ Awaited (bool waits, const unsigned *shared_counter, unsigned needed)
      : counter (shared_counter), count (waits ? needed : 0)
  {
    if (count > 0)
      look ();
  }

  /* A barrier must follow. */
  __device__ void finish ()
  {
    while (__any_sync (ALL_LANES, seen < count))
      look ();
  }

private:
  __device__ void look ()
  {
    asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];" : "=r"(seen) : "l"(counter) : "memory");
  }

  const unsigned *counter;
  unsigned count, seen = 0;
};
