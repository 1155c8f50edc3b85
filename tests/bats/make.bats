#!/usr/bin/env bats
# ck.mk and --deps.
load helpers
load builds

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	cp -r "$FIXTURES/hf/llama" model
	cp "$FIXTURES/core/model.pt" net-1.5.pt
	echo "include $ROOT/ck.mk" >Makefile
}

# age: everything is as old as everything else, so that one touch shows.
age() {
	find . -type f -exec touch -d 2001-01-01 {} +
}

# rebuilt ARG...: the files that make writes.
rebuilt() {
	make -j "$@" | sed -n "s/.* -o '\([^']*\)'.*/\1/p" | sort | paste -sd' '
}

@test "make builds from a folder or a checkpoint what the pipelines do" {
	make -j model.q4_k_m.gguf model.q8_0.gguf model.f16.safetensors net-1.5.q8_0.gguf
	for type in q4_k_m q8_0; do
		ck-hf model | ck-cast $type | ck-pack-gguf | cmp - model.$type.gguf
	done
	ck-cast f16 model | ck-pack-safetensors | cmp - model.f16.safetensors
	ck-cast q8_0 net-1.5.pt | ck-pack-gguf | cmp - net-1.5.q8_0.gguf
	run -2 make model.q9_9.gguf
	run -2 make absent.q8_0.gguf
}

@test "touching what was read rebuilds, and nothing else does" {
	for parts in '' 2; do
		goals=(model.q8_0.gguf model.f16.safetensors net-1.5.f16.gguf "CK_PARTS=$parts")
		make -Bj "${goals[@]}"
		age
		touch model model/unrelated.txt
		make -q "${goals[@]}"
		touch model/tokenizer.json
		equal "$(rebuilt "${goals[@]}" | sed -E 's/[^ ]*\.cks ?//g; s/ $//')" model.q8_0.gguf
		age
		touch model/model-00002-of-00002.safetensors
		equal "$(rebuilt "${goals[@]}" | sed -E 's/[^ ]*\.cks ?//g; s/ $//')" "model.f16.safetensors model.q8_0.gguf"
	done
}

@test "flags may be set for one target, and a file that they name is an input" {
	cp "$FIXTURES"/cast/{imatrix.gguf,model.gguf} .
	mv model.gguf base.gguf
	printf '%s\n' 'all: base.q4_0.gguf base.q5_0.gguf' 'base.q4_0.gguf: CK_CAST_FLAGS = --imatrix imatrix.gguf' \
		'base.q4_0.gguf: CK_PARTS = 2' >>Makefile
	make
	ck-cast --imatrix imatrix.gguf q4_0 base.gguf | ck-pack-gguf | cmp - base.q4_0.gguf
	age
	touch imatrix.gguf
	equal "$(rebuilt)" "base.q4_0.gguf base.q4_0.gguf.1-of-2.cks base.q4_0.gguf.2-of-2.cks"
	age
	touch base.gguf
	[[ $(rebuilt) == *base.q5_0.gguf ]]
}

@test "an input that is gone rebuilds, and a failure leaves nothing that looks finished" {
	make model.q8_0.gguf
	rm model/chat_template.jinja
	equal "$(rebuilt model.q8_0.gguf)" model.q8_0.gguf
	make -q model.q8_0.gguf
	truncate -s 5000 model/model-00002-of-00002.safetensors
	run -2 make model.q8_0.gguf
	[ ! -e model.q8_0.gguf ]
}

@test "make -n does nothing" {
	make -nj2 model.q8_0.gguf net-1.5.f16.gguf | grep -q ck-hf
	make -nj2 model.q8_0.gguf CK_PARTS=2
	equal "$(find . -maxdepth 1 | sort | paste -sd' ')" ". ./Makefile ./model ./net-1.5.pt"
}

@test "a rerun makes only the parts that failed" {
	mkdir flaky
	printf '#!/bin/sh\ncase $* in *"--part 2/3"*) exit 1 ;; esac\nexec %s "$@"\n' "'$CK_BUILD/bin/ck-hf'" >flaky/ck-hf
	chmod +x flaky/ck-hf
	PATH=$PWD/flaky:$PATH run -2 make -kj2 model.q4_k_m.gguf CK_PARTS=3
	equal "$(echo model.*)" "model.q4_k_m.gguf.1-of-3.cks model.q4_k_m.gguf.3-of-3.cks"
	equal "$(rebuilt model.q4_k_m.gguf CK_PARTS=3)" "model.q4_k_m.gguf model.q4_k_m.gguf.2-of-3.cks"
	equal "$(echo model.*)" model.q4_k_m.gguf
	ck-hf model | ck-cast q4_k_m | ck-pack-gguf | cmp - model.q4_k_m.gguf
	run -2 make model.q8_0.gguf CK_PARTS=0
}

@test "output holds no time and no path" {
	goals=(model.q8_0.gguf net-1.5.f16.{gguf,safetensors,pt,npz} net-1.5.f32.fdl)
	make -j "${goals[@]}"
	mkdir -p other/sources
	cp -r model net-1.5.pt other/sources
	age
	TZ=Pacific/Apia make -C other -f "$ROOT/ck.mk" VPATH="$PWD/other/sources" "${goals[@]}"
	for goal in "${goals[@]}"; do
		cmp "$goal" "other/$goal"
		run -1 grep -F "${PWD##*/bats-run-}" "$goal"
	done
}

@test "make understands --deps for files with odd names" {
	# shellcheck disable=SC2016
	for name in 'epoch=3-step=10.ckpt' 'model (1).pt' 'a#b' 'a:b' 'a;b' 'a|b' '50%' 'a*' 'a?' 'a[1]' 'a&' ' a' 'modèle' \
		'$(shell touch ran).pt' "a'b\"" 'a:=b' define export include; do
		ln net-1.5.pt "$name"
		ck-extract --deps out.d -o out "$name"
		echo 'out: ; @:' >>out.d
		age
		touch a1 ab
		make -qf out.d out
		touch "$name"
		run -1 make -qf out.d out
		age
		rm "$name"
		run -1 make -qf out.d out
	done
	[ ! -e ran ]
}

@test "--deps refuses what make cannot say, and names its target" {
	for name in $'a\nb' 'a\b' 'a(1)' 'a ' '~'; do
		ln net-1.5.pt "$name"
		fails 'make cannot take the path' ck-extract --deps out.d -o out "$name"
	done
	[ ! -e out ]
	ck-list --deps rules --deps-target 'a b.txt' net-1.5.pt
	equal "$(cat rules)" $'a\\ b.txt: \\\n  net-1.5.pt\nnet-1.5.pt:'
	exits 2 'ends in .d' ck-list --deps rules net-1.5.pt
	exits 2 'needs --deps' ck-list --deps-target out net-1.5.pt
}
