/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Chooses the kernels that filter a field and take the fit's steps, and launches them. */

#include "kernels/holography/slm/fused.h"
#include "kernels/holography/slm/passes.cuh"

namespace
{

constexpr int ANY_THREADS = 256;
constexpr const char *WHAT = "filtering an optical field";

template <typename Pass> struct Kernel {
  void (*function) (Pass);
  SplitPlan split;
  int threads;
  int lanes; /* the lines of a block */

  size_t shared_bytes () const
  {
    return lanes * line_bytes (split);
  }

  bool suits (int length) const
  {
    return split.a * split.b * split.c == length;
  }
};

template <int A, int B, int C, int THREADS, int BLOCKS>
constexpr Kernel<RowPass>
rows_of ()
{
  return { pass_rows<Split<A, B, C>, THREADS, BLOCKS>, { A, B, C }, THREADS, 1 };
}

template <int A, int B, int C, int THREADS, int BLOCKS>
constexpr Kernel<ColumnPass>
columns_of ()
{
  return { pass_columns<Split<A, B, C>, THREADS, BLOCKS>, { A, B, C }, THREADS, LANES };
}

/* The widths of common modulators have kernels of their own: 1920 and 3840. */
bool
choose_rows (int width, Kernel<RowPass> *kernel)
{
  for (const auto &fixed : { rows_of<16, 15, 8, 128, 5> (), rows_of<16, 16, 15, 256, 2> () }) {
    *kernel = fixed;
    if (fixed.suits (width))
      return true;
  }

  *kernel = rows_of<0, 0, 0, ANY_THREADS, 2> ();
  if (!choose_radices (width, &kernel->split))
    return false;
  kernel->threads = img_round_up (kernel->split.b * kernel->split.c, WARP);
  return true;
}

/* So do their heights: 1080, 1152, 1200 and 2160. */
bool
choose_columns (int height, size_t shared_bytes, Kernel<ColumnPass> *kernel)
{
  for (const auto &fixed : { columns_of<12, 10, 9, 256, 4> (), columns_of<12, 12, 8, 256, 4> (),
           columns_of<12, 10, 10, 256, 4> (), columns_of<16, 15, 9, 320, 3> () }) {
    *kernel = fixed;
    if (fixed.suits (height) && fixed.shared_bytes () <= shared_bytes)
      return true;
  }

  *kernel = columns_of<0, 0, 0, ANY_THREADS, 3> ();
  if (!choose_radices (height, &kernel->split))
    return false;
  while (kernel->shared_bytes () > PLAIN_SHARED_BYTES)
    kernel->lanes /= 2;
  return true;
}

Gaps
gaps_of (const ImgSlmBand *bands, int colors, int axis)
{
  Gaps gaps = {};

  for (int color = 0; color < colors; color++) {
    const int size = bands[color].size[axis];
    const int low = img_max_int (bands[color].low[axis], -(size / 2));
    const int high = img_min_int (bands[color].high[axis], (size - 1) / 2);

    gaps.of[color] = low > 0 ? Gap{ low, high + 1 - low, true }
                             : Gap{ high + 1, size - (high + 1 - low), false };
  }
  return gaps;
}

} // namespace

struct ImgSlmFused {
  Kernel<RowPass> rows;
  Kernel<ColumnPass> columns;
  int column_blocks;
};

namespace
{

/* Launches the passes over some colours. */
class Passes
{
public:
  Passes (const ImgExec *owner, const ImgSlmFused *plan, const ImgSlmPlane &plane,
      const ImgSlmBand *bands, int colors, float gain)
      : rows{ plan->rows.split, gaps_of (bands, colors, IMG_X), ENTER, plane },
        columns{ plan->columns.split, rows.gaps, gaps_of (bands, colors, IMG_Y),
          reinterpret_cast<float2 *> (plane.field), plane.size[IMG_X], plan->columns.lanes,
          gain * bands->gain, colors },
        exec (owner), fused (plan)
  {
    int blocked = columns.width;

    for (int color = 0; color < colors; color++)
      blocked = img_min_int (blocked, blocked_groups (rows.gaps.of[color], columns.lanes));
    columns.groups = img_div_up (columns.width, columns.lanes) - blocked;
  }

  void over_rows (RowTask task)
  {
    rows.task = task;
    launch (fused->rows, dim3 (rows.plane.size[IMG_Y], columns.colors), rows);
  }

  void over_columns () const
  {
    launch (fused->columns, img_min_int (columns.colors * columns.groups, fused->column_blocks),
        columns);
  }

  RowPass rows;

private:
  template <typename Pass>
  void launch (const Kernel<Pass> &kernel, dim3 blocks, const Pass &pass) const
  {
    chained (exec, kernel.function, blocks, kernel.threads, kernel.shared_bytes ()) (pass);
  }

  ColumnPass columns;
  const ImgExec *exec;
  const ImgSlmFused *fused;
};

} // namespace

bool
img_slm_fused_plan (ImgExec *exec, const int *size, ImgSlmFused **fused)
{
  ImgSlmFused plan = {};
  if (!choose_rows (size[IMG_X], &plan.rows) ||
      !choose_columns (size[IMG_Y], exec->shared_bytes, &plan.columns))
    return true;

  *fused = img_alloc_host_as<ImgSlmFused> (exec, "the filter");
  if (!*fused || !tabulate (exec, &plan.rows.split) || !tabulate (exec, &plan.columns.split) ||
      !img_allow_shared (exec, plan.columns.function, exec->shared_bytes, WHAT))
    return false;
  plan.column_blocks = count_resident (
      exec, plan.columns.function, plan.columns.threads, plan.columns.shared_bytes ());
  **fused = plan;
  return plan.column_blocks > 0;
}

bool
img_slm_fused_filter (ImgExec *exec, const ImgSlmFused *fused, const ImgSlmBand *bands, int colors,
    const ImgComplex *in, ImgComplex *out)
{
  ImgSlmPlane plane = { { bands->size[IMG_X], bands->size[IMG_Y] } };
  plane.field = out;
  Passes passes (exec, fused, plane, bands, colors, 1);

  passes.rows.input = reinterpret_cast<const float2 *> (in);
  passes.over_rows (ENTER);
  passes.over_columns ();
  passes.over_rows (LEAVE);
  return img_launched (exec, WHAT);
}

bool
img_slm_fused_run (ImgExec *exec, const ImgSlmFused *fused, const ImgSlmPlane *first, int colors,
    const ImgSlmBand *guards, int iterations)
{
  Passes passes (exec, fused, *first, guards, colors, STEP_GAIN);
  ImgSlmPlane &plane = passes.rows.plane;

  passes.over_rows (START);
  for (int step = 0; step < iterations; step++) {
    passes.rows.before = step == 0 ? plane.latest : plane.earlier;
    passes.over_columns ();
    passes.over_rows (step + 1 < iterations ? STEP : LAST_STEP);
    std::swap (plane.latest, plane.earlier);
  }
  return img_launched (exec, "optimising a hologram");
}
