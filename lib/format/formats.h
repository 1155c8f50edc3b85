/* Every format. */
#ifndef CK_FORMAT_FORMATS_H
#define CK_FORMAT_FORMATS_H

#include "format/packer.h"
#include "format/reader.h"

extern const ck_format ck_format_stream, ck_format_gguf, ck_format_safetensors, ck_format_pytorch_zip,
	ck_format_pytorch_legacy, ck_format_pickle, ck_format_npy, ck_format_npz, ck_format_keras, ck_format_hdf5,
	ck_format_onnx, ck_format_tensor_bundle, ck_format_fdl;

extern const ck_writer ck_writer_stream, ck_writer_raw, ck_writer_gguf, ck_writer_safetensors, ck_writer_pt,
	ck_writer_npz, ck_writer_fdl;

#endif
