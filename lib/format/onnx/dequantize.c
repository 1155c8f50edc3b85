/* A DequantizeLinear node says which scales and zero points belong to a weight of 4-bit or 2-bit integers. Weights of
 * 8 bits are left unlinked: a runtime takes those as they are, and so their users expect ck to. */
#include "format/onnx/onnx.h"
#include "tensor/group.h"

enum { NODE_INPUT = 1, NODE_ATTRIBUTE = 5, ATTRIBUTE_NAME = 1, ATTRIBUTE_INT = 3 };
enum { CODES, SCALE, ZERO, INPUTS };

typedef struct node {
	ck_tensor *inputs[INPUTS]; /* NULL for one that is no initializer */
	size_t input_count;
	bool has_zero;
	uint64_t axis, block; /* the axis may be negative */
} node;

static int read_input(ck_onnx *onnx, ck_onnx_span name, node *found, ck_error *err)
{
	size_t place = found->input_count++;
	onnx->name.size = 0;
	if (place >= INPUTS)
		return 0;
	if (ck_onnx_text(&onnx->scanner, name, &onnx->name, err) < 0)
		return -1;
	found->inputs[place] = ck_manifest_find(onnx->reader->manifest, ck_buffer_text(&onnx->name));
	found->has_zero = place == ZERO && onnx->name.size;
	return 0;
}

static int read_attribute(ck_onnx *onnx, ck_onnx_span attribute, node *found, ck_error *err)
{
	ck_onnx_field field;
	uint64_t value = 0;
	int more;
	onnx->name.size = 0;
	while ((more = ck_onnx_next(&onnx->scanner, &attribute, &field, err)) > 0) {
		if (ck_pb_is(&field.head, ATTRIBUTE_INT, CK_PB_VARINT))
			value = field.head.value;
		if (ck_pb_is(&field.head, ATTRIBUTE_NAME, CK_PB_BYTES) &&
		    ck_onnx_text(&onnx->scanner, field.content, &onnx->name, err) < 0)
			return -1;
	}
	if (strcmp(ck_buffer_text(&onnx->name), "axis") == 0)
		found->axis = value;
	if (strcmp(ck_buffer_text(&onnx->name), "block_size") == 0)
		found->block = value;
	return more;
}

static int link_node(ck_onnx *onnx, ck_onnx_span message, ck_error *err)
{
	node found = { .axis = 1 };
	ck_onnx_field field;
	int more;
	while ((more = ck_onnx_next(&onnx->scanner, &message, &field, err)) > 0)
		if ((ck_pb_is(&field.head, NODE_INPUT, CK_PB_BYTES) &&
		     read_input(onnx, field.content, &found, err) < 0) ||
		    (ck_pb_is(&field.head, NODE_ATTRIBUTE, CK_PB_BYTES) &&
		     read_attribute(onnx, field.content, &found, err) < 0))
			return -1;
	ck_tensor *codes = found.inputs[CODES], *scale = found.inputs[SCALE], *zero = found.inputs[ZERO];
	if (more < 0 || !codes || codes->group || !ck_map_get(&onnx->narrow, codes->name, strlen(codes->name), NULL))
		return more;
	if (!scale || !scale->data || scale == codes || zero == codes || (found.has_zero && (!zero || !zero->data))) {
		ck_note(onnx->reader->scope,
		        "%s: tensor '%s' stays integers: ck does not have its scales and zero points%s",
		        onnx->reader->name, codes->name, onnx->reads_constants ? "" : " (try --onnx-constants)");
		return 0;
	}
	size_t axis = found.axis + (found.axis > INT64_MAX ? codes->rank : 0);
	return ck_link_affine(&onnx->reader->scope->arena, codes, scale, found.has_zero ? zero : NULL, axis,
	                      found.block, err);
}

int ck_onnx_link_quantized(ck_onnx *onnx, ck_error *err)
{
	if (!onnx->narrow.count)
		return 0;
	if (ck_buffer_check(&onnx->dequantizers, err) < 0 || ck_manifest_index(onnx->reader->manifest, err) < 0)
		return -1;
	for (size_t i = 0; i < onnx->dequantizers.size / sizeof(ck_onnx_span); i++)
		if (link_node(onnx, ((const ck_onnx_span *)onnx->dequantizers.data)[i], err) < 0)
			return -1;
	return 0;
}
