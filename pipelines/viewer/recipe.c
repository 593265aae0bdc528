/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Chooses the elements for each kind of data. A recipe is made anew after every change, so each
 * control is stated once, where its value is used. */

#include "recipe.h"

#include "chain.h"
#include "layout.h"

#include <math.h>

#define HOLOGRAM_Z 0.1 /* cudawrp's distance, in metres */

/* MRI */

static gboolean
ask_if_kspace (Chain *chain)
{
  return controls_switch (chain->controls, "kspace", "Data are k-space", chain->survey->is_kspace);
}

static void
add_inverse_fft (Chain *chain)
{
  add_element (chain, "cudafft");
  line_add_property (chain->line, "direction", "inverse");
}

#define REGULARISERS "l2=Energy|wavelet=Wavelets"
#define COMBINATIONS "rss=Root sum of squares|walsh=Walsh|espirit=ESPIRiT|"

static void
slide_crop (Chain *chain)
{
  slide (chain, "crop", "Crop of the maps", (Range){ 0, 0.99, 0.01, 0.8 });
}

static void
add_sense (Chain *chain)
{
  add_element (chain, "cudasense");
  choose (chain, "regularization", "Regulariser",
      layout_get_size (chain->survey->caps, "frame") > 1 ? REGULARISERS "|time-tv=Changes in time"
                                                         : REGULARISERS,
      "l2");
  slide (chain, "iterations", "_Iterations", (Range){ 1, 200, 1, 30 });
  slide_unless_automatic (chain, "lambda", "Regularisation", (Range){ 0, 0.1, 0.001, 0.01 });
  slide_crop (chain);
}

static void
add_coil_sum (Chain *chain, const gchar *mode, gboolean is_kspace)
{
  add_element (chain, "cudacoilsum");
  line_add_property (chain->line, "kspace", is_kspace ? "true" : "false");
  line_add_property (chain->line, "mode", mode);
  if (g_str_equal (mode, "espirit"))
    slide_crop (chain);
}

static void
add_coil_combination (Chain *chain)
{
  begin_group (chain, "Reconstruction");
  const gboolean is_kspace = ask_if_kspace (chain);
  const gchar *method = controls_choose (chain->controls, "coils", "_Method",
      is_kspace ? COMBINATIONS "sense=SENSE|grappa=GRAPPA|each=Each coil"
                : COMBINATIONS "each=Each coil",
      is_kspace && chain->survey->is_undersampled ? "sense" : "rss");

  if (g_str_equal (method, "each")) {
    if (is_kspace)
      add_inverse_fft (chain);
    return;
  }
  if (g_str_equal (method, "sense")) {
    add_sense (chain);
  } else if (g_str_equal (method, "grappa")) {
    add_element (chain, "cudagrappa");
    add_coil_sum (chain, "rss", TRUE);
  } else {
    add_coil_sum (chain, method, is_kspace);
    /* A user who turns from SENSE, or has one coil, gets the aliased image and not an error. */
    if (chain->survey->is_undersampled || layout_get_size (chain->survey->caps, "coil") == 1)
      line_add_property (chain->line, "allow-aliasing", "true");
  }
}

static void
add_non_cartesian (Chain *chain)
{
  begin_group (chain, "Reconstruction");
  const gchar *method = controls_choose (chain->controls, "coils", "_Method",
      COMBINATIONS "sense=SENSE|each=Each coil", chain->survey->is_undersampled ? "sense" : "rss");

  if (g_str_equal (method, "sense")) {
    add_sense (chain);
    return;
  }
  add_element (chain, "cudanufft");
  if (!g_str_equal (method, "each"))
    add_coil_sum (chain, method, FALSE);
}

/* Holography */

/* The focus is the z of the replay. `z` is that of the field, or NAN if it is unknown. */
static void
add_replay (Chain *chain, gdouble z)
{
  begin_group (chain, "Replay");
  if (!controls_switch (chain->controls, "replay", "Propagate", TRUE))
    return;
  const gdouble focus = controls_slide (chain->controls, "focus", "_Focus",
      isnan (z) ? (Range){ -300, 300, 0.5, 0, "mm" } : (Range){ -15, 15, 0.1, 0, "mm" });
  add_element (chain, "cudapropagate");
  line_add_number (chain->line, "distance", focus / 1000 - (isnan (z) ? 0 : z));
}

static void
add_rotation (Chain *chain, const gchar *property, const gchar *label)
{
  const Range degrees = { -180, 180, 1, 0, "°" };

  line_add_number (chain->line, property,
      controls_slide (chain->controls, property, label, degrees) * G_PI / 180);
}

static void
add_hologram_plane (Chain *chain)
{
  add_element (chain, "cudawrp");
  const gchar *width = choose (chain, "width", "Size",
      "960=960 × 540|1280=1280 × 720|1920=1920 × 1080|3840=3840 × 2160", "1920");
  line_add_number (chain->line, "height", g_ascii_strtod (width, NULL) * 9 / 16);
}

