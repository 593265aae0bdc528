/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* NAME.cfl is bare complex64 with dimension 0 fastest. NAME.hdr is text in sections, one of which,
 * "# Dimensions", lists the sizes. Each dimension has a fixed meaning. */

#include "common/io/cfl.h"

#include "common/io/dense.h"
#include "common/io/reference.h"
#include "common/io/sidecar.h"

#define DIMENSIONS 16
#define TIME_DIMENSION 10
/* The first dimension that neither holds space nor has a meaning to the elements. */
#define SPARE_DIMENSION 6
#define SUFFIX_LENGTH 4
#define PIECE_SAMPLES ((gsize) 1 << 16)

G_STATIC_ASSERT (DIMENSIONS <= GST_IMG_MAX_RANK);

static const gchar *const dimension_names[DIMENSIONS] = { "x", "y", "z", "coil", "map", "echo",
  "coefficient", "coefficient2", "iteration", "shift", "time", "time2", "level", "slice", "average",
  "batch" };

typedef struct {
  gsize of[DIMENSIONS];
} Sizes;

static guint
dimension_named (const gchar *name)
{
  guint dimension = 0;
  while (dimension < DIMENSIONS && !g_str_equal (name, dimension_names[dimension]))
    dimension++;
  return dimension;
}

/* Axes that BART knows go to their own dimensions. The others, fastest first, fill the free ones
 * but time: from 0, or from the spare ones if the array is an image. */
static GstImgPlaces
place_axes (const GstImgInfo *info)
{
  GstImgPlaces places = { 0 };
  guint taken = 1u << TIME_DIMENSION;
  guint next = gst_img_info_find (info, "x") >= 0 ? SPARE_DIMENSION : 0;

  for (guint i = 0; i < info->rank; i++) {
    places.of[i] = dimension_named (info->axes[i].name);
    taken |= 1u << places.of[i];
  }
  for (guint i = info->rank; i-- > 0;) {
    if (places.of[i] < DIMENSIONS)
      continue;
    for (guint tries = 0; tries < DIMENSIONS && taken & (1u << next); tries++)
      next = (next + 1) % DIMENSIONS;
    places.of[i] = next;
    taken |= 1u << next;
  }
  return places;
}

static Sizes
sizes_of (const GstImgInfo *info)
{
  GstImgPlaces places = place_axes (info);
  Sizes sizes;

  for (guint i = 0; i < DIMENSIONS; i++)
    sizes.of[i] = gst_img_places_count (&places, info, i, i + 1);
  return sizes;
}

/* What a pair with no sidecar holds. */
static GstImgInfo *
plain_info (const Sizes *sizes)
{
  GstImgInfo *whole = gst_img_info_new (GST_IMG_TYPE_COMPLEX64, NULL, NULL);

  for (guint i = 0; i < DIMENSIONS; i++) {
    if (i < 2 || sizes->of[i] != 1)
      gst_img_info_insert_axis (whole, 0, dimension_names[i], sizes->of[i]);
  }
  return whole;
}

static gboolean
has_suffix (const gchar *path)
{
  return gst_img_path_has_suffix (path, ".cfl") || gst_img_path_has_suffix (path, ".hdr");
}

/* A file of the pair. Its suffix has the case of the one in `path`, unless only the other exists.
 */
static gchar *
sibling (const gchar *path, const gchar *suffix)
{
  if (gst_img_path_has_suffix (path, suffix))
    return g_strdup (path);

  const gint stem = (gint) strlen (path) - (has_suffix (path) ? SUFFIX_LENGTH : 0);
  const gboolean is_upper = path[stem] && g_ascii_isupper (path[stem + 1]);
  g_autofree gchar *upper = g_ascii_strup (suffix, -1);
  g_autofree gchar *same = g_strdup_printf ("%.*s%s", stem, path, is_upper ? upper : suffix);
  g_autofree gchar *other = g_strdup_printf ("%.*s%s", stem, path, is_upper ? suffix : upper);

  return g_strdup (
      !g_file_test (same, G_FILE_TEST_EXISTS) && g_file_test (other, G_FILE_TEST_EXISTS) ? other
                                                                                         : same);
}

gboolean
gst_img_cfl_is_bare_name (const gchar *path)
{
  g_autofree gchar *header = sibling (path, ".hdr");
  g_autofree gchar *samples = sibling (path, ".cfl");

  return !has_suffix (path) && !g_file_test (path, G_FILE_TEST_IS_REGULAR) &&
      (g_file_test (header, G_FILE_TEST_EXISTS) || g_file_test (samples, G_FILE_TEST_EXISTS));
}

/* NIfTI has .hdr files too, which open with their length as a 32-bit number, and so are no text. */
static gboolean
cfl_probe (const GstImgFile *file)
{
  return gst_img_path_has_suffix (file->path, ".hdr")
      ? !memchr (file->head, 0, MIN (file->head_bytes, sizeof (guint32)))
      : has_suffix (file->path) || gst_img_cfl_is_bare_name (file->path);
}

