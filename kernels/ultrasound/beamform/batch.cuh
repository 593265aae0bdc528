/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What the stages of the batch path share: the plan, and the layout of the packed samples.
 *
 * The traces of a slice are laid end to end, in fp16. Each sample is a *row*, in the order
 *
 *   frame / 8 : value, remainder : real, imaginary : frame % 8
 *
 * The remainder is what rounding took from the value. Only high precision has it. A gap follows
 * each row, which spreads rows over the banks once they are copied to shared memory. */
#pragma once

#include "kernels/num/overlap.cuh"
#include "kernels/ultrasound/beamform/batch.h"
#include "kernels/ultrasound/beamform/halves.cuh"

namespace img_batch
{

using namespace img_halves;

constexpr int PATCH_BITS = 4; /* log2 of a warp's voxels */
constexpr int TILE_BITS = 7; /* log2 of a block's */
constexpr int OCTET = 8; /* frames that lie side by side */
constexpr int FRAME_STEP = 2 * OCTET; /* a row's frames are a multiple of this */
constexpr int MOST_FRAMES = 64; /* of a slice */
/* A frame's peak is brought to just under 2 to this power. That leaves room for the demodulator's
 * gain above, and 26 binades at full precision below. */
constexpr int PEAK_BITS = 12;

struct Octet {
  __half2 re[OCTET / 2], im[OCTET / 2];
} __attribute__ ((aligned (32)));

constexpr int CHUNK = sizeof (uint4); /* one part of an octet */
constexpr int GAP = 2 * CHUNK;

/* The bytes from one row to the next. */
__host__ __device__ constexpr int
pitch_for (int octets, bool split)
{
  return (octets << split) * (int) sizeof (Octet) + GAP;
}

/* The part of a buffer that is packed at once. Traces count from the start of their frame. */
struct Slice {
  size_t first_frame;
  int frames, octets; /* the second counts a row's, without those of remainders */
  uint32_t first_trace, traces;
};

} /* namespace img_batch */

struct ImgBatch {
  ImgScene scene; /* with tiles of TILE_BITS */
  int patch_bits[3]; /* log2 of a patch's size along x, y and z */
  bool split; /* into a rounded value and its remainder, for high precision */
  bool overlaps; /* whether the kernels may start early */
  size_t frames;
  uint32_t traces; /* of a frame */
  int frames_per_slice;
  uint32_t traces_per_slice;
  int stage_bytes; /* of each of a block's two stages */
  img_batch::Octet *packed;
};

namespace img_batch
{

bool pack (ImgExec *exec, const ImgBatch &batch, const Slice &slice, const void *in);

/* Sets `stage_bytes` and `overlaps`, and readies the kernels. */
bool prepare_sum (ImgExec *exec, ImgBatch &batch);
bool sum (ImgExec *exec, const ImgBatch &batch, const Slice &slice, ImgComplex *out);

static inline int
octets_for (size_t frames)
{
  return (int) img_round_up (frames, FRAME_STEP) / OCTET;
}

/* Of a whole slice. */
static inline int
pitch_of (const ImgBatch &batch)
{
  return pitch_for (octets_for (batch.frames_per_slice), batch.split);
}

} /* namespace img_batch */
