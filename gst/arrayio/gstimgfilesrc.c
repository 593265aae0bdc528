/* SPDX-License-Identifier: LGPL-2.1-or-later */

/**
 * SECTION:element-arrayfilesrc
 *
 * Streams the arrays of a NumPy, BART, MATLAB, HDF5, NIfTI or PLY file, or of a numbered series of
 * files, one time step a buffer.
 *
 * |[
 * gst-launch-1.0 arrayfilesrc location=cartesian_ksp.npy axes=coil:y:x ! \
 *     cudacoilsum kspace=true ! cudarender ! videoconvert ! autovideosink
 * ]|
 */

#include "common/gstimgsource.h"
#include "gst/arrayio/elements.h"
#include "gst/arrayio/mrd/center.h"
#include "gst/arrayio/series.h"

GST_DEBUG_CATEGORY_STATIC (file_src_debug);
#define GST_CAT_DEFAULT file_src_debug

G_DECLARE_FINAL_TYPE (GstImgFileSrc, gst_img_file_src, GST_IMG, FILE_SRC, GstImgSource)

struct _GstImgFileSrc {
  GstImgSource parent;

  const gchar *location;
  GstImgReadOptions options;
  gint center[3];
  bool loop;
};

G_DEFINE_TYPE (GstImgFileSrc, gst_img_file_src, GST_IMG_TYPE_SOURCE)
GST_ELEMENT_REGISTER_DEFINE (
    arrayfilesrc, "arrayfilesrc", GST_RANK_NONE, gst_img_file_src_get_type ())

static const GstImgProperty properties[] = {
  GST_IMG_PROPERTY_STRING (GstImgFileSrc, location, "location", GST_IMG_AT_START, NULL,
      "The file to read, or a numbered series such as scan-%05d.npy"),
  GST_IMG_PROPERTY_STRING (GstImgFileSrc, options.axes, "axes", GST_IMG_AT_START, NULL,
      "Names for the file's axes, slowest first, such as time:coil:y:x; time is streamed"),
  GST_IMG_PROPERTY_STRING (GstImgFileSrc, options.variable, "variable", GST_IMG_AT_START, NULL,
      "Which array of an HDF5 or MAT file to read, such as scan/rf, scan.rf or RcvData{2}"),
  GST_IMG_PROPERTY_BOOLEAN (GstImgFileSrc, loop, "loop", GST_IMG_AT_START, FALSE,
      "Repeat the recording for ever; one that fits in memory is read only once"),
  GST_IMG_MRD_CENTER_PROPERTIES (GstImgFileSrc),
  { 0 },
};

static GstImgReader *
open_recording (GstImgSource *source, gboolean *loop, GError **error)
{
  GstImgFileSrc *self = GST_IMG_FILE_SRC (source);
  const gint *center = self->center;

  self->options.center = center[0] >= 0 || center[1] >= 0 || center[2] >= 0 ? center : NULL;
  g_autoptr (GstImgReader) reader = gst_img_series_open (self->location, &self->options, error);
  if (reader && self->options.center && !reader->heeds_center) {
    gst_img_fail_settings (error,
        "x-center, y-center and z-center have no effect on %s; they need ISMRMRD readouts",
        self->location);
    return NULL;
  }
  if (reader)
    GST_INFO_OBJECT (self, "%s has %" G_GUINT64_FORMAT " steps", self->location, reader->steps);
  *loop = self->loop;
  return g_steal_pointer (&reader);
}

static void
gst_img_file_src_class_init (GstImgFileSrcClass *klass)
{
  GST_DEBUG_CATEGORY_INIT (file_src_debug, "arrayfilesrc", 0, "Array file source");
  gst_element_class_set_static_metadata (GST_ELEMENT_CLASS (klass), "Array file source",
      "Source/File", "Reads arrays from NumPy, BART, MATLAB, HDF5, NIfTI and PLY files",
      "gst-cuda-imaging");
  gst_img_settings_install (klass, properties);
  GST_IMG_SOURCE_CLASS (klass)->open = open_recording;
}

static void
gst_img_file_src_init (GstImgFileSrc *self)
{
}
