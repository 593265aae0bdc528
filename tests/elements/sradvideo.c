/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* cudasrad as a video filter. GStreamer's own unpacking reads every format, and the truth is the
 * array path's result for exp (brightness / white), which cudasrad.c holds to float64. */

#include "tests/support/imgtest.h"

#include <gst/controller/controller.h>
#include <math.h>

#define FIXED "cudasrad q0-mode=fixed q0=0.2 iterations=6"

static const gchar *const formats[] = { "GRAY8", "I420", "YV12", "NV12", "NV21", "Y42B", "NV16",
  "NV61", "Y444", "NV24", "Y41B", "YUV9", "YVU9", "A420", "YUY2", "UYVY", "YVYU", "VYUY", "AYUV",
  "VUYA", "v308", "IYU2", "RGBA", "BGRA", "ARGB", "ABGR", "RGBx", "BGRx", "xRGB", "xBGR", "RGB",
  "BGR", "RGBP", "BGRP", "GBR", "GBRA", "GRAY16_LE", "GRAY16_BE", "P010_10LE", "P012_LE", "P016_LE",
  "I420_10LE", "I420_12LE", "I422_10LE", "I422_12LE", "Y444_10LE", "Y444_12LE", "Y444_16LE",
  "AYUV64", "GBR_10LE", "GBR_12LE", "ARGB64", "RGBA64_LE", "RGBA64_BE", "BGRA64_LE" };

/* Alpha, and then red, green and blue or Y, U and V, at the format's depth. */
typedef struct {
  gint at[4];
} Pixel;

static GstImgArray *
noise (const gchar *format, gint width, gint height)
{
  g_autofree gchar *caps =
      g_strdup_printf ("video/x-raw,format=%s,width=%d,height=%d", format, width, height);
  return img_test_noise (caps, 3);
}

static gint
count_pixels (const GstImgArray *frame)
{
  return frame->info->video.width * frame->info->video.height;
}

static guint8 *
row_of (const GstImgArray *frame, guint plane, gint y)
{
  const GstVideoInfo *video = &frame->info->video;

  return (guint8 *) frame->data + video->offset[plane] + (gsize) y * video->stride[plane];
}

static Pixel *
unpack (const GstImgArray *frame)
{
  const GstVideoInfo *video = &frame->info->video;
  const guint depth = video->finfo->depth[0];
  g_autofree guint16 *line = g_new0 (guint16, 4 * ((gsize) video->width + 4));
  Pixel *pixels = g_new0 (Pixel, count_pixels (frame)), *pixel = pixels;
  gpointer planes[GST_VIDEO_MAX_PLANES];

  for (guint i = 0; i < GST_VIDEO_MAX_PLANES; i++)
    planes[i] = row_of (frame, i, 0);
  for (gint y = 0; y < video->height; y++) {
    video->finfo->unpack_func (video->finfo, GST_VIDEO_PACK_FLAG_TRUNCATE_RANGE, line, planes,
        video->stride, 0, y, video->width);
    for (gint x = 0; x < video->width; x++, pixel++)
      for (gint c = 0; c < 4; c++)
        pixel->at[c] = depth > 8 ? line[4 * x + c] >> (16 - depth) : ((guint8 *) line)[4 * x + c];
  }
  return pixels;
}

static void
assert_same (const GstImgArray *a, const GstImgArray *b)
{
  g_autofree Pixel *these = unpack (a), *those = unpack (b);

  fail_unless_equals_int (count_pixels (a), count_pixels (b));
  fail_unless (memcmp (these, those, count_pixels (a) * sizeof (Pixel)) == 0, "%s differs",
      a->info->video.finfo->name);
}

static gdouble
brightness (const GstImgArray *frame, Pixel pixel)
{
  return GST_VIDEO_INFO_IS_RGB (&frame->info->video)
      ? 0.299 * pixel.at[1] + 0.587 * pixel.at[2] + 0.114 * pixel.at[3]
      : pixel.at[1];
}

