/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Writes MAT files. Steps are kept in MATLAB's order behind room for a header. At the end they are
 * copied to a v5 file, which every program reads, or if they are too many for that they get the
 * header of a v7.3 file where they lie. The matio library can do neither without holding the whole
 * array or leaving a damaged file on a full disk. */
#include "gst/arrayio/containers/mat/format.h"
#include "gst/arrayio/containers/mat/tree.h"
#include "gst/arrayio/containers/variable.h"
#include "gst/arrayio/formats.h"

#define USER_BLOCK_BYTES 512
#define HEADER_ROOM 8192
#define PIECE_SAMPLES ((gsize) 1 << 15)
/* MATLAB's limit for a v5 variable, with room for its tags. */
#define MAX_V5_BYTES (((guint64) 1 << 31) - 1024)

/* What MATLAB calls the numbers of a sample. */
typedef struct {
  guint32 type, code;
  const gchar *name;
} Class;

static Class
class_of (GstImgEncoding encoding)
{
  if (encoding.kind == 'u')
    return encoding.bytes == 1 ? (Class){ MAT_T_UINT8, MAT_C_UINT8, "uint8" }
                               : (Class){ MAT_T_UINT16, MAT_C_UINT16, "uint16" };
  return encoding.kind == 'i' ? (Class){ MAT_T_INT16, MAT_C_INT16, "int16" }
                              : (Class){ MAT_T_SINGLE, MAT_C_SINGLE, "single" };
}

static void
begin (GstImgWriter *writer)
{
  writer->start = HEADER_ROOM;
}

/* A workspace may be in a form that cannot be read here, so an unknown file is left alone too. */
static gboolean
may_replace (const gchar *path, GError **error)
{
  g_autoptr (GstImgInput) input = gst_img_input_open (path, NULL);
  if (!input || input->size == 0)
    return TRUE;

  g_autoptr (GstImgMatTree) tree = gst_img_mat_tree_open (path, NULL);
  if (!tree)
    return gst_img_fail_settings (error,
        "Writing %s would destroy variables that cannot be listed; choose another name, or delete "
        "the file",
        path);
  for (guint i = 0; i < tree->names->len; i++) {
    const gchar *name = tree->names->pdata[i];
    if (!g_str_equal (name, GST_IMG_SAVED_VARIABLE))
      return gst_img_fail_settings (error,
          "Writing %s would destroy its variable %s, as only " GST_IMG_SAVED_VARIABLE
          " is written; choose another name",
          path, name);
  }
  return TRUE;
}

/* As size() gives them, which is at least two. Returns how many. */
static guint
dimensions_of (const GstImgInfo *whole, gsize *dimensions)
{
  GstImgPlaces places = gst_img_matlab_places (whole);

  dimensions[1] = 1;
  for (guint i = 0; i < whole->rank; i++)
    dimensions[places.of[i]] = whole->axes[i].size;
  return MAX (whole->rank, 2);
}

/* 116 bytes of text, 8 that point to no subsystem, the version and the byte order. */
static gboolean
write_preamble (GstImgDraft *draft, const gchar *text, guint16 version, GError **error)
{
  gchar bytes[GST_IMG_MAT_HEADER_BYTES] = { 0 };

  g_snprintf (bytes, sizeof bytes, "%-116s", text);
  GST_WRITE_UINT16_LE (bytes + 124, version);
  GST_WRITE_UINT16_LE (bytes + 126, 'M' << 8 | 'I');
  return gst_img_draft_write (draft, 0, bytes, sizeof bytes, error);
}

