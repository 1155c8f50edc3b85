# shellcheck shell=bash
# What the tests of the file formats share.

# listing [ARG...]: "name:dtype:[shape]" for each tensor, on one line.
listing() {
	ck-list -q "$@" | cut -f1-3 | tr -d ' ' | tr '\t' : | paste -sd' '
}

# reads_as FIXTURE ARG...: ck finds in the arguments what the fixture's own library found in it. The expected.tsv beside
# the fixture has a line for each: its name (after any options), the listing and the digest.
reads_as() {
	local want
	want=$(awk -F'\t' -v key="${1##*/}" '$1 == key { print $2, $3 }' "${1%/*}/expected.tsv")
	shift
	equal "$(listing "$@") $(digest -q "$@")" "$want"
}

# reads_as_expected FOLDER: so for every line.
reads_as_expected() {
	local key args count=0
	cd "$1" || return
	while IFS=$'\t' read -r key _; do
		echo "checking: $key"
		read -ra args <<<"$key"
		reads_as "./$key" "${args[@]}"
		count=$((count + 1))
	done <expected.tsv
	[ "$count" -gt 0 ]
}

# notes REGEX ARG...: listing succeeds, and its notes match.
notes() {
	local pattern=$1 message
	shift
	message=$(ck-list "$@" 2>&1 >/dev/null)
	[[ $message =~ $pattern ]] || equal "$message" "$pattern"
}

# offset_of FILE TEXT: where the text first occurs.
offset_of() {
	LC_ALL=C grep -aboF "$2" "$1" | head -n1 | cut -d: -f1
}

# damaged FILE OFFSET BYTES: writes a patched copy, x.
damaged() {
	cat "$1" >x
	patch_bytes x "$2" "$3"
}

# safetensors JSON DATA: writes x.safetensors.
safetensors() {
	local size
	size=$(printf '%s' "$1" | wc -c)
	printf '%b%s%s' "$(printf '\\x%02x\\x%02x' $((size % 256)) $((size / 256)))\\0\\0\\0\\0\\0\\0" "$1" "$2" >x.safetensors
}

# entry NAME DTYPE SHAPE START END: one tensor of a safetensors header.
entry() {
	printf '"%s":{"dtype":"%s","shape":[%s],"data_offsets":[%s,%s]}' "$@"
}

# cut_is_truncated FILE: wherever it is cut.
cut_is_truncated() {
	local size keep
	size=$(wc -c <"$1")
	for keep in 23 60 100 200 $((size / 2)) $((size - 1)); do
		head -c "$keep" "$1" >short
		fails 'short: .*truncated' ck-extract short
	done
}

# only_listed REGEX ARG...: a tensor is listed as opaque, with a note that matches, and cannot be written.
only_listed() {
	notes "can only be listed: .*$1" "${@:2}"
	[[ $(listing "${@:2}") == *:opaque:* ]]
	fails "tensor '.*leave it out" ck-extract -q "${@:2}"
}

# decodes_to REFERENCE FILE: ck-cast gives exactly the tensors of the reference.
decodes_to() {
	ck-cast -q f32 "$2" -o decoded.cks
	equal "$(ck-list decoded.cks | sort)" "$(ck-list "$1" | sort)"
	ck-diff --tolerance 0 "$1" decoded.cks
}
