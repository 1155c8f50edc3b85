/* Statistics, checks and differences of tensors. Each tensor gets a *gauge*: a blob whose content is one partial
 * result, a *reading*, for each piece of its values. The runner's threads compute the readings, which are merged in
 * order, so rounding does not depend on the number of threads. */
#include "ck/measure.h"

#include <stdatomic.h>

#include "base/bytes.h"
#include "base/text.h"
#include "op/figures.h"
#include "op/packed.h"
#include "op/runner.h"

enum { PIECE_ELEMENTS = 64 << 10 };

typedef enum task { CHECK, SUMMARIZE, COMPARE } task;

typedef union result {
	ck_faults faults;
	ck_summary summary;
	ck_distance distance;
} result;

typedef struct reading {
	result result;
	bool failed;
	ck_error error;
} reading;

typedef struct survey {
	task task;
	ck_model *model;
	ck_figures_fn *report;
	void *context;
	const ck_sweeps *sweeps;
	ck_scope scope; /* holds the gauges */
	ck_blob **gauges;
	uint64_t done_bytes, total_bytes;
	bool noted_undecodable;
	result merged;
} survey;

typedef struct gauge {
	ck_blob blob;
	const survey *survey;
	const ck_tensor *sides[2];
	uint64_t piece_elements;
	/* For CHECK, which reports once every checksum is known. */
	bool survives_damage;
	atomic_bool given_up;
	const char *damage;
	ck_faults faults;
} gauge;

static uint64_t elements_of_piece(const gauge *self, uint64_t piece)
{
	return ck_min(self->piece_elements, self->sides[0]->elements - piece * self->piece_elements);
}

static int measure_piece(const gauge *self, uint64_t piece, result *out, ck_scratch *scratch, ck_error *err)
{
	const uint64_t count = elements_of_piece(self, piece);
	void *data[2] = { NULL, NULL };
	for (size_t i = 0; i < self->blob.input_count; i++) {
		const ck_tensor *side = self->sides[i];
		uint64_t offset = ck_dtype_span(side->dtype, piece * self->piece_elements);
		size_t size = ck_dtype_span(side->dtype, count);
		data[i] = ck_scratch_take(scratch, size, err);
		if (!data[i] || ck_blob_read(side->data, offset, size, data[i], scratch, err) < 0)
			return -1;
	}
	const ck_sweeps *sweeps = self->survey->sweeps;
	const ck_dtype dtype = self->sides[0]->dtype;
	if (self->survey->task == CHECK)
		ck_faults_add(sweeps, &out->faults, dtype, data[0], count);
	else if (self->survey->task == SUMMARIZE)
		ck_summary_add(sweeps, &out->summary, dtype, data[0], count);
	else
		ck_distance_add(sweeps, &out->distance, dtype, data[0], self->sides[1]->dtype, data[1], count);
	return 0;
}

/* Past damage, each read of a deflated member would start again from its beginning, and fail again. */
static int read_gauge(ck_blob *blob, uint64_t offset, size_t size, void *out, ck_scratch *scratch, ck_error *err)
{
	gauge *self = (gauge *)blob;
	reading *taken = memset(out, 0, size);
	if (self->given_up || measure_piece(self, offset / sizeof *taken, &taken->result, scratch, err) == 0)
		return 0;
	if (!self->survives_damage)
		return -1;
	self->given_up = true;
	taken->failed = true;
	taken->error = *err;
	return 0;
}

/* The tensor on a pipe that the blob reads, or NULL. A pipe's blob is told by its having `expect`. */
static const ck_blob *piped_input(const ck_blob *blob)
{
	const ck_blob *found = blob->ops->expect ? blob : NULL;
	for (size_t i = 0; !found && i < blob->input_count; i++)
		found = piped_input(blob->inputs[i]);
	return found;
}

static uint64_t grain_in_elements(const ck_tensor *tensor)
{
	const size_t block = ck_dtype_block_bytes(tensor->dtype);
	return ck_lcm(tensor->data->grain, block) / block * ck_dtype_block_elements(tensor->dtype);
}

/* The reason alone: the caller knows the file and the tensor. */
static const char *without_labels(const char *message, const char *file, const char *tensor)
{
	ck_error labels = { 0 };
	if (file && tensor)
		ck_fail(&labels, "%s: tensor '%s': ", file, tensor);
	return ck_starts_with(message, labels.message) ? message + strlen(labels.message) : message;
}

