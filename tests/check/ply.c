/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* PLY files through arrayfilesrc: the dialects that writers produce, and damaged files. */

#include "tests/support/imgtest.h"

#include <math.h>
#include <stdio.h>

#define XYZ "property float x\nproperty float y\nproperty float z\n"
#define TEXT "ply\nformat ascii 1.0\n"
#define ONE_VERTEX TEXT "element vertex 1\n" XYZ
#define RGB(type) "property " type " red\nproperty " type " green\nproperty " type " blue\n"
#define BYTES(literal) literal, sizeof (literal) - 1
/* 1, 2 and 3, the first of which starts with a line feed. */
#define BINARY_POINT "\n\0\x80\x3f\0\0\0\x40\0\0\x40\x40"
#define MESH \
  "ply\nformat binary_big_endian 1.0\nelement edge 1\nproperty list ushort short ends\n" \
  "element vertex 1\nproperty double z\nproperty list uchar uchar tags\nproperty int16 x\n" \
  "property uint confidence\nproperty char y\nelement face 1\nproperty list uchar int corners\n" \
  "end_header\n" \
  "\0\2\0\0\0\1" \
  "\x40\x08\0\0\0\0\0\0\1\7\xfe\xd4\0\0\0\0\xfe" \
  "\1\0\0\0\7"

static const gchar *
write_file (const gchar *bytes, gsize size)
{
  const gchar *path = img_test_path ("cloud.ply");

  (void) remove (path); /* replacing a file would wait for the disk */
  fail_unless (g_file_set_contents (path, bytes, (gssize) size, NULL));
  return path;
}

static const struct {
  const gchar *bytes;
  gsize size, fields;
  gfloat point[7];
} dialects[] = {
  { BYTES (ONE_VERTEX "end_header\n1 2 3"), 3, { 1, 2, 3 } },
  { BYTES ("\xef\xbb\xbf" ONE_VERTEX "comment end_header\n\nobj_info\nend_header \r\n\r\n\t1  +2e0 "
           "3,5 \r\n\n"),
      3, { 1, 2, 3.5F } },
  { BYTES (ONE_VERTEX RGB ("uchar") "property uchar alpha\nend_header\n1 2 3 255 51 0 9\n"), 6,
      { 1, 2, 3, 1, 0.2F, 0 } },
  { BYTES (ONE_VERTEX RGB ("ushort") "end_header\n1 2 3 65535 13107 0\n"), 6,
      { 1, 2, 3, 1, 0.2F, 0 } },
  { BYTES (ONE_VERTEX RGB ("float") "end_header\n1 2 3 1 0.2 0\n"), 6, { 1, 2, 3, 1, 0.2F, 0 } },
  { BYTES (ONE_VERTEX RGB ("float") "end_header\n1 2 3 255 51 0\n"), 6, { 1, 2, 3, 1, 0.2F, 0 } },
  { BYTES (ONE_VERTEX "property uint8 diffuse_blue\nproperty uint8 diffuse_green\n"
                      "property uint8 diffuse_red\nend_header\n1 2 3 0 51 255\n"),
      6, { 1, 2, 3, 1, 0.2F, 0 } },
  { BYTES (ONE_VERTEX "property float phase\nend_header\n1 2 3 4\n"), 7, { 1, 2, 3, 1, 1, 1, 4 } },
  { BYTES (TEXT "element color 1\nproperty int channel\nelement vertex 1\n" XYZ RGB (
        "uchar") "property Real phase\nend_header\n3\n1 2 3 0 0 255 0.5\n"),
      7, { 1, 2, 3, 0, 0, 1, 0.5F } },
  { BYTES (TEXT "element vertex 4\n" XYZ "end_header\nnan 0 0\n1 2 3\n0 1e60 0\n0 0 -1.#IND\n"), 3,
      { 1, 2, 3 } },
  { BYTES (
        "ply\nformat binary_little_endian 1.0\nelement vertex 1\n" XYZ "end_header\n" BINARY_POINT),
      3, { 1, 2, 3 } },
  { BYTES ("ply\rformat binary_little_endian 1.0\relement vertex 1\rproperty float x\r"
           "property float y\rproperty float z\rend_header\r" BINARY_POINT),
      3, { 1, 2, 3 } },
  { BYTES (MESH), 3, { -300, -2, 3 } },
};

