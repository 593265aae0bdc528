/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Ultrasound keeps its own header, less what was true only of the old pixels. Anything else gets a
 * new one, of the class MR or secondary capture, with the patient and the study of its origin. */

#include "gst/arrayio/plugins/dicom/header.h"

#include "config.h"

#define FRAME_TIME_TAG "(0018,1063)"
#define FRAME_TIME_VECTOR_TAG "(0018,1065)"
#define PAGE_NUMBER_VECTOR_TAG "(0018,2001)"
#define MR_FRAME_TYPE "DERIVED\\PRIMARY\\VOLUME\\NONE"

enum { GROUP_PATIENT = 0x10, GROUP_TRIAL = 0x12, GROUP_PIXELS = 0x28, GROUP_OVERLAYS = 0x6000 };

/* These take keywords with spaces between them. */

static void
remove_each (DicomItem *header, const gchar *keywords)
{
  g_auto (GStrv) list = g_strsplit (keywords, " ", -1);

  for (gchar **keyword = list; *keyword; keyword++)
    dicom_remove (header, *keyword);
}

static void
copy_each (DicomItem *header, DicomItem *source, const gchar *keywords)
{
  g_auto (GStrv) list = g_strsplit (keywords, " ", -1);

  for (gchar **keyword = list; *keyword; keyword++)
    dicom_copy (header, source, *keyword);
}

/* For attributes that must be present, even if they are empty. */
static void
require_each (DicomItem *header, DicomItem *source, const gchar *keywords)
{
  g_auto (GStrv) list = g_strsplit (keywords, " ", -1);

  copy_each (header, source, keywords);
  for (gchar **keyword = list; *keyword; keyword++)
    if (!dicom_has (header, *keyword))
      dicom_put (header, *keyword, "");
}

static void
inherit (DicomItem *header, DicomItem *source, const gchar *keyword, const gchar *fallback)
{
  dicom_copy (header, source, keyword);
  if (dicom_is (header, keyword, ""))
    dicom_put (header, keyword, fallback);
}

/* An unknown part of the body may be one of a pair. */
static void
require_laterality (DicomItem *header)
{
  if (dicom_is (header, "BodyPartExamined", "") && !dicom_has (header, "AnatomicRegionSequence") &&
      !dicom_has (header, "ImageLaterality"))
    require_each (header, NULL, "Laterality");
}

/* Private attributes may hold the scanner's own copy of the pixels. The others are palettes, icons,
 * signatures and all that comes with or after the pixel data. */
static gboolean
describes_old_pixels (guint group, guint element)
{
  return group % 2 == 1 || group >= 0x7fe0 || group == 0x4ffe || group < 8 ||
      (group == GROUP_PIXELS &&
          ((element >= 0x104 && element <= 0x125) || (element >= 0x1052 && element <= 0x1054) ||
              (element >= 0x1100 && element <= 0x1223))) ||
      (group == 0x88 && element == 0x200);
}

static gboolean
is_overlay (guint group, guint element)
{
  return (group & 0xff00) == GROUP_OVERLAYS;
}

static gboolean
has_run_of_frames (const DicomContents *self)
{
  for (guint i = 1; self->frames && i < self->frames->len; i++)
    if (g_array_index (self->frames, gint, i) != g_array_index (self->frames, gint, i - 1) + 1)
      return FALSE;
  return self->frames != NULL;
}

static gboolean
has_all_frames (const DicomContents *self)
{
  return has_run_of_frames (self) && self->steps == self->origin->frames;
}

/* Frames that follow each other as they did keep their times, whatever the pace of playback. */
static void
put_frame_times (const DicomContents *self, DicomItem *header, DicomItem *source)
{
  g_autoptr (GArray) times = dicom_list (source, "FrameTimeVector");
  const gboolean is_run = has_run_of_frames (self);

  remove_each (header, "FrameTime FrameTimeVector");
  if (is_run && times->len == self->origin->frames && !dicom_has (source, "FrameTime")) {
    gdouble *first = &g_array_index (times, gdouble, g_array_index (self->frames, gint, 0));

    *first = 0;
    dicom_put (header, "FrameIncrementPointer", FRAME_TIME_VECTOR_TAG);
    dicom_put_numbers (header, "FrameTimeVector", first, self->steps);
    return;
  }
  const gboolean is_as_recorded = self->grid.period > 0 && (is_run || !self->is_video);
  dicom_put (header, "FrameIncrementPointer", FRAME_TIME_TAG);
  dicom_put_number (
      header, "FrameTime", 1000 * (is_as_recorded ? self->grid.period : self->frame_time));
  if (!is_run)
    remove_each (header, "CineRate RecommendedDisplayFrameRate");
}

