/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "gst/arrayio/mrd/records.h"

#include <string.h>

/* Each H5Dread() costs as much as tens of records. */
#define BLOCK_RECORDS 256
#define BLOCK_BYTES ((gsize) 4 << 20)
/* HDF5 keeps samples and the chunk index in its metadata cache, which would grow with the file. */
#define CACHE_BYTES ((gsize) 256 << 10)

typedef struct {
  GstImgMrdReadout head;
  hvl_t data;
} Record;

struct _GstImgMrdRecords {
  hid_t dataset, head_type, record_type;
  guint64 count;
  gsize largest; /* the bytes of a record's samples */
  hsize_t numbers[BLOCK_RECORDS];
  Record block[BLOCK_RECORDS];
};

GArray *
gst_img_mrd_runs_new (void)
{
  return g_array_new (FALSE, FALSE, sizeof (GstImgMrdRun));
}

void
gst_img_mrd_runs_add (GArray *runs, guint64 record)
{
  GstImgMrdRun *last = runs->len ? &g_array_index (runs, GstImgMrdRun, runs->len - 1) : NULL;

  if (last && last->count == 1)
    last->stride = (guint32) (record - last->first);
  if (last && last->count < G_MAXUINT32 &&
      record == last->first + (guint64) last->count * last->stride)
    last->count++;
  else
    g_array_append_vals (runs, &(GstImgMrdRun){ record, 1, 1 }, 1);
}

static hid_t
member_type (hid_t compound, const gchar *name)
{
  const int index = H5Tget_member_index (compound, name);

  return index < 0 ? H5I_INVALID_HID : H5Tget_member_type (compound, (unsigned) index);
}

gboolean
gst_img_mrd_records_probe (hid_t parent, const gchar *name)
{
  GST_IMG_H5_LOCKED;
  g_auto (GstImgH5Id) dataset = H5Dopen2 (parent, name, H5P_DEFAULT);
  g_auto (GstImgH5Id) type = H5Dget_type (dataset);

  return H5Tget_member_index (type, "head") >= 0 && H5Tget_member_index (type, "data") >= 0;
}

/* HDF5 converts compounds by the names of their members, whatever their padding and order. */
static hid_t
make_head_type (void)
{
  const hid_t head = H5Tcreate (H5T_COMPOUND, sizeof (GstImgMrdReadout));
  g_auto (GstImgH5Id) vector = H5Tarray_create2 (H5T_NATIVE_FLOAT, 1, (hsize_t[]){ 3 });
  g_auto (GstImgH5Id) counters = H5Tcreate (H5T_COMPOUND, GST_IMG_MRD_COUNTERS * sizeof (guint16));

  for (const GstImgMrdMember *member = gst_img_mrd_members; member->name; member++) {
    const hid_t real = member->bytes == sizeof (gfloat) ? H5T_NATIVE_FLOAT : vector;
    const hid_t whole = member->bytes == sizeof (guint16) ? H5T_NATIVE_UINT16 : H5T_NATIVE_UINT64;
    H5Tinsert (head, member->name, member->offset, member->is_float ? real : whole);
  }
  for (gsize i = 0; i < GST_IMG_MRD_COUNTERS; i++)
    H5Tinsert (counters, gst_img_mrd_counter_names[i], i * sizeof (guint16), H5T_NATIVE_UINT16);
  H5Tinsert (head, "idx", offsetof (GstImgMrdReadout, counters), counters);
  return head;
}

static gboolean
make_types (GstImgMrdRecords *self, GError **error)
{
  static const gchar *const required[] = { "number_of_samples", "active_channels", "idx" };
  g_auto (GstImgH5Id) stored = H5Dget_type (self->dataset);
  g_auto (GstImgH5Id) stored_head = member_type (stored, "head");
  g_auto (GstImgH5Id) head = make_head_type ();
  g_auto (GstImgH5Id) samples = H5Tvlen_create (H5T_NATIVE_FLOAT);

  for (guint i = 0; i < G_N_ELEMENTS (required); i++)
    if (H5Tget_member_index (stored_head, required[i]) < 0)
      return gst_img_h5_fail (self->dataset, ".", error, "has no member head.%s", required[i]);
  self->head_type = H5Tcreate (H5T_COMPOUND, sizeof (Record));
  H5Tinsert (self->head_type, "head", offsetof (Record, head), head);
  self->record_type = H5Tcopy (self->head_type);
  H5Tinsert (self->record_type, "data", offsetof (Record, data), samples);
  return TRUE;
}

static void
limit_cache (hid_t file)
{
  H5AC_cache_config_t config = { .version = H5AC__CURR_CACHE_CONFIG_VERSION };

  if (H5Fget_mdc_config (file, &config) < 0)
    return;
  config.set_initial_size = TRUE;
  config.initial_size = config.min_size = config.max_size = CACHE_BYTES;
  H5Fset_mdc_config (file, &config);
}

