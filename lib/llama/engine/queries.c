/* The functions that look at the checkpoint or its folder. */
#include "llama/hf/inputs.h"
#include "rule.h"

static hf_input *named(hf_job *job, hf_value name)
{
	const char *whole = hf_prefixed(job, job->scope->source_prefix, hf_as_text(job, name));
	hf_input *input = hf_find_input(job, hf_print(job, "%s.weight", whole));
	return input ? input : hf_find_input(job, whole);
}

hf_value hf_query_has(hf_job *job, const hf_value *arguments)
{
	return hf_bool(named(job, *arguments));
}

hf_value hf_query_shape(hf_job *job, const hf_value *arguments)
{
	const hf_input *input = named(job, *arguments);
	hf_value shape = { 0 }, *items = input ? hf_new_list(job, ck_tensor_rank(input->tensor), &shape) : NULL;
	for (uint32_t i = 0; items && i < shape.count; i++)
		items[i] = hf_number((double)ck_tensor_shape(input->tensor)[i]);
	shape.setting = hf_print(job, "the shape of tensor '%s'", hf_as_text(job, *arguments));
	return shape;
}

static hf_value wide_number(int64_t whole)
{
	hf_value value = hf_number((double)whole);
	if (whole > INT64_C(1) << 53)
		value.excess = (int16_t)((uint64_t)whole - (uint64_t)value.number);
	return value;
}

/* For the few settings that a model keeps in tensors. */
hf_value hf_query_values(hf_job *job, const hf_value *arguments)
{
	hf_input *input = named(job, *arguments);
	hf_value list = { .setting = hf_print(job, "tensor '%s'", hf_as_text(job, *arguments)) };
	if (!input)
		return list;
	hf_use_input(job, input, "-");
	const ck_tensor *tensor = input->tensor;
	hf_value *items = hf_new_list(job, ck_tensor_elements(tensor), &list);
	double *numbers = hf_alloc(job, list.count, sizeof *numbers);
	bool is_wide = ck_tensor_dtype(tensor) == CK_I64; /* no cast takes these, but they are small in practice */
	if (numbers && !is_wide)
		tensor = hf_checked(job, ck_op_cast(job->model, tensor, CK_F64, job->err));
	if (!job->failed)
		hf_check(job, ck_tensor_read(tensor, 0, list.count * sizeof *numbers, numbers, job->err));
	for (uint32_t i = 0; items && numbers && !job->failed && i < list.count; i++)
		items[i] = is_wide ? wide_number((int64_t)ck_load64(&numbers[i])) : hf_number(numbers[i]);
	return list;
}

static bool same_bytes(hf_job *job, const ck_tensor *a, const ck_tensor *b)
{
	enum { STEP = 1 << 17 };
	char *bytes = hf_spend(job, STEP / 8) ? hf_alloc(job, 2, STEP) : NULL;
	for (uint64_t at = 0; bytes && at < ck_tensor_bytes(a); at += STEP) {
		size_t size = ck_min(ck_tensor_bytes(a) - at, STEP);
		job->failed = ck_tensor_read(a, at, size, bytes, job->err) < 0 ||
		              ck_tensor_read(b, at, size, bytes + STEP, job->err) < 0;
		if (job->failed || memcmp(bytes, bytes + STEP, size) != 0)
			return false;
	}
	return !job->failed;
}

/* Null if either came without its bytes. */
hf_value hf_query_same(hf_job *job, const hf_value *arguments)
{
	const hf_input *first = named(job, arguments[0]), *second = named(job, arguments[1]);
	if (!first || !second || ck_tensor_elements(first->tensor) != ck_tensor_elements(second->tensor))
		return hf_bool(false);
	const ck_tensor *a = first->tensor, *b = second->tensor;
	if (!ck_tensor_present(a) || !ck_tensor_present(b))
		return (hf_value){ 0 };
	if (ck_tensor_dtype(a) != ck_tensor_dtype(b) || ck_tensor_needs_scale(a) || ck_tensor_needs_scale(b)) {
		a = hf_to_f32(job, a);
		b = hf_to_f32(job, b);
	}
	return hf_bool(same_bytes(job, a, b));
}

/* Null if the folder has no such file. Names come from other files too, so none may lead out of the folder. */
hf_value hf_query_json(hf_job *job, const hf_value *arguments)
{
	const char *name = hf_as_text(job, *arguments);
	size_t known;
	if (*name == '/' || strstr(name, ".."))
		hf_fault(job, "'%s' is outside the model's folder", name);
	if (!ck_map_get(&job->scope->files, name, strlen(name), &known)) {
		known = (size_t)hf_load_json(job, hf_spend(job, 1000) ? hf_find_file(job, name) : NULL);
		if (!job->failed)
			hf_check(job, ck_map_add(&job->scope->files, name, strlen(name), known, job->err));
	}
	return hf_from_json(job, (const ck_json *)known, name); /* NOLINT(performance-no-int-to-ptr) */
}