/* The third and fourth values of the image's type say what was examined, and in which modes. */
static void
mark_as_derived (DicomItem *header)
{
  g_autofree gchar *type = dicom_text (header, "ImageType");
  g_auto (GStrv) values = g_strsplit (type, "\\", 3);
  g_autofree gchar *derived = g_strjoin (
      "\\", "DERIVED", "SECONDARY", g_strv_length (values) == 3 ? values[2] : NULL, NULL);

  dicom_put (header, "ImageType", derived);
}

static DicomItem *
start_ultrasound (const DicomContents *self, DicomItem *source)
{
  DicomItem *header = dicom_item_copy (source);
  const gboolean is_resized =
      self->grid.rows != self->origin->rows || self->grid.columns != self->origin->columns;
  const gboolean is_clip =
      self->steps > 1 || dicom_is (source, "SOPClassUID", DICOM_CLASS_ULTRASOUND_CLIP);

  dicom_prune (header, describes_old_pixels);
  remove_each (header,
      "SourceImageSequence DerivationCodeSequence InstanceCreatorUID PlanarConfiguration "
      "NumberOfFrames FrameIncrementPointer SeriesDate SeriesTime UltrasoundColorDataPresent");
  if (is_resized)
    remove_each (header, "SequenceOfUltrasoundRegions PixelSpacing PixelAspectRatio");
  if (is_resized || !has_all_frames (self))
    dicom_prune (header, is_overlay);
  if (!has_all_frames (self))
    remove_each (header,
        "StartTrim StopTrim EffectiveDuration FrameDelay RepresentativeFrameNumber "
        "FrameNumbersOfInterest FrameOfInterestDescription FrameOfInterestType RWaveTimeVector");
  /* A window is only for grey pixels, and the reader has turned inverted ones the right way up. */
  if (self->grid.colors > 1 || !dicom_is (source, "PhotometricInterpretation", "MONOCHROME2"))
    remove_each (header,
        "WindowCenter WindowWidth WindowCenterWidthExplanation VOILUTSequence VOILUTFunction "
        "PresentationLUTShape");
  if (self->grid.colors > 1)
    dicom_copy (header, source, "UltrasoundColorDataPresent");
  else
    remove_each (header, "ICCProfile ColorSpace");
  mark_as_derived (header);
  dicom_put (header, "SOPClassUID", is_clip ? DICOM_CLASS_ULTRASOUND_CLIP : DICOM_CLASS_ULTRASOUND);
  if (is_clip) {
    dicom_put_number (header, "NumberOfFrames", self->steps);
    put_frame_times (self, header, source);
  } else {
    remove_each (header, "FrameTime FrameTimeVector");
  }
  require_each (header, NULL, "PatientOrientation");
  require_laterality (header);
  return header;
}

static void
put_now (DicomItem *header, const gchar *date_keyword, const gchar *time_keyword)
{
  g_autoptr (GDateTime) now = g_date_time_new_now_local ();
  g_autofree gchar *date = g_date_time_format (now, "%Y%m%d");
  g_autofree gchar *time = g_date_time_format (now, "%H%M%S");

  dicom_put_all (header, date_keyword, date, time_keyword, time, NULL);
}

static DicomItem *
start_afresh (DicomItem *source)
{
  DicomItem *header = dicom_item_new ();

  dicom_copy_group (header, source, GROUP_PATIENT);
  dicom_copy_group (header, source, GROUP_TRIAL);
  copy_each (header, source,
      "SpecificCharacterSet StudyDescription SeriesDescription ProtocolName "
      "BodyPartExamined Laterality IssuerOfAccessionNumberSequence LossyImageCompression "
      "LossyImageCompressionRatio LossyImageCompressionMethod");
  require_laterality (header);
  dicom_put_all (header, "ImageType", "DERIVED\\SECONDARY", "Manufacturer", PACKAGE,
      "ManufacturerModelName", PACKAGE, "SoftwareVersions", VERSION, NULL);
  put_now (header, "ContentDate", "ContentTime");
  return header;
}

static void
put_frame_of_reference (const DicomContents *self, DicomItem *header, DicomItem *source)
{
  inherit (header, self->grid.is_placed ? source : NULL, "FrameOfReferenceUID",
      self->series->frame_of_reference);
  require_each (header, source, "PositionReferenceIndicator");
}

static void
put_scale (const DicomContents *self, DicomItem *item)
{
  dicom_put_number (item, "RescaleSlope", self->slope);
  dicom_put_number (item, "RescaleIntercept", self->intercept);
  dicom_put (item, "RescaleType", "US");
}

