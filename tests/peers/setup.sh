#!/usr/bin/env bash
# Installs the tools that ck is checked and timed against into the folder given, unless they are there already.
# PyTorch and llama.cpp need different versions of MKL, so each has its own prefix.
set -euo pipefail
peers=$1
llama='llama.cpp=9222=cpu*'
from_conda=(python=3.12 pytorch-cpu=2.10 numpy safetensors ml_dtypes onnx h5py pip)
from_pypi=(transformers==5.17.0 peft==0.22.0 gguf==0.19.0 sentencepiece tokenizers pytest)

conda_install() {
	local prefix=$1 action=create
	shift
	[ ! -d "$prefix/conda-meta" ] || action=install
	micromamba "$action" --quiet --yes --prefix "$prefix" --channel conda-forge "$@"
}

wanted="$llama ${from_conda[*]} ${from_pypi[*]}"
if [ "$(cat "$peers/packages" 2>/dev/null)" = "$wanted" ]; then
	exit 0
fi
if ! command -v micromamba >/dev/null; then
	echo "$0: needs micromamba, to install PyTorch and llama.cpp from conda-forge" >&2
	exit 1
fi
conda_install "$peers/llama" "$llama"
conda_install "$peers/python" "${from_conda[@]}"
"$peers/python/bin/python" -m pip install --quiet --root-user-action=ignore "${from_pypi[@]}"
echo "$wanted" >"$peers/packages"
