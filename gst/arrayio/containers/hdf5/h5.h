/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* HDF5 files, for the readers of the layouts in which programs save their data. An object is given
 * as a parent and a path from there, which is "." for the parent itself. */
#pragma once

#include "common/io/reader.h"

#include <hdf5.h>

/* HDF5 may be built without support for threads, so one recursive lock guards it. That also keeps
 * it from printing errors. The functions below take it themselves. */
void gst_img_h5_lock (void);
void gst_img_h5_unlock (void);
/* Keeps it from printing errors on a thread that works for the holder of the lock. */
void gst_img_h5_quieten (void);

typedef gboolean GstImgH5Locker;

static inline void
gst_img_h5_release (GstImgH5Locker *locker)
{
  gst_img_h5_unlock ();
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (GstImgH5Locker, gst_img_h5_release)
/* Holds the lock to the end of the block. */
#define GST_IMG_H5_LOCKED \
  G_GNUC_UNUSED g_auto (GstImgH5Locker) h5_locker = (gst_img_h5_lock (), TRUE)

/* A handle of any kind, or H5I_INVALID_HID. A file stays open until its last object is closed. */
typedef hid_t GstImgH5Id;
void gst_img_h5_close (hid_t id);
G_DEFINE_AUTO_CLEANUP_FREE_FUNC (GstImgH5Id, gst_img_h5_close, H5I_INVALID_HID)

/* What HDF5 said of its last failure, while the lock is still held. */
const gchar *gst_img_h5_complaint (void);
/* The path by which the object's file was opened. */
gchar *gst_img_h5_file_name (hid_t object);
/* "scan.h5: /group/name", for messages. */
gchar *gst_img_h5_describe (hid_t parent, const gchar *name);
/* Sets an error that starts with that description, and returns FALSE. */
gboolean gst_img_h5_fail (hid_t parent, const gchar *name, GError **error, const gchar *format, ...)
    G_GNUC_PRINTF (4, 5);
/* The same for an object that HDF5 has just failed to read. */
gboolean gst_img_h5_fail_to_read (hid_t parent, const gchar *name, GError **error);

/* What this thread opens from here on heeds allow_outside and allow_incomplete. NULL is neither. */
void gst_img_h5_heed (const GstImgReadOptions *options);
gboolean gst_img_h5_allows_incomplete (void);
hid_t gst_img_h5_open_file (const gchar *path, GError **error);
/* Fixes the size of an open file's metadata cache. */
void gst_img_h5_limit_cache (hid_t file, gsize bytes);
/* Refuses an object that needs a file that is missing, or outside the folder of its own. */
hid_t gst_img_h5_open (hid_t parent, const gchar *name, GError **error);
gboolean gst_img_h5_has (hid_t parent, const gchar *name);
/* Fails unless the file holds all of a dataset's samples, in a form that this HDF5 can decode. */
gboolean gst_img_h5_check_written (hid_t dataset, GError **error);
/* These two need the lock, and the dataset's creation list, which is slow to fetch. The first says
 * whether the dataset is virtual, or has external storage. */
gboolean gst_img_h5_is_kept_elsewhere (hid_t creation);
gboolean gst_img_h5_check_storage (hid_t dataset, hid_t creation, GError **error);
/* The paths of everything below a group, in alphabetical order. */
GPtrArray *gst_img_h5_list (hid_t group, GError **error);

/* These two need the lock. The first gives the access list for any call that follows a path. */
hid_t gst_img_h5_new_access (void);
void gst_img_h5_add_lzf (void);

/* All of a small real dataset, such as a list of angles. */
gdouble *gst_img_h5_numbers (hid_t parent, const gchar *name, gsize *count, GError **error);
/* One number in least .. most. If it is missing, `value` stays; if that is NaN, it is required. */
gboolean gst_img_h5_scalar (
    hid_t parent, const gchar *name, gdouble least, gdouble most, gdouble *value, GError **error);
/* A dataset that is one string, of fixed or variable length. */
gchar *gst_img_h5_text (hid_t parent, const gchar *name, GError **error);
/* An attribute that is one string, of fixed or variable length, or else NULL. */
gchar *gst_img_h5_attribute_text (hid_t parent, const gchar *name, const gchar *attribute);

/* A numeric dataset, of any size. int16 stays so, a compound {r, i} or {real, imag} becomes
 * complex64, and all else float32. */
typedef struct {
  hid_t dataset, memory_type;
  GstImgType type;
  guint rank;
  gsize sizes[GST_IMG_MAX_RANK]; /* slowest first */
  gsize chunk[GST_IMG_MAX_RANK]; /* the sizes of what is best read at once; 0 if not chunked */
  gboolean may_have_holes; /* which HDF5 leaves as they were, if the file has no fill value */
  struct _GstImgH5Direct *direct; /* NULL if only HDF5 can read it */
} GstImgH5Array;

/* The most that a reader holds of steps that are compressed together. */
#define GST_IMG_H5_MOST_BLOCK_BYTES ((gsize) 256 << 20)

GstImgH5Array *gst_img_h5_array_open (hid_t parent, const gchar *name, GError **error);
/* Entries first .. first + count - 1 along `axis`, and all along the others. */
gboolean gst_img_h5_array_read (const GstImgH5Array *array, guint axis, gsize first, gsize count,
    gpointer data, GError **error);
/* `sizes` entries from `start` on, along each axis. */
gboolean gst_img_h5_array_read_box (const GstImgH5Array *array, const gsize *start,
    const gsize *sizes, gpointer data, GError **error);
/* How many entries along `axis` are whole chunks, and give every core one. 0 if not chunked. */
gsize gst_img_h5_array_worth_reading (const GstImgH5Array *array, guint axis);
void gst_img_h5_array_free (GstImgH5Array *array);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (GstImgH5Array, gst_img_h5_array_free)
