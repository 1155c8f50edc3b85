/* Pickles that Python's own pickle module wrote, in a file of their own or within another. */
#ifndef CK_FORMAT_PYTORCH_PLAIN_H
#define CK_FORMAT_PYTORCH_PLAIN_H

#include "format/reader.h"

/* Adds the arrays and tensors in `pickle`, which lives in the reader's scope. With a `prefix`, which ends with a dot,
 * it is one part of a file, and need not hold any. Without one, it is the whole, and --key applies. */
int ck_read_plain_pickle(ck_reader *reader, ck_blob *pickle, const char *prefix, ck_error *err) CK_MUST_USE;

#endif
