/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* cudabeamform3d against float64 in half precision, with each method, with gain and in layers. */
#include "tests/support/beamforming.h"

#define SMALL \
  "x-min=-2.03e-3 x-max=2.17e-3 x-size=7 y-min=-1.01e-3 y-max=1.23e-3 y-size=5 z-min=3.071e-3 " \
  "z-max=9.113e-3 z-size=11"
#define SECTOR "x-min=-12e-3 x-max=12.1e-3 x-size=23 z-min=-2.1e-3 z-max=19.3e-3 z-size=29"

static const gchar *const METHODS[] = { "das", "cf", "dmas" };

/* Every size of group, made of transmits, of frames or of both. With 135 channels, warps share a
 * tile. The record ends inside the grid. */
GST_START_TEST (sums_groups_of_transmits_and_frames)
{
  static const gsize transmits[] = { 1, 2, 3, 4, 5, 7, 1, 1, 2, 3 };
  static const gsize frames[] = { 1, 1, 1, 1, 1, 1, 3, 7, 3, 2 };
  const gint i = __i__ / 2;
  const Options options = { i % 2, "none", i == 2 ? "nearest" : "linear", .is_fast = __i__ % 2 };
  g_autoptr (ImgAcquisition) probe = make_probe (i % 3 == 0 ? 27 : 7, 5, 0, transmits[i]);

  check_sum (probe, &options, frames[i], 61, SMALL);
}
GST_END_TEST

/* A GPU keeps windows of the traces in shared memory for such grids. They lie in each plane and
 * along each axis, and end part of the way through a tile. The record starts and ends inside them,
 * and the aperture covers most tiles, but not all. */
GST_START_TEST (sums_fine_grids)
{
  static const gchar *const grids[] = {
    "x-min=-.9e-3 x-max=.8e-3 x-size=10 y-min=-.4e-3 y-max=.5e-3 y-size=6 z-min=4.1e-3 "
    "z-max=5.3e-3 "
    "z-size=7",
    "x-min=-2.1e-3 x-max=2e-3 x-size=21 y-min=-1e-3 y-max=1.7e-3 y-size=17 z-min=4.7e-3 z-size=1",
    "x-min=-7.1e-3 x-max=7e-3 x-size=291 y-size=1 y-min=0 z-min=4.3e-3 z-size=1",
    "x-size=1 x-min=.1e-3 y-size=1 y-min=0 z-min=.31e-3 z-max=6e-3 z-size=277",
  };
  static const gsize transmits[] = { 5, 1, 1, 4, 2, 1, 1, 3 },
                     frames[] = { 1, 1, 2, 1, 1, 4, 5, 1 };
  const gint i = __i__ / 2;
  const Options options = { 0.7, "none", "linear", .is_fast = __i__ % 2 };
  g_autoptr (ImgAcquisition) probe = make_probe (19, i % 2 ? 9 : 3, 0, transmits[i]);

  for (gsize t = 0; t < probe->transmit_count; t++)
    probe->transmits[t].start_time = (5.8 + 0.1 * (gdouble) t) * 1e-6;
  check_sum (probe, &options, frames[i], 8 + i, grids[i % 4]);
}
GST_END_TEST

/* On either side of the longest path that half precision takes. */
GST_START_TEST (keeps_the_fast_limit_at_depth)
{
  const Options options = { 0, "none", "linear", .is_fast = TRUE };
  g_autoptr (ImgAcquisition) probe = make_probe (33, 1, 0, 2);

  check_sum (probe, &options, 1, 1300, "x-size=9 z-min=0.14 z-max=0.147 z-size=99");
  check_sum (probe, &options, 1, 9000, "x-size=9 z-min=0.9 z-max=0.91 z-size=33");
}
GST_END_TEST