/* The window spans the values. This function, unlike the usual one, allows a width below 1. */
static void
put_window (const DicomContents *self, DicomItem *item)
{
  const gdouble width = self->highest - self->lowest;

  dicom_put_number (item, "WindowCenter", self->lowest + width / 2);
  dicom_put_number (item, "WindowWidth", width > 0 ? width : 1);
  dicom_put (item, "VOILUTFunction", "LINEAR_EXACT");
}

static void
add_classic_mr (const DicomContents *self, DicomItem *header, DicomItem *source)
{
  dicom_put_all (
      header, "SOPClassUID", DICOM_CLASS_MR, "ImageType", "DERIVED\\SECONDARY\\OTHER", NULL);
  inherit (header, source, "ScanningSequence", "RM");
  inherit (header, source, "SequenceVariant", "NONE");
  require_each (
      header, source, "ScanOptions MRAcquisitionType RepetitionTime EchoTime EchoTrainLength");
  copy_each (header, source,
      "InversionTime TriggerTime FlipAngle MagneticFieldStrength ImagingFrequency "
      "ImagedNucleus SequenceName EchoNumbers");
  dicom_grid_put_plane (&self->grid, header);
  if (self->slope != 1 || self->intercept != 0)
    put_scale (self, header);
  put_window (self, header);
}

static void
describe_mr_frames (DicomItem *item, const gchar *type_keyword)
{
  dicom_put_all (item, type_keyword, MR_FRAME_TYPE, "PixelPresentation", "MONOCHROME",
      "VolumetricProperties", "VOLUME", "VolumeBasedCalculationTechnique", "NONE",
      "ComplexImageComponent", "MAGNITUDE", "AcquisitionContrast", "UNKNOWN", NULL);
}

static void
add_enhanced_mr (const DicomContents *self, DicomItem *header)
{
  DicomItem *shared = dicom_grid_put_groups (&self->grid, self->steps, header);
  DicomItem *anatomy = dicom_add (shared, "FrameAnatomySequence");
  g_autofree gchar *side = dicom_text (header, "Laterality");

  dicom_put_all (header, "SOPClassUID", DICOM_CLASS_ENHANCED_MR, "DeviceSerialNumber", "0",
      "ContentQualification", "RESEARCH", "ApplicableSafetyStandardAgency", "IEC",
      "BurnedInAnnotation", "NO", "PresentationLUTShape", "IDENTITY", "AcquisitionContextSequence",
      "", NULL);
  inherit (header, NULL, "LossyImageCompression", "00");
  dicom_put_number (header, "NumberOfFrames", (gdouble) (self->steps * self->grid.slices));
  describe_mr_frames (header, "ImageType");
  describe_mr_frames (dicom_add (shared, "MRImageFrameTypeSequence"), "FrameType");
  dicom_put (anatomy, "FrameLaterality", *side ? side : "U");
  dicom_remove (header, "Laterality");
  dicom_put_all (dicom_add (anatomy, "AnatomicRegionSequence"), "CodingSchemeDesignator", "SCT",
      "CodeValue", "261665006", "CodeMeaning", "Unknown", NULL);
  put_scale (self, dicom_add (shared, "PixelValueTransformationSequence"));
  put_window (self, dicom_add (shared, "FrameVOILUTSequence"));
}

static void
add_mr (const DicomContents *self, DicomItem *header, DicomItem *source)
{
  dicom_put (header, "Modality", "MR");
  require_each (header, source, "PatientPosition");
  put_frame_of_reference (self, header, source);
  if (self->steps * self->grid.slices == 1)
    add_classic_mr (self, header, source);
  else
    add_enhanced_mr (self, header);
}

static void
put_page_numbers (DicomItem *header, gsize frames)
{
  g_autofree gdouble *numbers = g_new (gdouble, frames);

  for (gsize i = 0; i < frames; i++)
    numbers[i] = (gdouble) i + 1;
  dicom_put (header, "FrameIncrementPointer", PAGE_NUMBER_VECTOR_TAG);
  dicom_put_numbers (header, "PageNumberVector", numbers, frames);
}

