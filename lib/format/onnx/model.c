/* Walks a ModelProto to its tensors. Field numbers are those of onnx.proto. */
#include "format/formats.h"
#include "format/onnx/onnx.h"

enum { MODEL_IR_VERSION = 1, MODEL_GRAPH = 7, MODEL_TRAINING = 20, MODEL_FUNCTION = 25 };
enum { TRAINING_INITIALIZATION = 1, TRAINING_ALGORITHM = 2 };
enum { FUNCTION_NAME = 1, FUNCTION_NODE = 7 };
enum { GRAPH_NODE = 1, GRAPH_INITIALIZER = 5, GRAPH_SPARSE_INITIALIZER = 15 };
enum { NODE_OUTPUT = 2, NODE_OP_TYPE = 4, NODE_ATTRIBUTE = 5, NODE_DOMAIN = 7 };
enum {
	ATTRIBUTE_NAME = 1,
	ATTRIBUTE_TENSOR = 5,
	ATTRIBUTE_GRAPH = 6,
	ATTRIBUTE_GRAPHS = 11,
};
enum { TENSOR_NAME = 8, SPARSE_VALUES = 1 };
enum { MAX_DEPTH = 64 };

/* The attributes that give a Constant node's value as plain numbers. */
static const struct {
	char name[13];
	uint8_t field, wire, dtype, rank;
} literals[] = {
	{ "value_float", 2, CK_PB_FIXED32, CK_F32, 0 },
	{ "value_int", 3, CK_PB_VARINT, CK_I64, 0 },
	{ "value_floats", 7, CK_PB_FIXED32, CK_F32, 1 },
	{ "value_ints", 8, CK_PB_VARINT, CK_I64, 1 },
};

static int read_graph(ck_onnx *onnx, ck_onnx_span graph, size_t depth, ck_error *err);

/* Appends the first string with that number to the name at hand. */
static int extend_name(ck_onnx *onnx, ck_onnx_span message, uint32_t number, ck_error *err)
{
	ck_onnx_span text;
	if (ck_onnx_find(&onnx->scanner, message, number, &text, err) < 0 ||
	    ck_onnx_text(&onnx->scanner, text, &onnx->name, err) < 0)
		return -1;
	if (onnx->name.size > CK_MAX_NAME_BYTES)
		return ck_fail(err, "a name is over the limit of %d bytes", CK_MAX_NAME_BYTES);
	return 0;
}

/* Whether the first string with that number is `text`: 1, 0 or -1. */
static int has_text(ck_onnx *onnx, ck_onnx_span message, uint32_t number, const char *text, ck_error *err)
{
	ck_onnx_span found;
	if (ck_onnx_find(&onnx->scanner, message, number, &found, err) < 0)
		return -1;
	if (ck_onnx_size(found) != strlen(text))
		return 0;
	onnx->scanner.offset = found.start;
	const uint8_t *bytes = ck_scan(&onnx->scanner, strlen(text), err);
	return bytes ? !memcmp(bytes, text, strlen(text)) : -1;
}

static int leave_out(ck_onnx *onnx, ck_tally *tally)
{
	ck_tally_add(tally, ck_buffer_text(&onnx->name), onnx->name.size);
	return 0;
}

static int add_sparse(ck_onnx *onnx, ck_error *err)
{
	ck_fail_unreadable(err, "sparse ONNX tensors are not supported");
	return ck_reader_add_opaque(onnx->reader, ck_buffer_text(&onnx->name), onnx->name.size, 0, NULL, err);
}

static int read_literal(ck_onnx *onnx, ck_onnx_span attribute, size_t kind, ck_error *err)
{
	ck_onnx_values values = { .message = attribute, .number = literals[kind].field, .wire = literals[kind].wire };
	ck_onnx_field field;
	int more;
	while ((more = ck_onnx_next(&onnx->scanner, &attribute, &field, err)) > 0)
		ck_onnx_values_add(&values, &field);
	uint64_t count;
	if (more < 0 || ck_onnx_values_count(&onnx->scanner, &values, &count, err) < 0)
		return -1;
	ck_tensor *tensor = ck_reader_add(onnx->reader, ck_buffer_text(&onnx->name), onnx->name.size,
	                                  (ck_dtype)literals[kind].dtype, literals[kind].rank, &count, err);
	if (!tensor)
		return -1;
	if (count || tensor->rank)
		return ck_onnx_values_place(onnx->reader, &values, tensor, err);
	static const uint64_t zero; /* which a proto3 writer leaves out */
	tensor->data = ck_blob_memory(onnx->reader->scope, &zero, tensor->bytes, err);
	return tensor->data ? 0 : -1;
}

