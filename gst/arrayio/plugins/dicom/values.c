/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include "gst/arrayio/plugins/dicom/values.h"

#include <math.h>

#define DECIMAL_LENGTH 16

gboolean
dicom_is (DicomItem *item, const gchar *keyword, const gchar *text)
{
  g_autofree gchar *found = dicom_text (item, keyword);
  return g_str_equal (found, text);
}

gchar *
dicom_word (DicomItem *item, const gchar *keyword, guint index)
{
  g_autofree gchar *text = dicom_text (item, keyword);
  g_auto (GStrv) words = g_strsplit (text, "\\", (gint) index + 2);

  return g_strdup (index < g_strv_length (words) ? words[index] : "");
}

GArray *
dicom_list (DicomItem *item, const gchar *keyword)
{
  g_autofree gchar *text = dicom_text (item, keyword);
  GArray *numbers = g_array_new (FALSE, FALSE, sizeof (gdouble));

  /* Some scanners write the decimal comma of their locale. */
  g_strdelimit (text, ",", '.');
  for (gchar *next = text, *end; *next; next = end + (*end == '\\')) {
    const gdouble number = g_ascii_strtod (next, &end);
    const gboolean is_number = end > next && isfinite (number);

    end += strspn (end, " ");
    if (!is_number || (*end && *end != '\\'))
      return g_array_set_size (numbers, 0);
    g_array_append_val (numbers, number);
  }
  return numbers;
}

gboolean
dicom_numbers (DicomItem *item, const gchar *keyword, gdouble *numbers, guint count)
{
  g_autoptr (GArray) list = dicom_list (item, keyword);

  if (list->len >= count)
    memcpy (numbers, list->data, count * sizeof *numbers);
  return list->len >= count;
}

gdouble
dicom_number (DicomItem *item, const gchar *keyword, gdouble fallback)
{
  dicom_numbers (item, keyword, &fallback, 1);
  return fallback;
}

static gchar *
format_number (gdouble number, gchar text[G_ASCII_DTOSTR_BUF_SIZE])
{
  g_ascii_formatd (text, G_ASCII_DTOSTR_BUF_SIZE, "%.10g", number + 0.0);
  return strlen (text) <= DECIMAL_LENGTH
      ? text
      : g_ascii_formatd (text, G_ASCII_DTOSTR_BUF_SIZE, "%.9g", number);
}

gdouble
dicom_round (gdouble number)
{
  gchar text[G_ASCII_DTOSTR_BUF_SIZE];
  return g_ascii_strtod (format_number (number, text), NULL);
}

void
dicom_put_numbers (DicomItem *item, const gchar *keyword, const gdouble *numbers, gsize count)
{
  g_autoptr (GString) all = g_string_new (NULL);
  gchar text[G_ASCII_DTOSTR_BUF_SIZE];

  for (gsize i = 0; i < count; i++)
    g_string_append_printf (all, "%s%s", i ? "\\" : "", format_number (numbers[i], text));
  dicom_put (item, keyword, all->str);
}

void
dicom_put_number (DicomItem *item, const gchar *keyword, gdouble number)
{
  dicom_put_numbers (item, keyword, &number, 1);
}

void
dicom_put_all (DicomItem *item, ...)
{
  va_list pairs;

  va_start (pairs, item);
  for (const gchar *keyword; (keyword = va_arg (pairs, const gchar *));)
    dicom_put (item, keyword, va_arg (pairs, const gchar *));
  va_end (pairs);
}

gboolean
dicom_is_ultrasound (DicomItem *header)
{
  return (dicom_is (header, "Modality", "US") || dicom_is (header, "Modality", "IVUS") ||
             dicom_is (header, "SOPClassUID", DICOM_CLASS_ULTRASOUND) ||
             dicom_is (header, "SOPClassUID", DICOM_CLASS_ULTRASOUND_CLIP)) &&
      !dicom_has (header, "PerFrameFunctionalGroupsSequence");
}

/* The root 2.25 is for a random UUID, written as one decimal number. GLib's shared generator would
 * repeat itself in a program that seeds it, or that forks. */
gchar *
dicom_new_uid (void)
{
  g_autoptr (GRand) random = g_rand_new ();
  const guint32 words[] = { g_rand_int (random), (g_rand_int (random) & ~0xf000u) | 0x4000,
    g_rand_int (random) >> 2 | 0x80000000, g_rand_int (random) };
  GString *uid = g_string_new (NULL);
  unsigned __int128 number = 0;

  for (gsize i = 0; i < G_N_ELEMENTS (words); i++)
    number = number << 32 | words[i];
  for (; number > 0; number /= 10)
    g_string_prepend_c (uid, (gchar) ('0' + number % 10));
  return g_string_free (g_string_prepend (uid, "2.25."), FALSE);
}
