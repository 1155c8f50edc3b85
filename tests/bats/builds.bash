# shellcheck shell=bash
# Shared by the tests of builds, parts and packages.

# needs TOOL...: skips the test without them.
needs() {
	local tool
	for tool in "$@"; do
		command -v "$tool" >/dev/null || skip "$tool is not installed"
	done
}

# await COMMAND...: until it succeeds, for 20 seconds at most.
await() {
	local tries
	for ((tries = 0; tries < 2000; tries++)); do
		"$@" && return
		sleep 0.01
	done
	echo "gave up waiting for: $*" >&2
	return 1
}

# wide_experts DIR: a mixture of experts whose rows take K-quants, with enough layers for a recipe to tell them apart.
wide_experts() {
	mkdir "$1"
	cp "$FIXTURES"/hf/moe/tokenizer* "$1"
	sed -E 's/("(hidden_size|moe_intermediate_size)": )32/\1256/; s/("head_dim": )8/\164/
		s/("num_hidden_layers": )1/\14/; s/("num_local_experts": )12/\13/' "$FIXTURES/hf/moe/config.json" >"$1/config.json"
	local header tensors=(
		embed_tokens:320x256 norm:256 layers.{0..3}.{{input,post_attention}_layernorm:256,mlp.gate:3x256}
		layers.{0..3}.self_attn.{{q,k}_norm:64,{q,o}_proj:256x256,{k,v}_proj:128x256}
		layers.{0..3}.mlp.experts.{0..2}.{gate,up,down}_proj:256x256
	)
	header=$(printf '%s\n' "${tensors[@]}" | awk -F: '{
		size = 2 * (split($2, shape, "x") == 2 ? shape[1] * shape[2] : $2)
		sub(/x/, ",", $2)
		printf "%s\"model.%s.weight\":{\"dtype\":\"BF16\",\"shape\":[%s],\"data_offsets\":[%d,%d]}",
			(NR > 1 ? "," : "{"), $1, $2, end, end + size
		end += size
	}')
	{
		printf '\x00\x40\x00\x00\x00\x00\x00\x00%-16384s' "$header}"
		seq 100000000 2>/dev/null | head -c "$(tr -d ']}' <<<"${header##*,}")" # digits are small finite numbers
	} >"$1/model.safetensors"
}
