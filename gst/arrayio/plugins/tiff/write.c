/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Steps gather as bare samples, which can be read even if the run is killed. At the end libtiff
 * copies them into pages. */

#include "gst/arrayio/plugins/tiff/write.h"

#include "gst/arrayio/plugins/tiff/geotags.h"
#include "gst/arrayio/plugins/tiff/handle.h"
#include "gst/arrayio/plugins/tiff/stack.h"

#include <math.h>

#define STRIP_BYTES ((gsize) 256 << 10)
#define CENTIMETRE 0.01
/* libtiff reads no more than this. */
#define MAX_PAGES (1u << 20)

typedef struct {
  const GstImgWriter *writer;
  const GstImgInfo *whole;
  GstImgTiffLayout layout;
  GstImgTiff *handle;
  gsize pixel_bytes, row_bytes;
  guint32 side; /* of a tile, or 0 */
  guint32 chunk_height;
  guint8 *rows, *tile;
} Copy;

static gboolean
is_called (const GstImgInfo *info, gint axis, const gchar *name)
{
  return axis >= 0 && g_str_equal (info->axes[axis].name, name);
}

static gboolean
holds_samples (const GstImgInfo *info, gint axis)
{
  return (is_called (info, axis, "color") || is_called (info, axis, "band")) &&
      info->axes[axis].size <= G_MAXUINT16;
}

static guint64
size_at (const GstImgInfo *info, gint axis)
{
  return axis >= 0 ? info->axes[axis].size : 1;
}

/* A 2D ultrasound image is z:y:x with y=1, so its rows are z. */
GstImgTiffLayout
gst_img_tiff_layout_of (const GstImgInfo *info)
{
  const gint first = is_called (info, 0, "time"), last = (gint) info->rank - 1;
  GstImgTiffLayout self = { .samples = -1, .columns = last, .pages = 1 };
  guint place = 0;

  if (last - first >= 2 && holds_samples (info, last))
    self.samples = self.columns--;
  self.rows = self.columns > first ? self.columns - 1 : -1;
  if (size_at (info, self.rows) == 1 && is_called (info, self.rows - 1, "z"))
    self.rows--;
  if (self.samples < 0 && holds_samples (info, self.rows - 1))
    self.samples = self.rows - 1;
  self.sample_count = size_at (info, self.samples);
  self.width = size_at (info, self.columns);
  self.height = size_at (info, self.rows);

  const gint in_page[] = { self.samples, self.columns, self.rows };
  for (gsize i = 0; i < G_N_ELEMENTS (in_page); i++)
    if (in_page[i] >= 0)
      self.places.of[in_page[i]] = place++;
  for (gint axis = last; axis >= 0; axis--) {
    if (axis != self.samples && axis != self.columns && axis != self.rows) {
      self.places.of[axis] = place++;
      self.pages *= info->axes[axis].size;
    }
  }
  return self;
}

static GstImgPlaces
place_axes (const GstImgInfo *step)
{
  return gst_img_tiff_layout_of (step).places;
}

static gboolean
check (const GstImgInfo *info, const gchar *path, GError **error)
{
  const GstImgTiffLayout layout = gst_img_tiff_layout_of (info);

  if (gst_img_info_is_variable (info) || MAX (layout.width, layout.height) > G_MAXINT32 ||
      layout.pages >= MAX_PAGES) {
    g_autofree gchar *text = gst_img_info_describe (info);
    return gst_img_fail_layout (error,
        "Cannot write %s to %s; expected samples, in fewer than %u pages with sides under 2^31",
        text, path, MAX_PAGES);
  }
  return gst_img_geotags_check (info, path, error);
}

/* In tifffile's style, so that it gives a stack its shape. */
static void
describe_stack (const Copy *self)
{
  const GstImgTiffLayout *layout = &self->layout;
  g_autoptr (GString) shape = g_string_new (NULL), axes = g_string_new (NULL);

  for (gint i = 0; i < (gint) self->whole->rank; i++) {
    const GstImgAxis *axis = &self->whole->axes[i];
    if (i != layout->samples && i != layout->columns && i != layout->rows && axis->size > 1) {
      g_string_append_printf (shape, "%zu, ", axis->size);
      g_string_append_c (axes, gst_img_tiff_axis_letter (axis->name));
    }
  }
  g_string_append_printf (shape, "%u, %u", (guint) layout->height, (guint) layout->width);
  if (layout->sample_count > 1)
    g_string_append_printf (shape, ", %u", (guint) layout->sample_count);
  g_autofree gchar *text = g_strdup_printf ("{\"shape\": [%s], \"axes\": \"%sYX%s\"}", shape->str,
      axes->str, layout->sample_count > 1 ? "S" : "");
  TIFFSetField (self->handle->tiff, TIFFTAG_IMAGEDESCRIPTION, text);
}

