/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Writes a recording one time step at a time. Nothing appears at its path until it is finished. */
#pragma once

#include "common/io/encoding.h"
#include "common/io/fileio.h"
#include "common/io/walk.h"

typedef struct _GstImgWriter GstImgWriter;

typedef enum {
  GST_IMG_COMPRESSION_NONE,
  GST_IMG_COMPRESSION_DEFLATE,
  GST_IMG_COMPRESSION_LZW,
  GST_IMG_COMPRESSION_ZSTD,
} GstImgCompression;

/* How the user wants a finished file stored. */
typedef struct {
  GstImgCompression compression;
  gint tile_size; /* or 0 */
} GstImgWriteOptions;

/* A format that can be written. Its steps have one size, and follow each other in the draft. */
typedef struct {
  const gchar *suffix;
  /* Optional. Sets the writer's `start`, and its `step_bytes` if the samples change their size. */
  void (*begin) (GstImgWriter *writer);
  /* The order of a step's axes in the draft. */
  GstImgPlaces (*places) (const GstImgInfo *step);
  /* Writes one step at `offset`. */
  gboolean (*append) (GstImgWriter *writer, guint64 offset, gconstpointer data, GError **error);
  /* Adds headers and commits. `whole` is a step, or has `time` as its first axis. */
  gboolean (*finish) (GstImgWriter *writer, const GstImgInfo *whole, GError **error);
  /* Optional. Refuses steps that the format cannot hold, before anything is written. */
  gboolean (*check) (const GstImgInfo *step, const gchar *path, GError **error);
  /* Optional. Fails if writing `path` would destroy something other than an array of that name. */
  gboolean (*may_replace) (const gchar *path, GError **error);
  /* Only for a format that keeps its header in a second file. */
  gchar *(*header_path) (const gchar *path);

  /* Whether video comes in its own unsigned integers, as the writer's `encoding` says. */
  gboolean keeps_integers;
  /* Whether RGB video comes as color:y:x, rather than as y:x:color. */
  gboolean has_color_planes;
  /* Whether finish() heeds the writer's `options`. */
  gboolean takes_options;
} GstImgWriteFormat;

/* A field of a float32 step whose samples come as unsigned integers of that many bytes, 1 or 2. It
 * reaches the sidecar of a draft, but not that of a finished file. */
#define GST_IMG_UNSIGNED_BYTES "draft-unsigned-bytes"
GstImgEncoding gst_img_step_encoding (const GstImgInfo *step);

/* `path`, and then the text files that belong to it. */
GStrv gst_img_write_format_files (const GstImgWriteFormat *format, const gchar *path);
gboolean gst_img_write_format_may_replace (
    const GstImgWriteFormat *format, const gchar *path, GError **error);

struct _GstImgWriter {
  const GstImgWriteFormat *format;
  GstImgDraft *draft;
  GstImgDraft *sorted; /* its copy in another order, or NULL */
  gchar *described; /* the draft's path, once it has a sidecar */
  GstImgInfo *step; /* an axis of size 0 is empty */
  GstImgEncoding encoding; /* of the samples that append() is given */
  GstBuffer *buffer; /* during append(), the one that the step is from, or NULL; not owned */
  GData **shared; /* where a format may keep something for all the files of a run, or NULL */
  GstImgWriteOptions options;
  gboolean has_time; /* even if there is one step */
  guint64 steps;
  guint64 start; /* of the first step in the draft */
  gsize step_bytes; /* in the draft */
};

GstImgWriter *gst_img_writer_new (const GstImgWriteFormat *format, const gchar *path,
    const GstImgInfo *step, gboolean has_time, GError **error);
/* Sets `encoding`, `start` and `step_bytes` from `format` and `step`. */
void gst_img_writer_lay_out (GstImgWriter *writer);
/* Gives the draft a sidecar, so that its steps can be read if it is never finished. */
gboolean gst_img_writer_describe_draft (GstImgWriter *writer, GError **error);
/* After a failure, the earlier steps can still be finished. */
gboolean gst_img_writer_append (GstImgWriter *writer, gconstpointer data, GError **error);
/* Called at most once. With no steps, it does nothing. If it fails, a draft that was described
 * is kept, and the error says where. */
gboolean gst_img_writer_finish (GstImgWriter *writer, GError **error);
void gst_img_writer_free (GstImgWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (GstImgWriter, gst_img_writer_free)

/* For the formats. Writes a step at `offset` in its own type, with its axes in their places. */
gboolean gst_img_writer_put (
    GstImgWriter *writer, guint64 offset, gconstpointer data, GError **error);
/* Some formats keep axes outside time, whose length is known only at the end. From a draft of
 * [time][outer][inner] this gives one of [outer][time][inner] from byte `start`. It is the draft
 * itself or a copy, and belongs to the writer. */
GstImgDraft *gst_img_writer_move_time_inwards (
    GstImgWriter *writer, gsize outer, guint64 start, GError **error);
/* Commits `file` together with a sidecar that describes `whole`. */
gboolean gst_img_writer_commit (GstImgDraft *file, const GstImgInfo *whole, GError **error);
