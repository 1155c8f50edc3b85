#!/usr/bin/env bats
# What the families with latent attention refuse or warn of, and the memory that experts take.
load helpers

# edited RECORD SED_SCRIPT: the folder `model`, from that family's record with its lines so changed.
edited() {
	rm -rf model
	sed -E -e "s|^link [^ ]* |&$(realpath --relative-to=. "$FIXTURES/families")/|" -e "$2" "$FIXTURES/families/$1.txt" >record
	"$CK_BUILD/tests/tools/unfold" record model
}

# with RECORD SETTING VALUE: the same, with another number, word or flat list for that setting.
with() {
	edited "$1" "s/\"$2\": (\[[^]]*\]|[^,}]*)/\"$2\": $3/"
}

@test "what llama.cpp would run wrongly, or abort on, is refused" {
	while IFS='|' read -r record setting value message; do
		with "$record" "$setting" "$value"
		run -1 ck-hf model -o out.cks
		[[ ${lines[-1]} =~ $message ]] || equal "$output" "$message"
		[ ! -e out.cks ]
	done <<-'END'
		deepseek_v2|norm_topk_prob|true|norm_topk_prob
		deepseek_v3|num_hidden_layers|27|ignores q_lora_rank in a deepseek2 of 27 layers
		deepseek_v3|n_group|4|6 experts do not make 4 equal groups
		deepseek_v3|topk_group|1|more than 1 of 3 groups hold
		deepseek_v3|n_shared_experts|0|needs a shared expert
		deepseek_v3|rope_type|"linear"|rope_type is linear
		deepseek_v3-published|scoring_func|"softmax"|scoring_func
		deepseek_v32|index_head_dim|96|needs a power of two
		deepseek_v32|mlp_layer_types|["sparse", "dense"]|needs the dense ones first
		deepseek_v4|hc_mult|2|hc_mult
		deepseek_v4|head_dim|64|index_head_dim equals head_dim
		deepseek_v4|attention_factor|1.2|attention_factor of 1
		deepseek_v4|heavily_compressed_attention|64|only by 4 and by 128
		glm_moe_dsa|indexer_types|["shared", "full", "full"]|and the first full
		glm5_next|index_kpool|5|index_kpool
		kimi_linear|linear_num_heads|2|as many linear heads
		kimi_linear|layer_types|["linear_attention", "linear_attention"]|both linear and full
		kimi_linear|q_lora_rank|32|ignores q_lora_rank
		minicpm3|scale_emb|10|scale_emb
	END
}

@test "YaRN betas that llama.cpp does not read, as in Kimi K2, get a warning with the flags to run it with" {
	edited deepseek_v3-published 's/"type": "yarn"/&, "beta_fast": 1.0/'
	ck-hf model -o out.cks 2>log
	grep -q -- 'run it with --yarn-beta-fast 1 --yarn-beta-slow 1' log
}

@test "prediction layers are told by their tensors, and DeepSeek V3's are converted only on request" {
	edited deepseek_v3 ''
	fails 'the checkpoint has none' ck-hf --quiet --mtp model
	edited deepseek_v3-published ''
	ck-hf model -o main.cks 2>log
	grep -q 'left out layers.2 (multi-token prediction, which --mtp converts)' log
	ck-hf --mtp model -o draft.cks
	equal "$(ck-list main.cks | grep -oE '^blk\.[0-9]+' | sort -u | xargs)" "blk.0 blk.1"
	equal "$(ck-list draft.cks | grep -oE '^blk\.[0-9]+' | sort -u | xargs)" "blk.2"
}

@test "a stack of experts is never held whole, whether they come apart or fused" {
	[ -z "${CK_SANITIZE:-}" ] || skip "a sanitizer changes the use of memory"
	for record in qwen3_moe qwen3_moe-fused; do
		# Each stack is 3 x 64 x 65536 in bf16, which is 24 MiB.
		edited $record '/experts\./{s/ 160\b/ 65536/; s/ 320\b/ 131072/}; /layers\.1\./d
			s/"moe_intermediate_size": 160/"moe_intermediate_size": 65536/
			s/"num_hidden_layers": 2/"num_hidden_layers": 1/'
		/usr/bin/time -f %M -o peak ck-hf -j 2 model | ck-dump --raw | wc -c >size
		[ "$(cat size)" -gt $((72 << 20)) ]
		[ "$(cat peak)" -lt 16000 ]
	done
}

@test "the tensors that are worked out while planning also come from a pipe, or without their bytes" {
	for record in deepseek_v4 kimi_k3; do
		edited $record ''
		ck-hf -q model -o direct.cks
		ck-extract model | ck-hf -q model - -o piped.cks
		ck-diff direct.cks piped.cks
		equal "$(ck-extract --dry-run model | ck-hf -q model - | ck-list | sort)" "$(ck-list direct.cks | sort)"
	done
}

@test "DeepSeek V4's table of experts is no packed weight, so the model is cast without a warning and can be planned" {
	edited deepseek_v4 ''
	ck-hf -q model -o model.cks
	ck-cast q8_0 model.cks -o cast.cks 2>log
	run -1 grep tid2eid log
	ck-plan -q --types q8_0 --size 1G model.cks >plan.txt
	ck-cast -q --best --rule-file plan.txt q8_0 model.cks | ck-pack-gguf -q -o out.gguf
	grep "^# total: $(wc -c <out.gguf) bytes" plan.txt
	equal "$(ck-list out.gguf | grep tid2eid | cut -f2 | sort -u)" i32
}