static int read_constant(ck_onnx *onnx, ck_onnx_span attribute, ck_error *err)
{
	if (!onnx->reads_constants)
		return leave_out(onnx, &onnx->constants);
	ck_onnx_span tensor;
	if (ck_onnx_find(&onnx->scanner, attribute, ATTRIBUTE_TENSOR, &tensor, err) < 0)
		return -1;
	if (ck_onnx_size(tensor))
		return ck_onnx_add_tensor(onnx, tensor, false, err);
	for (size_t kind = 0; kind < CK_COUNT(literals); kind++) {
		int match = has_text(onnx, attribute, ATTRIBUTE_NAME, literals[kind].name, err);
		if (match)
			return match < 0 ? -1 : read_literal(onnx, attribute, kind, err);
	}
	int sparse = has_text(onnx, attribute, ATTRIBUTE_NAME, "sparse_value", err);
	if (sparse)
		return sparse < 0 ? -1 : add_sparse(onnx, err);
	return leave_out(onnx, &onnx->strings);
}

/* Sibling subgraphs may use the same names, so theirs start with "OUTPUT.ATTRIBUTE.". */
static int read_subgraphs(ck_onnx *onnx, ck_onnx_span attribute, size_t depth, ck_error *err)
{
	ck_put_text(&onnx->name, ".");
	if (extend_name(onnx, attribute, ATTRIBUTE_NAME, err) < 0)
		return -1;
	ck_put_text(&onnx->name, ".");
	ck_onnx_field field;
	int more;
	for (size_t prefix = onnx->name.size, index = 0;
	     (more = ck_onnx_next(&onnx->scanner, &attribute, &field, err)) > 0; onnx->name.size = prefix) {
		if (ck_pb_is(&field.head, ATTRIBUTE_GRAPHS, CK_PB_BYTES))
			ck_put_format(&onnx->name, "%zu.", index++);
		else if (!ck_pb_is(&field.head, ATTRIBUTE_GRAPH, CK_PB_BYTES))
			continue;
		if (read_graph(onnx, field.content, depth + 1, err) < 0)
			return -1;
	}
	return more;
}

static int read_node(ck_onnx *onnx, ck_onnx_span node, size_t depth, ck_error *err)
{
	int constant = has_text(onnx, node, NODE_OP_TYPE, "Constant", err), more;
	int classical = constant ? constant : has_text(onnx, node, NODE_DOMAIN, "ai.onnx.ml", err);
	if (classical < 0 || extend_name(onnx, node, NODE_OUTPUT, err) < 0)
		return -1;
	int dequantizes = depth ? 0 : has_text(onnx, node, NODE_OP_TYPE, "DequantizeLinear", err);
	if (dequantizes < 0)
		return -1;
	if (dequantizes)
		ck_put(&onnx->dequantizers, &node, sizeof node);
	if (classical && !constant)
		return leave_out(onnx, &onnx->classical);
	ck_onnx_field field;
	for (size_t prefix = onnx->name.size; (more = ck_onnx_next(&onnx->scanner, &node, &field, err)) > 0;
	     onnx->name.size = prefix) {
		if (!ck_pb_is(&field.head, NODE_ATTRIBUTE, CK_PB_BYTES))
			continue;
		if ((constant ? read_constant(onnx, field.content, err)
		              : read_subgraphs(onnx, field.content, depth, err)) < 0)
			return -1;
	}
	return more;
}

static int read_initializer(ck_onnx *onnx, const ck_onnx_field *field, size_t depth, ck_error *err)
{
	bool sparse = field->head.number == GRAPH_SPARSE_INITIALIZER;
	bool wanted = !depth || onnx->reads_constants;
	ck_onnx_span tensor = field->content;
	if (wanted && !sparse)
		return ck_onnx_add_tensor(onnx, tensor, true, err);
	if ((sparse && ck_onnx_find(&onnx->scanner, field->content, SPARSE_VALUES, &tensor, err) < 0) ||
	    extend_name(onnx, tensor, TENSOR_NAME, err) < 0)
		return -1;
	return wanted ? add_sparse(onnx, err) : leave_out(onnx, &onnx->constants);
}

static int read_graph(ck_onnx *onnx, ck_onnx_span graph, size_t depth, ck_error *err)
{
	if (depth > MAX_DEPTH)
		return ck_fail(err, "subgraphs nest deeper than the limit of %d", MAX_DEPTH);
	ck_onnx_field field;
	int more;
	for (size_t prefix = onnx->name.size; (more = ck_onnx_next(&onnx->scanner, &graph, &field, err)) > 0;
	     onnx->name.size = prefix) {
		uint32_t number = field.head.wire == CK_PB_BYTES ? field.head.number : 0;
		if (number == GRAPH_NODE && read_node(onnx, field.content, depth, err) < 0)
			return -1;
		if ((number == GRAPH_INITIALIZER || number == GRAPH_SPARSE_INITIALIZER) &&
		    read_initializer(onnx, &field, depth, err) < 0)
			return -1;
	}
	return more;
}

static int read_function(ck_onnx *onnx, ck_onnx_span function, ck_error *err)
{
	if (extend_name(onnx, function, FUNCTION_NAME, err) < 0)
		return -1;
	ck_put_text(&onnx->name, ".");
	ck_onnx_field field;
	int more;
	for (size_t prefix = onnx->name.size; (more = ck_onnx_next(&onnx->scanner, &function, &field, err)) > 0;
	     onnx->name.size = prefix)
		if (ck_pb_is(&field.head, FUNCTION_NODE, CK_PB_BYTES) && read_node(onnx, field.content, 1, err) < 0)
			return -1;
	return more;
}

