/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* cudasrad against float64, at sizes that reach the seams of the GPU's kernels. */

#include "tests/support/sradmodel.h"

/* A batch repeats after so many entries, which spares the model most of a large one. */
#define KINDS 2

typedef struct {
  gint entries, size[3]; /* z, y, x */
  gint iterations;
  gint first[3], extent[3]; /* of the region; an extent of 0 reaches to the end */
  gdouble coarseness[3]; /* spacing - 1 */
} Shape;

/* Bright bands, so that q0 depends on the region. Only the first kind has gaps. */
static GstImgArray *
make_input (const Shape *shape, gboolean is_complex, gboolean gaps)
{
  g_autofree gchar *caps = g_strdup_printf (
      "%saxes=frame:z:y:x,frame=%d,z=%d,y=%d,x=%d,z-spacing=%f,y-spacing=%f,x-spacing=%f",
      is_complex ? COMPLEXES : FLOATS, shape->entries, shape->size[0], shape->size[1],
      shape->size[2], 1 + shape->coarseness[0], 1 + shape->coarseness[1], 1 + shape->coarseness[2]);
  GstImgArray *array = make_speckle (caps, 11);
  gfloat *values = array->data;
  gsize floats = array->size / sizeof *values, each = floats / shape->entries;

  for (gsize i = 0; gaps && i < each; i++)
    if (i % 37 < 3)
      values[i] = NAN;
  for (gsize i = KINDS * each; i < floats; i++)
    values[i] = values[i - KINDS * each];
  return array;
}

static void
check (const Shape *shape, Mode mode, gint variant, gboolean is_complex)
{
  Settings settings = { mode, shape->iterations, 0.8, 1, .variant = variant, "units=amplitude" };

  for (gint axis = 0; axis < 3 && mode == ROI; axis++) {
    settings.first[axis] = shape->first[axis];
    settings.size[axis] = shape->extent[axis];
  }
  g_autoptr (GstImgArray) in = make_input (shape, is_complex, variant & GAPS);
  g_autoptr (GstImgArray) out = apply (in, &settings);
  g_autoptr (GstImgArray) again = apply (in, &settings);
  assert_same (out, again);

  Grid grid = grid_of (in->info);
  gsize period = MIN (shape->entries, KINDS) * grid.count;
  const gfloat *given = in->data, *results = out->data;
  g_autofree gdouble *truth = g_new0 (gdouble, period);

  for (gsize i = 0; i < period; i++)
    truth[i] = is_complex ? hypotf (given[2 * i], given[2 * i + 1]) : given[i];
  for (gsize first = 0; first < period; first += grid.count)
    model (&grid, &settings, truth + first);
  for (gsize i = 0; i < period; i++)
    if (!is_near (results[i], truth[i], variant & EXPONENTIAL ? 4 * LIMIT : LIMIT))
      fail ("q0-mode=%s, variant %d: entry %zu has %g at z=%d y=%d x=%d; expected %g",
          mode_names[mode], variant, i / grid.count, results[i], coordinate (&grid, i, 0),
          coordinate (&grid, i, 1), coordinate (&grid, i, 2), truth[i]);
  fail_unless (memcmp (results + period, results, out->size - period * sizeof *results) == 0,
      "equal entries have different results");
}

static void
check_variants (const Shape *shape, Mode mode)
{
  gint samples = shape->size[0] * shape->size[1] * shape->size[2];

  check (shape, mode, 0, FALSE);
  if (samples > 250000)
    return;
  check (shape, mode, GAPS, TRUE);
  check (shape, mode, EXPONENTIAL | GAPS, FALSE);
}

static const Shape volumes[] = {
  { 1, { 2, 2, 2 }, 3 },
  { 1, { 19, 30, 41 }, 4, { 3, 5, 6 }, { 9, 18, 23 }, { 1, 0, 0.5 } },
  { 3, { 2, 7, 601 }, 5, { 1, 0, 299 } },
  { 2, { 3, 530, 3 }, 2, { 0 }, { 0 }, { 0, 2, 0 } },
  { 1, { 300, 5, 4 }, 1 },
  { 1, { 5, 9, 10 }, 67 }, /* more than one series */
  { 1, { 128, 64, 64 }, 2 },
  { 1, { 7, 100, 303 }, 3, { 2, 61, 57 }, { 0, 30, 190 }, { 0, 0.25, 0.5 } },
  { 1000, { 2, 2, 301 }, 2 },
  /* Runs long enough for two iterations a pass. */
  { 150, { 21, 10, 24 }, 5 },
  { 66, { 20, 6, 430 }, 6, { 0 }, { 0 }, { 0, 1, 0 } },
  { 22, { 41, 67, 69 }, 6, { 0 }, { 0 }, { 0.5, 0, 1 } },
  { 16, { 21, 110, 172 }, 2 },
};

