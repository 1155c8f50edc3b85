# shellcheck shell=bash
# Loaded by every bats file. Each test starts in its own empty folder, with the built programs first on PATH.
bats_require_minimum_version 1.5.0

ROOT=$(cd "$BATS_TEST_DIRNAME/../.." && pwd)
export ROOT FIXTURES=$ROOT/tests/fixtures CK_BUILD=${CK_BUILD:-$ROOT/build}
PATH=$CK_BUILD/bin:$PATH
unset MAKEFLAGS MFLAGS MAKELEVEL

setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

# needs_linux WHAT: skips the rest of the test in a build with PORTABLE=1.
needs_linux() {
	[ -z "${CK_PORTABLE-}" ] || skip "only Linux has $1"
}

# equal GOT WANT
equal() {
	[ "$1" = "$2" ] && return
	printf 'got:\n%s\nwanted:\n%s\n' "$1" "$2"
	return 1
}

# exits STATUS REGEX COMMAND...: the command exits so, with exactly one line on standard error, which matches.
exits() {
	local want=$1 pattern=$2 got=0 message
	shift 2
	message=$("$@" 2>&1 >/dev/null) || got=$?
	[[ $got == "$want" && $message != *$'\n'* && $message =~ $pattern ]] && return
	printf 'exit status %s, and:\n%s\nwanted status %s, and one line matching: %s\n' "$got" "$message" "$want" "$pattern"
	return 1
}

# fails REGEX COMMAND...
fails() {
	exits 1 "$@"
}

# names [ARG...]: the tensor names of a file or of standard input, on one line.
names() {
	ck-list "$@" | cut -f1 | paste -sd' '
}

# digest [ARG...]: the SHA-256 of all tensor bytes. No two failures have the same.
digest() {
	{ ck-dump --raw "$@" || echo "failed $BASHPID"; } | sha256sum | cut -d' ' -f1
}

# patch_bytes FILE OFFSET BYTES: overwrites in place; BYTES takes \xNN.
patch_bytes() {
	printf '%b' "$3" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

# large_model FILE MIB: safetensors with three bf16 matrices of that size each, and a vector.
large_model() {
	local size=$(($2 << 20)) header='' i
	for i in 0 1 2; do
		header+="\"model.w$i\":{\"dtype\":\"BF16\",\"shape\":[$((size / 2048)),1024],"
		header+="\"data_offsets\":[$((i * size)),$((i * size + size))]},"
	done
	header+="\"model.v\":{\"dtype\":\"BF16\",\"shape\":[5],\"data_offsets\":[$((3 * size)),$((3 * size + 10))]}"
	printf '\x00\x02\x00\x00\x00\x00\x00\x00%-512s' "{$header}" >"$1"
	seq 100000000 2>/dev/null | head -c $((3 * size + 10)) >>"$1" # digits are small finite numbers
}
