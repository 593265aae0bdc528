/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* From k-space to the coil sum in one trip through memory, for small square matrices.
 *
 * A team of blocks takes one plane through coil after coil. Each block transforms a strip of the
 * columns into the team's scratch, which is small enough to stay in the second cache. It then
 * transforms a strip of the rows from there, and keeps their sums in registers. The columns run one
 * coil ahead of the rows, so a block has work to do while the rest of its team catches up.
 *
 * A cluster's distributed shared memory would serve as the scratch too, but is slower. */

#include "kernels/mri/coil/fused.h"
#include "kernels/mri/coil/rowsum.cuh"

/* For each multiprocessor, which leaves each thread 128 registers. */
constexpr int RESIDENT_THREADS = 512;
/* Each team's counter has a cache line to itself. */
constexpr int COUNTER_PITCH = 32;
/* A plane takes one step more than it has coils. */
constexpr size_t MIN_COILS = 4;

/* A plane of A B x A B samples, for a team of BLOCKS_ blocks. */
template <int A, int B, int BLOCKS_> struct Square {
  using First = Radices<A>;
  using Second = Radices<B>;
  static constexpr int FIRST_RADIX = A, SIDE = A * B, SAMPLES = SIDE * SIDE;
  static constexpr int BLOCKS = BLOCKS_, LINES = SIDE / BLOCKS;
  static constexpr int THREADS = (LINES * A + WARP - 1) / WARP * WARP;
  static constexpr int PITCH = img_fft_stages_pitch (A, B);

  struct Shared {
    float2 columns[LINES][PITCH], rows[LINES][PITCH];
    float2 factors[A * FACTOR_PITCH];
  };

  /* With the sizes as constants, most addresses cost no instruction. */
  IMG_DEVICE ImgFftStages fix (ImgFftStages stages)
  {
    stages.first_radix = A;
    stages.second_radix = B;
    stages.first = 0;
    stages.kept = SIDE;
    return stages;
  }
};

struct Planes {
  ImgFftStages stages; /* of both axes */
  unsigned *counters; /* for each team, how many strips of columns it has finished */
  float2 *scratch; /* two planes for each team, which take turns */
  unsigned teams;
};

/* One block's place in its team. A round is one coil's columns. */
template <typename Shape> class Team
{
public:
  __device__ explicit Team (const Planes &plan)
      : index (blockIdx.x / Shape::BLOCKS), counter (plan.counters + index * COUNTER_PITCH),
        scratch (plan.scratch + size_t{ index } * 2 * Shape::SAMPLES)
  {
  }

  /* Whoever finished the last round had read the one before, so its plane is free. */
  __device__ float2 *next_plane () const
  {
    return scratch + rounds % 2 * Shape::SAMPLES;
  }

  __device__ const float2 *last_plane () const
  {
    return scratch + (rounds + 1) % 2 * Shape::SAMPLES;
  }

  /* Follows a barrier. */
  __device__ void finish_round ()
  {
    if (threadIdx.x == Shape::THREADS - 1)
      asm volatile("red.release.gpu.add.u32 [%0], 1;" ::"l"(counter) : "memory");
    rounds++;
  }

  /* Waits for all the blocks to finish the last round. A barrier must follow. */
  __device__ void await_round () const
  {
    for (unsigned seen = 0; threadIdx.x == 0 && seen < rounds * Shape::BLOCKS;)
      asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(seen) : "l"(counter) : "memory");
  }

  const unsigned index;

private:
  unsigned *counter;
  float2 *scratch;
  unsigned rounds = 0;
};

/* One thread's share of a plane. */
template <typename Shape>
IMG_DEVICE void
sum_plane (const ImgFftStages &stages, const ImgCoilSumParams &params, Team<Shape> &team,
    typename Shape::Shared &shared, const float2 *in, const float2 *weights, void *out,
    size_t first_pixel)
{
  using First = typename Shape::First;
  int column = threadIdx.x % Shape::LINES, row = threadIdx.x / Shape::FIRST_RADIX;
  int strip = blockIdx.x % Shape::BLOCKS * Shape::LINES;
  int x = strip + column, row_start = (strip + row) * Shape::SIDE;
  LineFft down (stages, threadIdx.x / Shape::LINES, shared.columns[column]);
  LineFft across (stages, threadIdx.x % Shape::FIRST_RADIX, shared.rows[0] + row * Shape::PITCH);
  auto factor = [&] (int index) { return shared.factors[index]; };
  bool works = Shape::LINES * Shape::FIRST_RADIX == Shape::THREADS || row < Shape::LINES;

  RowSums<typename Shape::Second> sums;
  int coils = static_cast<int> (params.coils);
  for (int coil = 0; coil <= coils; coil++, in += params.pixels) {
    bool does_columns = works && coil < coils, does_rows = works && coil > 0;
    if (does_columns)
      down.first_stage<First> (
          in + x, Shape::SIDE, [] (const float2 *sample) { return __ldcs (sample); }, factor);
    if (coil > 0)
      team.await_round ();
    __syncthreads ();

    if (does_rows)
      across.first_stage<First> (
          team.last_plane () + row_start, 1, [] (const float2 *sample) { return __ldcg (sample); },
          factor);
    if (does_columns)
      down.second_stage<typename Shape::Second> ([&] (auto &values, auto radix) {
#pragma unroll
        for (int k = 0; k < radix.value; k++)
          __stcg (team.next_plane () + x + down.position (k) * Shape::SIDE, values[k]);
      });
    __syncthreads ();

    if (coil < coils)
      team.finish_round ();
    if (does_rows)
      sums.add (across, params.rule, weights + (coil - 1) * params.pixels + row_start, Shape::SIDE);
  }

  if (works)
    sums.for_each (across, [&] (int position, float2 sum) {
      store_pixel (params.rule, 1, sum, out, first_pixel + row_start + position);
    });
}

