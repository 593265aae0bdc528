/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* cudasrad against float64, at sizes that reach the seams of the GPU's kernels for volumes and for
 * q0-mode=roi. */

#include "tests/support/imgtest.h"

#include <math.h>

#define Q0 0.3
#define LAMBDA 0.8
/* A batch repeats after so many entries, which spares the model most of a large one. */
#define KINDS 3

typedef struct {
  gint entries, size[3]; /* z, y, x */
  gint iterations;
  gint first[3], extent[3]; /* of the region; an extent of 0 reaches to the end */
  gdouble coarseness[3]; /* spacing - 1 */
} Shape;

typedef struct {
  gboolean roi, exponential, gaps, complex;
} Variant;

/* One entry in float64. */
typedef struct {
  const Shape *shape;
  gsize count, stride[3];
  gdouble weight[3];
  guint8
      *flags; /* of each sample: a bit for each axis on which it is not the first, and IN_REGION */
  gdouble *values, *means, *squares, *rises;
} Model;

#define IN_REGION (1 << 3)

static gint
place (const Model *model, gsize i, gint axis)
{
  return (gint) (i / model->stride[axis] % model->shape->size[axis]);
}

static gdouble
region_level (const Model *model)
{
  gdouble count = 0, sum = 0, squares = 0;

  for (gsize i = 0; i < model->count; i++)
    if (model->flags[i] & IN_REGION && !isnan (model->values[i])) {
      count++;
      sum += model->values[i];
      squares += model->values[i] * model->values[i];
    }
  return count * squares / (sum * sum) - 1;
}

/* Goes face by face: each joins sample i to the one before it along an axis. */
static void
iterate (const Model *model, gdouble z, gboolean exponential)
{
  gdouble *values = model->values, *means = model->means, *squares = model->squares;
  gdouble *rises = model->rises;

  for (gsize i = 0; i < model->count; i++)
    means[i] = squares[i] = rises[3 * i] = rises[3 * i + 1] = rises[3 * i + 2] = 0;
  for (gsize i = 0; i < model->count; i++)
    for (gint axis = 0; axis < 3; axis++) {
      gsize before = i - model->stride[axis];
      if (!(model->flags[i] >> axis & 1) || isnan (values[i] - values[before]))
        continue;

      gdouble rise = values[i] - values[before], weighted = model->weight[axis] * rise;
      rises[3 * i + axis] = weighted;
      means[before] += weighted, means[i] -= weighted;
      squares[before] += weighted * rise, squares[i] += weighted * rise;
    }
  for (gsize i = 0; i < model->count; i++) {
    gdouble mean = values[i] + means[i];
    gdouble excess = ((2 * squares[i] - means[i] * means[i]) / (mean * mean) - z) / (z * (1 + z));
    gdouble c = fmin (1, exponential ? exp (-excess) : 1 / (1 + excess));

    for (gint axis = 0; axis < 3; axis++)
      if (rises[3 * i + axis] != 0) {
        values[i] -= LAMBDA * c * rises[3 * i + axis];
        values[i - model->stride[axis]] += LAMBDA * c * rises[3 * i + axis];
      }
  }
}

static Model
make_model (const Shape *shape)
{
  Model model = { shape, 1 };
  gdouble total = 0;

  for (gint axis = 2; axis >= 0; axis--) {
    model.stride[axis] = model.count;
    model.count *= shape->size[axis];
    model.weight[axis] = shape->size[axis] > 1 ? pow (1 + shape->coarseness[axis], -2) : 0;
    total += 2 * model.weight[axis];
  }
  for (gint axis = 0; axis < 3; axis++)
    model.weight[axis] /= total;

  model.flags = g_new0 (guint8, model.count);
  for (gsize i = 0; i < model.count; i++) {
    model.flags[i] = IN_REGION;
    for (gint axis = 0; axis < 3; axis++) {
      gint at = place (&model, i, axis), inside = at - shape->first[axis];

      if (at > 0)
        model.flags[i] |= 1 << axis;
      if (inside < 0 || (shape->extent[axis] > 0 && inside >= shape->extent[axis]))
        model.flags[i] &= ~IN_REGION;
    }
  }
  model.values = g_new0 (gdouble, 6 * model.count);
  model.means = model.values + model.count;
  model.squares = model.means + model.count;
  model.rises = model.squares + model.count;
  return model;
}

/* Bright bands, so that q0 depends on the region. All kinds but one may have gaps. */
static GstImgArray *
make_input (const Shape *shape, Variant variant, gsize samples)
{
  g_autofree gchar *caps = g_strdup_printf (GST_IMG_MEDIA_TYPE
      ",type=%s,axes=frame:z:y:x,frame=%d,z=%d,y=%d,x=%d,z-spacing=%f,y-spacing=%f,x-spacing=%f",
      variant.complex ? "complex64" : "float32", shape->entries, shape->size[0], shape->size[1],
      shape->size[2], 1 + shape->coarseness[0], 1 + shape->coarseness[1], 1 + shape->coarseness[2]);
  GstImgArray *array = img_test_noise (caps, 11);
  gfloat *values = array->data;
  gsize parts = variant.complex ? 2 : 1;
  gsize period = MIN (shape->entries, KINDS) * samples;

  for (gsize i = 0; i < period; i++) {
    values[parts * i] = (values[parts * i] + 1.1f) * (i / 1700 % 3 ? 1.0f : 2.0f);
    if (variant.gaps && i / samples % 2 == 0 && i % 37 < 3)
      values[parts * i] = NAN;
  }
  for (gsize i = parts * period; i < array->size / sizeof *values; i++)
    values[i] = values[i - parts * period];
  return array;
}

