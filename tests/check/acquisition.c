/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The acquisition file: what it means, its way through caps, and its errors. */
#include "common/gstimgacquisition.h"
#include "tests/support/imgtest.h"

#include <locale.h>

/* JSON with ' for ". */
#define RATES "'sample-rate': 2e7, 'center-frequency': 5000000, "
#define ELEMENTS "'elements': [[-0.00015, 0, 0], [1.5E-04, 0, 0]], "
#define SENDS(transmits) "{" RATES ELEMENTS "'transmits': [" transmits "]}"
#define WITH(member) "{" RATES ELEMENTS member ", 'transmits': [{'element': 0}]}"

static ImgAcquisition *
load (const gchar *json, GError **error)
{
  g_autofree gchar *text = g_strdelimit (g_strdup (json), "'", '"');

  ck_assert (g_file_set_contents (img_test_path ("probe.json"), text, -1, NULL));
  return gst_img_acquisition_load (img_test_path ("probe.json"), error);
}

static void
check_full (const ImgAcquisition *full)
{
  ck_assert (full != NULL);
  ck_assert (full->sound_speed == 1480.5 && full->sample_rate == 2e7);
  ck_assert (full->center_frequency == 5e6 && full->demodulation_frequency == 0);
  ck_assert (full->bandwidth == 0.6 && full->acquisition_rate == 1000);
  ck_assert (full->element_count == 2 && full->elements[1].x == 1.5e-4);
  ck_assert (fabs (full->normals[0].x + 0.6) < 1e-15);

  const ImgTransmit *sent = full->transmits;
  ck_assert_uint_eq (full->transmit_count, 4);
  ck_assert (sent[0].kind == IMG_TRANSMIT_PLANE && sent[0].azimuth == 0.05);
  ck_assert (sent[0].elevation == -0.1 && sent[0].start_time == 3.9e-6);
  ck_assert (sent[1].kind == IMG_TRANSMIT_SOURCE && sent[1].source.z == -0.01);
  ck_assert (sent[1].start_time == 0);
  ck_assert (sent[2].kind == IMG_TRANSMIT_ELEMENT && sent[2].element == 1);
  ck_assert (sent[3].kind == IMG_TRANSMIT_DELAYS && sent[3].delays[0] == 1e-7);
  ck_assert (isnan (sent[3].delays[1]));
}

/* As Windows would save it, and under a decimal comma where the machine has one. */
GST_START_TEST (reads_every_key_and_writes_it_back)
{
  (void) setlocale (LC_NUMERIC, "de_DE.UTF-8");
  g_autoptr (ImgAcquisition) full =
      load ("\xef\xbb\xbf{" RATES ELEMENTS "'sound-speed': 1480.5, 'demodulation-frequency': 0,\r\n"
            "'bandwidth': 0.6, 'start-time': 3.9e-6, 'acquisition-rate': 1e+3,\r\n"
            "'normals': [[-3, 0, 4], [0, 0, 1]], 'transmits': [{'plane': [0.05, -0.1]},\r\n"
            "{'start-time': 0, 'source': [0, 0, -0.01]}, {'element': 1.0},\r\n"
            "{'delays': [1e-07, null]}]}\r\n",
          NULL);
  check_full (full);

  g_autoptr (GstImgInfo) info = gst_img_acquisition_to_info (full, GST_IMG_TYPE_INT16, 10);
  g_autoptr (ImgAcquisition) again =
      gst_img_acquisition_parse (gst_structure_get_string (info->fields, "acquisition"), "", NULL);
  check_full (again);
  (void) setlocale (LC_NUMERIC, "C");
}
GST_END_TEST

GST_START_TEST (fills_in_defaults)
{
  g_autoptr (ImgAcquisition) least = load ("{" RATES ELEMENTS "'transmits': {'element': 0}}", NULL);

  ck_assert (least->sound_speed == 1540 && least->demodulation_frequency == 5e6);
  ck_assert (least->normals[1].z == 1 && least->bandwidth == 0);
  ck_assert (least->transmit_count == 1 && least->transmits[0].start_time == 0);
}
GST_END_TEST

GST_START_TEST (names_what_is_wrong)
{
  static const gchar *const cases[][2] = {
    { "", "expected a JSON object" },
    { "[1]", "expected a JSON object" },
    { "{" RATES "'elements': [[0, 0", "not valid JSON" },
    { "{" ELEMENTS "'transmits': [{'element': 0}]}", "sample-rate is missing" },
    { "{" RATES "'transmits': [{'element': 0}]}", "elements is missing" },
    { "{" RATES "'elements': [[0, 0]], 'transmits': [{'element': 0}]}", "elements[0] is [0,0]" },
    { WITH ("'sound_speed': 1540"), "unknown key \"sound_speed\"" },
    { WITH ("'sound-speed': '1540'"), "sound-speed is \"1540\"" },
    { WITH ("'bandwidth': 60"), "bandwidth is 60" },
    { WITH ("'start-time': 4"), "start-time is 4" },
    { WITH ("'demodulation-frequency': 5"), "demodulation-frequency is 5" },
    { WITH ("'normals': [[0, 0, 1]]"), "normals has 1 entries; expected a list of 2" },
    { WITH ("'normals': [[0, 0, 1], [0, 0, 0]]"), "normals[1]" },
    { SENDS (""), "transmits is []" },
    { SENDS ("{'start-time': 0}"), "exactly one" },
    { SENDS ("{'element': 0, 'plane': [0, 0]}"), "exactly one" },
    { SENDS ("{'element': 0}, {'angle': 0}"), "transmits[1].angle" },
    { SENDS ("{'plane': [10, 0]}"), "radians" },
    { SENDS ("{'source': [0, 1]}"), "transmits[0].source" },
    { SENDS ("{'element': 2}"), "from 0 to 1" },
    { SENDS ("{'element': 0.5}"), "whole number" },
    { SENDS ("{'delays': [0]}"), "delays has 1 entries" },
    { SENDS ("{'delays': [0, true]}"), "delays[1] is true" },
    { SENDS ("{'delays': [null, null]}"), "fires" },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (GError) error = NULL;
    ck_assert_msg (!load (cases[i][0], &error), "%s was accepted", cases[i][0]);
    ck_assert_msg (strstr (error->message, "probe.json") && strstr (error->message, cases[i][1]),
        "\"%s\" lacks \"%s\"", error->message, cases[i][1]);
  }
}
GST_END_TEST

static Suite *
acquisition_suite (void)
{
  Suite *suite = suite_create ("acquisition");
  TCase *tests = tcase_create ("general");

  suite_add_tcase (suite, tests);
  tcase_add_test (tests, reads_every_key_and_writes_it_back);
  tcase_add_test (tests, fills_in_defaults);
  tcase_add_test (tests, names_what_is_wrong);
  return suite;
}

IMG_TEST_MAIN (acquisition)
