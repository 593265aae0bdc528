/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Assimp reads only the plainest form of these files safely. It passes over a vertex that is
 * indented or has a number such as .5, which shifts every index after it. It takes an STL file that
 * was cut short for a whole one, and reads coordinates as float32. It would open any file that a
 * model names, so it is not told of them. */

#include "gst/arrayio/plugins/assimp/prepare.h"

#include "common/io/fileio.h"
#include "gst/arrayio/plugins/assimp/statements.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define STL_HEADER 84 /* bytes, of which the last four count the triangles */
#define STL_TRIANGLE 50
#define MAX_BYTES G_MAXUINT32 /* Assimp counts them in 32 bits */
#define PADDING "# Assimp refuses a very short file.\n"
#define FAR 1e3 /* a first vertex beyond this becomes the origin */

typedef struct {
  Model *model;
  GString *out;
  gsize vertices;
} Copy;

static void
append_numbers (GString *out, const gchar *word, const gdouble *numbers, guint count)
{
  gchar text[G_ASCII_DTOSTR_BUF_SIZE];

  g_string_append (out, word);
  for (guint i = 0; i < count; i++) {
    g_string_append_c (out, ' ');
    if (fabs (numbers[i]) <= G_MAXFLOAT)
      g_string_append (out, g_ascii_formatd (text, sizeof text, "%.9g", numbers[i]));
    else
      g_string_append (out, "nan");
  }
  g_string_append_c (out, '\n');
}

/* In OBJ every vertex gets a colour, since Assimp needs one for all or for none. */
static gboolean
copy_vertex (Copy *copy, GString *line, GError **error)
{
  Model *model = copy->model;
  gdouble numbers[6];
  const guint count = statement_take_numbers (line->str, numbers, 6);
  if (count < 3)
    return gst_img_fail_format (
        error, "vertex %zu has %u numbers, but expected x, y and z", copy->vertices + 1, count);

  const gdouble distance = fabs (numbers[0]) + fabs (numbers[1]) + fabs (numbers[2]);
  if (copy->vertices++ == 0 && distance > FAR && distance <= G_MAXFLOAT)
    memcpy (model->origin, numbers, sizeof model->origin);
  for (guint axis = 0; axis < 3; axis++) {
    numbers[axis] -= model->origin[axis];
    numbers[3 + axis] = count == 6 ? numbers[3 + axis] : 1;
  }
  model->has_vertex_colors |= !model->is_stl && count == 6;
  append_numbers (copy->out, model->is_stl ? "vertex" : "v", numbers, model->is_stl ? 3 : 6);
  return TRUE;
}

static void
copy_texture_coordinates (GString *out, GString *line)
{
  gdouble numbers[2] = { 0 };

  statement_take_numbers (line->str, numbers, 2);
  append_numbers (out, "vt", numbers, 2);
}

/* A corner is vertex/texture coordinates/normal. Some writers put 0 for what it does not have.
 * Nothing else is copied, since Assimp would take a form feed for the start of a new statement. */
static void
copy_face (GString *out, const gchar *line, gboolean keeps_texture)
{
  gboolean skips = FALSE, is_first = TRUE;

  g_string_append_c (out, 'f');
  for (const gchar *at = line + 1; *at && *at != '#'; at++) {
    if (g_ascii_isspace (*at)) {
      skips = FALSE;
      is_first = TRUE;
    } else if (*at == '/') {
      skips =
          !keeps_texture || !is_first || strtol (at + 1, NULL, 10) == 0 || g_ascii_isspace (at[1]);
      is_first = FALSE;
    }
    if (!skips)
      g_string_append_c (out,
          g_ascii_isspace (*at)               ? ' '
              : strchr ("+-/0123456789", *at) ? *at
                                              : '?');
  }
  g_string_append_c (out, '\n');
}

/* A backslash at the end joins a line to the next. */
static gboolean
take_statement (const gchar **at, const gchar *end, GString *line)
{
  if (!statement_take_line (at, end, line))
    return FALSE;

  while (line->len > 0 && line->str[line->len - 1] == '\\' && line->str[0] != '#') {
    g_autoptr (GString) next = g_string_new (NULL);

    line->str[line->len - 1] = ' ';
    statement_take_line (at, end, next);
    g_string_append (line, next->str);
  }
  return TRUE;
}

static gboolean
has_statement (const gchar *at, const gchar *end, const gchar *word)
{
  g_autoptr (GString) line = g_string_new (NULL);

  while (statement_take_line (&at, end, line))
    if (statement_is (line->str, word))
      return TRUE;
  return FALSE;
}

/* A name may have spaces, and a line may have several names. */
static void
add_libraries (Model *model, const gchar *names)
{
  g_autofree gchar *lower = g_ascii_strdown (names, -1);
  gsize start = 0;

  for (gsize at = 0; names[start] && names[start] != '#'; at++)
    if (!names[at] ||
        (at > start + 3 && g_ascii_isspace (names[at]) &&
            strncmp (lower + at - 4, ".mtl", 4) == 0)) {
      g_ptr_array_add (model->libraries, g_strndup (names + start, at - start));
      start = at += strspn (names + at, " \t");
    }
}

static void
use_material (Copy *copy, GHashTable *numbers, const gchar *name)
{
  GPtrArray *materials = copy->model->materials;

  if (!g_hash_table_contains (numbers, name)) {
    gchar *kept = g_strdup (name);

    g_hash_table_insert (numbers, kept, GUINT_TO_POINTER (materials->len));
    g_ptr_array_add (materials, kept);
  }
  g_string_append_printf (
      copy->out, "usemtl %u\n", GPOINTER_TO_UINT (g_hash_table_lookup (numbers, name)));
}

