/* The unit tests' harness. A test program lists its cases with RUN in main, and returns test_status().
 * It prints TAP, as bats does, so one script counts both. */
#ifndef CK_TESTS_CHECK_H
#define CK_TESTS_CHECK_H

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ck/error.h"

static int test_count, test_failures, test_case_failures;
static const char *test_skip_reason;

CK_PRINTF(4, 5) static inline bool test_expect(bool holds, const char *file, int line, const char *format, ...)
{
	if (holds || ++test_case_failures > 10)
		return holds;
	va_list args;
	va_start(args, format);
	printf("# %s:%d: ", file, line);
	vprintf(format, args);
	printf("\n");
	va_end(args);
	return false;
}

/* Each goes on after a failure, and returns whether it held. */
#define EXPECT(condition) test_expect(condition, __FILE__, __LINE__, "%s", #condition)
#define EXPECT_THAT(condition, ...) test_expect(condition, __FILE__, __LINE__, __VA_ARGS__)
#define EXPECT_ERROR(failed, err, text) test_expect_error(failed, err, text, __FILE__, __LINE__)

static inline bool test_expect_error(bool failed, const ck_error *err, const char *text, const char *file, int line)
{
	return test_expect(failed, file, line, "no failure, where '%s' was expected", text) &&
	       test_expect(strstr(err->message, text), file, line, "'%s' lacks '%s'", err->message, text);
}

/* For set-up that the rest of the program cannot do without. */
#define REQUIRE(condition, err)                                                                                        \
	do {                                                                                                           \
		if (!(condition)) {                                                                                    \
			printf("not ok - %s:%d: %s: %s\n", __FILE__, __LINE__, #condition, (err)->message);            \
			exit(1);                                                                                       \
		}                                                                                                      \
	} while (0)

static inline void test_skip(const char *reason)
{
	test_skip_reason = reason;
}

/* Closes a case. RUN calls it; so does a test that runs one function over many named cases. */
static inline void test_report(const char *name)
{
	printf("%s %d %s", test_case_failures ? "not ok" : "ok", ++test_count, name);
	if (test_skip_reason && !test_case_failures)
		printf(" # skip %s", test_skip_reason);
	printf("\n");
	fflush(stdout);
	test_failures += test_case_failures > 0;
	test_case_failures = 0;
	test_skip_reason = NULL;
}

#define RUN(function) (function(), test_report(#function))

static inline int test_status(void)
{
	return test_failures || !test_count;
}

/* SplitMix64: any seed will do. */
static inline uint64_t test_random(uint64_t *state)
{
	uint64_t z = *state += 0x9e3779b97f4a7c15;
	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
	z = (z ^ z >> 27) * 0x94d049bb133111eb;
	return z ^ z >> 31;
}

static inline void test_fill(uint64_t *state, void *out, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((uint8_t *)out)[i] = (uint8_t)test_random(state);
}

#endif
