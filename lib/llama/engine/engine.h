/* The interpreter of architecture files: values, variables, expressions and lines. Rules are in rule.h. */
#ifndef CK_ENGINE_ENGINE_H
#define CK_ENGINE_ENGINE_H

#include "llama/hf/job.h"

typedef enum hf_kind { HF_NULL, HF_BOOL, HF_NUMBER, HF_TEXT, HF_LIST, HF_OBJECT } hf_kind;

/* A zeroed value is null, which is also what everything gives once the job has failed. */
typedef struct hf_value {
	hf_kind kind;
	uint32_t count; /* of a list */
	union {
		double number; /* or a bool's 0 or 1 */
		const char *text;
		const struct hf_value *items;
	};
	int16_t excess;      /* what a double drops of a tensor's 64-bit integer, which only a key gets back */
	const ck_json *json; /* if it comes from a JSON file, as every object does */
	const char *setting; /* its key there, for messages */
} hf_value;

/* A name is looked up in this order. A setting of config.json comes after HF_VARIABLE. */
typedef enum hf_origin { HF_VARIABLE, HF_ALIAS, HF_DEFAULT, HF_UNBOUND } hf_origin;

typedef struct hf_binding {
	const char *name;
	hf_origin origin;
	hf_value value;
	bool read;
} hf_binding;

typedef struct hf_scope {
	ck_buffer bindings;
	const ck_json *settings;
	const char *source_prefix, *target_prefix; /* each empty, or ending in a dot */
	ck_map pieces, files;                      /* caches, from names to pointers */
	ck_map lists;                              /* from JSON arrays to their items */
	uint64_t steps;
	unsigned depth;
} hf_scope;

/* value.c */

hf_value hf_number(double number);
hf_value hf_bool(bool truth);
/* Null if `text` is NULL. */
hf_value hf_string(const char *text);
/* A list of nulls, and the place to fill them in; on failure that is NULL. */
hf_value *hf_new_list(hf_job *job, size_t count, hf_value *list);
hf_value hf_from_json(hf_job *job, const ck_json *json, const char *setting);
/* Null if the object has no such member. */
hf_value hf_member_of(hf_job *job, const ck_json *object, const char *key);
/* Counts steps against a limit, and fails past it, so that no architecture file can make ck-hf hang or fill the
 * memory. */
bool hf_spend(hf_job *job, uint64_t steps);
/* As in Python: null, false, 0 and what is empty are false. */
bool hf_truth(hf_value value);
bool hf_equal(hf_job *job, hf_value a, hf_value b);
/* As JSON, but that a string on its own has no quotes. */
const char *hf_show(hf_job *job, hf_value value);
/* Fails: the value is not `wanted`, such as "a number". Names its setting, or else the line. */
void hf_reject(hf_job *job, hf_value value, const char *wanted);
/* Each fails unless the value is one. A failure gives 1, "" or an empty list. */
double hf_as_number(hf_job *job, hf_value value);
double hf_as_positive(hf_job *job, hf_value value);
uint64_t hf_as_whole(hf_job *job, hf_value value); /* from 0 to 2^31 - 1 */
const char *hf_as_text(hf_job *job, hf_value value);
hf_value hf_as_list(hf_job *job, hf_value value); /* also a string's characters, or an object's keys */

/* variables.c */

void hf_open_scope(hf_job *job);
/* False if the name is neither a variable nor a setting. */
bool hf_look_up(hf_job *job, const char *name, hf_value *value);
/* NULL if there is none. Valid until the next hf_bind. */
hf_binding *hf_binding_of(hf_job *job, const char *name, hf_origin origin);
void hf_bind(hf_job *job, const char *name, hf_origin origin, hf_value value);
/* A variable that hides any other of its name until hf_unbind is given the number that this returns. */
size_t hf_bind_local(hf_job *job, const char *name, hf_value value);
void hf_unbind(hf_job *job, size_t local);
/* Names now mean the members of `object`, and no earlier default or alias. */
void hf_use_settings(hf_job *job, const ck_json *object);

/* evaluate.c, operators.c */

hf_value hf_evaluate(hf_job *job, const arch_node *expression);
const char *hf_evaluate_text(hf_job *job, const arch_node *expression);
/* Any of the operators that need both their operands. */
hf_value hf_operate(hf_job *job, const char *symbol, hf_value left, hf_value right);
/* False, with nothing failed, if `container` has no such item. */
bool hf_index(hf_job *job, hf_value container, hf_value key, hf_value *item);

/* functions.c */

typedef struct hf_function {
	const char *name;
	size_t argument_count;
	hf_value (*call)(hf_job *job, const hf_value *arguments);
	double (*math)(double); /* in place of `call` */
} hf_function;
enum { HF_MAX_ARGUMENTS = 3 };
/* NULL if there is none. */
const hf_function *hf_find_function(const char *name, size_t argument_count);

/* queries.c: the functions that look at the checkpoint or its folder */

hf_value hf_query_has(hf_job *job, const hf_value *arguments);
hf_value hf_query_shape(hf_job *job, const hf_value *arguments);
hf_value hf_query_values(hf_job *job, const hf_value *arguments);
hf_value hf_query_same(hf_job *job, const hf_value *arguments);
hf_value hf_query_json(hf_job *job, const hf_value *arguments);

/* keys.c */

/* Sets ARCHITECTURE.`name`, or the key that follows a leading slash. Without a `type`, the value's kind decides. */
void hf_put_key(hf_job *job, const char *name, const char *type, hf_value value);
/* CK_VALUE_NONE unless a key can have that type. */
ck_value_type hf_key_type(const char *name);

/* steps.c: what `call NAME` runs */

typedef void hf_step(hf_job *job);
/* NULL if there is none. */
hf_step *hf_find_step(const char *name);
hf_step hf_carry_pooling, hf_open_target;

/* execute.c */

/* Runs the family's file. */
void hf_run(hf_job *job);

/* check.c */

/* Fails on a piece, parameter, function, transform or type that does not exist, even on a line that would not run. */
int hf_check_file(arch_library *library, const arch_file *file, ck_error *err) CK_MUST_USE;

#endif
