/* Telling formats apart, beyond what source.h declares. */
#ifndef CK_SOURCE_DETECT_H
#define CK_SOURCE_DETECT_H

#include "source/source.h"

/* Each format in the order that they are tried, then NULL. */
const ck_format *ck_format_at(size_t index);
/* ck_detect of a regular file, which is closed again and does not count as an input. Its messages name the file. */
const ck_format *ck_detect_file(const char *path, ck_error *err);

#endif