static void
describe_samples (const Copy *self)
{
  TIFF *tiff = self->handle->tiff;
  const GstImgEncoding encoding = self->writer->encoding;
  const guint count = (guint) self->layout.sample_count;
  const gboolean is_rgb = is_called (self->whole, self->layout.samples, "color") &&
      (count == 3 || count == 4) && encoding.kind != 'c';
  const guint extra = count - (is_rgb ? 3 : 1);
  g_autofree guint16 *meanings = g_new0 (guint16, extra + 1);

  TIFFSetField (tiff, TIFFTAG_SAMPLESPERPIXEL, count);
  TIFFSetField (tiff, TIFFTAG_BITSPERSAMPLE, 8 * encoding.bytes);
  TIFFSetField (tiff, TIFFTAG_SAMPLEFORMAT,
      encoding.kind == 'c'       ? SAMPLEFORMAT_COMPLEXIEEEFP
          : encoding.kind == 'f' ? SAMPLEFORMAT_IEEEFP
          : encoding.kind == 'i' ? SAMPLEFORMAT_INT
                                 : SAMPLEFORMAT_UINT);
  TIFFSetField (tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
  TIFFSetField (tiff, TIFFTAG_PHOTOMETRIC, is_rgb ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK);
  meanings[0] = is_rgb ? EXTRASAMPLE_UNASSALPHA : EXTRASAMPLE_UNSPECIFIED;
  if (extra > 0)
    TIFFSetField (tiff, TIFFTAG_EXTRASAMPLES, extra, meanings);
}

/* Pixels to a centimetre, or 0 if a fraction of 32-bit numbers cannot hold that. */
static gdouble
resolution_along (const GstImgInfo *whole, gint axis)
{
  const gdouble spacing = axis < 0
      ? 0
      : fabs (gst_img_info_get_axis_double (whole, whole->axes[axis].name, "spacing", 0));

  return spacing > 1e-11 && spacing < 1e4 ? CENTIMETRE / spacing : 0;
}

static void
describe_page (const Copy *self)
{
  static const guint16 schemes[] = { [GST_IMG_COMPRESSION_NONE] = COMPRESSION_NONE,
    [GST_IMG_COMPRESSION_DEFLATE] = COMPRESSION_ADOBE_DEFLATE,
    [GST_IMG_COMPRESSION_LZW] = COMPRESSION_LZW,
    [GST_IMG_COMPRESSION_ZSTD] = COMPRESSION_ZSTD };
  TIFF *tiff = self->handle->tiff;
  const gdouble across = resolution_along (self->whole, self->layout.columns);
  const gdouble down = resolution_along (self->whole, self->layout.rows);

  TIFFSetField (tiff, TIFFTAG_IMAGEWIDTH, (guint32) self->layout.width);
  TIFFSetField (tiff, TIFFTAG_IMAGELENGTH, (guint32) self->layout.height);
  describe_samples (self);
  TIFFSetField (tiff, TIFFTAG_COMPRESSION, schemes[self->writer->options.compression]);
  TIFFSetField (tiff, self->side ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, self->chunk_height);
  if (self->side)
    TIFFSetField (tiff, TIFFTAG_TILEWIDTH, self->side);
  if (across > 0 && down > 0) {
    TIFFSetField (tiff, TIFFTAG_RESOLUTIONUNIT, RESUNIT_CENTIMETER);
    TIFFSetField (tiff, TIFFTAG_XRESOLUTION, across);
    TIFFSetField (tiff, TIFFTAG_YRESOLUTION, down);
  }
  gst_img_geotags_write (tiff, self->whole);
}

/* Writes the rows that have been read, from `y` on, as a strip or as a row of tiles. */
static gboolean
write_rows (const Copy *self, guint32 y, gsize rows)
{
  TIFF *tiff = self->handle->tiff;
  const gsize stride = self->side * self->pixel_bytes;

  if (!self->side)
    return TIFFWriteEncodedStrip (
               tiff, y / self->chunk_height, self->rows, (tmsize_t) (rows * self->row_bytes)) >= 0;
  for (guint32 x = 0; x < self->layout.width; x += self->side) {
    const gsize left = x * self->pixel_bytes;
    memset (self->tile, 0, self->side * stride);
    for (gsize row = 0; row < rows; row++)
      memcpy (self->tile + row * stride, self->rows + row * self->row_bytes + left,
          MIN (stride, self->row_bytes - left));
    if (TIFFWriteTile (tiff, self->tile, x, y, 0, 0) < 0)
      return FALSE;
  }
  return TRUE;
}

/* GDAL takes NaN as missing only if that is the no-data value. */
static void
restore_missing (const Copy *self, gsize rows)
{
  const gfloat missing = gst_img_geotags_value_for_nan (self->whole);
  gfloat *samples = (gfloat *) self->rows;

  if (isnan (missing) || self->writer->encoding.kind != 'f')
    return;
  for (gsize i = 0; i < rows * self->row_bytes / sizeof (gfloat); i++)
    samples[i] = isnan (samples[i]) ? missing : samples[i];
}

static gboolean
copy_page (const Copy *self, guint64 page, GError **error)
{
  describe_page (self);
  if (page == 0 && self->layout.pages > 1)
    describe_stack (self);
  for (guint32 y = 0; y < self->layout.height; y += self->chunk_height) {
    const gsize rows = MIN (self->chunk_height, self->layout.height - y);
    if (!gst_img_input_read (&self->writer->draft->file,
            (page * self->layout.height + y) * self->row_bytes, self->rows, rows * self->row_bytes,
            error))
      return FALSE;
    restore_missing (self, rows);
    if (!gst_img_tiff_check (self->handle, write_rows (self, y, rows), error))
      return FALSE;
  }
  return gst_img_tiff_check (self->handle, TIFFWriteDirectory (self->handle->tiff), error);
}

/* Fewer programs read BigTIFF, so it is only for files that could pass 4 GiB. LZW can make noise
 * half as large again, and the tags of a page take no more than four times their text. */
static gboolean
may_be_big (const Copy *self)
{
  g_autofree gchar *fields = gst_structure_to_string (self->whole->fields);
  const gdouble width = (gdouble) (self->layout.width + self->side);
  const gdouble height = (gdouble) (self->layout.height + self->side);
  const gdouble growth = self->writer->options.compression == GST_IMG_COMPRESSION_LZW ? 1.6 : 1.05;
  const gdouble tags =
      1024 + 4.0 * (gdouble) strlen (fields) + 80.0 * (gdouble) self->layout.sample_count;

  return (gdouble) self->layout.pages *
      (width * height * (gdouble) self->pixel_bytes * growth + tags) >
      G_MAXUINT32;
}

static gboolean
copy_pages (const GstImgWriter *writer, const GstImgInfo *whole, GstImgDraft *draft, GError **error)
{
  Copy self = { writer, whole, gst_img_tiff_layout_of (whole),
    .side = (guint32) writer->options.tile_size };

  self.pixel_bytes = self.layout.sample_count * writer->encoding.bytes;
  self.row_bytes = self.pixel_bytes * self.layout.width;
  self.chunk_height =
      self.side ? self.side : (guint32) CLAMP (STRIP_BYTES / self.row_bytes, 1, self.layout.height);
  g_autofree guint8 *rows = self.rows =
      g_try_malloc (MIN (self.chunk_height, self.layout.height) * self.row_bytes);
  g_autofree guint8 *tile = self.tile =
      g_try_malloc ((gsize) self.side * self.side * self.pixel_bytes);
  if (!rows || (self.side && !tile))
    return gst_img_fail_memory (error, "There is no room to convert %s", draft->file.path);

  g_autoptr (GstImgTiff) handle = self.handle =
      gst_img_tiff_create (draft, may_be_big (&self), error);
  for (guint64 page = 0; handle && page < self.layout.pages; page++)
    if (!copy_page (&self, page, error))
      return FALSE;
  return handle != NULL;
}

static gboolean
finish (GstImgWriter *writer, const GstImgInfo *whole, GError **error)
{
  const gchar *path = writer->draft->file.path;
  g_autoptr (GstImgDraft) pages =
      check (whole, path, error) ? gst_img_draft_new (path, error) : NULL;
  return pages && copy_pages (writer, whole, pages, error) &&
      gst_img_writer_commit (pages, whole, error);
}

static gboolean
may_replace (const gchar *path, GError **error)
{
  g_autofree gchar *mask = gst_img_path_add_suffix (path, ".msk");

  return !g_file_test (mask, G_FILE_TEST_EXISTS) ||
      gst_img_fail_settings (error,
          "The mask %s would hide samples of the new %s; choose another name, or delete the mask",
          mask, path);
}

#define FORMAT(suffix) \
  { \
    suffix, NULL, place_axes, gst_img_writer_put, finish, check, may_replace, \
        .keeps_integers = TRUE, .has_color_planes = TRUE, .takes_options = TRUE \
  }

const GstImgWriteFormat gst_img_write_tiff[] = { FORMAT (".tif"), FORMAT (".tiff") };
