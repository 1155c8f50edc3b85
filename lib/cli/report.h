/* The fields and tables that reports are made of. Whatever comes from a file stays one harmless field. */
#ifndef CK_CLI_REPORT_H
#define CK_CLI_REPORT_H

#include "cli/cli.h"

/* Whether a person reads `out`, and should get aligned columns and rounded numbers rather than TSV. */
bool cli_is_terminal(FILE *out);
/* Whether the user's locale has UTF-8. */
bool cli_shows_unicode(void);
/* The tensors that a dry run or a part lists without their data. */
size_t cli_count_absent(const ck_model *model);

void cli_put_name(ck_buffer *out, const char *name);
/* "[2, 3]", which is JSON too. */
void cli_put_shape(ck_buffer *out, const ck_tensor *tensor);
/* "u32", or "string[32000]" for an array. */
void cli_put_type(ck_buffer *out, ck_value value);
/* From byte or item `first` of a string or array. A long array is shortened, and so is a long string if `brief`. */
void cli_put_value(ck_buffer *out, ck_value value, uint64_t first, bool brief);
/* For each key, a tab and its number, rounded to `digits` unless that is 0; or "-" if there is none. `figures` may be
 * NULL. */
void cli_put_figures(ck_buffer *out, const ck_meta *figures, const char *const *keys, size_t count, int digits);

void cli_put_json_name(ck_buffer *out, const char *name);
/* The members "dtype" and "shape". */
void cli_put_json_layout(ck_buffer *out, const ck_tensor *tensor);
/* A member for each key, which is null if there is no such figure. `figures` may be NULL. */
void cli_put_json_figures(ck_buffer *out, const ck_meta *figures, const char *const *keys, size_t count);

/* Puts the lines of TSV in `table`, and frees it. `sides` has 'l' or 'r' for each of up to 16 columns. */
void cli_put_aligned(ck_buffer *out, ck_buffer *table, const char *sides);
/* Prints `text` unless `status` is negative, and frees it. Returns `status`, or -1. */
int cli_print_report(FILE *out, ck_buffer *text, int status, ck_error *err);

#endif