/* Assimp gives an OBJ file's vertices as points only if it holds nothing else. */
static gboolean
copy_obj (Copy *copy, const gchar *at, const gchar *end, gboolean wants_vertices, GError **error)
{
  const gboolean is_mesh = !wants_vertices && has_statement (at, end, "f");
  const gboolean names_materials = is_mesh && has_statement (at, end, "mtllib");
  g_autoptr (GString) line = g_string_new (NULL);
  g_autoptr (GHashTable) numbers = g_hash_table_new (g_str_hash, g_str_equal);

  g_string_append (copy->out, PADDING);
  if (names_materials)
    use_material (copy, numbers, "");
  while (take_statement (&at, end, line)) {
    if (statement_is (line->str, "v") && !copy_vertex (copy, line, error))
      return FALSE;
    if (is_mesh && statement_is (line->str, "f"))
      copy_face (copy->out, line->str, names_materials);
    else if (names_materials && statement_is (line->str, "vt"))
      copy_texture_coordinates (copy->out, line);
    else if (names_materials && statement_is (line->str, "mtllib"))
      add_libraries (copy->model, statement_rest (line->str));
    else if (names_materials && statement_is (line->str, "usemtl"))
      use_material (copy, numbers, statement_rest (line->str));
  }
  return TRUE;
}

static gboolean
copy_stl (Copy *copy, const gchar *at, const gchar *end, GError **error)
{
  g_autoptr (GString) line = g_string_new (NULL);
  gboolean is_open = FALSE;

  g_string_append (copy->out, "solid all\n");
  while (statement_take_line (&at, end, line)) {
    g_string_ascii_down (line);
    if (g_str_has_prefix (line->str, "solid"))
      is_open = TRUE;
    else if (g_str_has_prefix (line->str, "endsolid") || g_str_has_prefix (line->str, "end solid"))
      is_open = FALSE;
    else if (statement_is (line->str, "facet"))
      g_string_append (copy->out, "facet normal 0 0 0\n");
    else if (statement_is (line->str, "vertex") && !copy_vertex (copy, line, error))
      return FALSE;
  }
  g_string_append (copy->out, "endsolid all\n");
  return !is_open || gst_img_fail_format (error, "the file is truncated: it has no endsolid");
}

/* A binary file may start with "solid" too, but its count of triangles is no text. */
static gboolean
is_stl_text (const gchar *text, gsize size)
{
  const gchar *at = text;
  g_autoptr (GString) line = g_string_new (NULL);

  for (gsize i = STL_HEADER - 4; i < MIN (size, STL_HEADER); i++)
    if ((guchar) text[i] < '\t')
      return FALSE;
  return statement_take_line (&at, text + size, line) &&
      g_ascii_strncasecmp (line->str, "solid", 5) == 0;
}

/* Some writers pad the file. */
static gboolean
load_binary_stl (Model *model, const gchar *path, GError **error)
{
  g_autoptr (GBytes) file = gst_img_scene_map (path, error);
  if (!file)
    return FALSE;

  gsize size;
  const guint8 *bytes = g_bytes_get_data (file, &size);
  const guint64 triangles = size < STL_HEADER ? 0 : GST_READ_UINT32_LE (bytes + STL_HEADER - 4);
  const guint64 needed = STL_HEADER + triangles * STL_TRIANGLE;
  if (size < needed || size >= needed + STL_TRIANGLE)
    return gst_img_fail_format (error,
        "it has %zu bytes, but expected %" G_GUINT64_FORMAT " for the %" G_GUINT64_FORMAT
        " triangles that it declares",
        size, needed, triangles);
  model->bytes = g_bytes_new_from_bytes (file, 0, needed);
  return triangles > 0 || gst_img_fail_format (error, "it has no triangles");
}

void
model_clear (Model *model)
{
  g_ptr_array_unref (model->libraries);
  g_ptr_array_unref (model->materials);
  g_bytes_unref (model->bytes);
}

gboolean
model_load (Model *model, const gchar *path, gboolean wants_vertices, GError **error)
{
  *model = (Model){ .libraries = g_ptr_array_new_with_free_func (g_free),
    .materials = g_ptr_array_new_with_free_func (g_free) };

  g_autoptr (GBytes) file = gst_img_scene_map_text (path, error);
  if (!file)
    return FALSE;

  gsize size;
  const gchar *text = g_bytes_get_data (file, &size);
  model->is_stl = gst_img_path_has_suffix (path, ".stl");
  if (size == 0 || size > MAX_BYTES)
    return gst_img_fail_format (error, "it has %zu bytes, but expected 1 to %u", size, MAX_BYTES);
  if (model->is_stl && !is_stl_text (text, size))
    return load_binary_stl (model, path, error);

  Copy copy = { model, g_string_new (NULL) };
  const gboolean is_whole = model->is_stl
      ? copy_stl (&copy, text, text + size, error)
      : copy_obj (&copy, text, text + size, wants_vertices, error);
  model->bytes = g_string_free_to_bytes (copy.out);
  if (is_whole && g_bytes_get_size (model->bytes) > MAX_BYTES)
    return gst_img_fail_format (error, "it is too large; save it as binary PLY");
  return is_whole && (copy.vertices > 0 || gst_img_fail_format (error, "it has no vertices"));
}
