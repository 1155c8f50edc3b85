#!/usr/bin/env bats
# URLs as input. All traffic goes to tests/tools/hub.py on 127.0.0.1.
load helpers

COMMIT=c0ffee0000000000000000000000000000000000
SECRET=hf_notARealToken

setup() {
	[ -x "$CK_BUILD/lib/ck-read-url" ] || skip "this build lacks libcurl"
	command -v python3 >/dev/null || skip "the test server needs python3"
	cd "$BATS_TEST_TMPDIR" || return
	unset "${!HF_@}" "${!HUGGING@}" TRANSFORMERS_OFFLINE
	export HF_HOME=$PWD/home no_proxy=127.0.0.1 CK_RETRIES=2
	mkdir -p root/org
	cp -r "$FIXTURES/hf/llama" root/org/llama
}

stop_hub() {
	[ -z "${hub:-}" ] || { kill "$hub" && wait "$hub"; } || true
	hub=
}

teardown() {
	stop_hub
}

# start_hub [OPTION...]: sets HF_ENDPOINT, and starts a new log.
start_hub() {
	stop_hub
	rm -f address && mkfifo address && : >log
	python3 -S "$ROOT/tests/tools/hub.py" root --log log --token $SECRET "$@" >address 3>&- &
	hub=$!
	read -r HF_ENDPOINT <address
	export HF_ENDPOINT
}

# The bytes that the server has sent since the last call.
moved() {
	awk '{ sum += $NF } END { print sum + 0 }' log
	: >log
}

same_as_local() {
	cmp <(ck-hf "$1" || echo failed) <(ck-hf "root/org/${2:-llama}")
}

@test "ck-hf makes the same bytes of a repository as of its folder, however it is named" {
	mkdir root/org/llama/additional_chat_templates
	echo tools >'root/org/llama/additional_chat_templates/a b#%.jinja'
	start_hub --page 2
	for name in hf://org/llama hf://org/llama/ hf://org/llama@{v1,refs/pr/1,refs%2Fpr%2F1/,$COMMIT} \
		"$HF_ENDPOINT/org/llama/tree/main"; do
		same_as_local "$name"
	done
	rm -r root/org/llama/additional_chat_templates
	same_as_local "$HF_ENDPOINT/files/org/llama/"
}

@test "every format reads alike, with the files beside it" {
	cp -r "$FIXTURES"/{core,cast,onnx,tensorflow,distributed,packed,hdf5} root/org/llama
	start_hub
	files=(core/model.pt cast/model.gguf onnx/external.onnx tensorflow/sliced.index model.safetensors.index.json)
	[ ! -x "$CK_BUILD/lib/ck-read-hdf5" ] || files+=(hdf5/latest.h5)
	for path in "${files[@]}" distributed/{step,llama3} packed/gptq-4; do
		equal "$(digest "hf://org/llama/$path")" "$(digest "root/org/llama/$path")"
	done
	for path in "${files[@]}"; do
		equal "$(digest "$HF_ENDPOINT/files/org/llama/$path")" "$(digest "root/org/llama/$path")"
	done
	equal "$(digest "$HF_ENDPOINT/files/org/llama/model.safetensors.index.json?download=true")" "$(digest root/org/llama)"
	fails "give the model by its path" ck-dump --raw "$HF_ENDPOINT/files/org/llama/onnx/external.onnx?key=a/b"
	ck-cast bf16 hf://org/llama/packed/gptq-4 | cmp - <(ck-cast bf16 root/org/llama/packed/gptq-4)
}

@test "an adapter may be remote" {
	cp -r "$FIXTURES"/lora/llama/{adapter,base} root/org
	start_hub
	ck-lora --adapter root/org/adapter root/org/base -o want
	ck-lora --adapter hf://org/adapter hf://org/base | cmp - want
	ck-lora --adapter "$HF_ENDPOINT/files/org/adapter/adapter_model.safetensors" root/org/base | cmp - want
}

