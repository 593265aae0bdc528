/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Point clouds as text, with a line for each point. No standard says how the numbers are parted or
 * what stands above them, so both are learnt from the first lines. */

#include "gst/arrayio/formats.h"
#include "gst/arrayio/points/textcolumns.h"

#include <math.h>

#define AXES GST_IMG_SCENE_AXES
#define SURVEYED_LINES 200

/* What a line of data looks like. */
typedef struct {
  gchar separator;
  guint cells;
  guint64 numbers; /* a bit for each cell that holds one */
} Pattern;

typedef struct {
  Pattern pattern;
  PlyCursor data; /* from the first point on */
  gboolean is_counted; /* whether a line of one number says how many points follow it */
  gdouble declared; /* the sum of those numbers so far */
  gboolean has_title;
  TextColumns columns;
} Table;

static gboolean
is_comment (PlyCursor line)
{
  return *line.at == '#' || *line.at == '%' || *line.at == '/';
}

static gint
count_numbers (const Pattern *pattern)
{
  return __builtin_popcountll (pattern->numbers);
}

/* Commas part the cells only if nothing else does, since they may be decimal marks. The pattern has
 * no numbers unless it has three. */
static Pattern
pattern_of (PlyCursor line)
{
  for (const gchar *separator = "; ,"; *separator && !is_comment (line); separator++) {
    TextRow row;
    text_row_split (line, *separator, &row);

    const Pattern pattern = { *separator, row.count, text_row_numbers (&row) };
    if (count_numbers (&pattern) >= AXES)
      return pattern;
  }
  return (Pattern){ 0 };
}

static gboolean
are_alike (const Pattern *a, const Pattern *b)
{
  return a->separator == b->separator && a->cells == b->cells && a->numbers == b->numbers;
}

/* The commonest among the first lines, since a title may hold numbers too. */
static gboolean
find_pattern (PlyCursor text, Pattern *best, GError **error)
{
  Pattern seen[SURVEYED_LINES];
  guint most = 0;
  PlyCursor line;

  for (guint i = 0; i < SURVEYED_LINES && ply_take_line (&text, &line); i++) {
    guint count = 1;

    seen[i] = pattern_of (line);
    for (guint earlier = 0; earlier < i; earlier++)
      count += are_alike (&seen[earlier], &seen[i]);
    if (seen[i].numbers &&
        (count > most || (count == most && count_numbers (&seen[i]) >= count_numbers (best)))) {
      *best = seen[i];
      most = count;
    }
  }
  return best->numbers ||
      gst_img_fail_format (error,
          "none of its first %d lines has three numbers; expected x, y and z, parted by spaces, "
          "commas or semicolons",
          SURVEYED_LINES);
}

static gboolean
is_count (PlyCursor line, gdouble *count)
{
  TextRow row;

  text_row_split (line, ' ', &row);
  for (const gchar *at = row.cells[0].at; row.count == 1 && at < row.cells[0].end; at++)
    if (!g_ascii_isdigit (*at))
      return FALSE;
  return row.count == 1 && text_cell_number (row.cells[0], count);
}

/* A line starts the data if it has numbers, and no words where the points have numbers. Below
 * the names of the columns, such words are a fault in the first point. */
static gboolean
is_data (const Table *table, PlyCursor line)
{
  const Pattern *pattern = &table->pattern;
  TextRow row;
  text_row_split (line, pattern->separator, &row);

  const guint64 numbers = text_row_numbers (&row);
  const gboolean may_be_title = !table->has_title || row.count != pattern->cells;
  for (guint i = 0; i < row.count && may_be_title; i++)
    if ((pattern->numbers & ~numbers) >> i & 1 && row.cells[i].at < row.cells[i].end)
      return FALSE;
  return !is_comment (line) && __builtin_popcountll (numbers) >= 2;
}

static void
read_heading (PlyCursor text, Table *table)
{
  PlyCursor line;

  for (table->data = text; ply_take_line (&text, &line); table->data = text) {
    if (is_data (table, line))
      return;
    if (!table->is_counted && is_count (line, &table->declared))
      table->is_counted = TRUE;
    else
      table->has_title |= text_columns_from_title (line, table->pattern.cells, &table->columns);
  }
}

/* Spreadsheets write such rows below a table. */
static gboolean
is_blank (const TextRow *row)
{
  for (guint i = 0; i < row->count; i++)
    if (row->cells[i].at < row->cells[i].end)
      return FALSE;
  return TRUE;
}

/* Takes the next line that holds a point. */
static gboolean
take_row (Table *table, PlyCursor *line, TextRow *row)
{
  gdouble count;

  while (ply_take_line (&table->data, line)) {
    if (table->is_counted && is_count (*line, &count)) {
      table->declared += count;
    } else if (!is_comment (*line)) {
      text_row_split (*line, table->pattern.separator, row);
      if (!is_blank (row))
        return TRUE;
    }
  }
  return FALSE;
}

/* An empty cell is a missing value. */
static gboolean
read_cells (const PlyCursor *line, const TextRow *row, const guint *cells, gsize count,
    gdouble *values, GError **error)
{
  for (gsize i = 0; i < count; i++) {
    if (cells[i] >= row->count)
      return gst_img_fail_format (error,
          "line %" G_GUINT64_FORMAT " ends early: expected a number in column %u", line->line,
          cells[i] + 1);

    PlyCursor cell = row->cells[cells[i]];
    gchar word[PLY_WORD_SIZE];
    values[i] = NAN;
    if (!text_cell_number (cell, &values[i]) && ply_take_word (&cell, word))
      return gst_img_fail_format (error,
          "line %" G_GUINT64_FORMAT " has \"%.40s\", but expected a number in column %u",
          line->line, word, cells[i] + 1);
  }
  return TRUE;
}