static GStrv
split_lines (const gchar *text)
{
  GStrv lines = g_strsplit_set (text, "\r\n", -1);

  for (gchar **line = lines; *line; line++)
    g_strstrip (*line);
  return lines;
}

/* The first line of text under "# NAME", which may be "", or NULL if there is no such section. */
static const gchar *
find_section (gchar **lines, const gchar *name)
{
  for (; *lines; lines++) {
    if (**lines != '#' || !g_str_equal (*lines + strspn (*lines, "# \t"), name))
      continue;
    do
      lines++;
    while (*lines && !**lines);
    return *lines && **lines != '#' ? *lines : "";
  }
  return NULL;
}

static gboolean
parse_sizes (const gchar *line, Sizes *sizes, const gchar *path, GError **error)
{
  if (!line || !*line)
    return gst_img_fail_format (
        error, "%s is not a BART header: expected \"# Dimensions\" and a line of sizes", path);

  g_auto (GStrv) words = g_strsplit_set (line, " \t", -1);
  guint count = 0;
  for (gchar **word = words; *word; word++) {
    guint64 size;
    if (!**word)
      continue;
    if (!g_ascii_string_to_unsigned (*word, 10, 0, G_MAXSIZE, &size, NULL)) {
      g_autofree gchar *shown = g_strescape (*word, NULL);
      return gst_img_fail_format (
          error, "%s has the size \"%.40s\"; expected a whole number above 0", path, shown);
    }
    if (count >= DIMENSIONS && size != 1)
      return gst_img_fail_format (error, "%s has the size %s in dimension %u; expected 1 beyond %d",
          path, *word, count, DIMENSIONS - 1);
    if (count < DIMENSIONS)
      sizes->of[count] = size;
    count++;
  }
  for (; count < DIMENSIONS; count++)
    sizes->of[count] = 1;
  return TRUE;
}

/* Returns the path of the samples. */
static gchar *
read_header (const gchar *location, gboolean allow_outside, Sizes *sizes, GError **error)
{
  g_autofree gchar *path = sibling (location, ".hdr");
  g_autofree gchar *text = gst_img_read_text (path, error);
  if (!text)
    return NULL;

  g_auto (GStrv) lines = split_lines (text);
  if (find_section (lines, "MultiDimensions")) {
    gst_img_fail_format (
        error, "%s describes a bundle of arrays (# MultiDimensions); expected one array", path);
    return NULL;
  }
  if (!parse_sizes (find_section (lines, "Dimensions"), sizes, path, error))
    return NULL;

  const gchar *data = find_section (lines, "Data");
  if (!data || !*data)
    return sibling (location, ".cfl");
  g_autofree gchar *folder = g_path_get_dirname (path);
  g_autofree gchar *samples =
      g_path_is_absolute (data) ? g_strdup (data) : g_build_filename (folder, data, NULL);
  return allow_outside || gst_img_file_check_inside (path, samples, error)
      ? g_steal_pointer (&samples)
      : NULL;
}

/* The axes that a sidecar names, each with the size of the dimension where it belongs. */
static GstImgInfo *
stated_info (const Sizes *sizes, const GstImgSidecar *sidecar, const gchar *path, GError **error)
{
  g_autoptr (GstImgInfo) whole = gst_img_info_new (GST_IMG_TYPE_COMPLEX64, NULL, NULL);
  g_auto (GStrv) names = g_strsplit (sidecar->axes, ":", -1);
  gboolean fits = TRUE;

  for (gchar **name = names; *name; name++)
    fits &= gst_img_info_insert_axis (whole, whole->rank, *name, 1);
  GstImgPlaces places = place_axes (whole);
  for (guint i = 0; i < whole->rank; i++)
    whole->axes[i].size = sizes->of[places.of[i]];

  Sizes covered = sizes_of (whole);
  if (!fits || memcmp (&covered, sizes, sizeof covered) != 0) {
    g_autoptr (GstImgInfo) plain = plain_info (sizes);
    g_autofree gchar *layout = gst_img_info_describe (plain);
    gst_img_fail_format (error, "%s does not match %s: its axes are %s, and the file holds %s",
        sidecar->path, path, sidecar->axes, layout);
    return NULL;
  }
  return g_steal_pointer (&whole);
}

static GstImgReader *
cfl_open (const GstImgFile *file, GError **error)
{
  Sizes sizes = { 0 };
  g_autofree gchar *name = sibling (file->path, ".cfl");
  g_autofree gchar *path = read_header (file->path, file->options->allow_outside, &sizes, error);
  g_autoptr (GstImgInput) input = path ? gst_img_input_open (path, error) : NULL;
  g_autoptr (GstImgSidecar) sidecar = input ? gst_img_sidecar_read (name, error) : NULL;
  if (!sidecar)
    return NULL;

  g_autoptr (GstImgInfo) whole =
      sidecar->axes ? stated_info (&sizes, sidecar, path, error) : plain_info (&sizes);
  if (!whole)
    return NULL;
  GstImgStorage storage = { 0, gst_img_encoding_of (whole->type), place_axes (whole) };
  if (sidecar->info->type)
    whole->type = sidecar->info->type;
  if (!gst_img_dense_name_axes (whole, file->options->axes, "The axes property", path, error) ||
      !gst_img_sidecar_apply (sidecar, whole, path, error))
    return NULL;
  return gst_img_dense_open (g_steal_pointer (&input), g_steal_pointer (&whole), &storage, error);
}

