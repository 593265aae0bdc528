/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A recording that can be read one time step at a time, in any order: a file or a phantom. */
#pragma once

#include "common/gstimgscan.h"
#include "common/gstimgtrajectory.h"

typedef struct _GstImgReader GstImgReader;

/* What comes between two steps. A buffer never holds steps from both sides of one. */
typedef enum {
  GST_IMG_BREAK_PAUSE = 1 << 0,
  GST_IMG_BREAK_SCAN = 1 << 1,
} GstImgBreaks;

/* An implementation puts this first in a struct of its own, which g_new0() allocates. */
struct _GstImgReader {
  GstImgInfo *info; /* of one step, which may be a video frame with the default strides; owned */
  guint64 steps; /* at least 1 */
  /* read() sets this for a step that does not follow on in time from the one before. */
  gboolean after_pause;
  /* The meta of the step that was last read. A batch ends before a pause, and before a step of
   * another `measurement`. */
  GstImgScan scan;
  GstImgTrajectory *trajectory; /* of that step, if the data has one; owned */
  GstBuffer *metas; /* NULL, or an empty buffer with further metas of that step; owned */
  gchar *warning; /* what the user should be told when it opens, or NULL; owned */
  GStrv acquisition_kinds; /* of a scanner's frames, if they hold several; owned */

  /* Only where the first axis has size 0: the bytes of a step. Called just before read(). */
  gboolean (*measure) (GstImgReader *reader, guint64 step, gsize *bytes, GError **error);
  /* Writes a step to host memory. */
  gboolean (*read) (GstImgReader *reader, guint64 step, gpointer data, GError **error);
  /* Optional, for float32. Writes what rounding each sample of a step to float32 leaves out. */
  gboolean (*read_remainders) (GstImgReader *reader, guint64 step, gpointer data, GError **error);
  /* For any reader whose read() sets `after_pause` or changes the `measurement`: adds to `breaks`
   * the GstImgBreaks that come before a step, and reads no samples. */
  gboolean (*find_breaks) (GstImgReader *reader, guint64 step, guint *breaks, GError **error);
  /* Optional. Frees what the implementation added, also after a failed open. */
  void (*close) (GstImgReader *reader);
};

static inline gboolean
gst_img_reader_find_breaks (GstImgReader *reader, guint64 step, guint *breaks, GError **error)
{
  return !reader->find_breaks || reader->find_breaks (reader, step, breaks, error);
}

static inline void
gst_img_reader_free (GstImgReader *reader)
{
  if (reader->close)
    reader->close (reader);
  g_clear_pointer (&reader->info, gst_img_info_free);
  gst_img_scan_set (&reader->scan, NULL);
  gst_img_trajectory_unref (reader->trajectory);
  gst_clear_buffer (&reader->metas);
  g_free (reader->warning);
  g_strfreev (reader->acquisition_kinds);
  g_free (reader);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GstImgReader, gst_img_reader_free)

typedef enum {
  GST_IMG_CONJUGATE_AUTO, /* as the scanner's vendor calls for */
  GST_IMG_CONJUGATE_ALWAYS,
  GST_IMG_CONJUGATE_NEVER,
} GstImgConjugate;

/* What the user said about a file. A format refuses an option that it cannot honour. */
typedef struct {
  const gchar *axes; /* names for the axes of a file that has none, or NULL */
  const gchar *variable; /* which array of a file that holds several, or NULL */
  bool allow_outside; /* whether the file may name others that lie outside its own folder */
  bool single_scan; /* whether the files of a series of coil data are frames of one scan */
  bool allow_incomplete; /* whether to read a series with gaps, or a scan that was aborted */
  bool reads_to_end; /* whether the last step will be read, so that a checksum can wait for it */

  const gchar *acquisitions; /* which of an ultrasound scanner's, such as "8-21", or NULL */
  gdouble center_frequency; /* of ultrasound, in place of what the file says; or 0 */

  /* The rest are only for raw MRI data. */
  const gint *center; /* NULL, or k-space's centre along x, y and z; -1 takes what the file says */
  GstImgConjugate conjugate;
  bool average_repeats; /* whether to average readouts that no standard counter tells apart */
  gint coils; /* the only number of coils to read, or 0 */
  const gchar *slices; /* the slice counters to read, such as "0-4,8", or NULL for all */
  bool allow_ghosts; /* whether to read EPI that has no navigators */
  gdouble trajectory_scale; /* from the units of a stored trajectory to cycles per view, or 0 */
  const GstImgTrajectory *trajectory; /* the user's, which makes any scan non-Cartesian; or NULL */
} GstImgReadOptions;
