/* Looks up the settings in config.json as transformers does. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "job.h"

/* The key as this config spells it. */
static const char *spelling(const hf_job *job, const char *key)
{
	for (size_t i = 0; job->architecture->aliases[i][0]; i++) {
		const char *const *alias = job->architecture->aliases[i];
		if (strcmp(alias[0], key) == 0 && !ck_json_get(job->config, key) && ck_json_get(job->config, alias[1]))
			return alias[1];
	}
	return key;
}

const ck_json *hf_setting(const hf_job *job, const char *key)
{
	key = spelling(job, key);
	return hf_member(ck_json_get(job->config, key) ? job->config : job->defaults, key);
}

const ck_json *hf_class_setting(const hf_job *job, const char *key)
{
	return ck_json_get(job->defaults, key) ? hf_setting(job, key) : NULL;
}

double hf_as_number(hf_job *job, const ck_json *value, const char *key, double otherwise)
{
	double number = otherwise;
	if (!value && otherwise == 0)
		hf_refuse(job, "%s has no value", key);
	else if (value && !(ck_json_float(value, &number) && number >= FLT_MIN && number <= FLT_MAX))
		hf_refuse(job, "%s must be a positive number", key);
	return job->failed ? 1 : number;
}

uint64_t hf_as_count(hf_job *job, const ck_json *value, const char *key, uint64_t otherwise)
{
	double number = hf_as_number(job, value, key, (double)otherwise);
	if (number != floor(number) || number > INT32_MAX)
		hf_refuse(job, "%s must be a whole number below 2^31, but is %g", key, number);
	return job->failed ? 1 : (uint64_t)number;
}

double hf_number(hf_job *job, const char *key, double otherwise)
{
	return hf_as_number(job, hf_setting(job, key), spelling(job, key), otherwise);
}

uint64_t hf_count(hf_job *job, const char *key, uint64_t otherwise)
{
	return hf_as_count(job, hf_setting(job, key), spelling(job, key), otherwise);
}