/* Its graphs hold an optimizer's state, and count as subgraphs. */
static int read_training(ck_onnx *onnx, ck_onnx_span training, size_t index, ck_error *err)
{
	for (uint32_t number = TRAINING_INITIALIZATION; number <= TRAINING_ALGORITHM; number++) {
		ck_onnx_span graph;
		onnx->name.size = 0;
		ck_put_format(&onnx->name, "training_info.%zu.%s.", index,
		              number == TRAINING_ALGORITHM ? "algorithm" : "initialization");
		if (ck_onnx_find(&onnx->scanner, training, number, &graph, err) < 0 ||
		    read_graph(onnx, graph, 1, err) < 0)
			return -1;
	}
	return 0;
}

static int read_model(ck_onnx *onnx, ck_error *err)
{
	ck_onnx_span model = { 0, onnx->reader->file->size };
	ck_onnx_field field;
	int more;
	for (size_t trainings = 0; (more = ck_onnx_next(&onnx->scanner, &model, &field, err)) > 0;
	     onnx->name.size = 0) {
		if (ck_pb_is(&field.head, MODEL_TRAINING, CK_PB_BYTES) &&
		    read_training(onnx, field.content, trainings++, err) < 0)
			return -1;
		if (ck_pb_is(&field.head, MODEL_GRAPH, CK_PB_BYTES) && read_graph(onnx, field.content, 0, err) < 0)
			return -1;
		if (ck_pb_is(&field.head, MODEL_FUNCTION, CK_PB_BYTES) && read_function(onnx, field.content, err) < 0)
			return -1;
	}
	return more;
}

static int read_onnx(ck_reader *reader, ck_error *err)
{
	ck_onnx onnx = { .reader = reader, .scanner = { .blob = reader->file } };
	onnx.reads_constants = reader->options->onnx_constants;
	int status = read_model(&onnx, err);
	/* Some exporters, such as Paddle's, make every weight a Constant node. */
	if (!status && !reader->manifest->count && onnx.constants.count) {
		onnx.reads_constants = true;
		onnx.dequantizers.size = 0;
		onnx.strings = onnx.constants = onnx.classical = (ck_tally){ 0 };
		status = read_model(&onnx, err);
	}
	if (!status && !reader->manifest->count && onnx.classical.count)
		status = ck_fail(
			err,
			"has no tensors: its parameters are attributes of ai.onnx.ml nodes (%s), which ck does not read",
			onnx.classical.names);
	if (!status)
		status = ck_onnx_link_quantized(&onnx, err);
	if (!status) {
		ck_reader_note_skipped(reader, &onnx.classical, "ai.onnx.ml node(s), whose parameters are attributes");
		ck_reader_note_skipped(reader, &onnx.strings, "string tensor(s)");
		ck_reader_note_skipped(reader, &onnx.constants,
		                       "tensor(s) in Constant nodes or subgraphs, which --onnx-constants reads");
	}
	ck_scanner_free(&onnx.scanner);
	ck_buffer_free(&onnx.name);
	ck_map_free(&onnx.narrow);
	ck_buffer_free(&onnx.dequantizers);
	ck_map_free(&onnx.data_names);
	ck_buffer_free(&onnx.data_files);
	return status;
}

/* ONNX has no magic number. A model has an IR version, and nothing but ModelProto's fields before its graph. */
static bool recognises_onnx(const ck_probe *probe)
{
	enum { MAX_FIELDS = 1024, MAX_IR_VERSION = 64 };
	const uint32_t numbers = 1 << 1 | 1 << 5;
	const uint32_t others =
		1 << 2 | 1 << 3 | 1 << 4 | 1 << 6 | 1 << 7 | 1 << 8 | 1 << 14 | 1 << 20 | 1 << 25 | 1 << 26;
	bool versioned = false, has_graph = false;
	for (uint64_t offset = 0, count = 0; count < MAX_FIELDS && offset < probe->file->size; count++) {
		uint8_t bytes[CK_PB_MAX_HEAD];
		size_t size = ck_min(sizeof bytes, probe->file->size - offset);
		ck_cursor cursor = ck_cursor_over(bytes, size);
		ck_pb_field field;
		if (ck_blob_read(probe->file, offset, size, bytes, NULL, &(ck_error){ 0 }) < 0 ||
		    !ck_pb_head(&cursor, &field))
			return false;
		uint32_t known = field.wire == CK_PB_VARINT ? numbers : field.wire == CK_PB_BYTES ? others : 0;
		if (field.number >= 32 || !(known >> field.number & 1))
			return false;
		versioned |= field.number == MODEL_IR_VERSION && field.value <= MAX_IR_VERSION;
		has_graph |= field.number == MODEL_GRAPH;
		if (versioned && has_graph)
			return true;
		offset += size - cursor.left + (field.wire == CK_PB_BYTES ? ck_min(field.value, probe->file->size) : 0);
	}
	return false;
}

const ck_format ck_format_onnx = { .name = "onnx", .recognises = recognises_onnx, .read = read_onnx };
