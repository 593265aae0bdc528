/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Names a variable's axes, and reads its time steps a block at a time. */
#include "gst/arrayio/containers/variable.h"

#include "common/core/details.h"
#include "common/core/host.h"
#include "common/io/dense.h"
#include "common/io/sidecar.h"

#include <stdlib.h>

#define BLOCK_BYTES ((gsize) 32 << 20)
/* Of a catalogue: in a message, and to a program that lets the user choose. */
#define SHOWN_ENTRIES 24u
#define OFFERED_ENTRIES 1000u

typedef struct {
  GstImgBlockReader parent;
  GstImgVariable *variable;
  GstImgInfo *whole;
  GstImgPlaces places;
  gint stored_axes[GST_IMG_MAX_RANK]; /* by place; -1 for a dimension that MATLAB left out */
  gint time; /* its position in `whole`, or -1 */

  guint8 *stored; /* a block in the file's order; NULL if that is the stream's */
} Stream;

void
gst_img_variable_free (GstImgVariable *variable)
{
  if (variable->close)
    variable->close (variable);
  g_free (variable->label);
  g_free (variable);
}

gchar *
gst_img_sizes_text (const gsize *sizes, guint rank)
{
  GString *text = g_string_new (NULL);
  for (guint i = 0; i < rank; i++)
    g_string_append_printf (text, "%s%zu", i ? " x " : "", sizes[i]);
  return g_string_free (text, FALSE);
}

/* MATLAB's first dimension is its fastest, but a picture's rows and a table's come first too. */
GstImgPlaces
gst_img_matlab_places (const GstImgInfo *whole)
{
  static const gchar *const pairs[][2] = { { "y", "x" }, { "point", "field" },
    { "splat", "field" } };
  GstImgPlaces places = gst_img_places_in_order (whole);

  for (guint i = 0; i < G_N_ELEMENTS (pairs); i++) {
    gint rows = gst_img_info_find (whole, pairs[i][0]);
    if (rows >= 0 && gst_img_info_find (whole, pairs[i][1]) == rows + 1) {
      places.of[rows]--;
      places.of[rows + 1]++;
    }
  }
  return places;
}

static gboolean
refuse_axes (const GstImgVariable *variable, const gchar *axes, GError **error)
{
  gsize shown[GST_IMG_MAX_RANK];

  for (guint i = 0; i < variable->rank; i++)
    shown[i] = variable->sizes[variable->is_matlab ? variable->rank - 1 - i : i];
  g_autofree gchar *sizes = gst_img_sizes_text (shown, variable->rank);
  return gst_img_fail_settings (error,
             "%s has %u axes (%s), %s%s: set the axes property to their names, slowest first, %s",
             variable->label, variable->rank, sizes,
             axes ? "which do not fit " : "and no names for them", axes ? axes : "",
             variable->is_matlab ? "such as time:y:x for A(y, x, time), or time:channel:sample for "
                                   "A(sample, channel, time)"
                                 : "in the style of axes=time:coil:y:x") ||
      gst_img_error_ask_for_axes (error, variable->rank);
}

/* With too few names, dimensions of length 1 go without, the slowest first. */
static gboolean
match_dimensions (Stream *self, guint names)
{
  const GstImgVariable *variable = self->variable;

  if (names == 0 || names > GST_IMG_MAX_RANK || (names > variable->rank && !variable->is_matlab))
    return FALSE;
  for (guint place = 0; place < GST_IMG_MAX_RANK; place++)
    self->stored_axes[place] = -1;

  guint spare = variable->rank - MIN (names, variable->rank), place = variable->rank - spare;
  for (guint i = 0; i < variable->rank; i++) {
    if (spare > 0 && variable->sizes[i] == 1)
      spare--;
    else if (place == 0)
      return FALSE;
    else
      self->stored_axes[--place] = (gint) i;
  }
  return TRUE;
}

static gboolean
name_axes (Stream *self, const gchar *axes, GError **error)
{
  const GstImgVariable *variable = self->variable;
  g_auto (GStrv) names = g_strsplit (axes ? axes : variable->rank == 1 ? "x" : "y:x", ":", -1);
  guint count = g_strv_length (names);

  if ((!axes && variable->rank > 2) || !match_dimensions (self, count))
    return refuse_axes (variable, axes, error);

  GstImgInfo *whole = self->whole = gst_img_info_new (variable->type, NULL, NULL);
  for (guint i = 0; i < count; i++) {
    gst_img_info_insert_axis (whole, i, g_strstrip (names[i]), 1);
    self->places.of[i] = count - 1 - i;
  }
  if (variable->is_matlab)
    self->places = gst_img_matlab_places (whole);
  for (guint i = 0; i < count; i++) {
    gint stored = self->stored_axes[self->places.of[i]];
    whole->axes[i].size = stored < 0 ? 1 : variable->sizes[stored];
  }
  return TRUE;
}