GST_START_TEST (test_volumes)
{
  check_variants (&volumes[__i__], FIXED);
  check_variants (&volumes[__i__], ROI);
}
GST_END_TEST

static const Shape images[] = {
  { 1, { 1, 12, 120 }, 1 }, { 1, { 1, 13, 121 }, 2 },
  { 2, { 1, 38, 244 }, 5, { 0, 11, 118 }, { 0, 15, 7 }, { 0, 0, 1 } },
  { 1, { 1, 26, 127 }, 67 }, /* more than one series */
  { 1, { 1, 700, 3 }, 4 }, { 1, { 1, 1088, 1920 }, 3, { 0, 500, 901 }, { 0, 128, 128 } },
  /* Too much to stay on the chip. */
  { 1, { 1, 2001, 2002 }, 2 }, { 70, { 1, 210, 6 }, 4 }, { 70, { 1, 61, 244 }, 4, { 0, 9, 101 } },
  { 300, { 1, 14, 9 }, 3 }, /* too many warps to leave sums */
  /* Regions small enough for two iterations a pass. */
  { 140, { 1, 90, 252 }, 6, { 0, 31, 117 }, { 0, 17, 126 }, { 0, 0, 1 } },
  { 140, { 1, 91, 247 }, 5, { 0, 80, 202 } }, { 140, { 1, 200, 121 }, 3, { 0 }, { 0, 9, 7 } },
  { 140, { 1, 40, 122 }, 67, { 0, 3, 5 }, { 0, 7, 100 } }, /* more than one series */
};

GST_START_TEST (test_images_track_their_region)
{
  check_variants (&images[__i__], ROI);
}
GST_END_TEST

static const Shape fixed_images[] = {
  /* On the chip, in tiles of each height. */
  { 1, { 1, 20, 256 }, 5 },
  { 1, { 1, 21, 260 }, 9 },
  { 2, { 1, 61, 504 }, 23 },
  { 1, { 1, 30, 40 }, 70 }, /* more than one series */
  { 22, { 1, 90, 264 }, 9 },
  { 33, { 1, 100, 260 }, 5 },
  { 33, { 1, 148, 300 }, 10 },
  /* In passes, in narrow strips and in wide ones. */
  { 140, { 1, 45, 235 }, 9 },
  { 140, { 1, 45, 232 }, 6 },
  { 528, { 1, 24, 488 }, 10 },
};

GST_START_TEST (test_images_at_a_fixed_level)
{
  check_variants (&fixed_images[__i__], FIXED);
}
GST_END_TEST

/* The seams are the GPU's, so the CPU only shows that the test is right, on the smaller shapes. */
static gboolean
can_run (const Shape *shape)
{
  if (img_test_on_gpu () ||
      shape->entries * shape->size[0] * shape->size[1] * shape->size[2] <= 40000)
    return TRUE;
  g_print ("Skipped: %d x %d x %d x %d samples, which need a GPU\n", shape->entries, shape->size[0],
      shape->size[1], shape->size[2]);
  return FALSE;
}

static Suite *
sradfused_suite (void)
{
  Suite *suite = suite_create ("sradfused");
  TCase *tests = tcase_create ("seams");

  suite_add_tcase (suite, tests);
  for (gint i = 0; i < (gint) G_N_ELEMENTS (volumes); i++)
    if (can_run (&volumes[i]))
      tcase_add_loop_test (tests, test_volumes, i, i + 1);
  for (gint i = 0; i < (gint) G_N_ELEMENTS (images); i++)
    if (can_run (&images[i]))
      tcase_add_loop_test (tests, test_images_track_their_region, i, i + 1);
  for (gint i = 0; i < (gint) G_N_ELEMENTS (fixed_images); i++)
    if (can_run (&fixed_images[i]))
      tcase_add_loop_test (tests, test_images_at_a_fixed_level, i, i + 1);
  return suite;
}

IMG_TEST_MAIN (sradfused)