@test "an importance matrix may be remote, and --deps lists only local files" {
	cp -r "$FIXTURES/cast" root/org
	start_hub
	for matrix in imatrix.{gguf,dat}; do
		ck-cast -q --deps out.cks.d --imatrix hf://org/cast/"$matrix" q4_0 root/org/cast/model.gguf -o out.cks
		ck-cast -q --imatrix root/org/cast/"$matrix" q4_0 root/org/cast/model.gguf | cmp - out.cks
		equal "$(grep -c / out.cks.d)" 2
	done
	ck-hf --deps hf.cks.d hf://org/llama -o hf.cks
	equal "$(cat hf.cks.d)" hf.cks:
}

@test "only what is needed moves, and none of it is stored" {
	mkdir root/org/large
	large_model root/org/large/model.safetensors 12
	ck-pack-pt root/org/large -o root/org/large/model.pt
	start_hub
	ck-list hf://org/large >/dev/null
	(($(wc -l <log) <= 4)) # the commit, the listing, a redirect and the header
	for file in model.{safetensors,pt}; do
		ck-list hf://org/large/"$file" >/dev/null
		(($(moved) < 200000))
		ck-select --only model.w1 hf://org/large/"$file" >/dev/null
		(($(moved) < (12 << 20) + 200000))
		equal "$(TMPDIR=/absent digest hf://org/large/"$file")" "$(digest root/org/large/"$file")"
		(($(moved) < (36 << 20) + 200000))
	done
	for k in 1 2 3; do
		ck-cast --part $k/3 f16 hf://org/large -o $k.cks
		(($(moved) < (12 << 20) + 200000))
	done
	equal "$(digest 1.cks 2.cks 3.cks)" "$(ck-cast f16 root/org/large | digest)"
	[ ! -e "$HF_HOME" ]
}

@test "a run keeps to the commit that it began with" {
	start_hub --moves
	same_as_local hf://org/llama
	equal "$(grep -c /main log)" 1
}

@test "cut connections, expired links, rate limits and server errors end in the right bytes" {
	for trouble in '--cut 3000' '--link-uses 1' '--fail link= 503 2' '--fail /tree/ 500 1' '--fail /resolve/ 429 1'; do
		read -ra options <<<"$trouble"
		start_hub "${options[@]}"
		same_as_local hf://org/llama
	done
}

@test "trouble that lasts ends in a message, and no output" {
	export CK_RETRIES=0
	start_hub --fail link= 502 99
	fails "model-00001.*HTTP 502" ck-extract hf://org/llama -o out
	start_hub --fail . 429 99
	fails "hf://org/llama: .*rate.*HF_TOKEN" ck-extract hf://org/llama -o out
	start_hub --cut 0
	fails "cannot download" ck-extract hf://org/llama -o out
	start_hub --ranges no
	fails "does not serve ranges.*download it" ck-extract "$HF_ENDPOINT/files/org/llama/" -o out
	start_hub --fail chat_template 500 99 # an optional file is not taken to be absent
	fails "chat_template.jinja.*HTTP 500" ck-hf "$HF_ENDPOINT/files/org/llama/" -o out
	large_model root/org/llama/large.safetensors 1
	start_hub --ranges wrong
	fails "another range" ck-extract hf://org/llama/large.safetensors -o out
	start_hub --change-after 1
	fails "large.safetensors.*changed while" ck-extract hf://org/llama/large.safetensors -o out
	[ ! -e out ]
}

