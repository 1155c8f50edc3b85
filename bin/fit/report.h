/* What ck-fit tells of a fit. */
#ifndef CK_FIT_REPORT_H
#define CK_FIT_REPORT_H

#include "cli/cli.h"

/* The counts, and the first names that are missing or unexpected. */
void report_as_notes(const ck_fit *fit);
void report_as_json(const ck_fit *fit, ck_buffer *out);
int report_save(const ck_fit *fit, const char *path, ck_error *err) CK_MUST_USE;

#endif
