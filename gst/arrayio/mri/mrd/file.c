/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Decodes an ISMRMRD (MRD) file: its XML header, and the HDF5 dataset `data`, which is read in
 * blocks. A readout's number is one more than that of its record. */
#include "common/core/parallel.h"
#include "gst/arrayio/formats.h"
#include "gst/arrayio/mri/assembler/recording.h"
#include "gst/arrayio/mri/mrd/acquisition.h"
#include "gst/arrayio/mri/mrd/header.h"
#include "gst/arrayio/mri/mrd/heap.h"

/* Each H5Dread() costs as much as tens of records. */
#define BLOCK_RECORDS 256
#define CONVERSION_BYTES ((gsize) 48 << 10)
/* HDF5 keeps samples and the chunk index in its metadata cache, which would grow with the file. */
#define CACHE_BYTES ((gsize) 256 << 10)

/* The members that hold a readout's `values` and `positions`. */
static const gchar *const list_names[] = { "data", "traj" };

typedef struct {
  GstImgMrdAcquisition head;
  guint8 references[2][GST_IMG_MRD_REFERENCE_BYTES];
} Record;

typedef struct {
  GstImgMriDecoder decoder;
  const GstImgMriProtocol *protocol;
  gchar *name; /* of the dataset, for messages */
  hid_t dataset, record_type, lists_type, transfer;
  guint64 count;
  hsize_t numbers[BLOCK_RECORDS];
  Record block[BLOCK_RECORDS];

  /* Little-endian floats in the file itself are read from its heap. HDF5 converts any others. */
  GstImgMrdHeap *heap;
  GstImgMrdCollection collections[GST_IMG_MAX_WORKERS][2];
  hvl_t converted[GST_IMG_MAX_WORKERS][2];
} Records;

static hid_t
member_type (hid_t compound, const gchar *name)
{
  const int index = H5Tget_member_index (compound, name);

  return index < 0 ? H5I_INVALID_HID : H5Tget_member_type (compound, (unsigned) index);
}

static gboolean
probe (const GstImgFile *file)
{
  g_autofree gchar *name = g_build_path ("/", file->group, "data", NULL);
  if (!gst_img_h5_has (file->h5, name))
    return FALSE;

  g_auto (GstImgH5Id) dataset = gst_img_h5_open (file->h5, name, NULL);
  g_auto (GstImgH5Id) type = H5Dget_type (dataset);
  return H5Tget_member_index (type, "head") >= 0 && H5Tget_member_index (type, "data") >= 0;
}

/* HDF5 converts compounds by the names of their members, whatever their padding and order. */
static hid_t
make_head_type (void)
{
  const hid_t head = H5Tcreate (H5T_COMPOUND, sizeof (GstImgMrdAcquisition));
  g_auto (GstImgH5Id) users = H5Tarray_create2 (
      H5T_NATIVE_UINT16, 1, (hsize_t[]){ GST_IMG_MRI_COUNTERS - GST_IMG_MRI_USER });
  g_auto (GstImgH5Id) vector = H5Tarray_create2 (H5T_NATIVE_FLOAT, 1, (hsize_t[]){ 3 });
  g_auto (GstImgH5Id) counters = H5Tcreate (H5T_COMPOUND, GST_IMG_MRI_COUNTERS * sizeof (guint16));

  for (const GstImgMrdMember *member = gst_img_mrd_members; member->name; member++) {
    const hid_t real = member->bytes == sizeof (gfloat) ? H5T_NATIVE_FLOAT : vector;
    const hid_t whole = member->bytes == sizeof (guint16) ? H5T_NATIVE_UINT16 : H5T_NATIVE_UINT64;
    H5Tinsert (head, member->name, member->offset, member->is_float ? real : whole);
  }
  for (gsize i = 0; i < GST_IMG_MRI_USER; i++)
    H5Tinsert (counters, gst_img_mri_counter_names[i], i * sizeof (guint16), H5T_NATIVE_UINT16);
  H5Tinsert (counters, "user", GST_IMG_MRI_USER * sizeof (guint16), users);
  H5Tinsert (head, "idx", offsetof (GstImgMrdAcquisition, readout.counters), counters);
  return head;
}

