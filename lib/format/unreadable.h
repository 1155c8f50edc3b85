/* A failure that concerns one sound tensor, whose type or layout ck does not support. Its file stays readable: see
 * ck_reader_add_opaque. This kind of error never leaves the readers. */
#ifndef CK_FORMAT_UNREADABLE_H
#define CK_FORMAT_UNREADABLE_H

#include "ck/error.h"

#define CK_ERROR_UNREADABLE ((ck_error_kind)(CK_ERROR_UPSTREAM + 1))
#define ck_fail_unreadable(err, ...) ck_failure(ck_error_set(err, CK_ERROR_UNREADABLE, __VA_ARGS__))

#endif
