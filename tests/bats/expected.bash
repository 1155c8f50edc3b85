# shellcheck shell=bash

# listing [ARG...]: "name:dtype:[shape]" for each tensor, on one line.
listing() {
	ck-list -q "$@" | cut -f1-3 | tr -d ' ' | tr '\t' : | paste -sd' '
}

# reads_as_expected FOLDER: each line of its expected.tsv has ck's arguments, the listing and the digest.
reads_as_expected() {
	local words want_listing want_digest args count=0
	cd "$1" || return
	while IFS=$'\t' read -r words want_listing want_digest; do
		echo "checking: $words"
		read -ra args <<<"$words"
		equal "$(listing "${args[@]}")" "$want_listing"
		equal "$(digest -q "${args[@]}")" "$want_digest"
		count=$((count + 1))
	done <expected.tsv
	[ "$count" -gt 0 ]
}

# offset_of FILE TEXT: where the text first occurs.
offset_of() {
	LC_ALL=C grep -aboF "$2" "$1" | head -n1 | cut -d: -f1
}

# reads_as EXPECTED ARG...: ck finds the tensors and bytes that EXPECTED.expected holds, as their own library read them.
reads_as() {
	local expected=$1.expected
	shift
	equal "$(ck-list -q --json "$@" | tr -d ' \t\n' | sed 's/.*"tensors"://; s/}$//')" "$(tail -n 1 "$expected")"
	equal "$(digest -q "$@")" "$(head -n 1 "$expected")"
}

# notes REGEX ARG...: listing succeeds, with such a note.
notes() {
	local pattern=$1 message
	shift
	message=$(ck-list "$@" 2>&1 >/dev/null)
	[[ $message =~ $pattern ]] || equal "$message" "$pattern"
}