/* Brightness must be that of the truth, or as near as the gamut allows, and all else unchanged. */
static void
check_frame (const GstImgArray *in, gint white, const gchar *video_line, const gchar *array_line)
{
  const GstVideoInfo *video = &in->info->video;
  g_autofree gchar *caps = g_strdup_printf (
      "application/x-ndarray,type=float32,axes=y:x,y=%d,x=%d", video->height, video->width);
  g_autoptr (GstImgArray) linear = img_test_zeros (caps);
  g_autoptr (GstImgArray) out = img_test_apply (in, "%s", video_line);
  g_autofree Pixel *before = unpack (in), *after = unpack (out);

  for (gint i = 0; i < count_pixels (in); i++)
    ((gfloat *) linear->data)[i] = (gfloat) exp (brightness (in, before[i]) / white);
  g_autoptr (GstImgArray) truth = img_test_apply (linear, "%s", array_line);

  for (gint i = 0; i < count_pixels (in); i++) {
    const gint change = after[i].at[1] - before[i].at[1];
    gdouble wanted =
        white * log ((gdouble) ((gfloat *) truth->data)[i]) - brightness (in, before[i]);
    gboolean kept = after[i].at[0] == before[i].at[0];

    for (gint c = 1; c < 4; c++) {
      const gboolean moves = c == 1 || GST_VIDEO_INFO_IS_RGB (video);

      kept &= after[i].at[c] == before[i].at[c] + (moves ? change : 0);
      if (moves)
        wanted = CLAMP (wanted, -before[i].at[c], white - before[i].at[c]);
    }
    if (!kept || !(fabs (change - wanted) < 0.51 + 5e-6 * white))
      ck_abort_msg ("%s %d x %d: pixel %d moved by %d for %g, %s its colour", video->finfo->name,
          video->width, video->height, i, change, wanted, kept ? "with" : "without");
  }
}

static gint
white_of (const GstImgArray *frame)
{
  return (1 << frame->info->video.finfo->depth[0]) - 1;
}

GST_START_TEST (test_brightness_is_filtered_and_colour_kept)
{
  /* Aligned rows, ragged ones that span several of the GPU's tiles, and the least. */
  const gint sizes[][2] = { { 32, 7 }, { 241 + __i__ % 8, 11 },
    { 1 + __i__ % 3, 1 + __i__ % 2 * 8 } };

  for (guint i = 0; i < G_N_ELEMENTS (sizes); i++) {
    g_autoptr (GstImgArray) in = noise (formats[__i__], sizes[i][0], sizes[i][1]);
    check_frame (in, white_of (in), FIXED, FIXED);
  }
}
GST_END_TEST

GST_START_TEST (test_every_format_on_offer_is_listed_here)
{
  g_autoptr (GstElement) srad = gst_element_factory_make ("cudasrad", NULL);
  g_autoptr (GstCaps) template = gst_pad_get_pad_template_caps (srad->sinkpads->data);
  g_autoptr (GstCaps) video = gst_caps_new_empty_simple ("video/x-raw");
  g_autoptr (GstCaps) offered = gst_caps_intersect (template, video);
  const GValue *list = gst_structure_get_value (gst_caps_get_structure (offered, 0), "format");

  fail_unless_equals_int (gst_value_list_get_size (list), G_N_ELEMENTS (formats));
}
GST_END_TEST

GST_START_TEST (test_no_iterations_change_nothing)
{
  g_autoptr (GstImgArray) in = noise (formats[__i__], 64, 32);
  g_autoptr (GstImgArray) out = img_test_apply (in, "cudasrad iterations=0");

  /* At this size there is no padding, so even the bits that mean nothing are compared. */
  fail_unless (memcmp (in->data, out->data, in->size) == 0, "%s differs", formats[__i__]);
}
GST_END_TEST

GST_START_TEST (test_every_level_of_16_bits_survives)
{
  g_autoptr (GstImgArray) in = noise ("GRAY16_LE", 256, 256);

  for (gint i = 0; i < count_pixels (in); i++)
    ((guint16 *) in->data)[i] = (guint16) i;
  g_autoptr (GstImgArray) out = img_test_apply (in, "cudasrad iterations=0");
  assert_same (in, out);
}
GST_END_TEST