GstImgMrdRecords *
gst_img_mrd_records_open (hid_t parent, const gchar *name, GError **error)
{
  GST_IMG_H5_LOCKED;
  const hid_t dataset = gst_img_h5_open (parent, name, error);
  if (dataset < 0)
    return NULL;

  GstImgMrdRecords *self = g_new0 (GstImgMrdRecords, 1);
  g_auto (GstImgH5Id) space = H5Dget_space (dataset);
  g_auto (GstImgH5Id) file = H5Iget_file_id (dataset);
  hsize_t file_bytes = 0;
  self->dataset = dataset;
  self->count = H5Sget_simple_extent_npoints (space);
  H5Fget_filesize (file, &file_bytes);
  limit_cache (file);
  if (H5Sget_simple_extent_ndims (space) != 1 || self->count > file_bytes)
    gst_img_h5_fail (dataset, ".", error,
        "has %" G_GUINT64_FORMAT
        " records on %d axes; expected one axis, and no more than the file holds",
        self->count, H5Sget_simple_extent_ndims (space));
  else if (make_types (self, error))
    return self;
  gst_img_mrd_records_free (self);
  return NULL;
}

void
gst_img_mrd_records_free (GstImgMrdRecords *records)
{
  gst_img_h5_close (records->head_type);
  gst_img_h5_close (records->record_type);
  gst_img_h5_close (records->dataset);
  g_free (records);
}

/* Reads the records whose numbers are in `numbers`. */
static gboolean
read_block (GstImgMrdRecords *self, hid_t type, hsize_t count, GError **error)
{
  GST_IMG_H5_LOCKED;
  g_auto (GstImgH5Id) stored = H5Dget_space (self->dataset);
  g_auto (GstImgH5Id) memory = H5Screate_simple (1, &count, NULL);

  memset (self->block, 0, count * sizeof (Record));
  if (self->numbers[count - 1] - self->numbers[0] == count - 1)
    H5Sselect_hyperslab (stored, H5S_SELECT_SET, self->numbers, NULL, &count, NULL);
  else
    H5Sselect_elements (stored, H5S_SELECT_SET, count, self->numbers);
  return H5Dread (self->dataset, type, memory, stored, H5P_DEFAULT, self->block) >= 0 ||
      gst_img_h5_fail (self->dataset, ".", error, "is damaged at or after record %llu: %s",
          (unsigned long long) self->numbers[0], gst_img_h5_complaint ());
}

static gboolean
attach_samples (Record *record, GError **error)
{
  const gsize floats = gst_img_mrd_readout_bytes (&record->head) / sizeof (gfloat);

  record->head.values = record->data.p;
  return record->data.len == floats ||
      gst_img_fail_format (error, "It holds %zu floats; expected %zu, for %u coils of %u samples",
          record->data.len, floats, record->head.coils, record->head.samples);
}

static gboolean
visit_block (GstImgMrdRecords *self, hid_t type, gsize count, GstImgMrdVisit visit, gpointer data,
    GError **error)
{
  gboolean fine = read_block (self, type, count, error);

  for (gsize i = 0; fine && i < count; i++) {
    Record *record = &self->block[i];

    record->head.values = NULL;
    self->largest = MAX (self->largest, gst_img_mrd_readout_bytes (&record->head));
    fine = (type == self->head_type || attach_samples (record, error)) &&
        visit (data, self->numbers[i], &record->head, error);
    if (!fine) {
      g_autofree gchar *name = gst_img_h5_describe (self->dataset, ".");
      g_prefix_error (error, "%s, record %llu: ", name, (unsigned long long) self->numbers[i]);
    }
  }
  for (gsize i = 0; type == self->record_type && i < count; i++)
    free (self->block[i].data.p);
  return fine;
}

gboolean
gst_img_mrd_records_survey (
    GstImgMrdRecords *records, GstImgMrdVisit visit, gpointer data, GError **error)
{
  for (guint64 first = 0; first < records->count; first += BLOCK_RECORDS) {
    const gsize count = MIN (BLOCK_RECORDS, records->count - first);

    for (gsize i = 0; i < count; i++)
      records->numbers[i] = first + i;
    if (!visit_block (records, records->head_type, count, visit, data, error))
      return FALSE;
  }
  return TRUE;
}

gboolean
gst_img_mrd_records_read (GstImgMrdRecords *records, const GArray *runs, GstImgMrdVisit visit,
    gpointer data, GError **error)
{
  const gsize most = CLAMP (BLOCK_BYTES / MAX (records->largest, 1), 1, BLOCK_RECORDS);
  gsize count = 0;

  for (guint i = 0; i < runs->len; i++) {
    const GstImgMrdRun run = g_array_index (runs, GstImgMrdRun, i);

    for (guint64 j = 0; j < run.count; j++) {
      records->numbers[count++] = run.first + j * run.stride;
      if (count < most && (i + 1 < runs->len || j + 1 < run.count))
        continue;
      if (!visit_block (records, records->record_type, count, visit, data, error))
        return FALSE;
      count = 0;
    }
  }
  return TRUE;
}