@test "what is missing, private or gated says what to do" {
	cp -r root/org/llama root/org/private && cp -r root/org/llama root/org/gated
	start_hub
	fails "hf://org/none: no such repository, or it is private.*HF_TOKEN" ck-list hf://org/none
	fails "private.*HF_TOKEN" ck-hf hf://org/private
	fails "gated: ask for access.*HF_TOKEN" ck-hf hf://org/gated
	HF_TOKEN=hf_wrong fails "gated.*your token may read it$" ck-list hf://org/gated
	fails "no such revision" ck-list hf://org/llama@v9
	fails "llama/x.pt: No such file" ck-list hf://org/llama/x.pt
	fails "x.pt: No such file" ck-list "$HF_ENDPOINT/files/x.pt"
	for name in hf:// hf://llama hf://org/llama@ hf://../llama hf://org/llama@.. 'hf://org/a?b'; do
		fails "hf://ORG/NAME" ck-list "$name"
	done
}

@test "the token follows redirects within the hub, and goes nowhere else" {
	cp -r root/org/llama root/org/private
	start_hub --page 4
	HF_TOKEN=$SECRET same_as_local hf://org/private private
	mkdir home && printf ' %s\r\n' $SECRET >home/token
	equal "$(digest hf://org/renamed)" "$(digest root/org/llama)"
	cdn=$(sed -n 's/^Location: \(.*\)?.*/\1/p' <(python3 - <<END
import http.client
hub = http.client.HTTPConnection("${HF_ENDPOINT#http://}")
hub.request("HEAD", "/org/llama/resolve/main/model-00001-of-00002.safetensors")
print(hub.getresponse().headers)
END
	))
	ck-list "$cdn" >/dev/null
	equal "$(grep -v HEAD log | cut -d' ' -f1,2 | sort -u)" $'cdn -\nhub '$SECRET
	HF_HUB_DISABLE_IMPLICIT_TOKEN=1 fails private ck-list hf://org/private
	start_hub --page 4 --pages-on-cdn
	same_as_local hf://org/llama
	equal "$(grep /tree/ log | cut -d' ' -f1,2 | sort -u)" $'cdn -\nhub '$SECRET
}

@test "a name in an index reaches no local file and no other server" {
	start_hub
	shard=model-00001-of-00002.safetensors
	tensor=$(names root/org/llama/$shard | cut -d' ' -f1)
	for name in "$PWD/root/org/llama/$shard" ../llama/$shard "$HF_ENDPOINT/files/org/llama/$shard" hf://org/llama/$shard; do
		jq -n --arg tensor "$tensor" --arg name "$name" '{weight_map: {($tensor): $name}}' | tee local.json >root/org/llama/bad.json
		for index in hf://org/llama/bad.json "$HF_ENDPOINT/files/org/llama/bad.json" local.json; do
			fails "outside" ck-list "$index"
		done
	done
	run ! grep $shard log
	fails "names no file" ck-list "$HF_ENDPOINT?a/"
}

@test "the hub's cache is used: online, offline, and when the hub is down" {
	cache=home/hub/models--org--llama
	mkdir -p $cache/{refs,snapshots/$COMMIT} && cp -r root/org/llama $cache/blobs && printf %s $COMMIT >$cache/refs/main
	for file in "$cache"/blobs/*; do
		ln -s "../../blobs/${file##*/}" $cache/snapshots/$COMMIT
	done
	start_hub
	same_as_local hf://org/llama
	run ! grep resolve log
	: >log
	HF_HUB_OFFLINE=yes same_as_local hf://org/llama
	HF_HUB_OFFLINE=1 fails "not in the cache.*HF_HUB_OFFLINE" ck-list hf://org/llama@v1
	[ ! -s log ]
	start_hub --fail . 503 99
	CK_RETRIES=0 exits 0 "hub does not answer" ck-list hf://org/llama
	start_hub
	truncate -s 100 $cache/blobs/model-00001*
	same_as_local hf://org/llama
}

@test "without the helper, a URL says what is missing" {
	start_hub
	mkdir bin lib && cp "$CK_BUILD/bin/ck-list" bin && cp "$CK_BUILD"/lib/libck* lib
	fails "hf://org/llama: .*install libcurl4-openssl-dev" bin/ck-list hf://org/llama
}
