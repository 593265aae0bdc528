/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The public interface of libgstcudaimaging: for applications, and for elements of your own. */
#pragma once

#include "common/gstimggpu.h"
#include "common/gstimgtransform.h"
#include "common/gstimgview.h"