static gboolean
guess_columns (const gchar *path, Table *table, GError **error)
{
  const gint numbers = count_numbers (&table->pattern);
  if (numbers > TEXT_SAMPLE_COLUMNS)
    return gst_img_fail_format (error,
        "its lines have %d numbers, but expected at most %d, or a title line that names x, y and z",
        numbers, TEXT_SAMPLE_COLUMNS);

  g_autofree TextSample *sample = g_new0 (TextSample, 1);
  sample->is_pts = table->is_counted || gst_img_path_has_suffix (path, ".pts");
  sample->is_xyzn = gst_img_path_has_suffix (path, ".xyzn");
  for (guint cell = 0; cell < table->pattern.cells; cell++)
    if (table->pattern.numbers >> cell & 1)
      sample->cells[sample->columns++] = cell;

  Table ahead = *table;
  PlyCursor line;
  TextRow row;
  while (sample->rows < TEXT_SAMPLE_ROWS && take_row (&ahead, &line, &row))
    if (!read_cells (
            &line, &row, sample->cells, sample->columns, sample->values[sample->rows++], error))
      return FALSE;
  return text_columns_from_values (sample, &table->columns, error);
}

/* Scanners have ranges of their own, such as -2048 to 2047, and write zeros if they have none. */
static void
scale_intensities (GstImgScene *scene)
{
  gfloat low = 0, high = 0;

  for (gsize row = 0; row < scene->count; row++) {
    low = fminf (low, scene->values[row * scene->fields + AXES]);
    high = fmaxf (high, scene->values[row * scene->fields + AXES]);
  }

  gboolean varies = FALSE;
  for (gsize row = 0; row < scene->count; row++)
    varies |= scene->values[row * scene->fields + AXES] > low;
  for (gsize row = 0; row < scene->count && (low < 0 || !varies); row++) {
    gfloat *intensity = &scene->values[row * scene->fields + AXES];

    *intensity = varies ? (*intensity - low) / (high - low) : 1;
  }
}

static GstImgScene *
read_points (Table *table, GError **error)
{
  const TextColumns *columns = &table->columns;
  g_autoptr (GstImgScene) scene = gst_img_scene_new (columns->fields);
  gdouble values[GST_IMG_SCENE_COLORED];
  PlyCursor line;
  TextRow row;

  while (take_row (table, &line, &row)) {
    if (row.count > table->pattern.cells && text_row_numbers (&row) >> table->pattern.cells) {
      gst_img_fail_format (error,
          "line %" G_GUINT64_FORMAT " has %u columns, but the first lines have %u", line.line,
          row.count, table->pattern.cells);
      return NULL;
    }
    if (!read_cells (&line, &row, columns->of, columns->fields, values, error) ||
        !gst_img_scene_append (scene, values, error))
      return NULL;
  }
  if (table->is_counted && table->declared != (gdouble) scene->count) {
    gst_img_fail_format (
        error, "it declares %.0f points, but has %zu", table->declared, scene->count);
    return NULL;
  }

  if (columns->fields == GST_IMG_SCENE_COLORED)
    gst_img_scene_scale_colors (scene, 1);
  else if (columns->fields > AXES)
    scale_intensities (scene);
  return g_steal_pointer (&scene);
}

static GstImgReader *
read_text (const gchar *path, PlyCursor text, GError **error)
{
  Table table = { 0 };
  if (!find_pattern (text, &table.pattern, error))
    return NULL;

  read_heading (text, &table);
  GstImgScene *scene =
      table.has_title || guess_columns (path, &table, error) ? read_points (&table, error) : NULL;
  if (!scene)
    return NULL;

  if (table.columns.unknown > 0)
    scene->parent.warning = g_strdup_printf (
        "Only x, y and z are read from %s, since nothing says what its other %u columns hold; a "
        "title line such as \"x y z intensity time\" would",
        path, table.columns.unknown);
  return gst_img_scene_finish (scene, GST_IMG_POINT_AXES);
}

static gboolean
probe (const GstImgFile *file)
{
  static const gchar *const suffixes[] = { ".xyz", ".xyzi", ".xyzn", ".xyzrgb", ".pts", ".asc",
    ".csv", ".tsv", ".txt" };

  for (gsize i = 0; i < G_N_ELEMENTS (suffixes); i++)
    if (gst_img_path_has_suffix (file->path, suffixes[i]))
      return file->head_bytes > 0;
  return FALSE;
}

static GstImgReader *
open_file (const GstImgFile *file, GError **error)
{
  gboolean wants_vertices;
  g_autoptr (GBytes) bytes = gst_img_scene_check_options (file, &wants_vertices, error)
      ? gst_img_scene_map_text (file->path, error)
      : NULL;
  if (!bytes)
    return NULL;

  GstImgReader *reader = read_text (file->path, ply_cursor_of (bytes), error);
  if (!reader)
    g_prefix_error (error, "Cannot read %s as a list of points: ", file->path);
  return reader;
}

const GstImgFormat gst_img_format_xyz = { probe, open_file };
