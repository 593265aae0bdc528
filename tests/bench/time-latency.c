/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Times single buffers through a launch line on the GPU, with nothing else in flight.
 *
 *   time-latency LINE   LINE is endless, starts at a source of device memory, and lacks its sink
 *
 * A buffer's latency runs from when it leaves the source until an application's stream, which views
 * the result, has run dry. Its host time ends when the appsink has it. Both are medians. The time
 * in which kernels run is a mean, by CUPTI, over further buffers, as tracing slows the launches. */

#include "common/gstcudaimaging.h"

#include <cuda_runtime_api.h>
#include <cupti.h>
#include <gst/app/app.h>
#include <stdio.h>
#include <stdlib.h>

#define WARM_UP 200
#define TIMED 1000
#define TRACED 100
#define TRACE_BYTES (4 << 20)

typedef struct {
  cudaStream_t stream;
  guint count;
  GstClockTime start, hosts[TIMED], latencies[TIMED];
} Timer;

typedef struct {
  GstClockTime start, end;
} Span;

/* CUPTI's callbacks take no user data. */
static GArray *kernels;

static void CUPTIAPI
lend_trace (uint8_t **trace, size_t *size, size_t *most_records)
{
  *trace = g_malloc (TRACE_BYTES);
  *size = TRACE_BYTES;
  *most_records = 0;
}

static void CUPTIAPI
read_trace (CUcontext context, uint32_t stream, uint8_t *trace, size_t size, size_t filled)
{
  CUpti_Activity *record = NULL;

  while (cuptiActivityGetNextRecord (trace, filled, &record) == CUPTI_SUCCESS) {
    const CUpti_ActivityKernel9 *kernel = (const CUpti_ActivityKernel9 *) record;

    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
      g_array_append_vals (kernels, &(Span){ kernel->start, kernel->end }, 1);
  }
  g_free (trace);
}

/* Orders spans too, by their starts. */
static int
compare_times (const void *a, const void *b)
{
  const GstClockTime first = *(const GstClockTime *) a, second = *(const GstClockTime *) b;

  return (first > second) - (first < second);
}

static gdouble
median_seconds (GstClockTime *times)
{
  qsort (times, TIMED, sizeof *times, compare_times);
  const GstClockTime median = times[TIMED / 2];
  return (gdouble) median / GST_SECOND;
}

/* Where kernels overlap, the time counts once. */
static gdouble
kernel_seconds (void)
{
  GstClockTime busy = 0, reached = 0;

  g_array_sort (kernels, compare_times);
  for (guint i = 0; i < kernels->len; i++) {
    const Span *span = &g_array_index (kernels, Span, i);

    busy += MAX (span->end, reached) - MAX (span->start, reached);
    reached = MAX (span->end, reached);
  }
  return (gdouble) busy / GST_SECOND / TRACED;
}

static GstPadProbeReturn
on_departure (GstPad *pad, GstPadProbeInfo *info, gpointer timer)
{
  ((Timer *) timer)->start = gst_util_get_timestamp ();
  return GST_PAD_PROBE_OK;
}

static GstFlowReturn
on_arrival (GstAppSink *sink, gpointer data)
{
  Timer *timer = data;
  const GstClockTime queued = gst_util_get_timestamp ();
  g_autoptr (GstSample) sample = gst_app_sink_pull_sample (sink);
  GstImgView *view = gst_img_view_on_device (sample, timer->stream, NULL);

  if (!view || cudaStreamSynchronize (timer->stream) != cudaSuccess)
    return GST_FLOW_ERROR;
  const GstClockTime done = gst_util_get_timestamp ();
  gst_img_view_release (view, timer->stream);

  if (timer->count >= WARM_UP && timer->count < WARM_UP + TIMED) {
    timer->hosts[timer->count - WARM_UP] = queued - timer->start;
    timer->latencies[timer->count - WARM_UP] = done - timer->start;
  }
  if (++timer->count == WARM_UP + TIMED &&
      (cuptiActivityRegisterCallbacks (lend_trace, read_trace) != CUPTI_SUCCESS ||
          cuptiActivityEnable (CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) != CUPTI_SUCCESS))
    g_error ("CUPTI cannot trace kernels");
  return timer->count < WARM_UP + TIMED + TRACED ? GST_FLOW_OK : GST_FLOW_EOS;
}

static gboolean
run (GstElement *pipeline, Timer *timer, GError **error)
{
  g_autoptr (GstElement) sink = gst_bin_get_by_name (GST_BIN (pipeline), "timer");
  g_autoptr (GstIterator) sources = gst_bin_iterate_sources (GST_BIN (pipeline));
  g_auto (GValue) source = G_VALUE_INIT;

  gst_iterator_next (sources, &source);
  gst_pad_add_probe (GST_ELEMENT (g_value_get_object (&source))->srcpads->data,
      GST_PAD_PROBE_TYPE_BUFFER, on_departure, timer, NULL);
  gst_app_sink_set_callbacks (
      GST_APP_SINK (sink), &(GstAppSinkCallbacks){ .new_sample = on_arrival }, timer, NULL);
  gst_element_set_state (pipeline, GST_STATE_PLAYING);
  g_autoptr (GstMessage) message = gst_bus_timed_pop_filtered (
      GST_ELEMENT_BUS (pipeline), GST_CLOCK_TIME_NONE, GST_MESSAGE_ERROR | GST_MESSAGE_EOS);
  if (GST_MESSAGE_TYPE (message) == GST_MESSAGE_ERROR)
    gst_message_parse_error (message, error, NULL);
  gst_element_set_state (pipeline, GST_STATE_NULL);
  return timer->count == WARM_UP + TIMED + TRACED;
}

int
main (int argc, char **argv)
{
  static Timer timer;
  g_autoptr (GError) error = NULL;

  gst_init (NULL, NULL);
  if (argc != 2 || cudaStreamCreateWithFlags (&timer.stream, cudaStreamNonBlocking) != 0) {
    g_printerr ("usage, on a machine with a GPU: time-latency LINE\n");
    return EXIT_FAILURE;
  }
  kernels = g_array_new (FALSE, FALSE, sizeof (Span));
  g_autofree gchar *line = g_strconcat (
      argv[1], " ! appsink name=timer sync=false caps=\"" GST_IMG_VIEW_CAPS "\"", NULL);
  g_autoptr (GstElement) pipeline =
      gst_parse_launch_full (line, NULL, GST_PARSE_FLAG_FATAL_ERRORS, &error);
  if (!pipeline || !run (pipeline, &timer, &error)) {
    g_printerr ("%s\n", error ? error->message : "The stream ended too soon");
    return EXIT_FAILURE;
  }
  cuptiActivityFlushAll (CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  printf ("{\"latency\": %g, \"host\": %g, \"kernels\": %g, \"launches\": %g}\n",
      median_seconds (timer.latencies), median_seconds (timer.hosts), kernel_seconds (),
      (gdouble) kernels->len / TRACED);
  return EXIT_SUCCESS;
}
