/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* An application that pushes arrays of its own through a pipeline and reads the results: plane
 * waves go in, and each spectrum must peak at its wave's frequency.
 *
 *   cc embed.c -o embed -lm $(pkg-config --cflags --libs gstcudaimaging-1.0)
 *
 * With -DWITH_CUDA and the CUDA runtime's flags, the arrays are lent and viewed on the GPU, if
 * there is one. The two cudaMemcpyAsync() calls stand for kernels of your own. */

#include "common/gstcudaimaging.h"

#include <gst/app/app.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef WITH_CUDA
#include <cuda_runtime_api.h>
#endif

#define HEIGHT 48
#define WIDTH 64
#define FRAMES 5

typedef struct {
  ImgComplex at[HEIGHT][WIDTH];
} Image;

typedef struct {
  GstElement *pipeline, *source, *sink;
  GstImgGpu *gpu; /* NULL while the arrays are on the host */
  gpointer stream;
} App;

static void
require (gboolean holds, const GError *error)
{
  if (holds)
    return;
  g_printerr ("embed: %s\n", error ? error->message : "a call failed");
  exit (EXIT_FAILURE);
}

#ifdef WITH_CUDA

static void
open_gpu (App *app)
{
  app->gpu = gst_img_gpu_new (0, NULL, NULL);
  if (!app->gpu)
    return;
  gst_img_gpu_share (app->gpu, app->pipeline);
  require (
      cudaStreamCreateWithFlags ((cudaStream_t *) &app->stream, cudaStreamNonBlocking) == 0, NULL);
}

static void
close_gpu (App *app)
{
  gst_img_await_releases ();
  cudaStreamDestroy (app->stream);
  gst_img_gpu_free (app->gpu);
}

/* An application in earnest would put the memory back in a ring, as cudaFree() waits. */
static void
take_back (gpointer data)
{
  cudaFree (data);
}

static GstBuffer *
lend_on_device (const App *app, const Image *image)
{
  g_autoptr (GError) error = NULL;
  gpointer data = NULL;

  require (cudaMalloc (&data, sizeof *image) == 0 &&
          cudaMemcpyAsync (data, image, sizeof *image, cudaMemcpyHostToDevice, app->stream) == 0,
      NULL);
  GstBuffer *buffer =
      gst_img_gpu_wrap (app->gpu, data, sizeof *image, app->stream, take_back, data, &error);
  require (buffer != NULL, error);
  return buffer;
}

static void
read_on_device (const App *app, GstSample *sample, Image *image)
{
  g_autoptr (GError) error = NULL;
  GstImgView *view = gst_img_view_on_device (sample, app->stream, &error);

  require (view != NULL, error);
  cudaMemcpyAsync (image, view->data, sizeof *image, cudaMemcpyDeviceToHost, app->stream);
  gst_img_view_release (view, app->stream);
  require (cudaStreamSynchronize (app->stream) == 0, NULL);
}

#endif

static void
push (const App *app, const Image *image)
{
  GstBuffer *buffer = NULL;

#ifdef WITH_CUDA
  if (app->gpu)
    buffer = lend_on_device (app, image);
#endif
  if (!buffer)
    buffer = gst_buffer_new_memdup (image, sizeof *image);
  gst_app_src_push_buffer (GST_APP_SRC (app->source), buffer);
}

/* A pipeline that fails says why on its bus. */
static void
require_of_pipeline (const App *app, gboolean holds)
{
  g_autoptr (GstBus) bus = gst_element_get_bus (app->pipeline);
  g_autoptr (GstMessage) failure = gst_bus_pop_filtered (bus, GST_MESSAGE_ERROR);
  g_autoptr (GError) error = NULL;

  if (failure)
    gst_message_parse_error (failure, &error, NULL);
  require (holds && !failure, error);
}

/* Returns where the result was viewed. */
static const gchar *
pull (const App *app, Image *image)
{
  g_autoptr (GstSample) sample = gst_app_sink_pull_sample (GST_APP_SINK (app->sink));
  g_autoptr (GError) error = NULL;

  require_of_pipeline (app, sample != NULL);
#ifdef WITH_CUDA
  if (app->gpu && gst_img_sample_get_device (sample) >= 0) {
    read_on_device (app, sample, image);
    return "GPU";
  }
#endif
  GstImgView *view = gst_img_view_on_host (sample, &error);
  require (view != NULL, error);
  memcpy (image, view->data, view->shape[0] * view->strides[0]);
  gst_img_view_release (view, NULL);
  return "host";
}

static void
start (App *app)
{
  g_autoptr (GError) error = NULL;

  app->pipeline = gst_parse_launch_full (
      "appsrc name=source format=time ! cudafft ! appsink name=sink sync=false max-buffers=2", NULL,
      GST_PARSE_FLAG_FATAL_ERRORS, &error);
  require (app->pipeline != NULL, error);
  app->source = gst_bin_get_by_name (GST_BIN (app->pipeline), "source");
  app->sink = gst_bin_get_by_name (GST_BIN (app->pipeline), "sink");

  g_autoptr (GstCaps) given =
      gst_img_caps_new (GST_IMG_TYPE_COMPLEX64, "y:x", (gsize[]){ HEIGHT, WIDTH }, FALSE, &error);
  g_autoptr (GstCaps) taken = gst_caps_from_string (GST_IMG_VIEW_CAPS);
  require (given != NULL, error);
  g_object_set (app->source, "caps", given, NULL);
  g_object_set (app->sink, "caps", taken, NULL);
#ifdef WITH_CUDA
  open_gpu (app);
#endif
  require_of_pipeline (
      app, gst_element_set_state (app->pipeline, GST_STATE_PLAYING) != GST_STATE_CHANGE_FAILURE);
}

static void
stop (App *app)
{
  gst_element_set_state (app->pipeline, GST_STATE_NULL);
  gst_object_unref (app->source);
  gst_object_unref (app->sink);
  gst_object_unref (app->pipeline);
#ifdef WITH_CUDA
  if (app->gpu)
    close_gpu (app);
#endif
}

static void
draw_wave (Image *image, int cycles)
{
  for (int y = 0; y < HEIGHT; y++) {
    for (int x = 0; x < WIDTH; x++) {
      const double phase = 2 * G_PI * cycles * x / WIDTH;
      image->at[y][x] = (ImgComplex){ (float) cos (phase), (float) sin (phase) };
    }
  }
}

/* In cycles across the image. The spectrum is centred. */
static int
find_peak (const Image *spectrum)
{
  const ImgComplex *row = spectrum->at[HEIGHT / 2];
  int peak = 0;

  for (int x = 1; x < WIDTH; x++)
    if (hypotf (row[x].re, row[x].im) > hypotf (row[peak].re, row[peak].im))
      peak = x;
  return peak - WIDTH / 2;
}

int
main (int argc, char **argv)
{
  App app = { 0 };
  Image wave, spectrum;
  gboolean right = TRUE;

  gst_init (&argc, &argv);
  start (&app);
  for (int cycles = 1; cycles <= FRAMES; cycles++) {
    draw_wave (&wave, cycles);
    push (&app, &wave);
    const gchar *place = pull (&app, &spectrum);
    const int peak = find_peak (&spectrum);
    printf ("a wave of %d cycles peaks at %d, viewed on the %s\n", cycles, peak, place);
    right &= peak == cycles;
  }
  stop (&app);
  return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