/* The tensor to measure: a packed weight's decoded values, or its codes as stored if it cannot be decoded (a lone shard
 * whose scales are in the next, or an unknown scheme). A check gets `damage` for a weight whose members are all there
 * and do not fit, and takes FP8 as stored, to find its NaNs. */
static const ck_tensor *decoded(survey *run, const ck_tensor *tensor, const char **damage)
{
	const ck_group *group = tensor->group;
	if (!group || (!ck_group_is_known(group) && !group->member_count))
		return tensor;
	ck_error reason;
	const bool fp8 = group->scheme == CK_SCHEME_FP8, checking = run->task == CHECK;
	const ck_tensor *plain = ck_unpack_within(&run->scope, tensor, !checking, &reason);
	if (plain)
		return checking && fp8 ? tensor : plain;
	if (checking && !fp8 && ck_group_is_known(group) && ck_group_lacks(group) == CK_ROLES) {
		const char *cause = without_labels(reason.message, tensor->origin, tensor->name);
		*damage = ck_copy(&run->scope.arena, cause, strlen(cause), &reason);
	}
	if (!*damage && !run->noted_undecodable) {
		ck_note(run->model->scope, "%s; any such weight is measured as it is stored", reason.message);
		run->noted_undecodable = true;
	}
	return tensor;
}

static ck_blob *new_gauge(survey *run, const ck_tensor *stored, const ck_tensor *other, ck_error *err)
{
	static const ck_blob_ops ops = { .read = read_gauge };
	const char *damage = NULL;
	const ck_tensor *a = decoded(run, stored, &damage), *b = other ? decoded(run, other, &damage) : a;
	if (a->elements != b->elements) { /* the codes have one shape, but do not unpack alike */
		a = stored;
		b = other;
	}
	run->total_bytes += a->bytes;
	const uint64_t unit = ck_max(ck_lcm(grain_in_elements(a), grain_in_elements(b)), 1);
	const uint64_t piece_elements = ck_max(PIECE_ELEMENTS - PIECE_ELEMENTS % unit, unit);
	const uint64_t pieces = (a->elements + piece_elements - 1) / piece_elements;
	ck_blob *inputs[] = { a->data, b->data };
	gauge *self = ck_blob_new(&run->scope, sizeof *self, &ops, pieces * sizeof(reading), inputs,
	                          run->task == COMPARE ? 2 : 1, err);
	if (!self)
		return NULL;
	const ck_blob *a_pipe = piped_input(a->data), *b_pipe = piped_input(b->data);
	const bool one_pipe = a_pipe && b_pipe && a_pipe->file_label == b_pipe->file_label;
	self->blob.ordered_inputs = one_pipe ? 1 : self->blob.input_count;
	self->blob.grain = self->blob.piece = sizeof(reading);
	self->survey = run;
	self->damage = damage;
	self->sides[0] = a;
	self->sides[1] = b;
	self->piece_elements = piece_elements;
	self->survives_damage = run->task == CHECK && !a_pipe;
	return &self->blob;
}

static int place_gauges(survey *run, const ck_tensor *const *others, ck_error *err)
{
	const ck_manifest *manifest = run->model->manifest;
	run->gauges = ck_alloc(&run->scope.arena, manifest->count, sizeof *run->gauges, err);
	for (size_t i = 0; run->gauges && i < manifest->count; i++) {
		const ck_tensor *a = manifest->tensors[i], *b = others ? others[i] : NULL;
		if (others ? !b : !a->data)
			continue;
		if (b && (ck_op_require_data(a, err) < 0 || ck_op_require_data(b, err) < 0))
			return -1;
		if (b && b->elements != a->elements) {
			ck_op_refuse(a, err, "cannot be compared with a tensor of shape %s",
			             ck_shape_text(b->rank, b->shape).text);
			return -1;
		}
		run->gauges[i] = new_gauge(run, a, b, err);
		if (!run->gauges[i])
			return -1;
	}
	return run->gauges ? 0 : -1;
}

static int record_damage(survey *run, gauge *self, const ck_error *damage, ck_error *err)
{
	const ck_blob *data = self->sides[0]->data;
	const char *reason = without_labels(damage->message, data->file_label, data->tensor_label);
	self->damage = ck_copy(&run->scope.arena, reason, strlen(reason), err);
	return self->damage ? 0 : -1;
}

