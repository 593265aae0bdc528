/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* cudabeamform3d on batches that are large enough for a GPU to take them to its tensor cores. */
#include "tests/support/beamforming.h"

#define CHECKED 200 /* voxels, from all over the batch */
/* A GPU needs many voxels to take its batch path. The CPU needs only the frames. */
#define GRID(ends, on_gpu, on_cpu) (img_test_on_gpu () ? ends " " on_gpu : ends " " on_cpu)
#define BOX \
  GRID ("x-min=-2.03e-3 x-max=2.17e-3 y-min=-1.01e-3 y-max=1.23e-3 z-min=3.071e-3 z-max=9.113e-3", \
      "x-size=31 y-size=17 z-size=29", "x-size=11 y-size=5 z-size=13")
#define SECTOR \
  GRID ("x-min=-8.1e-3 x-max=8e-3 z-min=-1e-3 z-max=19e-3", "x-size=157 z-size=253", \
      "x-size=37 z-size=29")

/* Each test runs with both. */
static const struct {
  const gchar *name;
  gdouble limit;
} PRECISIONS[] = { { "high", LIMIT }, { "fast", FAST_LIMIT } };

static GstImgArray *
beamform (const GstImgArray *data, const Options *options, const gchar *grid, gint precision)
{
  return img_test_apply (data,
      "cudabeamform3d %s f-number=%g window=%s interpolation=%s precision=%s", grid,
      options->f_number, options->window, options->interpolation, PRECISIONS[precision].name);
}

/* Only fp16 errs by as much as the lower bound, which shows that the batch path was taken. */
static void
check_error (gdouble error, gint precision)
{
  assert_near (error, 0, PRECISIONS[precision].limit);
  if (img_test_on_gpu () && g_str_equal (PRECISIONS[precision].name, "fast"))
    ck_assert_msg (error > 1e-4, "An error of %g is not that of the batch path", error);
}

/* The error of a sample of `image`. A hard edge may round either way, so two voxels are excused. */
static gdouble
sampled_error (const GstImgArray *image, const ImgAcquisition *probe, const Options *options,
    const GstImgArray *iq)
{
  gsize width = gst_img_info_size (image->info, "x");
  gsize layer = width * gst_img_info_size (image->info, "y");
  gsize voxels = layer * gst_img_info_size (image->info, "z");
  gsize frames = gst_img_info_size (image->info, "frame"), excuses = 2;
  gsize samples = gst_img_info_size (iq->info, "sample");
  ImgComplex values[CHECKED];
  double complex truth[CHECKED];

  for (gsize n = 0; n < CHECKED; n++) {
    gsize i = voxels - 1 - n * 7919 % voxels, frame = n % frames;
    ImgVector point = { place_on (image->info, "x", i), place_on (image->info, "y", i / width),
      place_on (image->info, "z", i / layer) };
    const ImgComplex *traces = (ImgComplex *) iq->data + frame * iq->size / frames / sizeof *traces;
    values[n] = ((const ImgComplex *) image->data)[frame * voxels + i];
    truth[n] = delay_and_sum (probe, options, traces, samples, point);
    if (excuses > 0 && cabs (values[n].re + I * values[n].im - truth[n]) > 0.05) {
      truth[n] = values[n].re + I * values[n].im;
      excuses--;
    }
  }
  return img_test_error (&values->re, (const gdouble *) truth, (gsize) 2 * CHECKED);
}

static void
check_batch (const ImgAcquisition *probe, const Options *options, gsize frames, const gchar *grid,
    gint precision)
{
  g_autoptr (GstImgArray) iq = make_noise (probe, GST_IMG_TYPE_COMPLEX64, frames, 71);
  g_autoptr (GstImgArray) image = beamform (iq, options, grid, precision);

  check_error (sampled_error (image, probe, options, iq), precision);
}

/* The record ends inside the grid. */
GST_START_TEST (sums_any_number_of_frames)
{
  static const gsize counts[] = { 15, 32, 41, 77 };
  g_autoptr (ImgAcquisition) probe = make_probe (11, 6, 0, 2);

  check_batch (probe, &PLAIN, counts[__i__ / 2], BOX, __i__ % 2);
}
GST_END_TEST

GST_START_TEST (obeys_the_aperture_and_the_interpolation)
{
  static const Options options[] = { { 1, "none", "linear" }, { 0.6, "hann", "cubic" },
    { 0.7, "tukey", "nearest" } };
  g_autoptr (ImgAcquisition) convex = make_probe (70, 1, 15e-3, 5);

  check_batch (convex, &options[__i__ / 2], 48, SECTOR, __i__ % 2);
}
GST_END_TEST

/* There are more channels than a GPU's block lists at once. Beside the probe, a tile spans more
 * samples of a trace than shared memory holds for 64 frames. */
