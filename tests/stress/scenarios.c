/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The ways in which an application mistreats an element. Each is done trial->count times. */

#include "tests/stress/stress.h"

#define PIPELINES 8

static guint
pick (Trial *trial, guint choices)
{
  return g_rand_int_range (trial->random, 0, (gint) choices);
}

static guint
in_whole_laps (const Trial *trial)
{
  return GST_ROUND_UP_N (trial->count, LAP);
}

/* A subject's lap is recorded once, and all later scenarios answer to it. */
static GArray *
recall_lap (Trial *trial, RunFlags flags)
{
  static GArray *laps[MOST_SUBJECTS][2];
  GArray **lap = &laps[trial->subject - subjects][flags == RUN_OTHER_CAPS];

  if (!*lap)
    *lap = record_lap (trial, flags);
  return g_array_copy (*lap);
}

/* Of a run whose caps change with each lap, if the subject's can. */
static GArray *
record_both_laps (Trial *trial, RunFlags *flags)
{
  GArray *expected = recall_lap (trial, 0);

  *flags = trial->subject->other_caps ? RUN_BOTH_CAPS : 0;
  if (*flags) {
    g_autoptr (GArray) other = recall_lap (trial, RUN_OTHER_CAPS);
    g_array_append_vals (expected, other->data, other->len);
  }
  return expected;
}

/* New pipelines and used ones, stopped before, at and after their first output. */
void
stress_cycles (Trial *trial)
{
  g_autoptr (GArray) expected = recall_lap (trial, 0);
  g_autoptr (Run) run = NULL;

  for (guint i = 0; i < trial->count && trial_goes_on (trial); i++) {
    if (i % 4 == 0) {
      g_clear_pointer (&run, run_free);
      run = run_new (trial, i % 8 ? RUN_QUEUE : 0, expected);
    }
    const guint outputs = pick (trial, 4);
    run_set_state (run, outputs == 1 ? GST_STATE_PAUSED : GST_STATE_PLAYING);
    run_await (run, outputs);
    run_set_state (run, pick (trial, 2) ? GST_STATE_READY : GST_STATE_NULL);
  }
}

/* What grows while a pipeline plays may well be freed when it stops, so this looks meanwhile. */
static void
play_without_growing (Run *run, guint64 outputs)
{
  const guint64 warm = MAX (outputs / 10, (guint64) 2 * run->expected->len);

  run_set_state (run, GST_STATE_PLAYING);
  if (run->trial->is_alone && outputs >= 4 * warm) {
    /* The least of several looks, since a change of caps frees plans and makes others. */
    Usage least[2];
    for (guint late = 0; late < 2; late++) {
      for (guint look = 0; look < LAP; look++) {
        run_await (run, (late ? outputs : warm) + look);
        const Usage now = usage_now ();
        for (Use use = 0; use < N_USES; use++)
          least[late].of[use] = look ? MIN (least[late].of[use], now.of[use]) : now.of[use];
      }
    }
    g_autofree gchar *growth = usage_growth (
        &least[0], &least[1], (512 << 10) * (gint64) MAX (run->trial->subject->cost, 1));
    if (growth)
      trial_fail (run->trial, "while playing, it came to hold %s", growth);
  }
  run_await (run, outputs);
}

/* What a sink has written, once it has stopped. */
static void
read_back (Run *run)
{
  g_autofree gchar *location = NULL;

  g_object_get (GST_BIN_CHILDREN (run->pipeline)->data, "location", &location, NULL);
  g_autofree gchar *line = g_strdup_printf ("arrayfilesrc location=%s ! fakesink", location);
  g_autoptr (Run) reader = run_new_from_line (run->trial, 0, line);
  reader->expected = run->expected;
  run_to_end (reader, in_whole_laps (run->trial));
}

void
stress_buffers (Trial *trial)
{
  g_autoptr (GArray) expected = recall_lap (trial, 0);
  g_autoptr (Run) run = run_new (trial, 0, expected);

  play_without_growing (
      run, (guint64) trial->count * expected->len / lap_of (trial->subject) + LAP);
  run_set_state (run, GST_STATE_NULL);
  if (strstr (trial->subject->name, "sink"))
    read_back (run);
}

/* All are made ready first, so that they play together. They end by themselves, so that one which
 * the others crowd out is only late, and not taken for a deadlock. */
void
stress_eight (Trial *trial)
{
  g_autoptr (GArray) expected = recall_lap (trial, 0);
  g_autoptr (GPtrArray) runs = g_ptr_array_new_with_free_func ((GDestroyNotify) run_free);

  for (guint i = 0; i < PIPELINES; i++) {
    g_ptr_array_add (runs, run_new (trial, 0, expected));
    run_limit (runs->pdata[i], in_whole_laps (trial));
    run_set_state (runs->pdata[i], GST_STATE_PAUSED);
  }
  for (guint i = 0; i < PIPELINES; i++)
    run_set_state (runs->pdata[i], GST_STATE_PLAYING);
  for (guint i = 0; i < PIPELINES; i++)
    run_finish (runs->pdata[i], in_whole_laps (trial));
}

