/* The parts of the ONNX reader. A model is one protobuf message, which is walked in the file, never loaded. */
#ifndef CK_FORMAT_ONNX_ONNX_H
#define CK_FORMAT_ONNX_ONNX_H

#include "blob/scanner.h"
#include "codec/protobuf.h"
#include "format/reader.h"

/* Bytes of the file: a string, or what is left of a message. */
typedef struct ck_onnx_span {
	uint64_t start, end;
} ck_onnx_span;

typedef struct ck_onnx_field {
	ck_pb_field head;
	ck_onnx_span content; /* the value as it is encoded, without tag or length */
} ck_onnx_field;

/* The numbers of one repeated field, which may be packed, unpacked, or split into several runs. */
typedef struct ck_onnx_values {
	ck_onnx_span message;
	uint32_t number;
	ck_pb_wire wire; /* of one number */
	uint64_t runs, bytes;
	ck_onnx_span last_run;
} ck_onnx_values;

typedef struct ck_onnx {
	ck_reader *reader;
	ck_scanner scanner;
	ck_buffer name;         /* of the tensor at hand; between tensors, the prefix of the graph at hand */
	ck_map data_names;      /* external data: location to index in `data_files` */
	ck_buffer data_files;   /* of ck_blob * */
	ck_map narrow;          /* the names of tensors of 4-bit or 2-bit integers */
	ck_buffer dequantizers; /* of ck_onnx_span: the top graph's DequantizeLinear nodes */
	bool reads_constants;
	ck_tally strings, constants, classical; /* left out; the last are nodes of classical machine learning */
} ck_onnx;

static inline uint64_t ck_onnx_size(ck_onnx_span span)
{
	return span.end - span.start;
}

/* fields.c */
/* Takes the next field off `message`: 1, or 0 at its end, or -1. */
int ck_onnx_next(ck_scanner *scanner, ck_onnx_span *message, ck_onnx_field *field, ck_error *err) CK_MUST_USE;
/* The content of the first string or message with that number; empty if there is none. */
int ck_onnx_find(ck_scanner *scanner, ck_onnx_span message, uint32_t number, ck_onnx_span *found, ck_error *err)
	CK_MUST_USE;
/* Appends a string of at most CK_MAX_NAME_BYTES. */
int ck_onnx_text(ck_scanner *scanner, ck_onnx_span span, ck_buffer *out, ck_error *err) CK_MUST_USE;
/* Takes a varint off a packed run. */
int ck_onnx_varint(ck_scanner *scanner, ck_onnx_span *run, uint64_t *value, ck_error *err) CK_MUST_USE;

/* values.c */
/* Counts `field` if it is one of the runs. */
void ck_onnx_values_add(ck_onnx_values *values, const ck_onnx_field *field);
int ck_onnx_values_count(ck_scanner *scanner, const ck_onnx_values *values, uint64_t *count, ck_error *err) CK_MUST_USE;
/* Makes the numbers the data of `tensor`. */
int ck_onnx_values_place(ck_reader *reader, const ck_onnx_values *values, ck_tensor *tensor, ck_error *err) CK_MUST_USE;

/* tensor.c: adds a TensorProto. If `own_name`, its name is appended to onnx->name first. */
int ck_onnx_add_tensor(ck_onnx *onnx, ck_onnx_span message, bool own_name, ck_error *err) CK_MUST_USE;

/* dequantize.c: once all is listed, makes packed weights of the narrow tensors. */
int ck_onnx_link_quantized(ck_onnx *onnx, ck_error *err) CK_MUST_USE;

/* external.c: the file at `location`, relative to the model. */
ck_blob *ck_onnx_data_file(ck_onnx *onnx, const char *location, ck_error *err);

#endif
