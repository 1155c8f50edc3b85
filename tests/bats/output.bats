#!/usr/bin/env bats
# What -o, --split and --deps may replace, and how.
load helpers

PLAIN=$FIXTURES/containers/plain.safetensors

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	cp "$PLAIN" in
}

# traced OPTION... COMMAND...: under strace, which logs to `trace` and can make a call fail.
traced() {
	ASAN_OPTIONS=detect_leaks=0 strace -qqo trace "$@"
}

needs_strace() {
	strace -o /dev/null true || skip "strace cannot run here"
}

# unprivileged COMMAND...: without root's right to write any file.
unprivileged() {
	if ((EUID)); then "$@"; else setpriv --bounding-set=-dac_override "$@"; fi
}

contents() {
	(cd "$1" && find . -type f -exec sha256sum {} + | sort -k2)
}

@test "no report, dump, dry run, part or dependency file replaces an input" {
	ln -s in link
	for command in 'ck-list -o' 'ck-check -o' 'ck-dump -o' 'ck-dump --raw -o' 'ck-extract --dry-run -o' \
		'ck-extract --part 1/2 -o' "ck-diff $PLAIN -o" 'ck-check -q --deps-target x --deps' 'ck-extract --deps-target x --deps'; do
		read -ra words <<<"$command"
		status=$([ "${words[0]}" = ck-diff ] && echo 2 || echo 1)
		exits "$status" 'in: is an input' "${words[@]}" ./in in
		exits "$status" 'link: is an input' "${words[@]}" link in
	done
	# shellcheck disable=SC2094
	fails 'is an input' ck-list -o in <in
	cmp in "$PLAIN"
	printf 'a.bias b\n' >map
	fails 'map: is an input' ck-rename --map map in --deps-target x --deps map
	exits 2 'same file' ck-extract in --deps out.d -o out.d
}

@test "nor what may be the input of an earlier stage" {
	mv in model.safetensors
	fails 'named like a checkpoint' ck-list -o model.safetensors < <(ck-extract model.safetensors)
	fails 'a dry run' ck-select --only '*' -o model.safetensors < <(ck-extract --dry-run model.safetensors)
	cmp model.safetensors "$PLAIN"
	ck-list model.safetensors -o list
	ck-list model.safetensors -o list
}

@test "a stream under another format's name gets a warning that names the packer" {
	exits 0 'x.gguf: holds a ck stream.* ck-pack-gguf -o x.gguf$' ck-cast -q f16 in -o x.gguf
	exits 0 'ck-pack-pt' ck-extract in -o x.pth
	exits 0 'cannot write .onnx' ck-extract in -o x.onnx
	exits 0 '^$' ck-extract in -o x.cks
}