void
stress_tee (Trial *trial)
{
  g_autoptr (GArray) expected = recall_lap (trial, 0);
  g_autoptr (Run) run = run_new (trial, RUN_TEE, expected);

  run_to_end (run, in_whole_laps (trial));
}

/* While playing and paused, in quick succession, and across changes of caps. */
void
stress_seeks (Trial *trial)
{
  RunFlags flags;
  g_autoptr (GArray) expected = record_both_laps (trial, &flags);

  for (guint queued = 0; queued < 2; queued++) {
    g_autoptr (Run) run = run_new (trial, flags | (queued ? RUN_QUEUE : 0), expected);

    run_set_state (run, GST_STATE_PLAYING);
    run_await (run, 1);
    for (guint i = 0; i < (trial->count + 1) / 2 && trial_goes_on (trial); i++) {
      const guint outputs = pick (trial, 3) ? pick (trial, 3) : pick (trial, 2 * LAP);

      run_set_state (run, outputs == 1 ? GST_STATE_PAUSED : GST_STATE_PLAYING);
      run_seek (run, 2 * pick (trial, 50));
      run_await (run, outputs);
    }
  }
}

void
stress_caps (Trial *trial)
{
  RunFlags flags;
  g_autoptr (GArray) expected = record_both_laps (trial, &flags);
  g_autoptr (Run) run = run_new (trial, flags | RUN_QUEUE, expected);

  play_without_growing (run, ((guint64) trial->count / 2 + 1) * expected->len);
}

/* The last element in the pipeline that the subject is named after. */
static GObject *
find_element (const Run *run)
{
  const GList *child = GST_BIN_CHILDREN (run->pipeline);

  while (!g_str_has_prefix (
      run->trial->subject->name, GST_OBJECT_NAME (gst_element_get_factory (child->data))))
    child = child->next;
  return child->data;
}

/* Makes the changes from `first` on, lets a few buffers meet each, and takes them back. */
static void
change_and_restore (Run *run, gchar **first, guint64 *outputs)
{
  GObject *element = find_element (run);
  g_auto (GStrv) parts = g_strsplit (*first, "=", 2);
  g_auto (GValue) before = G_VALUE_INIT;

  g_object_get_property (element, parts[0], &before);
  gst_util_set_object_arg (element, parts[0], parts[1]);
  *outputs += pick (run->trial, 3);
  run_await (run, *outputs);
  g_usleep (pick (run->trial, 200));
  if (first[1] && pick (run->trial, 2))
    change_and_restore (run, first + 1, outputs);
  g_object_set_property (element, parts[0], &before);
}

/* This thread is not the streaming one. Once the values are back, so must the outputs be. */
void
stress_properties (Trial *trial)
{
  g_autoptr (GArray) expected = recall_lap (trial, 0);
  g_autoptr (Run) run = run_new (trial, RUN_QUEUE, expected);
  g_auto (GStrv) changes = g_strsplit (trial->subject->changes, " ", 0);
  guint64 outputs = 1;

  run_set_state (run, GST_STATE_PLAYING);
  run_await (run, outputs);
  for (guint i = 1; i <= trial->count && trial_goes_on (trial); i++) {
    run_disturb (run, TRUE);
    change_and_restore (run, changes + i % g_strv_length (changes), &outputs);
    if (i % 8 == 0 || i == trial->count) {
      if (trial->subject->learns_once) {
        run_set_state (run, GST_STATE_READY);
        run_set_state (run, GST_STATE_PLAYING);
        run_await (run, 1);
      }
      run_disturb (run, FALSE);
      run_seek (run, 0);
      run_await (run, outputs = LAP);
    }
  }
}

static GPtrArray *
keep_a_lap (Trial *trial)
{
  g_autoptr (Run) run = run_new (trial, RUN_KEEP, NULL);

  run_to_end (run, LAP);
  return g_ptr_array_ref (run->kept);
}

/* Buffers are first read when their pipeline is gone and another has come and gone too. */
void
stress_kept (Trial *trial)
{
  g_autoptr (GArray) expected = recall_lap (trial, 0);
  g_autoptr (GPtrArray) later = keep_a_lap (trial);

  for (guint i = 0; i < trial->count && trial_goes_on (trial); i++) {
    g_autoptr (GPtrArray) kept = later;

    later = keep_a_lap (trial);
    if (kept->len != expected->len * LAP / lap_of (trial->subject))
      trial_fail (trial, "%u buffers came", kept->len);
    for (guint n = 0; n < MIN (kept->len, expected->len); n++)
      if (digest_of (kept->pdata[n]) != g_array_index (expected, guint64, n))
        trial_fail (trial, "kept buffer %u differs", n);
  }
}