/* The real parts of `count` samples, or the imaginary ones, as a v5 element at `offset`. */
static gboolean
copy_part (const GstImgWriter *writer, gsize count, guint part, GstImgDraft *draft, guint64 offset,
    GError **error)
{
  GstImgType type = writer->step->type;
  gsize stored = writer->encoding.bytes, kept = MIN (stored, sizeof (gfloat));
  const guint32 tag[] = { class_of (writer->encoding).type, (guint32) (count * kept) };
  g_autofree guint32 *piece = g_malloc (PIECE_SAMPLES * stored);

  for (gsize done = 0; done < count; done += PIECE_SAMPLES) {
    gsize size = MIN (PIECE_SAMPLES, count - done);
    if (!gst_img_input_read (
            &writer->draft->file, writer->start + done * stored, piece, size * stored, error))
      return FALSE;
    for (gsize i = 0; type == GST_IMG_TYPE_COMPLEX64 && i < size; i++)
      piece[i] = piece[2 * i + part];
    if (!gst_img_draft_write (
            draft, offset + GST_IMG_MAT_TAG_BYTES + done * kept, piece, size * kept, error))
      return FALSE;
  }
  return gst_img_draft_write (draft, offset, tag, sizeof tag, error);
}

/* One matrix element, which holds its flags, dimensions, name and parts, each padded to 8 bytes. */
static gboolean
write_v5 (const GstImgWriter *writer, const GstImgInfo *whole, GstImgDraft *draft, GError **error)
{
  G_STATIC_ASSERT (sizeof GST_IMG_SAVED_VARIABLE - 1 == sizeof (guint32));
  gsize dimensions[GST_IMG_MAX_RANK], count = gst_img_info_count (whole, 0, whole->rank);
  guint rank = dimensions_of (whole, dimensions);
  guint parts = whole->type == GST_IMG_TYPE_COMPLEX64 ? 2 : 1;
  guint32 flags = class_of (writer->encoding).code | (parts == 2 ? MAT_F_COMPLEX : 0);
  guint32 words[GST_IMG_MAX_RANK + 10] = { MAT_T_MATRIX, 0, MAT_T_UINT32, 8, flags, 0, MAT_T_INT32,
    4 * rank };
  gsize used = 8;

  for (guint i = 0; i < rank; i++)
    words[used++] = (guint32) dimensions[i];
  used = GST_ROUND_UP_2 (used);
  words[used++] = 4 << 16 | MAT_T_INT8;
  words[used++] = GST_READ_UINT32_LE (GST_IMG_SAVED_VARIABLE);

  guint64 start = GST_IMG_MAT_HEADER_BYTES + used * sizeof *words;
  guint64 part_bytes =
      GST_IMG_MAT_TAG_BYTES + GST_ROUND_UP_8 (count * writer->encoding.bytes / parts);
  guint64 end = start + parts * part_bytes;
  words[1] = (guint32) (end - GST_IMG_MAT_HEADER_BYTES - GST_IMG_MAT_TAG_BYTES);
  for (guint part = 0; part < parts; part++)
    if (!copy_part (writer, count, part, draft, start + part * part_bytes, error))
      return FALSE;
  return write_preamble (draft, "MATLAB 5.0 MAT-file, Created by: arrayfilesink", 0x100, error) &&
      gst_img_draft_write (draft, GST_IMG_MAT_HEADER_BYTES, words, used * sizeof *words, error) &&
      gst_img_draft_truncate (draft, end, error);
}

static hid_t
stored_type (GstImgEncoding encoding)
{
  if (encoding.kind == 'u')
    return H5Tcopy (encoding.bytes == 1 ? H5T_STD_U8LE : H5T_STD_U16LE);
  if (encoding.kind != 'c')
    return H5Tcopy (encoding.kind == 'i' ? H5T_STD_I16LE : H5T_IEEE_F32LE);

  hid_t pair = H5Tcreate (H5T_COMPOUND, sizeof (ImgComplex));
  H5Tinsert (pair, "real", offsetof (ImgComplex, re), H5T_IEEE_F32LE);
  H5Tinsert (pair, "imag", offsetof (ImgComplex, im), H5T_IEEE_F32LE);
  return pair;
}

static gboolean
state_class (hid_t dataset, const gchar *name)
{
  g_auto (GstImgH5Id) text = H5Tcopy (H5T_C_S1);
  g_auto (GstImgH5Id) scalar = H5Screate (H5S_SCALAR);

  H5Tset_size (text, strlen (name));
  g_auto (GstImgH5Id) attribute =
      H5Acreate2 (dataset, "MATLAB_class", text, scalar, H5P_DEFAULT, H5P_DEFAULT);
  return H5Awrite (attribute, text, name) >= 0;
}

