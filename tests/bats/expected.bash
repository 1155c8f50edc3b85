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