static void
start_walk (const Stream *self, gsize steps, GstImgWalk *walk)
{
  GstImgInfo range = *self->whole;

  if (self->time >= 0)
    range.axes[self->time].size = steps;
  gst_img_walk_init (walk, &range, &self->places, self->time);
}

/* -1 if the whole variable is one step. */
static gint
stored_time (const Stream *self)
{
  return self->time < 0 ? -1 : self->stored_axes[self->places.of[self->time]];
}

static gboolean
read_steps (GstImgReader *reader, guint64 first, gsize count, gpointer data, GError **error)
{
  Stream *self = (Stream *) reader;
  GstImgVariable *variable = self->variable;
  gint axis = stored_time (self);
  GstImgWalk walk;

  if (!variable->read (variable, (guint) MAX (axis, 0), first,
          axis < 0 ? variable->sizes[0] : count, self->stored ? self->stored : data, error))
    return FALSE;
  if (self->stored) {
    const GstImgInfo *step = reader->info;
    start_walk (self, count, &walk);
    gst_img_walk_scatter_all (
        &walk, data, self->stored, count * gst_img_info_count (step, 0, step->rank));
  }
  return TRUE;
}

/* A damaged chunk must not cost the sound steps of its block, so those are then read singly. */
static gboolean
read_step (GstImgReader *reader, guint64 step, gpointer data, GError **error)
{
  Stream *self = (Stream *) reader;

  if (self->parent.block && self->variable->chunk[0] > 0) {
    if (gst_img_block_read (reader, step, data, NULL))
      return TRUE;
    g_clear_pointer (&self->parent.block, free);
  }
  return gst_img_block_read (reader, step, data, error);
}

static gboolean
read_remainders (GstImgReader *reader, guint64 step, gpointer data, GError **error)
{
  GstImgVariable *variable = ((Stream *) reader)->variable;

  variable->as_remainder = TRUE;
  const gboolean done = read_steps (reader, step, 1, data, error);
  variable->as_remainder = FALSE;
  return done;
}

static void
close_stream (GstImgReader *reader)
{
  Stream *self = (Stream *) reader;

  gst_img_variable_free (self->variable);
  g_clear_pointer (&self->whole, gst_img_info_free);
  free (self->stored);
  free (self->parent.block);
}

/* Steps are read together if they are compressed together, or interleaved in the file. */
static gsize
steps_worth_reading (const Stream *self)
{
  gint axis = stored_time (self);
  if (axis < 0)
    return 1;
  if (self->variable->chunk[axis] > 0)
    return self->variable->chunk[axis];

  guint place = self->places.of[self->time];
  gsize outer = gst_img_places_count (&self->places, self->whole, place + 1, GST_IMG_MAX_RANK);
  return outer > 1 ? G_MAXSIZE : 1;
}

static gboolean
prepare_stream (Stream *self, GError **error)
{
  GstImgReader *reader = &self->parent.reader;
  GstImgWalk walk;

  self->time = gst_img_info_find (self->whole, "time");
  if (!gst_img_dense_describe_steps (reader, self->whole, self->variable->label, error))
    return FALSE;
  if (gst_img_info_is_variable (reader->info))
    return TRUE;

  gsize bytes = gst_img_info_bytes (reader->info);
  gsize wanted = MIN (steps_worth_reading (self), reader->steps);
  gsize most = self->variable->chunk[0] > 0 ? GST_IMG_H5_MOST_BLOCK_BYTES : BLOCK_BYTES;
  self->parent.capacity = CLAMP (most / bytes, 1, wanted);
  start_walk (self, self->parent.capacity, &walk);
  if ((self->parent.capacity > 1 &&
          !(self->parent.block = gst_img_host_alloc (self->parent.capacity * bytes))) ||
      (!gst_img_walk_is_straight (&walk) &&
          !(self->stored = gst_img_host_alloc (self->parent.capacity * bytes))))
    return gst_img_fail_memory (error, "%s has steps of %zu bytes, and there is no room for one",
        self->variable->label, bytes);
  return TRUE;
}

