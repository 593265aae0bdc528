/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The readouts of an MRD file: the HDF5 dataset `data`, read in blocks. */
#pragma once

#include "gst/arrayio/formats/h5.h"
#include "gst/arrayio/mrd/readout.h"

/* A set of records is a GArray of these, which stays short for a scan's regular patterns. */
typedef struct {
  guint64 first;
  guint32 count, stride;
} GstImgMrdRun;

GArray *gst_img_mrd_runs_new (void);
/* Records are added in rising order. */
void gst_img_mrd_runs_add (GArray *runs, guint64 record);

typedef struct _GstImgMrdRecords GstImgMrdRecords;

/* Whether `name` is a dataset with the members head and data. */
gboolean gst_img_mrd_records_probe (hid_t parent, const gchar *name);
GstImgMrdRecords *gst_img_mrd_records_open (hid_t parent, const gchar *name, GError **error);
void gst_img_mrd_records_free (GstImgMrdRecords *records);

/* An error is given the record's number by the caller. */
typedef gboolean (*GstImgMrdVisit) (
    gpointer data, guint64 record, const GstImgMrdReadout *readout, GError **error);

/* Visits every record, without its samples. */
gboolean gst_img_mrd_records_survey (
    GstImgMrdRecords *records, GstImgMrdVisit visit, gpointer data, GError **error);
/* After that, visits some with their samples. */
gboolean gst_img_mrd_records_read (GstImgMrdRecords *records, const GArray *runs,
    GstImgMrdVisit visit, gpointer data, GError **error);
