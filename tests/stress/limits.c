/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The scenarios at the limits of memory: running out of it, and a buffer of over 4 GiB. */

#include "tests/stress/stress.h"

#include <math.h>

#define HUGE_BYTES (((gsize) 4 << 30) + (8 << 20))

static void
expect_one_error (const Run *run, const gchar *words)
{
  if (run->errors->len != 1 || !strstr (run->errors->pdata[0], words))
    trial_fail (run->trial, "expected one error with \"%s\", but there were %u: %s", words,
        run->errors->len, run->errors->len ? (gchar *) run->errors->pdata[0] : "");
}

static gboolean
same_digests (const GArray *digests, const GArray *others)
{
  return digests->len == others->len &&
      memcmp (digests->data, others->data, digests->len * sizeof (guint64)) == 0;
}

/* The pipeline after the failure gets its streaming thread, and any error that lingers there. */
void
stress_greed (Trial *trial)
{
  static const Subject modest = { "cudafft", "cudafft ! cudasrad", COMPLEX "y:x,y=6,x=8" };
  Trial next = { trial->scenario, &modest };
  g_autoptr (GArray) expected = record_lap (&next, 0);

  for (guint i = 0; i < trial->count && trial_goes_on (trial); i++) {
    g_autoptr (Run) run = run_new (trial, RUN_MAY_FAIL, NULL);

    run_to_end (run, 1);
    expect_one_error (run, " memory");
    g_autoptr (GArray) outputs = record_lap (&next, 0);
    if (next.failed || !same_digests (outputs, expected))
      trial_fail (trial, "the next pipeline did not work");
  }
}

/* From a full GPU, memory is given back bit by bit, so that one allocation after another is the
 * one to fail. The undisturbed lap comes last, so that kernels and cuFFT load into a full GPU. Any
 * error but our own means that the driver was left no room for that. */
void
stress_full (Trial *trial)
{
  g_autoptr (GArray) outputs = NULL;

  ballast_fill ();
  while (!outputs && trial_goes_on (trial)) {
    g_autoptr (Run) run = run_new (trial, RUN_MAY_FAIL, NULL);

    run_to_end (run, lap_of (trial->subject));
    if (run->errors->len == 0) {
      outputs = g_array_ref (run->seen);
    } else {
      g_print ("  %s: %s\n", trial->subject->name, (gchar *) run->errors->pdata[0]);
      expect_one_error (run, "Out of device memory");
      if (!ballast_lighten ())
        trial_fail (trial, "it still fails with memory to spare");
    }
  }
  while (ballast_lighten ())
    ;
  g_autoptr (GArray) expected = record_lap (trial, 0);
  if (outputs && !same_digests (outputs, expected))
    trial_fail (trial, "the outputs differ when memory is short");
}

/* A batch whose first and last entries hold the same noise. The zeros between take no memory. */
static Lap *
make_huge (const gchar *entry_caps, gsize *entries)
{
  g_autoptr (GstCaps) caps = gst_caps_from_string (entry_caps);
  g_autoptr (GstImgInfo) info = gst_img_info_from_caps (caps, NULL);
  const gsize entry = gst_img_info_bytes (info);
  Lap *lap = g_new0 (Lap, 1);

  *entries = HUGE_BYTES / entry;
  gst_img_info_insert_axis (
      info, 0, gst_img_info_find (info, "frame") < 0 ? "frame" : "slice", *entries);
  guint8 *block = g_malloc0 (*entries * entry + 64);
  const gsize offset = -(guintptr) block % 64;
  fill_with_noise (block + offset, entry, TRUE, 1);
  fill_with_noise (block + offset + (*entries - 1) * entry, entry, TRUE, 1);
  lap->caps = gst_img_info_to_caps (info);
  lap->buffers[0] = gst_buffer_new_wrapped_full (
      0, block, *entries * entry + 64, offset, *entries * entry, block, g_free);
  return lap;
}

/* Floats may differ by rounding, since a batch's last entry may take another path. */
static gboolean
ends_agree (GstBuffer *buffer, gsize entries)
{
  const gsize size = gst_buffer_get_size (buffer), bytes = size / entries;
  g_autofree gfloat *first = g_malloc (bytes), *last = g_malloc (bytes);
  gdouble energy = 0, error = 0;

  gst_buffer_extract (buffer, 0, first, bytes);
  gst_buffer_extract (buffer, size - bytes, last, bytes);
  for (gsize i = 0; i < bytes / sizeof (gfloat); i++) {
    energy += pow (first[i], 2);
    error += pow (first[i] - last[i], 2);
  }
  return energy > 0 && error <= 1e-9 * energy;
}

static void
check_far_end (const Run *run, gsize entries)
{
  GstBuffer **outputs = (GstBuffer **) run->kept->pdata;
  const gboolean is_right = run->kept->len == entries
      ? digest_of (outputs[0]) == digest_of (outputs[entries - 1]) &&
          digest_of (outputs[0]) != digest_of (outputs[1])
      : run->kept->len == 1 && ends_agree (outputs[0], entries);

  if (!is_right)
    trial_fail (run->trial, "the last entry differs from the first (%u outputs)", run->kept->len);
}

void
stress_huge (Trial *trial)
{
  const Subject *subject = trial->subject;
  const gboolean is_sink = strstr (subject->name, "sink") != NULL;
  gsize entries;
  Lap *lap = make_huge (subject->caps, &entries);
  g_autofree gchar *caps = gst_caps_to_string (lap->caps);
  g_autofree gchar *line = strstr (subject->name, "parse")
      ? g_strdup_printf ("feeder ! %s caps=\"%s\" ! fakesink", subject->line, caps)
      : g_strdup_printf ("feeder ! %s%s", subject->line, is_sink ? "" : " ! fakesink");
  g_autoptr (Run) run = run_new_from_line (trial, RUN_KEEP, line);

  run->laps[0] = lap;
  run_to_end (run, 1);
  if (is_sink) {
    g_autofree gchar *reading =
        g_strdup_printf ("arrayfilesrc location=@/huge.npy batch=%zu ! fakesink", entries);
    run_free (run);
    run = run_new_from_line (trial, RUN_KEEP, reading);
    run_to_end (run, 1);
  }
  check_far_end (run, entries);
}
