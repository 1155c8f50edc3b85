#!/usr/bin/env bats
# The examples in README.md and docs/ run, and their links and paths lead somewhere.
load helpers

pages() {
	echo "$ROOT/README.md"
	find "$ROOT/docs" -name '*.md' | sort
}

# blocks LANGUAGE PAGE
blocks() {
	awk -v fence="\`\`\`$1" '$0 == "```" { inside = 0 } inside { print } $0 == fence { inside = 1 }' "$2"
}

setup_file() {
	mkdir "$BATS_FILE_TMPDIR/inputs"
	cd "$BATS_FILE_TMPDIR/inputs" || return
	cp "$FIXTURES/core/model.pt" .
	cp -R "$FIXTURES/hf/llama" hf-model
	ck-pack-safetensors model.pt -o model.safetensors
	ck-hf -q hf-model | ck-pack-gguf -q -o model.gguf
}

enter_scratch() {
	cd "$(mktemp -d "$BATS_TEST_TMPDIR/page.XXXXXX")" || return
	cp -R "$BATS_FILE_TMPDIR/inputs/." .
}

@test "every sh block runs" {
	count=0
	while read -r page; do
		script=$(blocks sh "$page")
		[ -n "$script" ] || continue
		echo "running $page"
		enter_scratch
		MAKEFLAGS=-I$ROOT bash -e -o pipefail -c "$script" >/dev/null </dev/null
		count=$((count + 1))
	done < <(pages)
	[ "$count" -gt 10 ]
}

@test "every console block shows what a terminal would" {
	count=0
	while read -r page; do
		shown=$(blocks console "$page")
		[ -n "$shown" ] || continue
		enter_scratch
		while read -r line; do
			echo "\$ $line"
			script -qec "stty cols 120; $line" /dev/null </dev/null | sed 's/\r//g; s/\x1b\[K//g'
		done < <(sed -n 's/^\$ //p' <<<"$shown") >seen
		equal "$(cat seen)" "$shown"
		count=$((count + 1))
	done < <(pages)
	[ "$count" -gt 0 ]
}

@test "every link to a file leads to one, and every page is linked" {
	while read -r page; do
		while read -r target; do
			realpath -e "$(dirname "$page")/$target"
		done < <(grep -oE '\]\([^)#:]+[)#]' "$page" | sed 's/^..//; s/.$//')
	done < <(pages) >linked
	equal "$(pages | tail -n +2 | xargs -d '\n' realpath | grep -vxFf linked)" ""
}

# The words in a page's backquotes that start with a folder of the repository, or that name a C or test file.
named_paths() {
	local quote='`'
	sed "/^$quote\{3\}/,/^$quote\{3\}/d" "$1" | tr '\n' ' ' | grep -oE "${quote}[^$quote]+$quote" | tr -s "$quote " '\n' |
		grep -E '^(\.ci|bin|completions|docs|include|lib|man|mk|packaging|tests)/|^[[:alnum:]_/-]+\.(c|h|bats)$' |
		sort -u
}

@test "every path of the repository that a page names exists" {
	(cd "$ROOT" && find .ci bin completions docs include lib man mk packaging tests) >tree
	# What `make install` makes, in folders that are named like the repository's.
	printf '%s\n' bin/ck include/ck.mk lib/ck lib/pkgconfig/cktensor.pc >>tree
	count=0
	while read -r page; do
		while read -r path; do
			# A path may leave out its first folders. A star or a word in capitals stands for any name.
			pattern=$(sed -E 's|/$||; s/\./\\./g; s|\*|[^/]*|g; s|[A-Z]{4,}|[^/]+|g' <<<"$path")
			grep -qE "(^|/)$pattern\$" tree || echo "${page#"$ROOT"/}: $path"
			count=$((count + 1))
		done < <(named_paths "$page")
	done < <(pages && ls "$ROOT"/man/*.md) >missing
	equal "$(cat missing)" ""
	[ "$count" -gt 50 ]
}
