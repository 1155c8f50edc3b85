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

@test "an input that is gone rebuilds, and a failure keeps the old target out of date" {
	make model.q8_0.gguf
	rm model/chat_template.jinja
	equal "$(rebuilt model.q8_0.gguf)" model.q8_0.gguf
	make -q model.q8_0.gguf
	cp model.q8_0.gguf old
	age
	rm model/tokenizer_config.json
	mkdir broken && printf '#!/bin/sh\ncat >/dev/null; exit 1\n' >broken/ck-pack-gguf && chmod +x broken/*
	PATH=$PWD/broken:$PATH run -2 make model.q8_0.gguf
	cmp old model.q8_0.gguf
	run -1 make -q model.q8_0.gguf
}

@test "names stay text in recipes" {
	# shellcheck disable=SC2016
	for name in "a'\`>ran\`'" '$(shell touch ran)' '-a;>ran;"'; do
		cp -r model "./$name"
		ln net-1.5.pt "./$name.x.pt"
		make -s -- "$name.q8_0.gguf" "$name.x-F16.gguf"
		make -q -- "$name.q8_0.gguf" "$name.x-F16.gguf"
		ck-list -- "$name.q8_0.gguf" >/dev/null
		run make -s CK_PARTS=2 -- "$name.x.f16.npz"
		[[ -e $name.x.f16.npz || $output == *'CK_PARTS cannot take the name'* ]]
	done
	ln net-1.5.pt $'a\ntouch ran\n.pt'
	run -2 make -i $'a\ntouch ran\n.f16.npz'
	[ ! -e ran ]
}

@test "a model's flags do not reach the model that it is made from, but those of 'all' do" {
	printf '%s\n' 'CK_CAST_FLAGS = --rule output.weight=f32' 'model.f16.q8_0.gguf: model.f16.gguf' \
		'model.f16.q8_0.gguf: CK_CAST_FLAGS = --rule output.weight=bf16' \
		'all: model.q4_0.gguf' 'all: CK_CAST_FLAGS = --rule output.weight=q5_0' >>Makefile
	make model.f16.q8_0.gguf all
	equal "$(for made in f16 f16.q8_0 q4_0; do ck-list model.$made.gguf | grep ^output.weight | cut -f2; done | xargs)" "f32 bf16 q5_0"
}

@test "a release has the hub's names and an importance matrix, and adding a type builds only that" {
	cp "$FIXTURES/cast/model.gguf" Base.gguf
	echo text >wiki.txt
	# shellcheck disable=SC2016
	printf '#!/bin/sh\nck-check -q "$2" && echo "$4" >>calibrated && cp "%s" "$6"\n' "$FIXTURES/cast/imatrix.gguf" >imatrix
	chmod +x imatrix
	release=(Base.release CK_CALIBRATION=wiki.txt LLAMA_IMATRIX=./imatrix)
	make -j2 "${release[@]}" CK_TYPES='q4_k_m Q8_0'
	ck-cast --imatrix Base.imatrix.gguf q4_k_m Base.gguf | ck-pack-gguf | cmp - Base-Q4_K_M.gguf
	ck-cast q8_0 Base.gguf | ck-pack-gguf | cmp - Base-Q8_0.gguf
	equal "$(rebuilt "${release[@]}" CK_TYPES='q4_k_m q8_0 iq4_xs')" Base-IQ4_XS.gguf
	equal "$(cat calibrated) $(find .ck -type f ! -name '*.d')" "wiki.txt "
	age
	touch wiki.txt
	equal "$(rebuilt "${release[@]}" CK_TYPES='q4_k_m q8_0')" Base-Q4_K_M.gguf
	echo 'CK_TYPES = q8_0' >>Makefile
	run -2 make Base.release
	[[ $output == *'before including'* ]]
}

@test "only a model over CK_SPLIT becomes shards, which are rebuilt when they must be" {
	release=(model.release CK_TYPES='q4_0 f32' CK_SPLIT=150k)
	make "${release[@]}"
	equal "$(echo model-*)" "$(echo model-F32-0000{1,2,3}-of-00003.gguf model-Q4_0.gguf)"
	equal "$(rebuilt "${release[@]}")" ""
	rm model-F32-00002-of-00003.gguf
	equal "$(rebuilt "${release[@]}")" model-F32.gguf
	age
	touch model/tokenizer.json
	equal "$(rebuilt "${release[@]}")" "model-F32.gguf model-Q4_0.gguf"
}

@test "a projector has a rule, and can be in a release" {
	make -n model.release CK_TYPES=q8_0 CK_MMPROJ_TYPES=f16 >plan
	grep -qE "ck-hf .* --mmproj -- 'model/' \| ck-cast f16 \| ck-pack-gguf -o 'mmproj-model-F16.gguf'" plan
	grep -q "o 'model-Q8_0.gguf'" plan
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
	PATH=$PWD/flaky:$PATH run -2 make -k model.q4_0.gguf CK_PARTS=3
	age
	make model.q4_0.gguf CK_PARTS=3 CK_CAST_FLAGS=--pure
	ck-hf model | ck-cast --pure q4_0 | ck-pack-gguf | cmp - model.q4_0.gguf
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
	for name in $'a\nb' 'a\b' 'a(1)' 'a ' '~' .IGNORE ././.PHONY; do
		ln net-1.5.pt "$name"
		fails 'make cannot take the path' ck-extract --deps out.d -o out "$name"
	done
	[ ! -e out ]
	ck-list --deps rules --deps-target 'a b.txt' net-1.5.pt
	equal "$(cat rules)" $'a\\ b.txt: \\\n  net-1.5.pt\nnet-1.5.pt:'
	exits 2 'ends in .d' ck-list --deps rules net-1.5.pt
	exits 2 'needs --deps' ck-list --deps-target out net-1.5.pt
}
