/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Plays the part of a scanner: sends a file of raw frames to tcpserversrc on this machine.
 *
 *   send-frames FILE FRAME_BYTES FRAMES_A_SECOND PORT
 *
 * Acquisition code needs only connect_to() and the fwrite(): there is no header and no reply. */

#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Keeps trying for half a minute, as the pipeline may still be starting. */
static FILE *
connect_to (unsigned port)
{
  const struct sockaddr_in address = { AF_INET, htons (port), { htonl (INADDR_LOOPBACK) } };

  for (int attempt = 0; attempt < 300; attempt++) {
    const int link = socket (AF_INET, SOCK_STREAM, 0);
    if (connect (link, (const struct sockaddr *) &address, sizeof address) == 0)
      return fdopen (link, "w");
    close (link);
    usleep (100000);
  }
  return NULL;
}

static void
require (int condition, const char *what)
{
  if (!condition) {
    perror (what);
    exit (EXIT_FAILURE);
  }
}

int
main (int argc, char **argv)
{
  const size_t frame_bytes = argc == 5 ? strtoull (argv[2], NULL, 10) : 0;
  const double rate = argc == 5 ? strtod (argv[3], NULL) : 0;

  if (frame_bytes == 0 || !(rate > 0)) {
    fprintf (stderr, "usage: send-frames FILE FRAME_BYTES FRAMES_A_SECOND PORT\n");
    return EXIT_FAILURE;
  }
  FILE *file = fopen (argv[1], "rb");
  require (file != NULL, argv[1]);
  FILE *link = connect_to (strtoul (argv[4], NULL, 10));
  require (link != NULL, "connecting");
  void *frame = malloc (frame_bytes);
  require (frame != NULL, "allocating a frame");

  for (size_t size; (size = fread (frame, 1, frame_bytes, file)) > 0;) {
    require (fwrite (frame, 1, size, link) == size && fflush (link) == 0, "sending");
    usleep ((useconds_t) (1e6 / rate));
  }
  free (frame);
  fclose (file);
  return fclose (link) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
