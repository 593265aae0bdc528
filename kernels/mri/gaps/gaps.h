/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Tells undersampled k-space from full k-space, by probing a few lines along each axis. A gap is a
 * sample that is zero in every coil and lies between acquired ones. Partial Fourier, zero padding
 * and an elliptical shutter leave none. */
#pragma once

#include "kernels/num/kernel.h"

IMG_BEGIN_DECLS

#define IMG_GAPS_LINES 8 /* along each axis */
/* A line or two that were lost, or blanked for a spike, do not make a scan undersampled. */
#define IMG_GAPS_TOLERATED 0.02F

typedef struct {
  size_t entries, coils;
  size_t lengths[3]; /* z, y, x */
  bool centered; /* k = 0 is at length / 2, rather than at 0 */
  bool is_checked[3];
} ImgGapsParams;

typedef struct {
  /* `kspace` is [entries][coils][z][y][x]. Sets `*found` if the gaps of any entry along a checked
   * axis are more than the tolerated share, and else leaves it. On the GPU it may overlap the
   * kernel ahead, so that must not be the one that writes `kspace`. */
  bool (*probe) (ImgExec *exec, const ImgGapsParams *params, const ImgComplex *kspace, int *found);
} ImgGapsTable;

extern const ImgGapsTable img_gaps_cpu, img_gaps_cuda;

/* Where the sample that is `position` from the lowest k is stored. */
IMG_INLINE size_t
img_gaps_stored (const ImgGapsParams *params, int axis, size_t position)
{
  const size_t length = params->lengths[axis];

  return params->centered ? position : (position + length - length / 2) % length;
}

/* Whether any coil's value is not 0. They lie `stride` apart. */
IMG_INLINE bool
img_gaps_is_acquired (const ImgComplex *sample, size_t coils, size_t stride)
{
  bool is_acquired = (sample->re != 0) | (sample->im != 0);

  /* With no early exit, the other coils' loads overlap. */
  for (size_t coil = is_acquired ? coils : 1; coil < coils; coil++)
    is_acquired |= (sample[coil * stride].re != 0) | (sample[coil * stride].im != 0);
  return is_acquired;
}

/* The acquired samples of a line: how many, and the positions between which they lie. */
typedef struct {
  int count, first, end;
} ImgGapsSpan;

/* Probes one line along `axis`, with `number` counting the lines of all entries. An entry's first
 * line passes through k = 0. The others are scattered over the middle half of k-space, by steps
 * that fall in with no regular pattern. Callers may share a line, each taking every `step`th
 * sample.
 */
IMG_INLINE ImgGapsSpan
img_gaps_probe_line (const ImgGapsParams *params, const ImgComplex *kspace, size_t number, int axis,
    size_t first, size_t step)
{
  const size_t scatter[3] = { 27146, 40503, 49471 }; /* in 65536ths */
  size_t samples = 1, stride = 1;
  ImgGapsSpan span = { 0, INT32_MAX, 0 };

  for (int other = 2; other >= 0; other--) {
    const size_t half = params->lengths[other] / 2;
    const size_t offset = (number % IMG_GAPS_LINES * scatter[other] + 32768) % 65536 * half / 65536;

    if (other == axis)
      stride = samples;
    else
      kspace += img_gaps_stored (params, other, half - half / 2 + offset) * samples;
    samples *= params->lengths[other];
  }
  kspace += number / IMG_GAPS_LINES * params->coils * samples;

  for (size_t position = first; position < params->lengths[axis]; position += step) {
    if (img_gaps_is_acquired (
            kspace + img_gaps_stored (params, axis, position) * stride, params->coils, samples)) {
      span.count++;
      span.first = img_min_int (span.first, (int) position);
      span.end = (int) position + 1;
    }
  }
  return span;
}

IMG_INLINE bool
img_gaps_are_many (const ImgGapsSpan lines[IMG_GAPS_LINES])
{
  int64_t spanned = 0, acquired = 0;

  for (int i = 0; i < IMG_GAPS_LINES; i++) {
    spanned += lines[i].count > 0 ? lines[i].end - lines[i].first : 0;
    acquired += lines[i].count;
  }
  return (float) (spanned - acquired) > IMG_GAPS_TOLERATED * (float) spanned;
}

IMG_END_DECLS