/* Speckle faint enough to stay under the cap on the estimate, on steps of brightness. */
static GstImgArray *
grey_scene (gint width, gint height)
{
  GstImgArray *frame = noise ("GRAY8", width, height);

  for (gint y = 0; y < height; y++)
    for (gint x = 0; x < width; x++)
      row_of (frame, 0, y)[x] = (guint8) (row_of (frame, 0, y)[x] / 8 + x / 16 % 3 * 112);
  return frame;
}

/* `grey` in each component of another format, with `bits` of it in use. */
static GstImgArray *
widen (const GstImgArray *grey, const gchar *format, gint bits)
{
  GstImgArray *frame = noise (format, grey->info->video.width, grey->info->video.height);
  const GstVideoInfo *video = &frame->info->video;

  for (guint c = 0; c < (GST_VIDEO_INFO_IS_RGB (video) ? 3 : 1); c++)
    for (gint y = 0; y < video->height; y++)
      for (gint x = 0; x < video->width; x++) {
        guint8 *to = row_of (frame, video->finfo->plane[c], y) + video->finfo->poffset[c] +
            (gsize) x * video->finfo->pixel_stride[c];
        guint level = (row_of (grey, 0, y)[x] * ((1u << bits) - 1) + 127) / 255;

        if (video->finfo->depth[0] == 8)
          *to = (guint8) level;
        else if (GST_VIDEO_FORMAT_INFO_IS_LE (video->finfo))
          GST_WRITE_UINT16_LE (to, level << video->finfo->shift[c]);
        else
          GST_WRITE_UINT16_BE (to, level);
      }
  return frame;
}

/* With the automatic estimate: exactly at 8 bits, and else within the rounding of either. */
static void
check_against_grey8 (const gchar *format, gint bits)
{
  g_autoptr (GstImgArray) grey = grey_scene (131, 23);
  g_autoptr (GstImgArray) in = widen (grey, format, bits);
  g_autoptr (GstImgArray) grey_out = img_test_apply (grey, "cudasrad");
  g_autoptr (GstImgArray) out = img_test_apply (in, "cudasrad");
  g_autofree Pixel *expected = unpack (grey_out), *got = unpack (out);
  gdouble worst = 0;

  for (gint i = 0; i < count_pixels (in); i++)
    worst = fmax (worst, fabs (got[i].at[1] * 255.0 / ((1 << bits) - 1) - expected[i].at[1]));
  fail_unless (worst <= (bits > 8 ? 1 : 0), "%s at %d bits is %g levels off", format, bits, worst);
}

GST_START_TEST (test_grey_is_filtered_alike_in_every_format)
{
  const GstVideoFormat format = gst_video_format_from_string (formats[__i__]);

  check_against_grey8 (formats[__i__], (gint) gst_video_format_get_info (format)->depth[0]);
}
GST_END_TEST

/* Aligned 8-bit luma has a kernel of its own on the GPU. The frames span several of its tiles, and
 * the second has a black surround. */
GST_START_TEST (test_a_clip_of_luma_is_filtered_as_rgb_is)
{
  static const gchar *const lines[] = { "cudasrad", FIXED, "cudasrad no-data=none iterations=3",
    "cudasrad roi-x=243 roi-y=9 roi-width=14 roi-height=30" };
  const gint width = 500 + 4 * __i__, height = 45;
  GstHarness *harness = img_test_harness ("%s", lines[__i__]);

  for (gint frame = 0; frame < 3; frame++) {
    g_autoptr (GstImgArray) grey = grey_scene (width, height);

    for (gint y = 0; y < height; y++)
      for (gint x = 0; x < width; x++)
        row_of (grey, 0, y)[x] =
            frame == 1 && ABS (x - 250) > 10 * y ? 0 : 1 + row_of (grey, 0, y)[x] / (2 + frame);
    g_autoptr (GstImgArray) rgb = widen (grey, "BGRx", 8);
    g_autoptr (GstImgArray) rgb_out = img_test_apply (rgb, "%s", lines[__i__]);
    img_test_push (harness, grey);
    g_autoptr (GstImgArray) grey_out = img_test_pull (harness);
    g_autofree Pixel *expected = unpack (rgb_out), *got = unpack (grey_out);

    for (gint i = 0; i < width * height; i++)
      if (got[i].at[1] != expected[i].at[1])
        fail (
            "frame %d has %d at pixel %d; expected %d", frame, got[i].at[1], i, expected[i].at[1]);
  }
  gst_harness_teardown (harness);
}
GST_END_TEST

