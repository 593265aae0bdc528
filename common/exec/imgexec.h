/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What a kernel needs from whoever runs it: a back end, a stream, memory and a place for an error.
 * Free of GStreamer, and valid in both C and CUDA. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define IMG_BEGIN_DECLS extern "C" {
#define IMG_END_DECLS }
#else
#define IMG_BEGIN_DECLS
#define IMG_END_DECLS
#endif

IMG_BEGIN_DECLS

/* The layout of complex64, cufftComplex and fftwf_complex. */
typedef struct {
  float re, im;
} ImgComplex;

typedef enum { IMG_BACKEND_CPU, IMG_BACKEND_CUDA } ImgBackend;

typedef enum {
  IMG_OK,
  IMG_ERROR_SETTINGS, /* the parameters ask for something that cannot be done */
  IMG_ERROR_MEMORY,
  IMG_ERROR_LIBRARY, /* CUDA, cuFFT or FFTW failed */
  IMG_CANCELLED,
} ImgStatus;

typedef struct ImgResource ImgResource;

/* Used by one thread at a time. On the CUDA back end, the context is current during every call
 * that is given an ImgExec, and all work goes on `stream`, never on the default stream. */
typedef struct {
  ImgBackend backend;
  void *stream; /* a cudaStream_t */
  int multiprocessors;
  int capability; /* 90 for compute capability 9.0 */
  size_t shared_bytes; /* the most dynamic shared memory that a block may opt in to */
  size_t l2_bytes;

  ImgStatus status; /* of the first failure */
  char message[512];

  int cancel;
  ImgResource *resources;
} ImgExec;

/* Records a failure, unless one is recorded already. Returns false. */
bool img_fail (ImgExec *exec, ImgStatus status, const char *format, ...)
    __attribute__ ((format (printf, 3, 4)));

/* Everything below that allocates belongs to `exec` and ends with img_exec_release(), so a plan
 * needs no destructor and a failed constructor no unwinding. Each returns NULL or false after
 * img_fail(), whose message names `what`. count * size is checked for overflow, and may be 0. */

/* Uninitialised memory where the back end computes, aligned to 64 bytes or more. */
void *img_alloc (ImgExec *exec, size_t count, size_t size, const char *what);

/* img_alloc(), filled from the host. `host` may be freed on return. */
void *img_alloc_copy (ImgExec *exec, const void *host, size_t count, size_t size, const char *what);

/* Zeroed host memory on either back end, aligned to 64 bytes. */
void *img_alloc_host (ImgExec *exec, size_t count, size_t size, const char *what);

/* Calls `destroy (object)` at release, or at once if this fails. */
bool img_own (ImgExec *exec, void *object, void (*destroy) (void *object));

/* Ends one allocation or owned object early, after waiting for the stream. NULL is ignored. */
void img_free (ImgExec *exec, void *object);

/* Waits for the stream, then ends all that `exec` owns, newest first. */
void img_exec_release (ImgExec *exec);

/* Copies and fills within the back end's memory, in stream order. */
bool img_copy (ImgExec *exec, void *to, const void *from, size_t bytes);
bool img_zero (ImgExec *exec, void *to, size_t bytes);

/* Copies from the host, in stream order. `host` may change on return. */
bool img_upload (ImgExec *exec, void *to, const void *host, size_t bytes);

/* Copies to the host and waits for it: for set-up and tests, not for the per-buffer path. */
bool img_download (ImgExec *exec, void *host, const void *from, size_t bytes);

/* Whether the result is no longer wanted. Long CPU loops poll this, from any thread, and skip the
 * rest of their work; the caller then discards the output whatever they return. */
static inline bool
img_cancelled (const ImgExec *exec)
{
  return __atomic_load_n (&exec->cancel, __ATOMIC_RELAXED) != 0;
}

IMG_END_DECLS
