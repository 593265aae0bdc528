/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Video to samples and back, on the GPU. A lane takes four pixels from each of several rows, and
 * starts all of its reads before it uses one. The way in also finds the median, and copies the
 * planes that are not filtered. */

#include "kernels/image/srad/gaps.cuh"
#include "kernels/image/srad/median.cuh"
#include "kernels/image/srad/video.cuh"

namespace
{

/* The bytes of four pixels in one plane. */
template <int BYTES> struct alignas (BYTES == 3 ? 4 : BYTES > 4 ? 16 : QUAD * BYTES) Packed {
  uint32_t words[BYTES];

  __device__ uint64_t pixel (int i) const
  {
    int word = i * BYTES / 4, bit = i * BYTES % 4 * 8;
    uint64_t next = word + 1 < BYTES ? words[word + 1] : 0;

    return (words[word] | next << 32) >> bit & MASK;
  }

  __device__ void set_pixel (int i, uint64_t value)
  {
    int word = i * BYTES / 4, bit = i * BYTES % 4 * 8;
    uint64_t flips = ((pixel (i) ^ value) & MASK) << bit;

    words[word] ^= uint32_t (flips);
    if (word + 1 < BYTES)
      words[word + 1] ^= uint32_t (flips >> 32);
  }

  static constexpr uint64_t MASK = ~uint64_t (0) >> (64 - 8 * BYTES);
};

/* For the end of a row, and for rows that are not aligned. */
template <int BYTES>
__device__ __noinline__ Packed<BYTES>
load_bytes (const uint8_t *from, size_t available)
{
  Packed<BYTES> quad = {};

#pragma unroll
  for (int i = 0; i < QUAD * BYTES; i++)
    if (i < available)
      quad.words[i / 4] |= uint32_t (from[i]) << i % 4 * 8;
  return quad;
}

template <int BYTES>
__device__ __noinline__ void
store_bytes (uint8_t *to, size_t available, Packed<BYTES> quad)
{
#pragma unroll
  for (int i = 0; i < QUAD * BYTES; i++)
    if (i < available)
      to[i] = uint8_t (quad.words[i / 4] >> i % 4 * 8);
}

/* The pixels x .. x + 3 of the rows from y on. Rows beyond the image repeat its outermost. */
template <int BYTES, int PLANES, int ROWS> struct Patch {
  using Bytes = Packed<BYTES>;
  const ImgSradPlane *planes;
  size_t offset;
  int y;
  Bytes quads[PLANES][ROWS];

  __device__ __forceinline__ Patch (const ImgSradPlane *first_plane, size_t x, int top)
      : planes (first_plane), offset (x * BYTES), y (top)
  {
#pragma unroll
    for (int p = 0; p < PLANES; p++) {
      const ImgSradPlane &plane = planes[p];
      auto row = [&] (int r) {
        return plane.in + clamp_index (y + r, plane.rows) * plane.in_stride + offset;
      };

      if (is_whole (plane.in, plane.in_stride))
#pragma unroll
        for (int r = 0; r < ROWS; r++)
          quads[p][r] = *reinterpret_cast<const Bytes *> (row (r));
      else
#pragma unroll
        for (int r = 0; r < ROWS; r++)
          quads[p][r] = load_bytes<BYTES> (row (r), available ());
    }
  }

  __device__ size_t available () const
  {
    return planes->row_bytes - offset;
  }

  __device__ bool is_whole (const uint8_t *start, ptrdiff_t stride) const
  {
    return available () >= sizeof (Bytes) && (uintptr_t (start) | stride) % alignof (Bytes) == 0;
  }

  __device__ __forceinline__ uint64_t pixel (int r, int i) const
  {
    uint64_t bits = 0;

#pragma unroll
    for (int p = 0; p < PLANES; p++)
      bits |= quads[p][r].pixel (i) << 8 * BYTES * p;
    return bits;
  }

  __device__ __forceinline__ void set_pixel (int r, int i, uint64_t bits)
  {
#pragma unroll
    for (int p = 0; p < PLANES; p++)
      quads[p][r].set_pixel (i, bits >> 8 * BYTES * p);
  }

  __device__ __forceinline__ void store () const
  {
#pragma unroll
    for (int p = 0; p < PLANES; p++) {
      const ImgSradPlane &plane = planes[p];
      bool whole = is_whole (plane.out, plane.out_stride);

#pragma unroll
      for (int r = 0; r < ROWS; r++) {
        uint8_t *to = plane.out + (y + r) * plane.out_stride + offset;

        if (y + r < plane.rows && whole)
          *reinterpret_cast<Bytes *> (to) = quads[p][r];
        else if (y + r < plane.rows)
          store_bytes (to, available (), quads[p][r]);
      }
    }
  }
};

/* Calls use (column, row) for this warp's share of so many tiles. Blocks take equal shares. */
template <typename Use>
__device__ __forceinline__ void
for_each_tile (unsigned columns, unsigned rows, Use use)
{
  /* The shuffle tells the compiler that the whole warp agrees. */
  unsigned column = blockIdx.x + gridDim.x * __shfl_sync (ALL_LANES, threadIdx.x / WARP, 0);

  for (unsigned row = 0;; column += gridDim.x * (THREADS / WARP)) {
    row += column / columns, column %= columns;
    if (row >= rows)
      return;
    use (column, row);
  }
}

/* Calls use (x, y) for this lane's share of the patches of a plane. */
template <int ROWS, typename Use>
__device__ __forceinline__ void
for_each_patch (size_t width, int height, Use use)
{
  for_each_tile (img_div_up (width, WARP * QUAD), img_div_up (height, ROWS), [&] (int i, int j) {
    size_t x = (size_t (i) * WARP + threadIdx.x % WARP) * QUAD;

    if (x < width)
      use (x, j * ROWS);
  });
}

/* For 16-bit grey. */
__global__ void
__launch_bounds__ (THREADS, BLOCKS_EACH)
    find_white (ImgSradGroup group, const __grid_constant__ ImgSradVideo video, Tally *tally)
{
  constexpr int ROWS = 4;
  unsigned bits = 0;

  await_turn ();
  for_each_patch<ROWS> (group.grid.width, group.grid.height, [&] (size_t x, int y) {
    Patch<2, 1, ROWS> patch (video.plane, x, y);

    for (const Packed<2> &quad : patch.quads[0])
      bits |= quad.words[0] | quad.words[1];
  });
  bits = unsigned (img_srad_reorder ((bits | bits >> 16) & UINT16_MAX, video.layout));

  unsigned white = UINT8_MAX;
  while (__syncthreads_or (bits > white))
    white = img_srad_white_above (white + 1);
  if (threadIdx.x == 0)
    atomicMax (&tally->white, white);
  if (is_last_block (*tally) && threadIdx.x == 0)
    group.measures->white = atomicExch (&tally->white, 0);
}

__device__ int
white_of (const ImgSradGroup &group, const ImgSradLayout &layout)
{
  return layout.may_be_shallower ? group.measures->white : (1 << layout.depth) - 1;
}

/* A warp decodes a tile and its halo, which is a row above and below, and a lane on each side. */
constexpr int TILE_WIDTH = (WARP - 2) * QUAD;
template <int BYTES, int PLANES> constexpr int TILE_HEIGHT = BYTES *PLANES > 2 ? 3 : 5;

/* Where the keys of the median go, for its second round. */
struct Keys {
  uint32_t *frame; /* each key + 1, or 0 for none: read as floats, they are all finite */
  ImgSradBox region;
};

/* The stored keys of the pixels from (x, y) on, which are counted in `bins`. */
template <bool BYTE>
__device__ __forceinline__ uint4
count_quad (const Quad *row, const ImgSradGrid &grid, const ImgSradBox &region, int x, int y,
    bool owned, unsigned *bins)
{
  uint32_t keys[QUAD], stored[QUAD];

  find_keys<BYTE> (row[-1], row[0], row[1], grid, x, keys);
  owned &= y >= region.first[IMG_SRAD_Y] && y < region.end[IMG_SRAD_Y];
#pragma unroll
  for (int i = 0; i < QUAD; i++) {
    bool counts = owned && x + i >= region.first[IMG_SRAD_X] && x + i < region.end[IMG_SRAD_X] &&
        keys[i] != IMG_SRAD_NO_KEY;

    stored[i] = counts ? keys[i] + 1 : 0;
    if (counts)
      atomicAdd (&bins[img_srad_bin (keys[i], 0, 0)], 1);
  }
  return { stored[0], stored[1], stored[2], stored[3] };
}

template <int BYTES, int PLANES>
__global__ void
__launch_bounds__ (THREADS, BLOCKS_EACH)
    decode_video (ImgSradGroup group, const __grid_constant__ ImgSradVideo video, ImgSradFrame to,
        Keys keys, Tally *tally, unsigned serial)
{
  constexpr int ROWS = TILE_HEIGHT<BYTES, PLANES>;
  __shared__ unsigned bins[IMG_SRAD_BINS];
  const ImgSradGrid &grid = group.grid;
  const ImgSradLayout layout = img_srad_specialise (video.layout, BYTES, PLANES);

  clear_bins (bins);
  await_turn ();
  admit_next ();
  int white = white_of (group, layout), lane = threadIdx.x % WARP;
  float step = octaves_a_level (white), darkest = INFINITY;
  if (blockIdx.x == 0 && threadIdx.x == 0)
    *group.measures = img_srad_video_measures (white);

  for_each_tile (img_div_up (grid.width, TILE_WIDTH), img_div_up (grid.height, ROWS),
      [&] (int column, int row) {
        int x = column * TILE_WIDTH + (lane - 1) * QUAD, top = row * ROWS;
        Patch<BYTES, PLANES, ROWS + 2> patch (
            video.plane, clamp_index (x, grid.width) / QUAD * QUAD, top - 1);
        Quad rows[ROWS + 2];

#pragma unroll
        for (int r = 0; r < ROWS + 2; r++)
#pragma unroll
          for (int i = 0; i < QUAD; i++) {
            float value = BYTES * PLANES == 1
                ? expand_byte (patch.quads[0][r].words[0], i)
                : img_srad_exp2 (step * img_srad_luma (patch.pixel (r, i), layout));

            rows[r].at[i] = i == 0 || x + i < grid.width ? value : rows[r].at[i - 1];
          }
#pragma unroll
        for (int r = 1; r <= ROWS; r++) {
          int y = top + r - 1;
          size_t at = y * to.pitch + x;
          bool owned = lane > 0 && lane < WARP - 1 && x < grid.width && y < grid.height;

          for (float value : rows[r].at)
            darkest = fminf (darkest, value);
          store_quad_if (owned, to.data + at, rows[r]);
          if (!keys.frame)
            continue;
          uint4 stored =
              count_quad<BYTES * PLANES == 1> (&rows[r], grid, keys.region, x, y, owned, bins);
          if (owned)
            *reinterpret_cast<uint4 *> (keys.frame + at) = stored;
        }
      });
  if (may_have_blanks (group.coding, white, darkest))
    tally->dark = serial;
  if (keys.frame)
    finish_round (bins, *tally, 0, 0, IMG_SRAD_VIDEO, &group.measures->level);
}

/* Masks the frame, and does the median's second round if there are stored keys. */
__global__ void
__launch_bounds__ (THREADS, BLOCKS_EACH)
    finish_decoding (ImgSradGroup group, const __grid_constant__ ImgSradVideo video,
        ImgSradFrame frame, const uint4 *keys, Tally *tally, unsigned serial)
{
  static_assert (IMG_SRAD_ROUNDS == 2, "decoding does the first round, and this the last");
  constexpr int READS = 4;
  __shared__ unsigned bins[IMG_SRAD_BINS];
  size_t threads = size_t (gridDim.x) * THREADS, quads = frame.pitch / QUAD * group.grid.height;

  /* This need not wait, as decode_video() has waited for all earlier work before it lets it start.
   */
  copy_other_planes (video);
  clear_bins (bins);
  await_turn ();
  uint32_t chosen = tally->chosen;
  if (tally->dark == serial)
    mask_blanks (
        group, img_srad_video_blanks (group.coding, group.measures->white), frame, frame.data);
  if (!keys)
    return;
  for (size_t first = blockIdx.x * THREADS + threadIdx.x; first < quads; first += READS * threads) {
    uint4 read[READS];

#pragma unroll
    for (int i = 0; i < READS; i++)
      read[i] = first + i * threads < quads ? keys[first + i * threads] : uint4{};
#pragma unroll
    for (const uint4 &quad : read)
#pragma unroll
      for (uint32_t stored : { quad.x, quad.y, quad.z, quad.w })
        if (uint32_t bin = img_srad_bin (stored - 1, 1, chosen); bin < IMG_SRAD_BINS)
          atomicAdd (&bins[bin], 1);
  }
  finish_round (bins, *tally, 1, chosen, IMG_SRAD_VIDEO, &group.measures->level);
}

template <int BYTES, int PLANES>
__global__ void
__launch_bounds__ (THREADS, BLOCKS_EACH)
    encode_video (ImgSradGroup group, const __grid_constant__ ImgSradVideo video, ImgSradFrame from)
{
  constexpr int ROWS = BYTES * PLANES > 4 ? 2 : 4;
  const ImgSradGrid &grid = group.grid;
  const ImgSradLayout layout = img_srad_specialise (video.layout, BYTES, PLANES);

  await_turn ();
  int white = white_of (group, layout);
  for_each_patch<ROWS> (grid.width, grid.height, [&] (size_t x, int y) {
    float4 rows[ROWS];

#pragma unroll
    for (int r = 0; r < ROWS; r++)
      rows[r] = *reinterpret_cast<const float4 *> (
          img_srad_row (from, &grid, 0, 0, min (y + r, grid.height - 1)) + x);
    Patch<BYTES, PLANES, ROWS> patch (video.plane, x, y);
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
      float values[] = { rows[r].x, rows[r].y, rows[r].z, rows[r].w };
#pragma unroll
      for (int i = 0; i < QUAD; i++)
        if (BYTES != 2 || int (x) + i < grid.width) /* only packed 4:2:2 stores a pixel more */
          patch.set_pixel (r, i, img_srad_repaint (patch.pixel (r, i), layout, white, values[i]));
    }
    patch.store ();
  });
}