GST_START_TEST (test_16_bit_grey_that_uses_fewer_bits)
{
  for (gint bits = 8; bits < 16; bits += 2)
    check_against_grey8 (__i__ ? "GRAY16_BE" : "GRAY16_LE", bits);
}
GST_END_TEST

/* Every pixel of a checkerboard counts, so its estimate is twice that of its array. */
GST_START_TEST (test_the_estimate_comes_from_the_region)
{
  static const gchar *const regions[] = { "", "roi-x=119 roi-y=4 roi-width=3 roi-height=7",
    "roi-x=250 roi-y=26", "roi-width=1 roi-height=1" };
  g_autoptr (GstImgArray) in = noise ("NV12", 253, 29);
  g_autofree gchar *video_line = g_strconcat ("cudasrad ", regions[__i__], NULL);
  g_autofree gchar *array_line = g_strconcat (video_line, " q0-mode=once strength=2", NULL);

  for (gint y = 0; y < 29; y++)
    for (gint x = 0; x < 253; x++)
      row_of (in, 0, y)[x] = (guint8) (row_of (in, 0, y)[x] / 32 + (x + y) % 2 * (12 + x / 40));
  check_frame (in, 255, video_line, array_line);
}
GST_END_TEST

/* As a grabber gives it: each plane at an odd offset, with a stride of its own. */
static GstBuffer *
pad_frame (const GstImgArray *frame, gint padding)
{
  const GstVideoInfo *video = &frame->info->video;
  const guint planes = GST_VIDEO_INFO_N_PLANES (video);
  gsize offsets[GST_VIDEO_MAX_PLANES] = { 0 }, size = 0;
  gint strides[GST_VIDEO_MAX_PLANES] = { 0 };

  for (guint i = 0; i < planes; i++) {
    offsets[i] = size + padding;
    strides[i] = video->stride[i] + padding * (gint) (i + 1);
    size = offsets[i] + (gsize) strides[i] * video->height;
  }
  GstBuffer *buffer = gst_buffer_new_allocate (NULL, size, NULL);
  gst_buffer_memset (buffer, 0, 0xff, size);
  for (guint c = 0; c < GST_VIDEO_INFO_N_COMPONENTS (video); c++)
    for (gint y = 0, i = (gint) video->finfo->plane[c]; y < GST_VIDEO_INFO_COMP_HEIGHT (video, c);
         y++)
      gst_buffer_fill (
          buffer, offsets[i] + (gsize) y * strides[i], row_of (frame, i, y), video->stride[i]);
  gst_buffer_add_video_meta_full (buffer, GST_VIDEO_FRAME_FLAG_NONE, video->finfo->format,
      video->width, video->height, planes, offsets, strides);
  return buffer;
}

/* One element meets every format and size in turn, each dense and then padded. */
GST_START_TEST (test_renegotiation_and_strides)
{
  GstHarness *harness = img_test_harness ("cudasrad");

  for (gint i = 0; i < (gint) G_N_ELEMENTS (formats); i++) {
    g_autoptr (GstImgArray) in = noise (formats[i], 70 - i, 5 + i % 7);

    img_test_push (harness, in);
    g_autoptr (GstImgArray) dense = img_test_pull (harness);
    fail_unless_equals_string (dense->info->video.finfo->name, formats[i]);
    for (gint padding = 3; padding < 20; padding += 13) {
      fail_unless_equals_int (gst_harness_push (harness, pad_frame (in, padding)), GST_FLOW_OK);
      g_autoptr (GstImgArray) padded = img_test_pull (harness);
      assert_same (padded, dense);
    }
  }
  gst_harness_teardown (harness);
}
GST_END_TEST