const GstImgFormat gst_img_format_cfl = { cfl_probe, cfl_open };

static void
cfl_begin (GstImgWriter *writer)
{
  writer->step_bytes =
      gst_img_info_count (writer->step, 0, writer->step->rank) * sizeof (ImgComplex);
}

static gboolean
cfl_append (GstImgWriter *writer, guint64 offset, gconstpointer data, GError **error)
{
  const GstImgInfo *step = writer->step;
  GstImgPlaces places = place_axes (step);
  GstImgWalk walk;

  if (step->type == GST_IMG_TYPE_COMPLEX64)
    return gst_img_writer_put (writer, offset, data, error);

  gst_img_walk_init (&walk, step, &places, -1);
  gsize count = writer->step_bytes / sizeof (ImgComplex);
  g_autofree ImgComplex *gathered = g_new (ImgComplex, MIN (count, PIECE_SAMPLES));
  g_autofree ImgComplex *wide = g_new (ImgComplex, MIN (count, PIECE_SAMPLES));
  for (gsize done = 0; done < count; done += PIECE_SAMPLES) {
    gsize piece = MIN (PIECE_SAMPLES, count - done);
    gst_img_walk_gather (&walk, data, gathered, piece);
    gst_img_widen (step->type, gathered, wide, piece);
    if (!gst_img_draft_write (
            writer->draft, offset + done * sizeof *wide, wide, piece * sizeof *wide, error))
      return FALSE;
  }
  return TRUE;
}

/* Whether the pair alone gives the same stream back. A needless sidecar would only go stale when
 * BART overwrites the pair. */
static gboolean
speaks_for_itself (const GstImgInfo *step)
{
  Sizes sizes = sizes_of (step);
  g_autoptr (GstImgInfo) plain = plain_info (&sizes);
  g_autoptr (GstCaps) read_back = gst_img_info_to_caps (plain);
  g_autoptr (GstCaps) written = gst_img_info_to_caps (step);

  return gst_caps_is_strictly_equal (read_back, written);
}

static gchar *
cfl_header_path (const gchar *path)
{
  return sibling (path, ".hdr");
}

/* NIfTI, Analyze, Interfile and ENVI have .hdr files too. */
static gboolean
cfl_may_replace (const gchar *path, GError **error)
{
  g_autofree gchar *header = cfl_header_path (path);
  g_autoptr (GstImgInput) input = gst_img_input_open (header, NULL);
  if (!input || input->size == 0)
    return TRUE;

  g_autofree gchar *text = gst_img_read_text (header, NULL);
  g_auto (GStrv) lines = split_lines (text ? text : "");
  return find_section (lines, "Dimensions") ||
      gst_img_fail_settings (error,
          "Writing %s would destroy %s, which is not the header of a BART array; choose another "
          "name",
          path, header);
}

static GstImgDraft *
write_header (const gchar *location, const GstImgInfo *whole, GError **error)
{
  Sizes sizes = sizes_of (whole);
  g_autofree gchar *path = cfl_header_path (location);
  g_autoptr (GString) text = g_string_new ("# Dimensions\n");

  for (guint i = 0; i < DIMENSIONS; i++)
    g_string_append_printf (text, "%zu%c", sizes.of[i], i + 1 < DIMENSIONS ? ' ' : '\n');
  return gst_img_draft_new_text (path, text->str, error);
}

static gboolean
cfl_finish (GstImgWriter *writer, const GstImgInfo *whole, GError **error)
{
  GstImgPlaces places = place_axes (writer->step);
  gsize outer = gst_img_places_count (&places, writer->step, TIME_DIMENSION, DIMENSIONS);
  GstImgDraft *samples = gst_img_writer_move_time_inwards (writer, outer, 0, error);
  if (!samples)
    return FALSE;

  const gchar *path = writer->draft->file.path;
  g_autoptr (GstImgDraft) header = write_header (path, whole, error);
  g_autoptr (GstImgDraft) sidecar = NULL;
  if (!header)
    return FALSE;
  if (!speaks_for_itself (writer->step)) {
    sidecar = gst_img_sidecar_write (path, whole, error);
    if (!sidecar)
      return FALSE;
  }
  GstImgDraft *drafts[] = { samples, header, sidecar };
  return gst_img_drafts_commit (drafts, G_N_ELEMENTS (drafts), error) &&
      (sidecar || gst_img_sidecar_remove (path, error));
}

const GstImgWriteFormat gst_img_write_cfl = { ".cfl", cfl_begin, place_axes, cfl_append, cfl_finish,
  .may_replace = cfl_may_replace, .header_path = cfl_header_path, .has_color_planes = TRUE };