static int take_reading(void *context, size_t index, uint64_t offset, const void *data, size_t size, uint32_t crc,
                        ck_error *err)
{
	(void)crc;
	survey *run = context;
	gauge *self = (gauge *)run->gauges[index];
	const reading *taken = data;
	if (!size)
		return 0;
	if (taken->failed && !self->damage && record_damage(run, self, &taken->error, err) < 0)
		return -1;
	if (run->task == CHECK)
		ck_faults_merge(&self->faults, &taken->result.faults);
	else if (run->task == SUMMARIZE)
		ck_summary_merge(&run->merged.summary, &taken->result.summary);
	else
		ck_distance_merge(&run->merged.distance, &taken->result.distance);
	const ck_settings *settings = &run->model->settings;
	run->done_bytes += ck_dtype_span(self->sides[0]->dtype, elements_of_piece(self, offset / size));
	if (settings->progress)
		settings->progress(settings->progress_context, run->done_bytes, run->total_bytes);
	return 0;
}

static int report_figures(void *context, size_t index, ck_error *err)
{
	survey *run = context;
	const gauge *self = (gauge *)run->gauges[index];
	ck_arena arena = { 0 };
	ck_meta figures = { .arena = &arena };
	int status = run->task == CHECK       ? ck_figures_of_faults(&figures, &self->faults, self->damage, err)
	             : run->task == SUMMARIZE ? ck_figures_of_summary(&figures, &run->merged.summary, err)
	                                      : ck_figures_of_distance(&figures, &run->merged.distance, err);
	if (status == 0)
		status = run->report(run->context, index, &figures, err);
	ck_meta_free(&figures);
	ck_arena_free(&arena);
	memset(&run->merged, 0, sizeof run->merged);
	return status;
}

/* One checksum may cover several tensors, and more besides. If it is wrong, any of them may be. */
static int report_checks(survey *run, ck_error *err)
{
	for (size_t i = 0; i < run->model->manifest->count; i++) {
		gauge *self = (gauge *)run->gauges[i];
		ck_error damage;
		if (self && self->blob.size && ck_blob_settle(self->sides[0]->data, &damage) < 0 &&
		    record_damage(run, self, &damage, err) < 0)
			return -1;
		if (self && report_figures(run, i, err) < 0)
			return -1;
	}
	return 0;
}

static void cancel_inputs(void *context)
{
	ck_scope_cancel(context);
}

/* The runner gets a stand-in for the model, or it would count readings as progress and finish the model too soon. */
static int take_readings(survey *run, ck_error *err)
{
	ck_model stand_in = { .scope = &run->scope, .settings = run->model->settings };
	stand_in.settings.progress = NULL;
	ck_consumer consumer = { .take = take_reading,
		                 .end = run->task == CHECK ? NULL : report_figures,
		                 .context = run };
	if (ck_scope_watch(&run->scope, (ck_watch){ .cancel = cancel_inputs, .context = run->model->scope }, err) < 0)
		return -1;
	return ck_run(&stand_in, run->gauges, run->model->manifest->count, &consumer, err);
}

static int measure(task what, ck_model *model, const ck_tensor *const *others, ck_figures_fn *report, void *context,
                   ck_error *err)
{
	survey run = { .task = what, .model = model, .report = report, .context = context };
	run.sweeps = ck_sweeps_for(ck_isa_active());
	memset(&run.merged, 0, sizeof run.merged);
	bool failed = ck_kernels_check(err) < 0 || place_gauges(&run, others, err) < 0 ||
	              take_readings(&run, err) < 0 || (what == CHECK && report_checks(&run, err) < 0) ||
	              ck_model_finish(model, err) < 0;
	ck_scope_free(&run.scope);
	return failed ? -1 : 0;
}

int ck_model_check(ck_model *model, ck_figures_fn *report, void *context, ck_error *err)
{
	return measure(CHECK, model, NULL, report, context, err);
}

int ck_model_stats(ck_model *model, ck_figures_fn *report, void *context, ck_error *err)
{
	return measure(SUMMARIZE, model, NULL, report, context, err);
}

int ck_model_compare(ck_model *model, const ck_tensor *const *others, ck_figures_fn *report, void *context,
                     ck_error *err)
{
	return measure(COMPARE, model, others, report, context, err);
}