static void
add_modulator (Chain *chain)
{
  begin_group (chain, "Modulator");
  if (!controls_switch (chain->controls, "modulator", "Phase-only _modulator", TRUE))
    return;
  add_element (chain, "cudaslmencode");
  if (g_str_equal (choose (chain, "method", "Encoding",
                       "optimized=Optimised|double-phase=Double phase|phase=Phase alone, no stop",
                       "optimized"),
          "optimized"))
    slide (chain, "iterations", "_Iterations", (Range){ 0, 50, 1, 10 });
  add_element (chain, "cudaslmdecode");
}

static void
add_hologram (Chain *chain)
{
  begin_group (chain, "Hologram");
  add_hologram_plane (chain);
  add_rotation (chain, "rotate-y", "Turn");
  add_rotation (chain, "rotate-x", "Tilt");
  const gdouble depth =
      controls_slide (chain->controls, "depth", "Depth", (Range){ 0.5, 20, 0.5, 5, "mm" });
  line_add_number (chain->line, "depth-range", depth / 1000);
  choose (chain, "phase", "Points' phase", "smooth=Smooth|random=Random", "smooth");
  line_add_property (chain->line, "occlusion",
      controls_switch (chain->controls, "occlusion", "Occlusion", TRUE) ? "true" : "false");
  add_modulator (chain);
  add_replay (chain, HOLOGRAM_Z);
}

/* Video is despeckled, unless the user asks for its hologram. */
static void
add_video_filters (Chain *chain)
{
  begin_group (chain, "Hologram");
  if (!controls_switch (chain->controls, "hologram", "Show as a _hologram", FALSE)) {
    add_despeckling (chain, TRUE);
    return;
  }
  add_hologram_plane (chain);
  add_modulator (chain);
  add_replay (chain, HOLOGRAM_Z);
  add_element (chain, "cudarender");
}

/* Images and volumes */

static void
add_image_filters (Chain *chain)
{
  const GstCaps *caps = chain->survey->caps;

  if (!layout_ends_with (caps, "y:x") || layout_says (caps, "quantity", "velocity"))
    return;
  if (layout_says (caps, "type", "complex64")) {
    begin_group (chain, "Reconstruction");
    if (layout_is_ultrasound (caps)) {
      add_ultrasound_mode (chain);
      return;
    }
    if (ask_if_kspace (chain))
      add_inverse_fft (chain);
  }
  add_despeckling (chain, chain->survey->source->phantom != NULL);
}

/* Display */

static void
choose_entry (Chain *chain, const GstCaps *arrays)
{
  g_auto (GStrv) axes = layout_get_batch_axes (arrays);

  for (gchar **axis = axes; *axis; axis++) {
    const gint size = layout_get_size (arrays, *axis);
    const gint initial = g_str_equal (*axis, "slice") ? size / 2 : 0;
    g_autofree gchar *key = g_strconcat ("entry.", *axis, NULL);
    g_autofree gchar *label = g_strdup_printf ("_%c%s", g_ascii_toupper (**axis), *axis + 1);

    g_strdelimit (label + 1, "_", ' '); /* each would mark a key */
    chain->recipe->entry = chain->recipe->entry * size +
        (gsize) controls_slide (chain->controls, key, label, (Range){ 0, size - 1, 1, initial });
  }
}

/* As cudarender's axis=auto: the shortest, but ultrasound keeps its depth downwards. */
static const gchar *
usual_axis (const GstCaps *arrays)
{
  const gint depth = layout_get_size (arrays, "z");
  const gchar *axis = layout_is_ultrasound (arrays) && depth > 1 ? "y" : "z";

  if (layout_get_size (arrays, "y") < layout_get_size (arrays, axis))
    axis = "y";
  return layout_get_size (arrays, "x") < layout_get_size (arrays, axis) ? "x" : axis;
}

/* Returns the axis that is looked along. */
static const gchar *
add_view (Chain *chain, const GstCaps *arrays)
{
  const gchar *axis = usual_axis (arrays);

  if (!layout_ends_with (arrays, "z:y:x"))
    return layout_ends_with (arrays, "z:x") ? "y" : "z";
  if (layout_get_size (arrays, axis) == 1)
    return axis;
  const gchar *view = choose (chain, "view", "_View", "slice=Slice|mip=Maximum projection",
      layout_is_ultrasound (arrays) ? "mip" : "slice");
  axis = choose (chain, "axis", "Look _along", "z=z|y=y|x=x", axis);
  const gint size = layout_get_size (arrays, axis), middle = size / 2;
  if (g_str_equal (view, "slice"))
    slide (chain, "slice", "S_lice", (Range){ 0, size - 1, 1, middle });
  return axis;
}

static Extent
measure (const GstCaps *arrays, const gchar *axis)
{
  g_autofree gchar *spacing_field = g_strconcat (axis, "-spacing", NULL);
  g_autofree gchar *origin_field = g_strconcat (axis, "-origin", NULL);
  const gdouble spacing = layout_get_number (arrays, spacing_field, 0);
  const gdouble start = layout_get_number (arrays, origin_field, 0) - spacing / 2;

  return (Extent){ start, start + spacing * layout_get_size (arrays, axis) };
}