static gboolean
make_types (Records *self, GError **error)
{
  static const gchar *const required[] = { "number_of_samples", "active_channels", "idx" };
  g_auto (GstImgH5Id) stored = H5Dget_type (self->dataset);
  g_auto (GstImgH5Id) stored_head = member_type (stored, "head");
  g_auto (GstImgH5Id) head = make_head_type ();
  g_auto (GstImgH5Id) floats = H5Tvlen_create (H5T_NATIVE_FLOAT);
  g_auto (GstImgH5Id) reference = gst_img_mrd_heap_reference_type ();
  gboolean is_plain = gst_img_mrd_heap_holds (self->dataset);

  for (guint i = 0; i < G_N_ELEMENTS (required); i++)
    if (H5Tget_member_index (stored_head, required[i]) < 0)
      return gst_img_h5_fail (self->dataset, ".", error, "has no member head.%s", required[i]);
  self->lists_type = H5Tcreate (H5T_COMPOUND, sizeof self->converted[0]);
  self->record_type = H5Tcreate (H5T_COMPOUND, sizeof (Record));
  H5Tinsert (self->record_type, "head", 0, head);
  for (gsize i = 0; i < G_N_ELEMENTS (list_names); i++) {
    g_auto (GstImgH5Id) list = member_type (stored, list_names[i]);

    H5Tinsert (self->lists_type, list_names[i], i * sizeof (hvl_t), floats);
    is_plain &= list < 0 || H5Tequal (list, floats) > 0;
  }
  for (gsize i = 0; is_plain && i < G_N_ELEMENTS (list_names); i++)
    H5Tinsert (self->record_type, list_names[i],
        offsetof (Record, references) + i * GST_IMG_MRD_REFERENCE_BYTES, reference);
  /* Every read clears a buffer for its conversion, which by default is far larger than a block. */
  self->transfer = H5Pcreate (H5P_DATASET_XFER);
  H5Pset_buffer (self->transfer, MAX (H5Tget_size (stored), CONVERSION_BYTES), NULL, NULL);
  return !is_plain || (self->heap = gst_img_mrd_heap_open (self->dataset, error));
}

static gboolean
read_records (const Records *self, hid_t type, const hsize_t *numbers, hsize_t count,
    gpointer records, GError **error)
{
  GST_IMG_H5_LOCKED;
  g_auto (GstImgH5Id) stored = H5Dget_space (self->dataset);
  g_auto (GstImgH5Id) memory = H5Screate_simple (1, &count, NULL);
  hsize_t in_order = 1;

  while (in_order < count && numbers[in_order] == numbers[0] + in_order)
    in_order++;
  memset (records, 0, count * H5Tget_size (type));
  if (in_order == count)
    H5Sselect_hyperslab (stored, H5S_SELECT_SET, numbers, NULL, &count, NULL);
  else
    H5Sselect_elements (stored, H5S_SELECT_SET, count, numbers);
  return H5Dread (self->dataset, type, memory, stored, self->transfer, records) >= 0 ||
      gst_img_h5_fail (self->dataset, ".", error, "is damaged at or after record %llu: %s",
          (unsigned long long) numbers[0], gst_img_h5_complaint ());
}

static gboolean
name_record (const Records *self, const GstImgMriReadout *readout, GError **error)
{
  if (error && *error && !g_str_has_prefix ((*error)->message, self->name))
    g_prefix_error (error, "%s, record %" G_GUINT64_FORMAT ": ", self->name, readout->number - 1);
  return FALSE;
}

/* Visits the records whose numbers are in `numbers`. */
static gboolean
visit_block (Records *self, gsize count, GstImgMriVisit visit, gpointer data, GError **error)
{
  if (!read_records (self, self->record_type, self->numbers, count, self->block, error))
    return FALSE;
  for (gsize i = 0; i < count; i++) {
    Record *record = &self->block[i];
    GstImgMriReadout *readout = gst_img_mrd_acquisition_decode (&record->head, self->protocol);

    readout->number = self->numbers[i] + 1;
    G_STATIC_ASSERT (sizeof readout->sources == sizeof record->references);
    memcpy (readout->sources, record->references, sizeof record->references);
    if (!gst_img_mrd_acquisition_check (&record->head, error) || !visit (data, readout, error))
      return name_record (self, readout, error);
  }
  return TRUE;
}

static gboolean
list_records (GstImgMriDecoder *decoder, const GArray *runs, GstImgMriVisit visit, gpointer data,
    GError **error)
{
  Records *self = (Records *) decoder;
  gsize count = 0;

  for (guint i = 0; i < (runs ? runs->len : 1); i++) {
    const GstImgMriRun run =
        runs ? g_array_index (runs, GstImgMriRun, i) : (GstImgMriRun){ 1, 0, 1 };

    for (guint64 j = 0; j < (runs ? run.count : self->count); j++) {
      self->numbers[count++] = run.first + j * run.stride - 1;
      if (count == BLOCK_RECORDS && !visit_block (self, count, visit, data, error))
        return FALSE;
      count %= BLOCK_RECORDS;
    }
  }
  return count == 0 || visit_block (self, count, visit, data, error);
}