struct Kernels {
  void (*decode) (ImgSradGroup, ImgSradVideo, ImgSradFrame, Keys, Tally *, unsigned);
  void (*encode) (ImgSradGroup, ImgSradVideo, ImgSradFrame);
};

Kernels
kernels_for (const ImgSradLayout &layout)
{
#define CHOOSE(BYTES, PLANES) \
  if (layout.bytes == BYTES && layout.planes == PLANES) \
    return { decode_video<BYTES, PLANES>, encode_video<BYTES, PLANES> };
  IMG_SRAD_FOR_EACH_PACKING (CHOOSE)
#undef CHOOSE
  return {};
}

unsigned
count_blocks (const ImgExec *exec, const ImgSradGrid &grid)
{
  size_t pixels = img_round_up (grid.width, WARP * QUAD) * grid.height;

  return unsigned (std::min (img_div_up (pixels, THREADS * QUAD), most_blocks (exec)));
}

} // namespace

bool
img_srad_decode_video_cuda (ImgExec *exec, const ImgSradGroup *group, const ImgSradVideo *video,
    ImgSradFrame to, ImgSradFrame spare, const ImgSradBox *region)
{
  unsigned blocks = count_blocks (exec, group->grid);
  Tally *tally = workspace_of (group).tallies;
  unsigned serial = ++static_cast<Workspace *> (group->workspace)->frames;
  Keys keys = region ? Keys{ reinterpret_cast<uint32_t *> (spare.data), *region } : Keys{};

  if (video->layout.may_be_shallower &&
      !launch (
          exec, group, "SRAD's white level", find_white, blocks, THREADS, *group, *video, tally))
    return false;
  if (!launch (exec, group, "SRAD's input", kernels_for (video->layout).decode, blocks, THREADS,
          *group, *video, to, keys, tally, serial))
    return false;
  return launch (exec, group, "SRAD's mask and median", finish_decoding, blocks, THREADS, *group,
      *video, to, reinterpret_cast<const uint4 *> (keys.frame), tally, serial);
}

bool
img_srad_encode_video_cuda (
    ImgExec *exec, const ImgSradGroup *group, ImgSradFrame from, const ImgSradVideo *video)
{
  return launch (exec, group, "SRAD's output", kernels_for (video->layout).encode,
      count_blocks (exec, group->grid), THREADS, *group, *video, from);
}