/* At the end of a late record, on a fine grid and on a coarse one. */
GST_START_TEST (stays_accurate_at_the_end_of_a_record)
{
  const Options options = { 0, "none", "linear", METHODS[__i__ / 2] };
  g_autoptr (ImgAcquisition) probe = make_probe (33, 1, 0, 3);

  for (gsize t = 0; t < probe->transmit_count; t++)
    probe->transmits[t].start_time = 1e-3;
  check_sum (probe, &options, 1, 1021,
      __i__ % 2 ? "x-size=5 z-min=0.8 z-max=0.888 z-size=33"
                : "x-min=-1e-3 x-max=1e-3 x-size=9 z-min=0.88 z-max=0.888 z-size=33");
}
GST_END_TEST

static gdouble
difference (const GstImgArray *image, const GstImgArray *truth, gint exponent)
{
  const gsize count = image->size / sizeof (gfloat);
  g_autofree gdouble *expected = g_new (gdouble, count);

  for (gsize i = 0; i < count; i++)
    expected[i] = ldexp (((const gfloat *) truth->data)[i], exponent);
  return img_test_error (image->data, expected, count);
}

/* Simulators write numbers near 1e-25, whose squares no float holds. */
GST_START_TEST (takes_any_amplitude)
{
  static const gint exponents[] = { 90, -90, 0 };
  g_autoptr (ImgAcquisition) probe = make_probe (7, 5, 0, 3);
  g_autofree gchar *line =
      g_strdup_printf ("cudabeamform3d f-number=0 precision=fast method=%s " SMALL, METHODS[__i__]);
  g_autoptr (GstImgArray) plain = make_noise (probe, GST_IMG_TYPE_COMPLEX64, 2, 90);
  g_autoptr (GstImgArray) truth = img_test_apply (plain, "%s precision=high", line);
  GstHarness *harness = img_test_harness ("%s", line);

  for (gsize n = 0; n < G_N_ELEMENTS (exponents); n++) {
    g_autoptr (GstImgArray) iq = make_noise (probe, GST_IMG_TYPE_COMPLEX64, 2, 90);
    for (gsize i = 0; i < iq->size / sizeof (gfloat); i++)
      ((gfloat *) iq->data)[i] = ldexpf (((gfloat *) iq->data)[i], exponents[n]);
    img_test_push (harness, iq);
    g_autoptr (GstImgArray) image = img_test_pull (harness);
    assert_near (difference (image, truth, exponents[n]), 0, FAST_LIMIT);
  }
  gst_harness_teardown (harness);

  memset (plain->data, 0, plain->size);
  g_autoptr (GstImgArray) silence = img_test_apply (plain, "%s", line);
  for (gsize i = 0; i < silence->size / sizeof (gfloat); i++)
    ck_assert (((gfloat *) silence->data)[i] == 0);
}
GST_END_TEST

/* RF as floats and as int16, and int16 IQ with a late Q. */
GST_START_TEST (reads_every_kind_of_sample_in_half_precision)
{
  g_autoptr (ImgAcquisition) probe = make_probe (7, 5, 0, 3);

  probe->q_delay = __i__ == 2 ? 0.25 / FREQUENCY : 0;
  g_autoptr (GstImgArray) data =
      make_noise (probe, __i__ == 0 ? GST_IMG_TYPE_FLOAT32 : GST_IMG_TYPE_INT16, 1, 200);
  if (__i__ == 2) {
    data->info->axes[2].size /= 2;
    gst_img_info_insert_axis (data->info, 3, "iq", 2);
  }
  g_autoptr (GstImgArray) high = img_test_apply (data, "cudabeamform3d f-number=0 " SMALL);
  g_autoptr (GstImgArray) fast =
      img_test_apply (data, "cudabeamform3d f-number=0 precision=fast " SMALL);
  assert_near (difference (fast, high, 0), 0, FAST_LIMIT);
  ck_assert (!img_test_on_gpu () || difference (fast, high, 0) > 1e-4);
}
GST_END_TEST

