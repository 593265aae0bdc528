/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The viewer's command line. */

#include "config.h"

#include <gst/gst.h>
#include <gtk/gtk.h>

int
main (int argc, char **argv)
{
  gst_init (&argc, &argv);
  gtk_init (&argc, &argv);

  GtkWidget *window = gtk_window_new (GTK_WINDOW_TOPLEVEL);
  gtk_window_set_title (GTK_WINDOW (window), PACKAGE);
  g_signal_connect (window, "destroy", gtk_main_quit, NULL);
  gtk_widget_show (window);
  gtk_main ();
  return 0;
}