/* Has HDF5 lay out a sparse file whose one block of metadata ends where the samples start. */
static gboolean
lay_out_v73 (const gchar *path, const GstImgInfo *whole, GstImgEncoding encoding)
{
  gsize dimensions[GST_IMG_MAX_RANK];
  hsize_t sizes[GST_IMG_MAX_RANK];
  guint rank = dimensions_of (whole, dimensions);
  g_auto (GstImgH5Id) creation = H5Pcreate (H5P_FILE_CREATE);
  g_auto (GstImgH5Id) access = H5Pcreate (H5P_FILE_ACCESS);
  g_auto (GstImgH5Id) storage = H5Pcreate (H5P_DATASET_CREATE);

  for (guint i = 0; i < rank; i++)
    sizes[i] = dimensions[rank - 1 - i];
  H5Pset_userblock (creation, USER_BLOCK_BYTES);
  H5Pset_meta_block_size (access, HEADER_ROOM - USER_BLOCK_BYTES);
  H5Pset_small_data_block_size (access, 0);
  H5Pset_alloc_time (storage, H5D_ALLOC_TIME_EARLY);
  H5Pset_fill_time (storage, H5D_FILL_TIME_NEVER);

  g_auto (GstImgH5Id) file = H5Fcreate (path, H5F_ACC_TRUNC, creation, access);
  g_auto (GstImgH5Id) type = stored_type (encoding);
  g_auto (GstImgH5Id) space = H5Screate_simple ((int) rank, sizes, NULL);
  g_auto (GstImgH5Id) dataset =
      H5Dcreate2 (file, GST_IMG_SAVED_VARIABLE, type, space, H5P_DEFAULT, storage, H5P_DEFAULT);
  return dataset >= 0 && state_class (dataset, class_of (encoding).name) &&
      H5Dget_offset (dataset) == HEADER_ROOM && H5Fflush (file, H5F_SCOPE_LOCAL) >= 0;
}

static gboolean
write_v73 (const GstImgWriter *writer, const GstImgInfo *whole, GError **error)
{
  GST_IMG_H5_LOCKED;
  GstImgDraft *draft = writer->draft;
  g_autofree gchar *name = g_build_filename (g_get_tmp_dir (), "arrayfilesink-header", NULL);
  g_autoptr (GstImgDraft) model = gst_img_draft_new (name, error);
  guint8 header[HEADER_ROOM];

  if (!model)
    return FALSE;
  if (!lay_out_v73 (model->temporary, whole, writer->encoding))
    return gst_img_fail_format (error, "Cannot make the header of %s in %s: %s", draft->file.path,
        model->temporary, gst_img_h5_complaint ());
  return gst_img_input_read (&model->file, 0, header, sizeof header, error) &&
      gst_img_draft_write (draft, 0, header, sizeof header, error) &&
      write_preamble (
          draft, "MATLAB 7.3 MAT-file, Created by: arrayfilesink HDF5 schema 1.00 .", 0x200, error);
}

static gboolean
finish (GstImgWriter *writer, const GstImgInfo *whole, GError **error)
{
  const gchar *path = writer->draft->file.path;
  g_autoptr (GstImgDraft) copy =
      writer->steps * writer->step_bytes <= MAX_V5_BYTES ? gst_img_draft_new (path, NULL) : NULL;

  /* A disk with no room for the copy may still have room for a header. */
  if (copy && !write_v5 (writer, whole, copy, NULL))
    g_clear_pointer (&copy, gst_img_draft_free);
  if (!copy && !write_v73 (writer, whole, error))
    return FALSE;
  return gst_img_writer_commit (copy ? copy : writer->draft, whole, error);
}

const GstImgWriteFormat gst_img_write_mat = { ".mat", begin, gst_img_matlab_places,
  gst_img_writer_put, finish, .may_replace = may_replace, .keeps_integers = TRUE,
  .has_color_planes = TRUE };
