/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Numbers and words in attributes, and the classes of DICOM object that matter here. */
#pragma once

#include "gst/arrayio/plugins/dicom/dataset.h"

#define DICOM_CLASS(ending) "1.2.840.10008.5.1.4.1.1." ending
#define DICOM_CLASS_ULTRASOUND DICOM_CLASS ("6.1")
#define DICOM_CLASS_ULTRASOUND_CLIP DICOM_CLASS ("3.1")
#define DICOM_CLASS_MR DICOM_CLASS ("4")
#define DICOM_CLASS_ENHANCED_MR DICOM_CLASS ("4.1")
#define DICOM_CLASS_CAPTURE_BYTES DICOM_CLASS ("7.2")
#define DICOM_CLASS_CAPTURE_WORDS DICOM_CLASS ("7.3")
#define DICOM_CLASS_CAPTURE_COLOR DICOM_CLASS ("7.4")

/* DICOM's unit of length, in metres. */
#define DICOM_MILLIMETRE 1e-3

gboolean dicom_is (DicomItem *item, const gchar *keyword, const gchar *text);
/* Value number `index` from 0, or an empty text. */
gchar *dicom_word (DicomItem *item, const gchar *keyword, guint index);
/* An array of gdouble, which is empty unless every value is a finite number. */
GArray *dicom_list (DicomItem *item, const gchar *keyword);
/* FALSE, with `numbers` unchanged, if there are fewer than `count`. */
gboolean dicom_numbers (DicomItem *item, const gchar *keyword, gdouble *numbers, guint count);
gdouble dicom_number (DicomItem *item, const gchar *keyword, gdouble fallback);

/* As a decimal string can hold it, which is in 16 characters. */
gdouble dicom_round (gdouble number);
void dicom_put_numbers (DicomItem *item, const gchar *keyword, const gdouble *numbers, gsize count);
void dicom_put_number (DicomItem *item, const gchar *keyword, gdouble number);
/* Takes keywords and texts in turn, and then NULL. */
void dicom_put_all (DicomItem *item, ...) G_GNUC_NULL_TERMINATED;

/* Whether it is a flat ultrasound picture or clip, rather than a volume or another modality. */
gboolean dicom_is_ultrasound (DicomItem *header);
gchar *dicom_new_uid (void);