GST_START_TEST (reads_each_dialect)
{
  g_autoptr (GPtrArray) clouds = img_test_collect (
      "arrayfilesrc location=%s", write_file (dialects[__i__].bytes, dialects[__i__].size));
  fail_unless_equals_int (clouds->len, 1);

  const GstImgArray *cloud = clouds->pdata[0];
  fail_unless (gst_img_info_is_variable (cloud->info));
  fail_unless_equals_uint64 (gst_img_info_size (cloud->info, "field"), dialects[__i__].fields);
  fail_unless_equals_uint64 (cloud->size, dialects[__i__].fields * sizeof (gfloat));
  for (gsize i = 0; i < dialects[__i__].fields; i++)
    fail_unless (fabsf (((const gfloat *) cloud->data)[i] - dialects[__i__].point[i]) < 1e-5F);
}
GST_END_TEST;

static const struct {
  const gchar *text, *words;
} faults[] = {
  { "ply\nformat utf8 1.0\nend_header\n", "line 2|utf8|ascii" },
  { "ply\nelement vertex 0\nend_header\n", "format" },
  { TEXT "element vertex -1\nend_header\n", "line 3|-1|count" },
  { TEXT XYZ "end_header\n", "line 3|element" },
  { TEXT "element vertex 1\nproperty half x\nend_header\n", "half|type" },
  { TEXT "element face 0\nend_header\n", "vertex" },
  { TEXT "element vertex 1\nproperty float x\nproperty float y\nend_header\n1 2\n", "property z" },
  { TEXT "element vertex 9999999999999999\n" XYZ "end_header\n1 2 3\n",
      "truncated|9999999999999999" },
  { ONE_VERTEX "end_header\n1 two 3\n", "line 8|two|vertex y" },
  { ONE_VERTEX "end_header\n1 2\n3\n", "line 8|vertex z" },
  { ONE_VERTEX "end_header\n1 2 3 4\n", "line 8|3 properties" },
  { ONE_VERTEX "end_header\n1 2 3\n4 5 6\n", "6 bytes|header" },
  { ONE_VERTEX "element face 1\nproperty list char int v\nend_header\n1 2 3\n-3\n", "face 0|-3" },
};

GST_START_TEST (names_each_fault)
{
  g_autofree gchar *words = g_strconcat ("cloud.ply|", faults[__i__].words, NULL);

  img_test_launch_fails (words, "arrayfilesrc location=%s ! fakesink",
      write_file (faults[__i__].text, strlen (faults[__i__].text)));
}
GST_END_TEST;

GST_START_TEST (notices_a_cut_anywhere)
{
  const gsize last_line = strlen (MESH) - strlen ("end_header\n");

  for (gsize size = strlen ("ply"); size < sizeof (MESH) - 1; size += size < last_line ? 11 : 1)
    img_test_launch_fails (
        "cloud.ply|truncated", "arrayfilesrc location=%s ! fakesink", write_file (MESH, size));
}
GST_END_TEST;

GST_START_TEST (refuses_other_axes)
{
  const gchar *path = write_file (BYTES (MESH));

  img_test_launch_fails ("axes|y:x|PLY", "arrayfilesrc location=%s axes=y:x ! fakesink", path);
}
GST_END_TEST;

static Suite *
ply_suite (void)
{
  Suite *suite = suite_create ("ply");
  TCase *tests = tcase_create ("files");

  suite_add_tcase (suite, tests);
  tcase_add_loop_test (tests, reads_each_dialect, 0, G_N_ELEMENTS (dialects));
  tcase_add_loop_test (tests, names_each_fault, 0, G_N_ELEMENTS (faults));
  tcase_add_test (tests, notices_a_cut_anywhere);
  tcase_add_test (tests, refuses_other_axes);
  return suite;
}

IMG_TEST_MAIN (ply)