/* All the blocks must run at once. Neighbouring teams take the same plane of different entries. */
template <typename Shape>
static __global__ void
__launch_bounds__ (Shape::THREADS, RESIDENT_THREADS / Shape::THREADS)
    sum_planes (const Planes plan, const ImgCoilSumParams params, const float2 *in, void *out)
{
  extern __shared__ float2 memory[];
  auto &shared = *reinterpret_cast<typename Shape::Shared *> (memory);
  ImgFftStages stages = Shape::fix (plan.stages);
  for (int i = threadIdx.x; i < Shape::FIRST_RADIX * FACTOR_PITCH; i += Shape::THREADS)
    shared.factors[i] = stages.factors[i];
  __syncthreads ();

  Team<Shape> team (plan);
  unsigned entries = params.entries, tasks = entries * (params.pixels / Shape::SAMPLES);
  for (unsigned task = team.index; task < tasks; task += plan.teams) {
    size_t entry = task % entries, plane = size_t{ task / entries } * Shape::SAMPLES;
    const float2 *weights = reinterpret_cast<const float2 *> (params.weights.values);
    if (params.rule == IMG_COIL_WEIGHTED)
      weights += params.weights.starts[entry] + plane;
    sum_plane (stages, params, team, shared, in + entry * params.coils * params.pixels + plane,
        weights, out, entry * params.pixels + plane);
  }
}

struct Kernel {
  void (*function) (Planes, ImgCoilSumParams, const float2 *, void *);
  size_t side, shared_bytes;
  int blocks, threads;

  template <typename Shape>
  constexpr Kernel (Shape)
      : function (sum_planes<Shape>), side (Shape::SIDE),
        shared_bytes (sizeof (typename Shape::Shared)), blocks (Shape::BLOCKS),
        threads (Shape::THREADS)
  {
  }
};

/* The radices are those that img_fft_stages_init() picks. */
static const Kernel kernels[] = { Square<16, 8, 8> (), Square<16, 12, 16> (),
  Square<16, 16, 16> () };

static const Kernel *
find_kernel (size_t side)
{
  for (const Kernel &kernel : kernels) {
    if (kernel.side == side)
      return &kernel;
  }
  return nullptr;
}

/* How many teams the card runs at once: 0 if it cannot. Asking loads the kernel, which can fail
 * while the card is full. That is an error, as the other path would round differently. */
static size_t
count_teams (ImgExec *exec, const Kernel &kernel)
{
  int blocks = 0;
  bool runs = kernel.shared_bytes <= exec->shared_bytes &&
      img_allow_shared (exec, kernel.function, kernel.shared_bytes, "the coil sum") &&
      img_cooperating_blocks (exec, kernel.function, kernel.threads, kernel.shared_bytes, &blocks);
  return runs ? blocks * exec->multiprocessors / kernel.blocks : 0;
}

static bool
create (ImgExec *exec, const ImgFftPassParams *passes, size_t coils, void **made)
{
  size_t side = passes[0].length, planes = passes[0].outer / coils;
  const Kernel *kernel = find_kernel (side);
  if (!kernel || coils < MIN_COILS || passes[0].kept != side || passes[1].length != side ||
      passes[1].kept != side)
    return true;

  /* Two trips are as fast if an eighth of the teams idle, or if the scratch leaves the cache. */
  size_t teams = count_teams (exec, *kernel), scratch = teams * 2 * side * side;
  if (teams == 0 || 8 * planes < 7 * img_round_up (planes, teams) ||
      scratch * sizeof (float2) > exec->l2_bytes / 2)
    return exec->status == IMG_OK;

  auto *plan = img_alloc_host_as<Planes> (exec, "an FFT plan");
  if (!plan || !img_fft_stages_init (exec, &plan->stages, passes))
    return false;
  *made = plan;
  plan->teams = teams;
  plan->counters = img_alloc_as<unsigned> (exec, teams * COUNTER_PITCH, "the FFT's counters");
  plan->scratch = img_alloc_as<float2> (exec, scratch, "the coil images");
  return plan->counters && plan->scratch;
}

static bool
run (ImgExec *exec, const void *made, const ImgCoilSumParams *params, const ImgComplex *in,
    void *out)
{
  const Planes &plan = *static_cast<const Planes *> (made);
  const Kernel &kernel = *find_kernel (plan.stages.kept);

  return img_zero (exec, plan.counters, plan.teams * COUNTER_PITCH * sizeof (unsigned)) &&
      img_cuda_check (exec,
          img_launch_cooperatively (exec, kernel.function, plan.teams * kernel.blocks,
              kernel.threads, kernel.shared_bytes, plan, *params,
              reinterpret_cast<const float2 *> (in), out),
          "the coil sum");
}

const ImgCoilFusedTable img_coil_planes_cuda = { 2, create, run };