GST_START_TEST (test_caps_flags_and_metas_pass)
{
  const GstBufferFlags flags =
      (GstBufferFlags) (GST_VIDEO_BUFFER_FLAG_INTERLACED | GST_VIDEO_BUFFER_FLAG_TFF);
  g_autoptr (GstCaps) caps = gst_caps_from_string (
      "video/x-raw,format=UYVY,width=32,height=16,framerate=25/1,interlace-mode=mixed,"
      "pixel-aspect-ratio=16/15,colorimetry=1:4:7:1,chroma-site=mpeg2");
  GstHarness *harness = img_test_harness ("cudasrad");
  GstBuffer *in = gst_buffer_new_allocate (NULL, 1024, NULL);

  gst_buffer_memset (in, 0, 90, 1024);
  GST_BUFFER_PTS (in) = GST_SECOND;
  GST_BUFFER_DURATION (in) = GST_SECOND / 25;
  GST_BUFFER_FLAG_SET (in, flags);
  gst_buffer_add_video_region_of_interest_meta (in, "valve", 1, 2, 3, 4);
  gst_buffer_add_video_time_code_meta_full (in, 25, 1, NULL, 0, 1, 2, 3, 4, 0);
  gst_harness_set_src_caps (harness, gst_caps_ref (caps));

  g_autoptr (GstBuffer) out = gst_harness_push_and_pull (harness, in);
  g_autoptr (GstCaps) out_caps = gst_pad_get_current_caps (harness->sinkpad);
  fail_unless (gst_structure_is_subset (
      gst_caps_get_structure (out_caps, 0), gst_caps_get_structure (caps, 0)));
  fail_unless_equals_uint64 (GST_BUFFER_PTS (out), GST_SECOND);
  fail_unless_equals_uint64 (GST_BUFFER_DURATION (out), GST_SECOND / 25);
  fail_unless_equals_int (GST_BUFFER_FLAGS (out) & flags, flags);
  fail_unless (gst_buffer_get_video_region_of_interest_meta (out));
  fail_unless (gst_buffer_get_video_time_code_meta (out));
  gst_harness_teardown (harness);
}
GST_END_TEST

static GstImgArray *
filter_with_regions (
    GstHarness *harness, const GstImgArray *in, const guint (*regions)[4], gint count)
{
  GstBuffer *buffer = gst_buffer_new_memdup (in->data, in->size);

  gst_buffer_add_video_region_of_interest_meta (buffer, "valve", 1, 2, 3, 4);
  for (gint i = 0; i < count; i++)
    gst_buffer_add_video_region_of_interest_meta (
        buffer, "ultrasound", regions[i][0], regions[i][1], regions[i][2], regions[i][3]);
  fail_unless_equals_int (img_test_push_buffer (harness, in->info, buffer), GST_FLOW_OK);
  return img_test_pull (harness);
}

/* Two views side by side, of which one reaches beyond the frame. */
GST_START_TEST (test_only_stated_image_regions_are_filtered)
{
  static const gchar *const lines[] = { "", "method=dpad", "method=nlm", "units=amplitude" };
  static const guint views[][4] = { { 10, 6, 40, 25 }, { 60, 6, G_MAXUINT, 25 } },
                     none[][4] = { { 0 } };
  g_autoptr (GstImgArray) in = grey_scene (90, 40);
  g_autoptr (GstImgArray) other = grey_scene (90, 40);
  GstHarness *harness = img_test_harness ("cudasrad %s", lines[__i__]);

  /* The estimate may see the pixels that border on a region, but no others. */
  for (gint y = 32; y < 40; y++)
    for (gint x = 0; x < 90; x++)
      row_of (other, 0, y)[x] = (guint8) (1 + x * y * 37 % 255);
  g_autoptr (GstImgArray) out = filter_with_regions (harness, in, views, 2);
  g_autoptr (GstImgArray) other_out = filter_with_regions (harness, other, views, 2);
  gint changed[2] = { 0 };
  for (gint y = 0; y < 40; y++)
    for (gint x = 0; x < 90; x++) {
      const gboolean inside = y >= 6 && y < 31 && ((x >= 10 && x < 50) || x >= 60);

      fail_unless_equals_int (row_of (out, 0, y)[x], row_of (inside ? other_out : in, 0, y)[x]);
      changed[x >= 60] += row_of (out, 0, y)[x] != row_of (in, 0, y)[x];
    }
  fail_unless (changed[0] > 500 && changed[1] > 375, "%d and %d changed", changed[0], changed[1]);

  g_autoptr (GstImgArray) untouched = filter_with_regions (harness, in, none, 1);
  g_autoptr (GstImgArray) whole = filter_with_regions (harness, in, NULL, 0);
  g_autoptr (GstImgArray) expected = img_test_apply (in, "cudasrad %s", lines[__i__]);
  assert_same (untouched, in);
  assert_same (whole, expected);
  gst_harness_teardown (harness);
}
GST_END_TEST

