/* Every format. */
#ifndef CK_FORMAT_FORMATS_H
#define CK_FORMAT_FORMATS_H

#include "format/packer.h"
#include "format/reader.h"

#define CK_PENDING __attribute__((weak))

extern const ck_format ck_format_stream, ck_format_gguf CK_PENDING, ck_format_safetensors CK_PENDING,
	ck_format_pytorch_zip CK_PENDING, ck_format_pytorch_legacy CK_PENDING, ck_format_npy CK_PENDING,
	ck_format_npz CK_PENDING, ck_format_keras CK_PENDING, ck_format_hdf5 CK_PENDING, ck_format_onnx CK_PENDING,
	ck_format_tensor_bundle CK_PENDING, ck_format_fdl CK_PENDING;

extern const ck_writer ck_writer_stream, ck_writer_raw, ck_writer_gguf CK_PENDING, ck_writer_safetensors CK_PENDING,
	ck_writer_pt CK_PENDING, ck_writer_npz CK_PENDING, ck_writer_fdl CK_PENDING;

#endif