GST_START_TEST (sums_many_channels_over_wide_tiles)
{
  const Options whole = { 0, "none", __i__ / 2 ? "cubic" : "linear" };
  g_autoptr (ImgAcquisition) probe = make_probe (34, 8, 0, 2);

  check_batch (probe, &whole, 64,
      GRID ("x-min=-9e-3 x-max=9e-3 y-min=-3e-3 y-max=3e-3 z-min=1e-3 z-max=10e-3",
          "x-size=39 y-size=15 z-size=31", "x-size=9 y-size=3 z-size=5"),
      __i__ % 2);
}
GST_END_TEST

/* Every other transmit is received on a channel map, and in the second half elements are lines. */
GST_START_TEST (sums_every_kind_of_transmit_and_element)
{
  g_autoptr (ImgAcquisition) probe = make_probe (9, 4, 20e-3, 5);
  const gint count = (gint) probe->element_count;

  use_delays (probe, 2, img_vector (-1e-3, 0, -6e-3));
  probe->transmits[3] = (ImgTransmit){ IMG_TRANSMIT_ELEMENT, 5e-6, .element = 11 };
  probe->transmits[4].start_time = 1e-2; /* no echo from the grid is in this record */
  for (gsize t = 0; t < probe->transmit_count; t++) {
    probe->transmits[t].channels = g_new (gint32, count);
    for (gint i = 0; i < count; i++)
      probe->transmits[t].channels[i] = t % 2 == 0 ? i : i == 7 ? -1 : 5 * i % count;
  }
  if (__i__ / 2 == 0) {
    use_source (probe, 1, img_vector (1e-3, -0.5e-3, -4e-3));
  } else {
    probe->extents = g_new (ImgVector, count);
    for (gint i = 0; i < count; i++)
      probe->extents[i] = img_vector (0, 0.7e-3, 0);
  }
  check_batch (probe, &PLAIN, 30, BOX, __i__ % 2);
}
GST_END_TEST

GST_START_TEST (refracts_in_layers)
{
  g_autoptr (ImgAcquisition) probe = make_probe (11, 6, 0, 3);

  probe->layers[probe->layer_count++] = (ImgLayer){ 4e-3, 1232 };
  check_batch (probe, &PLAIN, 32, BOX, __i__);
}
GST_END_TEST

/* The float64 model knows a focused wave only inside its beam, so beside it the batch is held to
 * the single frame, which has tests of its own there. */
GST_START_TEST (weighs_focused_waves_as_a_single_frame_does)
{
  const Options whole = { 0, "none", "linear" };
  g_autoptr (ImgAcquisition) probe = make_probe (64, 1, 0, 3);

  for (gint t = 0; t < 3; t++)
    use_source (probe, t, img_vector ((t - 1) * 3e-3, 0, 9e-3));
  g_autoptr (GstImgArray) batch = make_noise (probe, GST_IMG_TYPE_COMPLEX64, 48, 400);
  g_autoptr (GstImgArray) single = make_noise (probe, GST_IMG_TYPE_COMPLEX64, 1, 400);
  memcpy (single->data, batch->data, single->size);
  g_autoptr (GstImgArray) images = beamform (batch, &whole, SECTOR, __i__);
  g_autoptr (GstImgArray) image = beamform (single, &whole, SECTOR, 0);

  const gsize count = image->size / sizeof (gfloat);
  g_autofree gdouble *expected = g_new (gdouble, count);
  for (gsize i = 0; i < count; i++)
    expected[i] = ((gfloat *) image->data)[i];
  check_error (img_test_error (images->data, expected, count), __i__);
}
GST_END_TEST

/* Scales each frame by its own power of two, from 2^-110 to 2^110, or takes that out again. */
static void
scale_frames (GstImgArray *array, gint direction)
{
  gsize count = array->size / sizeof (gfloat);
  gsize each = count / gst_img_info_size (array->info, "frame");
  gfloat *numbers = array->data;

  for (gsize i = 0; i < count; i++)
    numbers[i] = ldexpf (numbers[i], direction * 22 * ((gint) (i / each * 5 % 11) - 5));
}

GST_START_TEST (takes_frames_of_any_amplitude)
{
  g_autoptr (ImgAcquisition) probe = make_probe (11, 6, 0, 2);
  g_autoptr (GstImgArray) iq = make_noise (probe, GST_IMG_TYPE_COMPLEX64, 30, 71);
  g_autoptr (GstImgArray) wild = make_noise (probe, GST_IMG_TYPE_COMPLEX64, 30, 71);

  scale_frames (wild, 1);
  for (gsize i = 0; i < iq->size / sizeof (gfloat); i += 101) {
    ((gfloat *) iq->data)[i] = 0;
    ((gfloat *) wild->data)[i] = i % 2 ? NAN : -INFINITY;
  }
  g_autoptr (GstImgArray) image = beamform (wild, &PLAIN, BOX, __i__);
  scale_frames (image, -1);
  check_error (sampled_error (image, probe, &PLAIN, iq), __i__);
}
GST_END_TEST

/* A short batch keeps the plan, and must leave nothing of its own, or of the far brighter batch
 * before it, to the next. */