/* The truth is the array path's result for the brightness above black. */
GST_START_TEST (test_linear_video_is_filtered_as_an_array)
{
  g_autoptr (GstImgArray) grey = grey_scene (61, 23);
  g_autoptr (GstImgArray) array =
      img_test_zeros ("application/x-ndarray,type=float32,axes=y:x,y=23,x=61");
  const gint black = __i__ ? 16 : 0;

  for (gint i = 0; i < 61 * 23; i++) {
    guint8 *level = &row_of (grey, 0, i / 61)[i % 61];

    *level = *level / 2 + 20;
    ((gfloat *) array->data)[i] = (gfloat) (*level - black);
  }
  g_autoptr (GstImgArray) in = widen (grey, __i__ ? "NV12" : "BGRx", 8);
  g_autoptr (GstImgArray) out = img_test_apply (in, "cudasrad units=amplitude");
  g_autoptr (GstImgArray) truth = img_test_apply (array, "cudasrad units=amplitude");
  g_autofree Pixel *got = unpack (out);
  for (gint i = 0; i < 61 * 23; i++)
    fail_unless (fabs ((gdouble) (got[i].at[1] - black) - ((gfloat *) truth->data)[i]) < 0.52);
}
GST_END_TEST

/* A red and a blue jet, with speckle of their own, over grey tissue. */
GST_START_TEST (test_a_doppler_overlay_keeps_its_colour)
{
  g_autoptr (GstImgArray) grey = grey_scene (64, 48);
  g_autoptr (GstImgArray) in = widen (grey, "RGB", 8);

  for (gint y = 16; y < 32; y++)
    for (gsize x = 16; x < 48; x++) {
      guint8 *rgb = row_of (in, 0, y) + 3 * x, speed = rgb[0] % 32;
      memcpy (rgb, x < 32 ? (guint8[]){ 255, 3 * speed, 0 } : (guint8[]){ 20, 60, 200 + speed }, 3);
    }
  g_autoptr (GstImgArray) out = img_test_apply (in, "cudasrad");
  g_autofree Pixel *before = unpack (in), *after = unpack (out);
  gint changed = 0;

  for (gint i = 0; i < count_pixels (in); i++) {
    const gint change = after[i].at[1] - before[i].at[1];

    /* So no colour bleeds into the tissue either. */
    fail_unless (
        after[i].at[2] == before[i].at[2] + change && after[i].at[3] == before[i].at[3] + change);
    fail_unless (change == 0 || before[i].at[1] - before[i].at[3] < 255);
    changed += change != 0;
  }
  fail_unless (changed > count_pixels (in) / 2);
}
GST_END_TEST

static void
assert_next_is (GstHarness *harness, const GstImgArray *in, const gchar *properties)
{
  g_autoptr (GstImgArray) expected = img_test_apply (in, "cudasrad %s", properties);

  img_test_push (harness, in);
  g_autoptr (GstImgArray) out = img_test_pull (harness);
  assert_same (out, expected);
}

