/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A libFuzzer target: any bytes give the PLY parser either a well-formed cloud or one error. */

#include "gst/arrayio/formats/ply.h"

#include <math.h>

int LLVMFuzzerInitialize (int *argc, char ***argv);
int LLVMFuzzerTestOneInput (const guint8 *bytes, gsize size);

int
LLVMFuzzerInitialize (int *argc, char ***argv)
{
  gst_init (NULL, NULL);
  return 0;
}

static void
check_cloud (const GstImgArray *cloud, gsize file_size)
{
  const gsize point_bytes = gst_img_info_bytes (cloud->info);
  const gfloat *values = cloud->data;

  g_assert (cloud->size % point_bytes == 0 && cloud->size / point_bytes <= file_size);
  for (gsize i = 0; i < cloud->size / sizeof (gfloat); i++)
    g_assert (!isinf (values[i]));
}

int
LLVMFuzzerTestOneInput (const guint8 *bytes, gsize size)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (GstImgArray) cloud = gst_img_ply_parse ((const gchar *) bytes, size, &error);

  g_assert ((cloud == NULL) == (error != NULL));
  if (cloud)
    check_cloud (cloud, size);
  else
    g_assert (g_utf8_validate (error->message, -1, NULL));
  return 0;
}