static void
check (const Shape *shape, Variant variant)
{
  Model model = make_model (shape);
  g_autoptr (GstImgArray) in = make_input (shape, variant, model.count);
  g_autofree gchar *mode = variant.roi
      ? g_strdup_printf ("roi roi-z=%d roi-y=%d roi-x=%d roi-depth=%d roi-height=%d roi-width=%d",
            shape->first[0], shape->first[1], shape->first[2], shape->extent[0], shape->extent[1],
            shape->extent[2])
      : g_strdup ("fixed q0=" G_STRINGIFY (Q0));
  GstHarness *harness = img_test_harness ("cudasrad iterations=%d coefficient=%s q0-mode=%s",
      shape->iterations, variant.exponential ? "exponential" : "rational", mode);

  img_test_push (harness, in);
  g_autoptr (GstImgArray) out = img_test_pull (harness);
  img_test_push (harness, in);
  g_autoptr (GstImgArray) again = img_test_pull (harness);
  gst_harness_teardown (harness);
  fail_unless (memcmp (out->data, again->data, out->size) == 0, "the result does not repeat");

  gdouble *truth = model.values;
  for (gsize first = 0; first < MIN (shape->entries, KINDS) * model.count; first += model.count) {
    const gfloat *given = in->data, *result = (const gfloat *) out->data + first;

    for (gsize i = 0, at = first; i < model.count; i++, at++)
      truth[i] = variant.complex ? hypotf (given[2 * at], given[2 * at + 1]) : given[at];
    for (gint k = 0; k < shape->iterations; k++)
      iterate (&model, variant.roi ? region_level (&model) : Q0 * Q0, variant.exponential);
    for (gsize i = 0; i < model.count; i++)
      if (isnan (truth[i]) ? !isnan (result[i]) : !(fabs (result[i] / truth[i] - 1) < 5e-5))
        ck_abort_msg ("q0-mode=%s: entry %zu has %g at z=%d y=%d x=%d; expected %g", mode,
            first / model.count, result[i], place (&model, i, 0), place (&model, i, 1),
            place (&model, i, 2), truth[i]);
  }
  gsize period = KINDS * model.count * sizeof (gfloat);
  fail_unless (out->size <= period ||
          memcmp ((guint8 *) out->data + period, out->data, out->size - period) == 0,
      "equal entries have different results");
  g_free (model.values);
  g_free (model.flags);
}

/* The seams are the GPU's, so the CPU only shows that the test is right, on the smaller shapes. */
static void
check_variants (const Shape *shape, gboolean roi)
{
  gint samples = shape->entries * shape->size[0] * shape->size[1] * shape->size[2];

  if (!img_test_on_gpu () && samples > 40000)
    return;
  check (shape, (Variant){ roi });
  if (samples > 4000000)
    return;
  check (shape, (Variant){ roi, .gaps = TRUE, .complex = TRUE });
  check (shape, (Variant){ roi, .exponential = TRUE, .gaps = TRUE });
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
  check_variants (&volumes[__i__], FALSE);
  check_variants (&volumes[__i__], TRUE);
}
GST_END_TEST

static const Shape images[] = {
  { 1, { 1, 12, 120 }, 1 },
  { 1, { 1, 13, 121 }, 2 },
  { 2, { 1, 38, 244 }, 5, { 0, 11, 118 }, { 0, 15, 7 }, { 0, 0, 1 } },
  { 1, { 1, 26, 127 }, 67 }, /* more than one series */
  { 1, { 1, 700, 3 }, 4 },
  { 1, { 1, 1088, 1920 }, 3, { 0, 500, 901 }, { 0, 128, 128 } },
  /* Too much to stay on the chip. */
  { 1, { 1, 2001, 2002 }, 2 },
  { 70, { 1, 210, 6 }, 4 },
  { 70, { 1, 61, 244 }, 4, { 0, 9, 101 } },
  { 300, { 1, 14, 9 }, 3 }, /* too many warps to leave sums */
};

GST_START_TEST (test_images_track_their_region)
{
  check_variants (&images[__i__], TRUE);
}
GST_END_TEST

static Suite *
sradfused_suite (void)
{
  Suite *suite = suite_create ("sradfused");
  TCase *tests = tcase_create ("seams");

  suite_add_tcase (suite, tests);
  tcase_add_loop_test (tests, test_volumes, 0, G_N_ELEMENTS (volumes));
  tcase_add_loop_test (tests, test_images_track_their_region, 0, G_N_ELEMENTS (images));
  return suite;
}

IMG_TEST_MAIN (sradfused)