static Stream *
new_stream (GstImgVariable *variable)
{
  Stream *self = g_new0 (Stream, 1);

  self->variable = variable;
  self->parent.read_steps = read_steps;
  self->parent.reader.read = read_step;
  self->parent.reader.read_remainders = variable->is_wide ? read_remainders : NULL;
  self->parent.reader.close = close_stream;
  return self;
}

GstImgReader *
gst_img_variable_stream (GstImgVariable *variable, const gchar *axes, GError **error)
{
  Stream *self = new_stream (variable);
  g_autoptr (GstImgReader) reader = &self->parent.reader;

  return name_axes (self, axes, error) && prepare_stream (self, error) ? g_steal_pointer (&reader)
                                                                       : NULL;
}

GstImgReader *
gst_img_variable_stream_file (
    GstImgVariable *variable, const gchar *path, const GstImgReadOptions *options, GError **error)
{
  if (options->variable && !g_str_equal (options->variable, GST_IMG_SAVED_VARIABLE))
    return gst_img_variable_stream (variable, options->axes, error);

  Stream *self = new_stream (variable);
  g_autoptr (GstImgReader) reader = &self->parent.reader;
  g_autoptr (GstImgSidecar) sidecar = gst_img_sidecar_read (path, error);
  if (!sidecar || !name_axes (self, sidecar->axes ? sidecar->axes : options->axes, error) ||
      !gst_img_dense_name_axes (self->whole, options->axes, "The axes property", path, error) ||
      !gst_img_sidecar_apply (sidecar, self->whole, path, error) || !prepare_stream (self, error))
    return NULL;
  return g_steal_pointer (&reader);
}

GstImgCatalogue *
gst_img_catalogue_new (void)
{
  GstImgCatalogue *catalogue = g_new0 (GstImgCatalogue, 1);

  catalogue->names = g_ptr_array_new_with_free_func (g_free);
  catalogue->entries = g_ptr_array_new_with_free_func (g_free);
  return catalogue;
}

void
gst_img_catalogue_free (GstImgCatalogue *catalogue)
{
  g_ptr_array_unref (catalogue->names);
  g_ptr_array_unref (catalogue->entries);
  g_free (catalogue);
}

static void
add_entry (GstImgCatalogue *catalogue, const gchar *name, const gchar *remark, gboolean leads)
{
  const guint position = leads ? catalogue->leading++ : catalogue->count;

  catalogue->count++;
  if (position >= OFFERED_ENTRIES)
    return;
  g_ptr_array_insert (catalogue->names, (gint) position, g_strdup (name));
  g_ptr_array_insert (
      catalogue->entries, (gint) position, g_strdup_printf ("%s (%s)", name, remark));
}

void
gst_img_catalogue_add (
    GstImgCatalogue *catalogue, const gchar *name, const gsize *sizes, guint rank)
{
  g_autofree gchar *text = gst_img_sizes_text (sizes, rank);
  gdouble count = 1;

  for (guint i = 0; i < rank; i++)
    count *= (gdouble) sizes[i];
  add_entry (catalogue, name, text, count > 1);
}

void
gst_img_catalogue_add_unreadable (GstImgCatalogue *catalogue, const gchar *name, const gchar *fault)
{
  add_entry (catalogue, name, fault, TRUE);
}

const gchar *
gst_img_catalogue_choose (const GstImgCatalogue *catalogue, const gchar *path, const gchar *missing,
    const gchar *layouts, GError **error)
{
  guint count = catalogue->count;
  if (!missing && (catalogue->leading == 1 || count == 1))
    return catalogue->names->pdata[0];

  g_autoptr (GString) list = g_string_new (count ? NULL : "no variables that are numeric arrays");
  for (guint i = 0; i < MIN (count, SHOWN_ENTRIES); i++)
    g_string_append_printf (list, "%s%s", i ? ", " : "", (gchar *) catalogue->entries->pdata[i]);
  if (count > SHOWN_ENTRIES)
    g_string_append_printf (list, " and %u more", count - SHOWN_ENTRIES);

  if (missing)
    gst_img_fail_settings (error, "variable=%s names no numeric array in %s, which holds %s",
        missing, path, list->str);
  else
    gst_img_fail_format (error, "%s holds %s; expected %s%sone array%s", path, list->str,
        layouts ? layouts : "", layouts ? ", or " : "",
        count ? ": set the variable property to choose it" : "");
  if (count > 0)
    gst_img_error_ask_for_variable (error, catalogue->names);
  return NULL;
}
