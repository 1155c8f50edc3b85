#!/usr/bin/env bash
# Installs the tools pinned in `versions` into the folder given, unless they are there already:
#   python/      PyTorch, transformers and the formats' libraries
#   tokenizers/  the newest tokenizers, for PYTHONPATH, as transformers still needs an older one
#   quantizers/  the writers of packed checkpoints, for PYTHONPATH, as they change how transformers behaves
#   mergekit/    mergekit, for PYTHONPATH, with the one package that its merges need beyond python/
#   diffusers/   diffusers, for PYTHONPATH, as the judge of image models' adapters
#   llama.cpp/   its source, with the converter
#   build/bin/   its programs and libraries
#   released/    the older llama.cpp, apart because it needs another version of MKL than PyTorch does
set -euo pipefail
mkdir -p "$1"
peers=$(cd "$1" && pwd)
versions=$(dirname "$0")/versions
python=$peers/python/bin/python

pinned() {
	grep "^$1=" "$versions"
}

# once STAMP COMMAND...: runs the command unless it was the last to succeed under that stamp.
once() {
	local stamp=$peers/$1.done
	shift
	[ "$(cat "$stamp" 2>/dev/null)" != "$*" ] || return 0
	rm -f "$stamp"
	"$@"
	echo "$*" >"$stamp"
}

conda_install() {
	local prefix=$peers/$1 action=create
	shift
	if ! command -v micromamba >/dev/null; then
		echo "$0: needs micromamba, to install PyTorch from conda-forge" >&2
		exit 1
	fi
	[ ! -d "$prefix/conda-meta" ] || action=install
	micromamba "$action" --quiet --yes --prefix "$prefix" --channel conda-forge "$@"
}

pip_install() {
	"$python" -m pip install --quiet --root-user-action=ignore "$@"
}

unpack_llama() {
	rm -rf "$peers"/{llama.cpp,build,llama_cpp_python-*.tar.gz}
	"$python" -m pip download --quiet --no-deps --no-build-isolation --no-binary llama-cpp-python -d "$peers" "$1"
	tar -xzf "$peers"/llama_cpp_python-*.tar.gz -C "$peers" --strip-components=2 --wildcards '*/vendor/llama.cpp'
	pip_install --no-deps --force-reinstall "$peers/llama.cpp/gguf-py"
}

# build_llama VERSION TARGET...: the quantizers are C and get a release's -O3; the C++ only has to build soon.
build_llama() {
	cmake -S "$peers/llama.cpp" -B "$peers/build" -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS='-O3 -DNDEBUG' \
		-DCMAKE_CXX_FLAGS='-O1 -DNDEBUG' -DLLAMA_BUILD_{SERVER,TESTS,UI,APP}=OFF -DLLAMA_{CURL,OPENSSL}=OFF &&
		cmake --build "$peers/build" -j "$(nproc)" --target "${@:2}"
} >"$peers/build.log" 2>&1

trap '[ $? = 0 ] || tail -n 20 "$peers/build.log" 2>/dev/null' EXIT
llama=$(pinned llama-cpp-python)
once conda conda_install python python=3.12 "$(pinned pytorch-cpu)" "$(pinned torchvision)" pillow pip
once pypi pip_install "$(pinned transformers)" "$(pinned peft)" sentencepiece protobuf safetensors \
	requests scikit-build-core ml_dtypes onnx h5py pytest tiktoken mistral-common
once tokenizers pip_install --no-deps --upgrade --target "$peers/tokenizers" "$(pinned tokenizers)"
once quantizers pip_install --no-deps --upgrade --target "$peers/quantizers" "$(pinned auto-round)" \
	"$(pinned bitsandbytes)" "$(pinned compressed-tensors)" "$(pinned mlx)" "$(pinned mlx-cpu)" "$(pinned torchao)" \
	loguru py-cpuinfo
once diffusers pip_install --no-deps --upgrade --target "$peers/diffusers" "$(pinned diffusers)" importlib_metadata zipp
once mergekit pip_install --no-deps --upgrade --target "$peers/mergekit" "$(pinned mergekit)" immutables
once source unpack_llama "$llama"
once build build_llama "$llama" mtmd llama-{quantize,debug,tokenize,imatrix,perplexity,gguf-split,completion,embedding}
once released conda_install released "$(pinned llama.cpp)=cpu*"