GST_START_TEST (follows_batches_that_end_early)
{
  static const gsize counts[] = { 41, 9, 41, 1, 35, 48 };
  g_autoptr (ImgAcquisition) probe = make_probe (11, 6, 0, 2);
  g_autofree gchar *line =
      g_strdup_printf ("cudabeamform3d %s f-number=0 precision=%s", BOX, PRECISIONS[__i__].name);
  GstHarness *harness = img_test_harness ("%s", line);

  for (gsize i = 0; i < G_N_ELEMENTS (counts); i++) {
    g_autoptr (GstImgArray) iq = make_noise (probe, GST_IMG_TYPE_COMPLEX64, counts[i], 71);
    for (gsize n = 0; i == 0 && n < iq->size / sizeof (gfloat); n++)
      ((gfloat *) iq->data)[n] *= 1e12F;
    img_test_push (harness, iq);
    g_autoptr (GstImgArray) image = img_test_pull (harness);
    if (i > 0)
      assert_near (sampled_error (image, probe, &PLAIN, iq), 0, PRECISIONS[__i__].limit);
  }
  gst_harness_teardown (harness);
}
GST_END_TEST

/* RF, int16 and a late Q, against one frame alone, which other tests hold to float64. Packed int16
 * is larger than the input, so it goes in slices. */
GST_START_TEST (reads_every_kind_of_sample)
{
  const gsize frames = 20, samples = 2200;
  const gint kind = __i__ / 2;
  g_autoptr (ImgAcquisition) probe = make_probe (11, 6, 0, 3);

  probe->q_delay = kind == 3 ? 0.25 / FREQUENCY : 0;
  GstImgType type = kind == 0 ? GST_IMG_TYPE_FLOAT32 : GST_IMG_TYPE_INT16;
  g_autoptr (GstImgArray) batch = make_noise (probe, type, frames, samples);
  g_autoptr (GstImgArray) last = make_noise (probe, type, 1, samples);
  if (kind >= 2) {
    batch->info->axes[3].size = last->info->axes[2].size = samples / 2;
    gst_img_info_insert_axis (batch->info, 4, "iq", 2);
    gst_img_info_insert_axis (last->info, 3, "iq", 2);
  }
  memcpy (last->data, (gchar *) batch->data + batch->size - last->size, last->size);

  const gchar *grid = GRID ("x-min=-2e-3 x-max=2e-3 y-min=0 y-size=1 z-min=58e-3 z-max=64e-3",
      "x-size=150 z-size=130", "x-size=19 z-size=21");
  g_autoptr (GstImgArray) images = beamform (batch, &PLAIN, grid, __i__ % 2);
  g_autoptr (GstImgArray) alone = beamform (last, &PLAIN, grid, 0);
  gsize count = alone->size / sizeof (gfloat);
  g_autofree gdouble *truth = g_new (gdouble, count);
  for (gsize i = 0; i < count; i++)
    truth[i] = ((const gfloat *) alone->data)[i];
  check_error (
      img_test_error ((gfloat *) images->data + (frames - 1) * count, truth, count), __i__ % 2);
}
GST_END_TEST

/* With a slow mixer, constant samples all add up, which is the worst case for sums that round
 * towards zero. Only a GPU is quick enough for so many terms. */
GST_START_TEST (keeps_long_sums_unbiased)
{
  g_autoptr (ImgAcquisition) probe = make_probe (32, 8, 0, img_test_on_gpu () ? 75 : 1);

  probe->demodulation_frequency = 1e3;
  g_autoptr (GstImgArray) iq = make_noise (probe, GST_IMG_TYPE_COMPLEX64, 16, 150);
  for (gsize i = 0; i < iq->size / sizeof (gfloat); i++)
    ((gfloat *) iq->data)[i] = 0.7F + 0.1F * ((gfloat *) iq->data)[i];
  g_autoptr (GstImgArray) image = beamform (iq, &PLAIN, BOX, __i__);
  assert_near (sampled_error (image, probe, &PLAIN, iq), 0, PRECISIONS[__i__].limit);
}
GST_END_TEST

static Suite *
beamformbatch_suite (void)
{
  Suite *suite = suite_create ("beamformbatch");
  TCase *tests = tcase_create ("general");

  suite_add_tcase (suite, tests);
  tcase_add_loop_test (tests, sums_any_number_of_frames, 0, 8);
  tcase_add_loop_test (tests, obeys_the_aperture_and_the_interpolation, 0, 6);
  tcase_add_loop_test (tests, sums_many_channels_over_wide_tiles, 0, 4);
  tcase_add_loop_test (tests, sums_every_kind_of_transmit_and_element, 0, 4);
  tcase_add_loop_test (tests, refracts_in_layers, 0, 2);
  tcase_add_loop_test (tests, weighs_focused_waves_as_a_single_frame_does, 0, 2);
  tcase_add_loop_test (tests, takes_frames_of_any_amplitude, 0, 2);
  tcase_add_loop_test (tests, follows_batches_that_end_early, 0, 2);
  tcase_add_loop_test (tests, reads_every_kind_of_sample, 0, 8);
  tcase_add_loop_test (tests, keeps_long_sums_unbiased, 0, 2);
  return suite;
}

IMG_TEST_MAIN (beamformbatch)
