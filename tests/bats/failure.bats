#!/usr/bin/env bats
# Whatever stops the main pipeline, its last stage fails, one message says why, and nothing half-written is kept.
load helpers

LARGE=$BATS_FILE_TMPDIR/large.safetensors

setup_file() {
	large_model "$BATS_FILE_TMPDIR/large.safetensors" 9
}

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	mkdir out
	echo old >out/model.gguf
	cp "$LARGE" in
}

# stage NUMBER COMMAND...: leaves its process id for `meanwhile`.
stage() {
	echo "$BASHPID" >"pid$1"
	exec "${@:2}"
}

# gate BYTES: passes that many, runs `meanwhile`, and passes the rest.
gate() {
	head -c "$1"
	until [[ -s pid1 && -s pid2 && -s pid3 && -s pid4 ]]; do sleep 0.01; done
	meanwhile
	cat || true
}

meanwhile() {
	:
}

# pipeline BYTES [ARG...]: the main job, with a gate after its first stage. Prints the last stage's status.
pipeline() {
	local status=0
	rm -f pid?
	{
		stage 1 ck-extract in 2>&3 | gate "$1" | stage 2 ck-rename --strip model. 2>&3 |
			stage 3 ck-cast -q q8_0 2>&3 | stage 4 ck-pack-gguf -q "${@:2}" 2>&3 >redirected || status=$?
	} 3>messages 2>/dev/null
	echo "$status"
}

untouched() {
	equal "$(ls -A out) $(cat out/model.gguf)" "model.gguf old"
}

# stops REGEX BYTES: with -o and with >.
stops() {
	equal "$(pipeline "$2" -o out/model.gguf)" 1
	one_message "$1"
	untouched
	cp "$LARGE" in
	equal "$(pipeline "$2")" 1
	one_message "$1"
	fails 'truncated|empty' ck-list redirected
}

one_message() {
	[[ $(wc -l <messages) == 1 && $(cat messages) =~ $1 ]] || equal "$(cat messages)" "one line matching $1"
}

@test "undisturbed, the same pipeline replaces the file" {
	equal "$(pipeline 5000 -o out/model.gguf)" 0
	equal "$(ls -A out) $(names out/model.gguf)" "model.gguf w0 w1 w2 v"
}

@test "a stage killed early, midway or late" {
	meanwhile() { kill -KILL "$(cat "pid$victim")"; }
	for victim in 1 2 3; do
		for bytes in 0 3000000 24000000; do
			stops 'killed' "$bytes"
		done
	done
}

@test "the last stage killed or interrupted leaves no file" {
	meanwhile() { kill "-$signal" "$(cat pid4)"; }
	signal=TERM
	equal "$(CK_UNNAMED_FILES=0 pipeline 12000000 -o out/model.gguf)" 143
	untouched
	equal "$(cat messages)" ""
	needs_linux "files without a name, which SIGKILL cannot leave behind"
	signal=KILL
	equal "$(pipeline 12000000 -o out/model.gguf)" 137
	untouched
}

@test "a stream that lacks only its END" {
	ck-extract in | head -c -64 >cut.cks
	for packer in gguf safetensors pt npz fdl; do
		fails 'no END' "ck-pack-$packer" -q -o out/model.gguf < <(cat cut.cks)
		untouched
		"ck-pack-$packer" -q < <(cat cut.cks) >redirected 2>/dev/null || true
		fails 'truncated' ck-list redirected
	done
}

@test "an input truncated beforehand" {
	truncate -s -1 in
	equal "$(pipeline 0 -o out/model.gguf)" 1
	one_message '^ck-extract: in: .*truncated'
	untouched
}

@test "an input truncated while it is read" {
	meanwhile() { truncate -s 20000000 in; }
	stops '^ck-extract: in: .*truncated' 3000000
}

@test "an input overwritten while it is read" {
	meanwhile() { patch_bytes in 3500000 '\x00\x00'; }
	stops '^ck-extract: in: the file changed' 3000000
}

@test "an input replaced by a rename is still read whole" {
	meanwhile() { echo new >next && mv next in; }
	equal "$(pipeline 3000000)" 0
	equal "$(digest redirected)" "$(ck-cast -q q8_0 "$LARGE" | digest)"
}

@test "a weight that cannot be quantized" {
	patch_bytes in 20000520 '\xc0\x7f'
	equal "$(pipeline 0 -o out/model.gguf)" 1
	one_message "^ck-cast: .*'w2'.*NaN"
	untouched
}

@test "a full device" {
	equal "$(pipeline 0 -o /dev/full)" 1
	one_message '^ck-pack-gguf: /dev/full: .*No space left'
	fails 'standard output: .*No space left' sh -c 'ck-extract in | ck-extract >/dev/full'
	fails 'standard output: .*No space left' sh -c 'ck-list in >/dev/full'
}

@test "a file size limit" {
	for unnamed in 0 1; do
		equal "$(ulimit -f 5000 && CK_UNNAMED_FILES=$unnamed pipeline 0 -o out/model.gguf)" 1
		one_message '^ck-pack-gguf: out/model.gguf: .*File too large'
		untouched
	done
	fails 'out/model.cks: .*File too large' bash -c 'ulimit -f 5000; ck-extract in | ck-extract -o out/model.cks'
	untouched
}

@test "a full disk" {
	unshare --map-root-user --mount true 2>/dev/null || skip "cannot mount a small file system here"
	# shellcheck disable=SC2016 # for the inner shell
	seen=$(unshare --map-root-user --mount sh -c 'mount -t tmpfs -o size=4m none out && echo old >out/model.gguf &&
		{ ck-extract in | ck-cast -q q8_0 | ck-pack-gguf -q -o out/model.gguf; } 2>messages
		echo "$? $(ls -A out) $(cat out/model.gguf)"')
	equal "$seen" "1 model.gguf old"
	one_message '^ck-pack-gguf: out/model.gguf: .*No space left'
}

@test "-o naming the input loses nothing" {
	ck-extract in | ck-rename --strip model. | ck-pack-safetensors -o in
	equal "$(names in) $(digest in)" "w0 w1 w2 v $(digest "$LARGE")"
	ck-pack-gguf -q in -o in
	equal "$(digest in)" "$(digest "$LARGE")"
}

@test "-o keeps a link and the permissions" {
	chmod 600 out/model.gguf
	ln -s out/model.gguf link
	ck-pack-gguf -q in -o link
	equal "$(readlink link) $(stat -c %a out/model.gguf) $(digest out/model.gguf)" "out/model.gguf 600 $(digest in)"
}

@test "a reader that leaves early is no error message" {
	equal "$({ ck-extract in | ck-cast f32 | head -c 100 >/dev/null; } 2>&1)" ""
}
