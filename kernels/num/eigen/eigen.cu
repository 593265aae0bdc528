/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Eigenvectors on the GPU, in four stages: reduce each matrix to a real tridiagonal one, find
 * that one's leading pairs, make the vectors orthonormal, and reflect them back. cuSOLVER's heevd
 * and heevj are not used because they make the host wait for the stream.
 *
 * A matrix is divided by its trace first, so the thresholds here are absolute. */

#include "kernels/num/eigen/tridiagonal.cuh"
#include "kernels/num/reduce.cuh"

struct ImgEigenPlan {
  ImgEigenFactors factors;
  ImgReduction reduction;
};

namespace
{

typedef ImgComplexDouble Complex;
typedef ImgEigenFactors Factors;

constexpr int SECTIONS = 256, SECTION_ROUNDS = 6, PAIR_VECTORS = 8;
constexpr int RUN = 8, LONG_RUN = 16; /* items that are loaded together */
constexpr int DOT_LANES = 8; /* that share the product with a reflector */
constexpr int BACK_THREADS = WARP * DOT_LANES;
constexpr double CLOSE = 1e-13; /* values so near each other may give vectors that are alike */

extern __shared__ Complex shared[];

__device__ double
away_from_zero (double pivot, double least)
{
  return fabs (pivot) < least ? copysign (least, pivot) : pivot;
}

/* How many eigenvalues of T exceed `shift`: the leading minors of T - shift I that have the sign of
 * the one before. Each row has its diagonal element, and the square of the one before that. */
__device__ int
count_above (const double2 *rows, int padded, double shift)
{
  double minor = 1, before = 0;
  int count = 0;

#pragma unroll 2
  for (int first = 0; first < padded; first += RUN / 2) {
#pragma unroll
    for (int i = 0; i < RUN / 2; i++) {
      const double next = fma (rows[first + i].x - shift, minor, -rows[first + i].y * before);
      count += (__double2hiint (next) ^ __double2hiint (minor)) >= 0;
      before = minor;
      minor = next;
    }
    /* A power of two keeps them from underflowing. */
    const int exponent =
        max (__double2hiint (minor) & 0x7ff00000, __double2hiint (before) & 0x7ff00000);
    const double scale = __hiloint2double (0x7fe00000 - exponent, 0);
    minor *= scale;
    before *= scale;
  }
  return count;
}

/* One row of the factors P L U of T - shift I. Those of U are divided by its pivot. */
struct Elimination {
  double inverse_pivot, right, far_right, multiplier;
  bool swapped;
};

/* These three take whole runs of rows, and read each run before they write any of it, so that one
 * thread seldom waits for shared memory. The arrays are padded for that. */
__device__ void
eliminate (
    const double *diagonal, const double *coupling, int padded, double shift, Elimination *rows)
{
  double pivot = diagonal[0] - shift, right = coupling[0];

  for (int first = 0; first < padded; first += RUN) {
    double lower[RUN][3];
#pragma unroll
    for (int i = 0; i < RUN; i++) {
      const int below = min (first + i + 1, padded - 1);
      lower[i][0] = coupling[first + i];
      lower[i][1] = diagonal[below] - shift;
      lower[i][2] = coupling[below];
    }
#pragma unroll
    for (int i = 0; i < RUN; i++) {
      const bool swapped = fabs (lower[i][0]) > fabs (pivot);
      const double inverse =
          img_quick_inverse (away_from_zero (swapped ? lower[i][0] : pivot, 1e-17));
      const double near = swapped ? lower[i][1] : right, far = swapped ? lower[i][2] : 0;
      const double multiplier = (swapped ? pivot : lower[i][0]) * inverse;

      pivot = (swapped ? right : lower[i][1]) - multiplier * near;
      right = (swapped ? 0 : lower[i][2]) - multiplier * far;
      rows[first + i] = { inverse, near * inverse, far * inverse, multiplier, swapped };
    }
  }
}

/* The last row has no coupling, so it is never swapped. */
__device__ void
substitute_forwards (const Elimination *rows, int padded, double *x)
{
  double carried = x[0];

  for (int first = 0; first < padded; first += RUN) {
    double below[RUN], multipliers[RUN];
    bool swapped[RUN];
#pragma unroll
    for (int i = 0; i < RUN; i++) {
      below[i] = x[min (first + i + 1, padded - 1)];
      multipliers[i] = rows[first + i].multiplier, swapped[i] = rows[first + i].swapped;
    }
#pragma unroll
    for (int i = 0; i < RUN; i++) {
      const double kept = x[first + i] = swapped[i] ? below[i] : carried;
      carried = (swapped[i] ? carried : below[i]) - multipliers[i] * kept;
    }
  }
}

__device__ void
substitute_backwards (const Elimination *rows, int padded, double *x)
{
  double near = 0, far = 0;

  for (int first = padded - RUN; first >= 0; first -= RUN) {
    double own[RUN], right[RUN], far_right[RUN];
#pragma unroll
    for (int i = 0; i < RUN; i++) {
      own[i] = x[first + i] * rows[first + i].inverse_pivot;
      right[i] = rows[first + i].right, far_right[i] = rows[first + i].far_right;
    }
#pragma unroll
    for (int i = RUN - 1; i >= 0; i--) {
      const double element = x[first + i] = own[i] - far_right[i] * far - right[i] * near;
      far = near;
      near = element;
    }
  }
}

/* A fixed number in -1..1 with no pattern in `index`. */
__device__ double
scatter (uint32_t index)
{
  for (int round = 0; round < 3; round++)
    index = (index ^ index >> 15) * 0x2c1b3c6du + 1;
  return static_cast<int32_t> (index) * 0x1p-31;
}

/* A block finds one eigenvalue of T by cutting its interval into many sections at once, and then
 * the vector by inverse iteration. The shift misses the value by a few roundings, so equal values
 * amplify all their vectors alike, and different starts stay independent. */
__global__ void
__launch_bounds__ (SECTIONS) find_pairs (Factors factors, double *values)
{
  const int n = factors.size, order = blockIdx.x % factors.leading;
  const size_t entry = blockIdx.x / factors.leading;
  const int padded = img_round_up (n, RUN);
  double *diagonal = reinterpret_cast<double *> (shared), *coupling = diagonal + padded;
  double *x = coupling + padded;
  Elimination *rows = reinterpret_cast<Elimination *> (x + padded);
  double2 *counted = reinterpret_cast<double2 *> (rows); /* done with before `rows` is filled */
  static_assert (3 * sizeof (double) + sizeof (Elimination) == PAIR_VECTORS * sizeof (double));

  /* The padding adds values that lie below every shift, and is coupled to nothing. */
  for (int i = threadIdx.x; i < padded; i += SECTIONS) {
    const double above = i > 0 && i < n ? factors.couplings[entry * n + i - 1] : 0;
    diagonal[i] = i < n ? factors.diagonals[entry * n + i] : -1;
    coupling[i] = i < n ? factors.couplings[entry * n + i] : 0;
    x[i] = i < n ? scatter (order * n + i) : 0;
    counted[i] = { diagonal[i], fmax (above * above, 1e-40) }; /* 0 could end the minors */
  }
  __syncthreads ();

  double low = -0.001, step = 1.002;
  for (int round = 0; round < SECTION_ROUNDS; round++) {
    step /= SECTIONS + 1;
    const double shift = low + (threadIdx.x + 1) * step;
    low += step * __syncthreads_count (count_above (counted, padded, shift) > order);
  }
  if (threadIdx.x == 0) {
    values[blockIdx.x] = low * factors.traces[entry];
    eliminate (diagonal, coupling, padded, low + 2 * step, rows);
    for (int round = 0; round < 3; round++) {
      if (round > 0)
        substitute_forwards (rows, padded, x);
      substitute_backwards (rows, padded, x);
    }
  }
  __syncthreads ();
  for (int i = threadIdx.x; i < n; i += SECTIONS)
    factors.real_vectors[static_cast<size_t> (blockIdx.x) * n + i] = x[i];
}

/* Calls `use` with load (i) and i, for each i from `first` up to `end`. Each run's loads are all
 * on their way before the first is waited for. */
template <int Run, typename Loader, typename User>
__device__ __forceinline__ void
in_runs (int first, int end, int step, Loader load, User use)
{
#pragma unroll 1
  for (; first < end; first += Run * step) {
    decltype (load (0)) items[Run];
#pragma unroll
    for (int i = 0; i < Run; i++)
      items[i] = load (min (first + i * step, end - 1));
    __syncwarp (__activemask ());
#pragma unroll
    for (int i = 0; i < Run; i++)
      if (first + i * step < end)
        use (items[i], first + i * step);
  }
}

/* The multiple of `other` that `vector` holds, in every lane of a warp. */
__device__ double
part_along (const double *vector, const double *other, int n)
{
  double dot = 0, square = 0;

  in_runs<RUN / 2> (
      threadIdx.x % WARP, n, WARP,
      [&] (int i) {
        return double2{ vector[i], other[i] };
      },
      [&] (double2 both, int) { dot += both.x * both.y, square += both.y * both.y; });
  return warp_sum (dot) / fmax (warp_sum (square), 1e-300);
}

/* Modified Gram-Schmidt among the vectors of close values. It runs twice, since they may start
 * nearly parallel. */
__global__ void __launch_bounds__ (1024) orthogonalise (Factors factors, const double *all_values)
{
  __shared__ double values[IMG_EIGEN_MAX_SIZE];
  const int n = factors.size, leading = factors.leading;
  const double close = CLOSE * factors.traces[blockIdx.x];
  double *vectors = factors.real_vectors + static_cast<size_t> (blockIdx.x) * leading * n;

  for (int k = threadIdx.x; k < leading; k += blockDim.x)
    values[k] = all_values[blockIdx.x * leading + k];
  __syncthreads ();
  bool has_close = false;
  for (int k = threadIdx.x; k < leading - 1; k += blockDim.x)
    has_close |= values[k] - values[k + 1] <= close;
  if (!__syncthreads_or (has_close))
    return;
  for (int round = 0; round < 2; round++) {
    for (int done = 0; done < leading - 1; done++) {
      if (values[done] - values[done + 1] > close)
        continue;
      for (int k = done + 1 + threadIdx.x / WARP; k < leading && values[done] - values[k] <= close;
           k += blockDim.x / WARP) {
        const double part = part_along (vectors + k * n, vectors + done * n, n);
        for (int i = threadIdx.x % WARP; i < n; i += WARP)
          vectors[k * n + i] -= part * vectors[done * n + i];
      }
      __syncthreads ();
    }
  }
}

/* Makes `y` the block's vector, less its parts along all earlier vectors, and of length 1. Those
 * parts are tiny, so the blocks need not wait for each other's corrections. */
__device__ void
orthonormalise (const Factors &factors, Complex *y)
{
  __shared__ double parts[IMG_EIGEN_MAX_SIZE];
  const int n = factors.size, order = blockIdx.x % factors.leading;
  const double *vector = factors.real_vectors + static_cast<size_t> (blockIdx.x) * n;
  const double *earlier = vector - order * n;
  double square = 0;

  for (int first = 0; first < order; first += WARP) {
    const int k = min (first + int (threadIdx.x) / DOT_LANES, order - 1);
    double dot = 0, other = 0;
    in_runs<LONG_RUN> (
        threadIdx.x % DOT_LANES, n, DOT_LANES,
        [&] (int i) {
          return double2{ vector[i], earlier[k * n + i] };
        },
        [&] (double2 both, int) { dot += both.x * both.y, other += both.y * both.y; });
    parts[first + threadIdx.x / DOT_LANES] = warp_reduce<DOT_LANES> (dot, Add ()) /
        fmax (warp_reduce<DOT_LANES> (other, Add ()), 1e-300);
  }
  __syncthreads ();
  for (int i = threadIdx.x; i < n; i += BACK_THREADS) {
    double element = vector[i];
    in_runs<WARP> (
        0, order, 1, [&] (int k) { return earlier[k * n + i]; },
        [&] (double other, int k) { element -= parts[k] * other; });
    y[i] = { element, 0 };
    square += element * element;
  }
  const double scale = rsqrt (fmax (block_reduce (square, Add ()), 1e-300));
  for (int i = threadIdx.x; i < n; i += BACK_THREADS)
    y[i].re *= scale;
}

/* -tau_j v_j^H x, over the elements from `first` on, in each of DOT_LANES lanes. It is 0 for a
 * negative j. */
__device__ Complex
multiple_of_reflector (const Factors &factors, size_t entry, int j, const Complex *x, int first)
{
  const int n = factors.size;
  const Complex *v = factors.reflectors + (entry * n + max (j, 0)) * n;
  const Complex tau = factors.taus[entry * n + max (j, 0)];
  Complex sum = {};

  in_runs<LONG_RUN> (
      j < 0 ? n : first + threadIdx.x % DOT_LANES, n, DOT_LANES, [&] (int i) { return v[i]; },
      [&] (Complex element, int i) { sum = img_add_product_conj_double (sum, x[i], element); });
  return img_add_product_double ({}, tau,
      { -warp_reduce<DOT_LANES> (sum.re, Add ()), -warp_reduce<DOT_LANES> (sum.im, Add ()) });
}

/* Reflectors are applied from the last, n - 2, in groups of WARP. Block (entry and reflector) finds
 * how much adding its reflector to a vector changes the multiples of the group's later ones. */
__global__ void
__launch_bounds__ (BACK_THREADS, 1) find_overlaps (Factors factors)
{
  const int n = factors.size, own = blockIdx.x % n, r = threadIdx.x / DOT_LANES;

  if (own == n - 1)
    return;
  for (int i = own + 1 + threadIdx.x; i < n; i += BACK_THREADS)
    shared[i] = factors.reflectors[size_t{ blockIdx.x } * n + i];
  __syncthreads ();
  const int other = own + (n - 2 - own) % WARP - r;
  const Complex overlap =
      multiple_of_reflector (factors, blockIdx.x / n, other < own ? other : -1, shared, own + 1);
  if (threadIdx.x % DOT_LANES == 0)
    factors.overlaps[size_t{ blockIdx.x } * WARP + r] = overlap;
}

/* A block multiplies one vector by Q. It takes the products with a whole group of reflectors at
 * once, and one warp then corrects them in turn. */
__global__ void
__launch_bounds__ (BACK_THREADS, 1) reflect_back (Factors factors, Complex *vectors)
{
  __shared__ Complex multiples[WARP], overlaps[WARP][WARP];
  const int n = factors.size, t = threadIdx.x;
  const size_t entry = blockIdx.x / factors.leading;
  Complex *y = shared;

  orthonormalise (factors, y);
  for (int top = n - 2; top >= 0; top -= WARP) {
    const int count = min (top + 1, WARP), r = t / DOT_LANES;
    const size_t last = entry * n + top;
    Complex fetched[WARP / DOT_LANES];
#pragma unroll
    for (int i = 0; i < WARP / DOT_LANES; i++)
      fetched[i] = factors.overlaps[(last - min (r, top)) * WARP + i * DOT_LANES + t % DOT_LANES];
    __syncthreads ();
    const Complex multiple = multiple_of_reflector (factors, entry, top - r, y, top - r + 1);
    if (t % DOT_LANES == 0)
      multiples[r] = multiple;
#pragma unroll
    for (int i = 0; i < WARP / DOT_LANES; i++)
      overlaps[r][i * DOT_LANES + t % DOT_LANES] = fetched[i];
    __syncthreads ();

    /* Beyond the first reflector, the multiples stay 0. */
    if (t < WARP) {
      Complex own = multiples[t];
#pragma unroll
      for (int s = 0; s < WARP - 1; s++)
        own = img_add_product_double (own, overlaps[s][t],
            { __shfl_sync (ALL_LANES, own.re, s), __shfl_sync (ALL_LANES, own.im, s) });
      multiples[t] = own;
    }
    __syncthreads ();
    for (int i = t; i < n; i += BACK_THREADS) {
      const Complex *column = factors.reflectors + last * n + i;
      Complex element = y[i];
      in_runs<LONG_RUN> (
          max (top + 1 - i, 0), count, 1, [&] (int s) { return column[-s * n]; },
          [&] (Complex v, int s) { element = img_add_product_double (element, multiples[s], v); });
      y[i] = element;
    }
  }
  for (int i = t; i < n; i += BACK_THREADS)
    vectors[static_cast<size_t> (blockIdx.x) * n + i] = y[i];
}

template <typename Item>
bool
allocate (ImgExec *exec, Item *&items, size_t batch, size_t count)
{
  items = static_cast<Item *> (img_alloc (exec, batch, count * sizeof (Item), "the eigensolver"));
  return items != nullptr;
}

ImgEigenPlan *
create (ImgExec *exec, const ImgEigenParams *params)
{
  const size_t n = params->size, batch = params->batch;
  auto *plan = img_alloc_host_as<ImgEigenPlan> (exec, "the eigensolver");

  if (!plan || !img_reduction_plan (exec, params, &plan->reduction))
    return nullptr;

  Factors &factors = plan->factors;
  factors.size = params->size;
  factors.leading = params->leading;
  const bool made = allocate (exec, factors.traces, batch, 1) &&
      allocate (exec, factors.diagonals, batch, n) &&
      allocate (exec, factors.couplings, batch, n) && allocate (exec, factors.taus, batch, n) &&
      allocate (exec, factors.reflectors, batch, n * n) &&
      allocate (exec, factors.overlaps, batch, n * WARP) &&
      allocate (exec, factors.real_vectors, batch, params->leading * n) &&
      img_allow_shared (exec, find_pairs, exec->shared_bytes, "the eigensolver");
  return made ? plan : nullptr;
}

bool
run (ImgExec *exec, ImgEigenPlan *plan, size_t count, Complex *matrices, double *values,
    Complex *vectors)
{
  const Factors &factors = plan->factors;
  const size_t n = factors.size, pairs = count * factors.leading;
  const cudaStream_t stream = img_stream (exec);

  if (!img_reduction_run (exec, &plan->reduction, &factors, count, matrices))
    return false;
  find_pairs<<<pairs, SECTIONS, PAIR_VECTORS * img_round_up (n, RUN) * sizeof (double), stream>>> (
      factors, values);
  orthogonalise<<<count, WARP * min (factors.leading, WARP), 0, stream>>> (factors, values);
  find_overlaps<<<count * n, BACK_THREADS, n * sizeof (Complex), stream>>> (factors);
  reflect_back<<<pairs, BACK_THREADS, n * sizeof (Complex), stream>>> (factors, vectors);
  return img_launched (exec, "the eigensolver");
}

} // namespace

const ImgEigenTable img_eigen_cuda = { create, run };
