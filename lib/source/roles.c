#include "source/roles.h"

#include <fnmatch.h>

#include "base/bytes.h"

/* `patterns` is globs, each ended by a NUL. */
static bool matches(const char *name, const char *patterns)
{
	for (; *patterns; patterns += strlen(patterns) + 1) {
		if (fnmatch(patterns, name, FNM_CASEFOLD) == 0)
			return true;
	}
	return false;
}

ck_file_role ck_file_role_of(const char *name)
{
	if (matches(name, "adapter_model.*\0"))
		return CK_ROLE_ADAPTER;
	if (matches(name, "consolidated.*\0openvino_model.*\0"))
		return CK_ROLE_VARIANT;
	if (!matches(name, "model.*\0pytorch_model.*\0diffusion_pytorch_model.*\0"))
		return CK_ROLE_OTHER;
	const char *after_extension = strchr(strchr(name, '.') + 1, '.');
	return !after_extension || strcmp(after_extension, ".index.json") == 0 ? CK_ROLE_MAIN : CK_ROLE_VARIANT;
}

bool ck_file_named_as_pytorch(const char *name)
{
	return matches(name, "*.bin\0*.pt\0*.pth\0*.ckpt\0*.distcp\0");
}

ck_file_kind ck_file_kind_of(const char *name)
{
	if (matches(name, "training_args[._]*\0optimizer[._-]*\0scheduler[._-]*\0scaler.*\0rng_state*\0random_states*\0"
	                  "sampler[._]*\0trainer_state*\0custom_checkpoint_*\0*_optim_states.pt\0"
	                  "tokenizer*\0*.onnx[._]data\0"))
		return CK_FILE_NOT_WEIGHTS;
	if (matches(name, "*.index.json\0*.index.*.json\0*.weights.json\0"))
		return matches(name, "*.safetensors.*\0") ? CK_FILE_SAFETENSORS_INDEX : CK_FILE_OTHER_INDEX;
	if (matches(name, "*.safetensors\0"))
		return CK_FILE_SAFETENSORS;
	if (matches(name, "*pytorch_model*.bin\0"))
		return CK_FILE_BIN;
	if (ck_file_named_as_pytorch(name) ||
	    matches(name, "*.gguf\0*.onnx\0*.h5\0*.hdf5\0*.keras\0*.np[yz]\0*.fdl\0*.cks\0"))
		return CK_FILE_WEIGHTS;
	return CK_FILE_UNKNOWN;
}