static void
add_display (Chain *chain, const GstCaps *arrays)
{
  const gboolean is_echo = layout_is_ultrasound (arrays) &&
      !layout_says (arrays, "quantity", "velocity") && !layout_says (arrays, "quantity", "density");
  const gboolean is_volume = layout_get_size (arrays, usual_axis (arrays)) > 1;
  const gdouble echo_range = is_volume ? 30 : 40;
  const gdouble range = layout_says (arrays, "quantity", "power") ? 20 : is_echo ? echo_range : 50;

  begin_group (chain, "Display");
  add_element (chain, "cudarender");
  choose_entry (chain, arrays);
  const gchar *axis = add_view (chain, arrays);
  chain->recipe->across = measure (arrays, g_str_equal (axis, "x") ? "y" : "x");
  chain->recipe->down = measure (arrays, g_str_equal (axis, "z") ? "y" : "z");
  if (layout_says (arrays, "type", "complex64"))
    choose (
        chain, "component", "Show", "magnitude=Magnitude|phase=Phase|real=Real part", "magnitude");
  if (layout_says (arrays, "quantity", "db") ||
      g_str_equal (
          choose (chain, "scale", "S_cale", "linear=Linear|db=Decibels", is_echo ? "db" : "linear"),
          "db"))
    slide (chain, "dynamic-range", "_Dynamic range", (Range){ 5, 100, 1, range, "dB" });
  choose (chain, "colormap", "Colo_ur map",
      "auto=Automatic|gray=Grey|hot=Hot|viridis=Viridis|blue-red=Blue and red|hue=Hue", "auto");
}

static void
add_playback (Chain *chain)
{
  Recipe *recipe = chain->recipe;
  const gdouble own =
      (gdouble) chain->survey->rate_n / chain->survey->rate_d / (gdouble) recipe->stride;

  begin_group (chain, recipe->last > 0 ? "Playback" : "Computing");
  recipe->rate = recipe->last == 0 ? own
                                   : controls_slide (chain->controls, "rate", "Frame _rate",
                                         (Range){ MIN (own, 1), MAX (own, 120), 1, own, "fps" });
  controls_choose (
      chain->controls, "backend", "_Back end", "auto=Automatic|cuda=CUDA|cpu=CPU", "auto");
}

static void
add_reconstruction (Chain *chain)
{
  switch (chain->survey->kind) {
    case KIND_CHANNELS:
      add_beamforming (chain);
      break;
    case KIND_COILS:
      add_coil_combination (chain);
      break;
    case KIND_SAMPLES:
      add_non_cartesian (chain);
      break;
    case KIND_POINTS:
      add_hologram (chain);
      break;
    case KIND_FIELD:
      add_replay (chain, layout_get_number (chain->survey->caps, "z-origin", NAN));
      break;
    case KIND_IMAGE:
      add_image_filters (chain);
      break;
    case KIND_VIDEO:
      break;
  }
}

Recipe *
recipe_new (const Survey *survey, const GstCaps *arrays, Settings *settings)
{
  Recipe *recipe = g_new (Recipe, 1);

  *recipe = (Recipe){ line_new (), line_new (),
    { g_hash_table_ref (settings), g_array_new (FALSE, FALSE, sizeof (Control)) }, .span = 1,
    .stride = 1, .last = survey->buffers > 0 ? survey->buffers - 1 : RECIPE_ENDLESS };
  Chain chain = { recipe, survey, &recipe->controls, recipe->reader };
  line_extend (recipe->reader, survey->line);
  add_reconstruction (&chain);
  recipe->last -= recipe->last % recipe->stride;

  chain.line = recipe->painter;
  if (survey->kind == KIND_VIDEO) {
    line_add_element (chain.line, "videoconvert");
    add_video_filters (&chain);
  } else if (arrays) {
    add_display (&chain, arrays);
  } else {
    add_element (&chain, "cudarender");
  }
  add_playback (&chain);
  return recipe;
}

void
recipe_free (Recipe *recipe)
{
  g_ptr_array_unref (recipe->reader);
  g_ptr_array_unref (recipe->painter);
  g_hash_table_unref (recipe->controls.settings);
  g_array_unref (recipe->controls.list);
  g_free (recipe);
}

Settings *
recipe_get_backdrop (const Recipe *recipe)
{
  static const gchar *const changes[][2] = { { "ultrasound", "b" }, { "despeckle", "0" },
    { "cudarender.component", "magnitude" }, { "cudarender.scale", "db" },
    { "cudarender.colormap", "gray" } };

  Settings *settings = settings_with (recipe->controls.settings, NULL, NULL);
  for (gsize i = 0; i < G_N_ELEMENTS (changes); i++)
    g_hash_table_insert (settings, g_strdup (changes[i][0]), g_strdup (changes[i][1]));
  return settings;
}