GST_START_TEST (weighs_by_coherence)
{
  static const gsize transmits[] = { 1, 3, 5, 2, 9, 4 };
  static const Options all[] = { { 1, "none", "linear" }, { 0, "none", "linear" },
    { 0.8, "none", "nearest" }, { 0.6, "hann", "cubic" }, { 1, "tukey", "linear" },
    { 1.5, "hamming", "linear" } };
  Options options = all[__i__ / 2];
  g_autoptr (ImgAcquisition) convex = make_probe (70, 1, 15e-3, transmits[__i__ / 2]);
  g_autoptr (ImgAcquisition) matrix = make_probe (7, 6, 0, transmits[__i__ / 2]);

  options.method = METHODS[1 + __i__ % 2];
  check_sum (convex, &options, 1, 150, SECTOR);
  check_sum (matrix, &options, __i__ < 2 ? 5 : 1, 61, SMALL);
}
GST_END_TEST

/* Its scale is fixed, so what stands in for a square of 0 would show. */
GST_START_TEST (keeps_int16_silence)
{
  g_autoptr (ImgAcquisition) probe = make_probe (7, 5, 0, 3);
  g_autoptr (GstImgArray) rf = make_noise (probe, GST_IMG_TYPE_INT16, 1, 200);

  memset (rf->data, 0, rf->size);
  g_autoptr (GstImgArray) image = img_test_apply (rf, "cudabeamform3d method=dmas " SMALL);
  for (gsize i = 0; i < image->size / sizeof (gfloat); i++)
    ck_assert (((gfloat *) image->data)[i] == 0);
}
GST_END_TEST

/* With no, one and only passive transmits. */
GST_START_TEST (makes_up_for_attenuation)
{
  const Options options = { 0, "none", "linear", METHODS[__i__ / 3], 1.5 };
  g_autoptr (ImgAcquisition) probe = make_probe (5, 3, 0, 2);

  for (gint t = 0; t < __i__ % 3; t++)
    probe->transmits[t].kind = IMG_TRANSMIT_PASSIVE;
  check_sum (probe, &options, __i__ == 1 ? 9 : 2, 80, SMALL);
}
GST_END_TEST

/* A slow layer, water on steel, and as many layers as may be. The grid starts in the first. */
GST_START_TEST (refracts_in_layers)
{
  static const ImgLayer layers[][IMG_MAX_LAYERS] = { { { 4e-3, 1232 } }, { { 5.3e-3, 1480 } },
    { { 1e-3, 1000 }, { 2.5e-3, 1450 }, { 0.5e-3, 2800 }, { 3e-3, 1600 } } };
  g_autoptr (ImgAcquisition) probe = make_probe (7, 3, 0, 4);

  memcpy (probe->layers, layers[__i__], sizeof probe->layers);
  probe->layer_count = __i__ == 2 ? IMG_MAX_LAYERS : 1;
  probe->sound_speed = __i__ == 1 ? 5900 : 1540;
  probe->transmits[0].kind = IMG_TRANSMIT_PASSIVE;
  use_delays (probe, 2, img_vector (-1e-3, 0, -6e-3));
  probe->transmits[3] = (ImgTransmit){ IMG_TRANSMIT_ELEMENT, 5e-6, .element = 11 };
  check_sum (probe, &PLAIN, 1, 80, SMALL);
}
GST_END_TEST

static Suite *
beamformterms_suite (void)
{
  Suite *suite = suite_create ("beamformterms");
  TCase *tests = tcase_create ("general");

  suite_add_tcase (suite, tests);
  tcase_add_loop_test (tests, sums_groups_of_transmits_and_frames, 0, 20);
  tcase_add_loop_test (tests, sums_fine_grids, 0, 16);
  tcase_add_test (tests, keeps_the_fast_limit_at_depth);
  tcase_add_loop_test (tests, stays_accurate_at_the_end_of_a_record, 0, 6);
  tcase_add_loop_test (tests, takes_any_amplitude, 0, 3);
  tcase_add_loop_test (tests, reads_every_kind_of_sample_in_half_precision, 0, 3);
  tcase_add_loop_test (tests, weighs_by_coherence, 0, 12);
  tcase_add_test (tests, keeps_int16_silence);
  tcase_add_loop_test (tests, makes_up_for_attenuation, 0, 9);
  tcase_add_loop_test (tests, refracts_in_layers, 0, 3);
  return suite;
}

IMG_TEST_MAIN (beamformterms)