/* Nothing is known of text in the pixels of video, so it is taken to have some. */
static void
add_capture (const DicomContents *self, DicomItem *header, DicomItem *source)
{
  const DicomGrid *grid = &self->grid;
  const gsize frames = self->steps * grid->slices;

  dicom_put_all (header, "ConversionType", "WSD", "SOPClassUID",
      grid->colors > 1       ? DICOM_CLASS_CAPTURE_COLOR
          : self->bytes == 1 ? DICOM_CLASS_CAPTURE_BYTES
                             : DICOM_CLASS_CAPTURE_WORDS,
      NULL);
  inherit (header, source, "Modality", "OT");
  inherit (header, source, "BurnedInAnnotation", self->is_video ? "YES" : "NO");
  dicom_put_number (header, "NumberOfFrames", (gdouble) frames);
  if (frames > 1 && grid->slices == 1 && (self->is_video || grid->period > 0))
    put_frame_times (self, header, source);
  else if (frames > 1)
    put_page_numbers (header, frames);
  if (grid->colors == 1) {
    dicom_put (header, "PresentationLUTShape", "IDENTITY");
    put_scale (self, header);
  }
  if (!self->is_video)
    put_window (self, header);
  if (grid->is_placed || grid->slices > 1) {
    put_frame_of_reference (self, header, source);
    dicom_grid_put_groups (grid, self->steps, header);
  }
  dicom_put (header, "PatientOrientation", "");
  if (grid->has_spacing)
    dicom_grid_put_spacing (grid, header);
}

static void
put_pixel_layout (const DicomContents *self, DicomItem *header)
{
  const gboolean is_color = self->grid.colors > 1;

  dicom_put (header, "PhotometricInterpretation", is_color ? "RGB" : "MONOCHROME2");
  if (is_color)
    dicom_put (header, "PlanarConfiguration", "0");
  dicom_put_number (header, "SamplesPerPixel", (gdouble) self->grid.colors);
  dicom_put_number (header, "Rows", (gdouble) self->grid.rows);
  dicom_put_number (header, "Columns", (gdouble) self->grid.columns);
  dicom_put_number (header, "BitsAllocated", 8 * self->bytes);
  dicom_put_number (header, "BitsStored", 8 * self->bytes);
  dicom_put_number (header, "HighBit", 8 * self->bytes - 1);
  dicom_put_number (header, "PixelRepresentation", self->is_signed);
}

/* Derived series are numbered from 1000 up, so that they sort after those of the scanner. */
static void
put_identity (const DicomContents *self, DicomItem *header, DicomItem *source)
{
  g_autofree gchar *instance = dicom_new_uid ();
  const gdouble series = dicom_number (source, "SeriesNumber", 0);

  require_each (header, source,
      "PatientName PatientID PatientBirthDate PatientSex StudyDate StudyTime "
      "ReferringPhysicianName StudyID AccessionNumber");
  require_each (header, NULL, "Manufacturer");
  inherit (header, source, "StudyInstanceUID", self->series->study);
  dicom_put_all (header, "SeriesInstanceUID", self->series->uid, "SOPInstanceUID", instance, NULL);
  dicom_put_number (header, "SeriesNumber", source ? 1000 + floor (CLAMP (series, 0, 1e9)) : 1);
  dicom_put_number (header, "InstanceNumber", self->series->files);
  put_now (header, "InstanceCreationDate", "InstanceCreationTime");
  if (self->origin && self->origin->is_lossy)
    dicom_put (header, "LossyImageCompression", "01");
}

static gboolean
is_uid (const gchar *text)
{
  return g_regex_match_simple ("^[12](\\.(0|[1-9][0-9]*))+$", text, G_REGEX_RAW, 0);
}

static void
put_derivation (const DicomContents *self, DicomItem *header, DicomItem *source)
{
  g_autofree gchar *class = dicom_text (source, "SOPClassUID");

  dicom_put (header, "DerivationDescription", "Processed with " PACKAGE " " VERSION);
  if (self->frames && is_uid (class) && is_uid (self->origin->instance))
    dicom_put_all (dicom_add (header, "SourceImageSequence"), "ReferencedSOPClassUID", class,
        "ReferencedSOPInstanceUID", self->origin->instance, NULL);
}

gboolean
dicom_contents_are_mr (const DicomContents *contents)
{
  return contents->grid.is_placed && !contents->is_video &&
      (!contents->origin || contents->origin->is_mr);
}

DicomItem *
dicom_header_new (const DicomContents *contents)
{
  g_autoptr (DicomItem) source =
      contents->origin ? dicom_item_copy (contents->origin->header) : NULL;
  const gboolean stays_ultrasound =
      contents->is_video && contents->bytes == 1 && source && contents->origin->is_ultrasound;
  DicomItem *header =
      stays_ultrasound ? start_ultrasound (contents, source) : start_afresh (source);

  if (dicom_contents_are_mr (contents))
    add_mr (contents, header, source);
  else if (!stays_ultrasound)
    add_capture (contents, header, source);
  put_pixel_layout (contents, header);
  put_identity (contents, header, source);
  /* An enhanced image would have to name its sources for each frame. */
  if (!dicom_is (header, "SOPClassUID", DICOM_CLASS_ENHANCED_MR))
    put_derivation (contents, header, source);
  return header;
}