static void
free_lists (hvl_t *lists)
{
  g_clear_pointer (&lists[0].p, free);
  g_clear_pointer (&lists[1].p, free);
}

static gboolean
load_record (gpointer data, GstImgMriReadout *readout, guint worker, GError **error)
{
  Records *self = data;
  hvl_t *converted = self->converted[worker];
  const gfloat **lists[] = { &readout->values, &readout->positions };
  const gsize widths[] = { 2 * (gsize) readout->coils, readout->dimensions };

  free_lists (converted);
  if (!self->heap &&
      !read_records (
          self, self->lists_type, &(hsize_t){ readout->number - 1 }, 1, converted, error))
    return FALSE;
  for (guint i = 0; i < (readout->dimensions > 0 ? 2 : 1); i++) {
    const gsize floats =
        self->heap ? gst_img_mrd_heap_length (readout->sources[i]) : converted[i].len;

    if (floats != widths[i] * readout->samples) {
      gst_img_fail_format (error, "%s holds %zu floats; expected %zu, for %u %s of %u samples",
          i ? "Its trajectory" : "It", floats, widths[i] * readout->samples,
          i ? readout->dimensions : readout->coils, i ? "dimensions" : "coils", readout->samples);
      return name_record (self, readout, error);
    }
    *lists[i] = self->heap ? gst_img_mrd_heap_read (self->heap, readout->sources[i],
                                 &self->collections[worker][i], error)
                           : converted[i].p;
    if (!*lists[i])
      return name_record (self, readout, error);
  }
  return TRUE;
}

static void
free_records (GstImgMriDecoder *decoder)
{
  Records *self = (Records *) decoder;

  for (guint worker = 0; worker < GST_IMG_MAX_WORKERS; worker++) {
    free_lists (self->converted[worker]);
    g_free (self->collections[worker][0].bytes);
    g_free (self->collections[worker][1].bytes);
  }
  g_clear_pointer (&self->heap, gst_img_mrd_heap_free);
  gst_img_h5_close (self->transfer);
  gst_img_h5_close (self->lists_type);
  gst_img_h5_close (self->record_type);
  gst_img_h5_close (self->dataset);
  g_free (self->name);
  g_free (self);
}

static GstImgMriDecoder *
open_records (hid_t group, const GstImgMriProtocol *protocol, GError **error)
{
  const hid_t dataset = gst_img_h5_open (group, "data", error);
  if (dataset < 0)
    return NULL;

  Records *self = g_new0 (Records, 1);
  g_auto (GstImgH5Id) space = H5Dget_space (dataset);
  g_auto (GstImgH5Id) file = H5Iget_file_id (dataset);
  hsize_t file_bytes = 0;
  self->decoder = (GstImgMriDecoder){ list_records, load_record, free_records };
  self->name = gst_img_h5_describe (dataset, ".");
  self->protocol = protocol;
  self->dataset = dataset;
  self->count = H5Sget_simple_extent_npoints (space);
  H5Fget_filesize (file, &file_bytes);
  gst_img_h5_limit_cache (file, CACHE_BYTES);
  if (H5Sget_simple_extent_ndims (space) != 1 || self->count > file_bytes)
    gst_img_h5_fail (dataset, ".", error,
        "has %" G_GUINT64_FORMAT
        " records on %d axes; expected one axis, and no more than the file holds",
        self->count, H5Sget_simple_extent_ndims (space));
  else if (gst_img_h5_check_written (dataset, error) && make_types (self, error))
    return &self->decoder;
  free_records (&self->decoder);
  return NULL;
}

static GstImgReader *
open_scan (const GstImgFile *file, GError **error)
{
  g_auto (GstImgH5Id) group = gst_img_h5_open (file->h5, file->group, error);
  if (group < 0)
    return NULL;

  g_autofree gchar *name = gst_img_h5_file_name (group);
  g_autofree gchar *xml = gst_img_h5_text (group, "xml", error);
  if (!xml)
    return NULL;

  g_autoptr (GstImgMriProtocol) protocol = gst_img_mrd_header_parse (xml, strlen (xml), error);
  if (!protocol) {
    g_prefix_error (error, "%s: ", name);
    return NULL;
  }
  GstImgMriDecoder *decoder = open_records (group, protocol, error);
  return decoder ? gst_img_mri_recording_open (
                       name, decoder, g_steal_pointer (&protocol), NULL, file->options, error)
                 : NULL;
}

const GstImgFormat gst_img_format_mrd = { probe, open_scan };