GST_START_TEST (test_properties_change_while_playing)
{
  static const gchar *const changes[][2] = { { "iterations", "3" }, { "lambda", "0.4" },
    { "strength", "0.5" }, { "roi-x", "40" }, { "coefficient", "exponential" },
    { "q0-mode", "roi" }, { "roi-height", "5" }, { "q0-mode", "fixed" }, { "q0", "0.02" },
    { "q0-mode", "auto" }, { "method", "dpad" }, { "method", "nlm" }, { "radius", "2" },
    { "units", "amplitude" }, { "method", "srad" } };
  g_autoptr (GstImgArray) in = grey_scene (50, 20);
  g_autoptr (GString) so_far = g_string_new (NULL);
  GstHarness *harness = img_test_harness ("cudasrad");
  g_autoptr (GstElement) srad = gst_harness_find_element (harness, "cudasrad");

  assert_next_is (harness, in, "");
  for (guint i = 0; i < G_N_ELEMENTS (changes); i++) {
    gst_util_set_object_arg (G_OBJECT (srad), changes[i][0], changes[i][1]);
    g_string_append_printf (so_far, " %s=%s", changes[i][0], changes[i][1]);
    assert_next_is (harness, in, so_far->str);
  }
  gst_harness_teardown (harness);
}
GST_END_TEST

static void
ramp (GstElement *element, const gchar *property, gdouble from, gdouble to)
{
  g_autoptr (GstControlSource) source = gst_interpolation_control_source_new ();

  g_object_set (source, "mode", GST_INTERPOLATION_MODE_LINEAR, NULL);
  gst_timed_value_control_source_set (GST_TIMED_VALUE_CONTROL_SOURCE (source), 0, from);
  gst_timed_value_control_source_set (GST_TIMED_VALUE_CONTROL_SOURCE (source), 4 * GST_SECOND, to);
  fail_unless (gst_object_add_control_binding (GST_OBJECT (element),
      gst_direct_control_binding_new_absolute (GST_OBJECT (element), property, source)));
}

GST_START_TEST (test_a_controller_drives_the_properties)
{
  g_autoptr (GstImgArray) in = grey_scene (50, 20);
  GstHarness *harness = img_test_harness ("cudasrad");
  g_autoptr (GstElement) srad = gst_harness_find_element (harness, "cudasrad");

  in->info->fps_n = in->info->fps_d = 1;
  ramp (srad, "iterations", 1, 13);
  ramp (srad, "strength", 5, 1);
  for (gint second = 0; second <= 4; second++) {
    g_autofree gchar *now =
        g_strdup_printf ("iterations=%d strength=%d", 1 + 3 * second, 5 - second);
    assert_next_is (harness, in, now);
  }
  gst_harness_teardown (harness);
}
GST_END_TEST

static Suite *
sradvideo_suite (void)
{
  static const ImgTestSubject subject = { "cudasrad", "video/x-raw,format=BGRx,width=33,height=18",
    "video/x-raw,format=GRAY16_LE,width=44,height=7", "iterations", "5" };
  const gint count = G_N_ELEMENTS (formats);
  Suite *suite = suite_create ("sradvideo");
  TCase *tests = tcase_create ("general");

  suite_add_tcase (suite, tests);
  tcase_add_loop_test (tests, test_brightness_is_filtered_and_colour_kept, 0, count);
  tcase_add_test (tests, test_every_format_on_offer_is_listed_here);
  tcase_add_loop_test (tests, test_no_iterations_change_nothing, 0, count);
  tcase_add_loop_test (tests, test_grey_is_filtered_alike_in_every_format, 0, count);
  tcase_add_loop_test (tests, test_a_clip_of_luma_is_filtered_as_rgb_is, 0, 4);
  tcase_add_test (tests, test_every_level_of_16_bits_survives);
  tcase_add_loop_test (tests, test_16_bit_grey_that_uses_fewer_bits, 0, 2);
  tcase_add_loop_test (tests, test_the_estimate_comes_from_the_region, 0, 4);
  tcase_add_test (tests, test_renegotiation_and_strides);
  tcase_add_test (tests, test_caps_flags_and_metas_pass);
  tcase_add_loop_test (tests, test_only_stated_image_regions_are_filtered, 0, 4);
  tcase_add_loop_test (tests, test_linear_video_is_filtered_as_an_array, 0, 2);
  tcase_add_test (tests, test_a_doppler_overlay_keeps_its_colour);
  tcase_add_test (tests, test_properties_change_while_playing);
  tcase_add_test (tests, test_a_controller_drives_the_properties);
  img_test_add_checklist (suite, &subject, 1);
  return suite;
}

IMG_TEST_MAIN (sradvideo)
