/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* File dialogs, and the threads that save. */

#include "files.h"

static gchar *
run_dialog (GtkWindow *parent, const gchar *title, const gchar *name)
{
  static gchar *folder; /* where the last dialog ended */
  g_autoptr (GtkFileChooserNative) dialog = gtk_file_chooser_native_new (title, parent,
      name ? GTK_FILE_CHOOSER_ACTION_SAVE : GTK_FILE_CHOOSER_ACTION_OPEN, NULL, NULL);
  GtkFileChooser *chooser = GTK_FILE_CHOOSER (dialog);

  folder = folder ? folder : g_get_current_dir ();
  gtk_file_chooser_set_current_folder (chooser, folder);
  gtk_file_chooser_set_do_overwrite_confirmation (chooser, TRUE);
  if (name)
    gtk_file_chooser_set_current_name (chooser, name);
  if (gtk_native_dialog_run (GTK_NATIVE_DIALOG (dialog)) != GTK_RESPONSE_ACCEPT)
    return NULL;

  gchar *path = gtk_file_chooser_get_filename (chooser);
  if (path) {
    g_free (folder);
    folder = g_path_get_dirname (path);
  }
  return path;
}

gchar *
files_choose_to_open (GtkWindow *parent, const gchar *title)
{
  return run_dialog (parent, title, NULL);
}

gchar *
files_choose_to_save (GtkWindow *parent, const gchar *title, const gchar *name)
{
  return run_dialog (parent, title, name);
}

typedef struct {
  gchar *path;
  GdkPixbuf *picture;
  Line *line;
} Job;

static void
free_job (gpointer data)
{
  Job *job = data;

  g_free (job->path);
  g_clear_object (&job->picture);
  g_clear_pointer (&job->line, g_ptr_array_unref);
  g_free (job);
}

static void
record (const Line *line, GError **error)
{
  g_autoptr (GstElement) pipeline = line_to_pipeline (line, error);

  if (!pipeline)
    return;
  const gboolean has_started =
      gst_element_set_state (pipeline, GST_STATE_PLAYING) != GST_STATE_CHANGE_FAILURE;
  g_autoptr (GstMessage) end = gst_bus_timed_pop_filtered (GST_ELEMENT_BUS (pipeline),
      has_started ? GST_CLOCK_TIME_NONE : 0, GST_MESSAGE_EOS | GST_MESSAGE_ERROR);
  if (!end)
    g_set_error (error, GST_CORE_ERROR, GST_CORE_ERROR_STATE_CHANGE, "Saving did not start");
  else if (GST_MESSAGE_TYPE (end) == GST_MESSAGE_ERROR)
    gst_message_parse_error (end, error, NULL);
  gst_element_set_state (pipeline, GST_STATE_NULL);
}

static void
save (GTask *task, gpointer object, gpointer data, GCancellable *cancellable)
{
  const Job *job = data;
  GError *error = NULL;

  if (job->line)
    record (job->line, &error);
  else if (g_regex_match_simple ("\\.png$", job->path, G_REGEX_CASELESS | G_REGEX_RAW, 0))
    gdk_pixbuf_save (job->picture, job->path, "png", &error, NULL);
  else
    g_set_error (&error, G_IO_ERROR, G_IO_ERROR_INVALID_FILENAME,
        "Cannot write %s: expected a name that ends in .png", job->path);
  if (error)
    g_task_return_error (task, error);
  else
    g_task_return_pointer (task, g_strdup (job->path), g_free);
}

static void
start (Job job, GAsyncReadyCallback done, gpointer data)
{
  GApplication *application = g_application_get_default ();
  g_autoptr (GTask) task = g_task_new (NULL, NULL, done, data);

  g_application_hold (application);
  g_signal_connect_swapped (
      task, "notify::completed", G_CALLBACK (g_application_release), application);
  g_task_set_task_data (task, g_memdup2 (&job, sizeof job), free_job);
  g_task_run_in_thread (task, save);
}

void
files_save_picture (
    cairo_surface_t *picture, const gchar *path, GAsyncReadyCallback done, gpointer data)
{
  GdkPixbuf *copy = gdk_pixbuf_get_from_surface (picture, 0, 0,
      cairo_image_surface_get_width (picture), cairo_image_surface_get_height (picture));

  start ((Job){ g_strdup (path), .picture = copy }, done, data);
}

void
files_save_arrays (Line *line, const gchar *path, GAsyncReadyCallback done, gpointer data)
{
  start ((Job){ g_strdup (path), .line = g_ptr_array_ref (line) }, done, data);
}