@test "a write-protected file is refused" {
	unprivileged true || skip "cannot drop root's rights here"
	mkdir old && cp in old/model.safetensors && cp in old/m.gguf
	chmod 444 old/*
	before=$(contents old)
	fails 'm.gguf: cannot replace: Permission denied' unprivileged ck-pack-gguf in -o old/m.gguf
	fails 'earlier m.gguf: Permission denied' unprivileged ck-pack-gguf in --split 600 --if-needed -o old/m.gguf
	fails 'earlier model.safetensors: Permission denied' unprivileged ck-pack-safetensors in --split 1k -o old
	equal "$(contents old)" "$before"
}

@test "a file that is mounted by itself is refused before any work" {
	needs_linux statx
	unshare --map-root-user --mount true 2>/dev/null || skip "cannot mount here"
	touch out outside
	fails 'out: is mounted by itself' unshare --map-root-user --mount sh -c 'mount --bind outside out && ck-pack-gguf in -o out'
}

@test "a file reaches the disk before it replaces another, and its errors are heard" {
	needs_strace
	traced -e trace=fsync ck-pack-gguf in -o out
	equal "$(cat trace)" ""
	traced -e trace=fsync,/^rename ck-pack-gguf in -o out
	[[ $(cat trace) == fsync*rename* ]]
	echo old >out
	fails 'out: cannot write: Input/output' traced -e inject=fsync:error=EIO ck-pack-gguf in -o out
	equal "$(cat out)" old
	fails '/dev/fd/3: cannot write: Disk quota' traced -P "$PWD/out" -e inject=close:error=EDQUOT ck-pack-gguf in -o /dev/fd/3 3>out
}

@test "a set of shards is replaced whole or not at all, whichever rename fails or is interrupted" {
	needs_strace
	ck-cast f16 in | ck-cast f32 -o changed
	for job in 'ck-pack-safetensors --split 480 -o set' 'ck-pack-gguf --split 600 -o set/m.gguf'; do
		read -ra pack <<<"$job"
		rm -rf set old && mkdir set
		"${pack[@]}" changed && new=$(contents set)
		"${pack[@]}" in && old=$(contents set) && mv set old
		for fault in {/^rename,linkat}:{error=EIO,signal=INT,signal=KILL}:when={1,3}; do
			[[ -z ${CK_PORTABLE-} || $fault != linkat* ]] || continue # that build only renames
			rm -rf set && cp -r old set
			traced -e "inject=$fault" env --default-signal=INT "${pack[@]}" changed 2>/dev/null || true
			[[ -z ${CK_PORTABLE-} || $fault != *KILL* ]] || rm set/.ck-*.tmp
			case $fault in
			*KILL*) [ "$(contents set)" = "$old" ] || run -1 ck-check set ;;
			*INT*) equal "$(contents set)" "$new" ;;
			*rename*) equal "$(contents set)" "$old" ;;
			*) equal "$(contents set)" "$new" ;; # a link that fails is tried again under a temporary name
			esac
		done
		[ -z "${CK_PORTABLE-}" ] || continue
		rm -rf set && cp -r old set
		fails 'cannot create' traced -e inject=linkat:error=ENOSPC:when=3+ "${pack[@]}" changed
		equal "$(contents set)" "$old"
	done
}

@test "nothing is written through a link into a hub cache, and no shard through any link" {
	blob=cache/blobs/$(sha256sum <in | cut -c1-64)
	mkdir -p cache/blobs mine
	cp in "$blob" && cp in cache/other
	ln -s "../$blob" mine/weights
	ln -s ../cache/other mine/model-00001-of-00001.safetensors
	ln -s ../cache/other mine/m-00001-of-00001.gguf
	before=$(contents cache)
	ck-pack-gguf in -o mine/weights
	ck-pack-gguf in --split 1M -o mine/m.gguf
	ck-cast f16 in | ck-pack-safetensors --split 1M -o mine
	equal "$(contents cache) $(find mine -type l)" "$before "
}

@test "--split counts headers and padding" {
	ck-meta --set "note=$(printf %0300d 0)" in -o noted
	for size in 640 700 830 1000; do
		rm -rf set && mkdir set
		ck-pack-gguf noted --split $size -o set/m.gguf
		equal "$(digest set/m-00001-*)" "$(digest in)"
		ck-pack-safetensors noted --split $size -o set
		equal "$(find set -type f -size +${size}c)" ""
	done
	exits 0 '5 of 5 files will exceed 200 bytes' ck-pack-gguf in --split 200 -o m.gguf
}

@test "--if-needed numbers only a model that does not fit, and leaves no earlier form of it" {
	mkdir set && touch set/m2-00001-of-00002.gguf
	for step in '1M m.gguf' '600 m-of-00003.gguf' '900 m-of-00002.gguf' '1M m.gguf'; do
		ck-pack-gguf in --split "${step% *}" --if-needed -o set/m.gguf
		equal "$(cd set && find m[-.]* | sed 's/-0000.-/-/' | uniq)" "${step#* }"
	done
	ck-pack-gguf in | cmp - set/m.gguf
	[ -e set/m2-00001-of-00002.gguf ]
}

@test "a file cut short keeps no space for the rest" {
	large_model large 9
	ck-extract large | head -c 1000000 >cut.cks || true
	ck-pack-gguf < <(cat cut.cks) >out 2>/dev/null || true
	(($(du -k out | cut -f1) < 6000))
}

@test "a long report says why it could not be written" {
	large_model large 1
	ck-shape --unstack 'model.w0=w#' large -o many
	fails 'standard output: .*No space left' sh -c 'ck-list many >/dev/full'
	fails '/dev/full: .*No space left' ck-list many -o /dev/full
}
