/* How libck reports failure. It never prints, exits or sets a signal handler.
 *
 * A function that takes a ck_error returns -1 (or NULL) on failure and fills the error in; on success it leaves the
 * error alone. A callback must return: it may not throw or jump out of libck. */
#ifndef CK_ERROR_H
#define CK_ERROR_H

#ifdef __cplusplus
#define CK_LINKAGE extern "C"
#else
#define CK_LINKAGE extern
#endif
#define CK_API CK_LINKAGE __attribute__((visibility("default")))
#define CK_MUST_USE __attribute__((warn_unused_result))
#define CK_PRINTF(text, first) __attribute__((format(printf, text, first)))

typedef enum ck_error_kind {
	CK_ERROR_FAILED = 0,
	CK_ERROR_USAGE = 1,    /* the request is malformed, whatever the input */
	CK_ERROR_UPSTREAM = 2, /* an earlier stage of the pipeline failed, and has said why */
} ck_error_kind;

/* The size is frozen. The message quotes names from files as they are: escape it before a terminal sees it. */
typedef struct ck_error {
	ck_error_kind kind;
	char message[1020];
} ck_error;

/* These return `err`. A message that does not fit loses its middle. */
CK_API ck_error *ck_error_set(ck_error *err, ck_error_kind kind, const char *format, ...) CK_PRINTF(3, 4);
CK_API ck_error *ck_error_set_errno(ck_error *err, const char *format, ...) CK_PRINTF(2, 3);
CK_API ck_error *ck_error_prefix(ck_error *err, const char *format, ...) CK_PRINTF(2, 3);

/* Inline, so that compilers and analyzers see the -1. */
static inline int ck_failure(const ck_error *err)
{
	(void)err;
	return -1;
}

/* Each evaluates to -1. ck_fail_errno appends ": " and errno's text; ck_context prepends its text and ": ". */
#define ck_fail(err, ...) ck_failure(ck_error_set(err, CK_ERROR_FAILED, __VA_ARGS__))
#define ck_fail_usage(err, ...) ck_failure(ck_error_set(err, CK_ERROR_USAGE, __VA_ARGS__))
#define ck_fail_errno(err, ...) ck_failure(ck_error_set_errno(err, __VA_ARGS__))
#define ck_context(err, ...) ck_failure(ck_error_prefix(err, __VA_ARGS__))

#endif
