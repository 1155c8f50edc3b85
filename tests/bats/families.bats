#!/usr/bin/env bats
# Every family of ck-hf, on the records that tests/peers/test_families.py makes of what the real tools accept.
# FAMILY=GLOB picks some.
load helpers

# check RECORD: prints what is wrong.
check() {
	local name flags lost
	name=$(basename "$1" .txt)
	read -ra flags < <(sed -n 's/^flags //p' "$1") || true
	"$CK_BUILD/tests/tools/unfold" "$1" "$name"
	if ! ck-hf "${flags[@]}" "$name" -o "$name.cks" 2>"$name.log"; then
		echo "$name: $(cat "$name.log")"
		return
	fi
	"$ROOT/tests/tools/summary" "$name.cks" | diff <(grep -E '^(key|list|bytes) ' "$1") - | sed "s/^/$name: /"
	lost=$(sed -n 's/^lost //p' "$1")
	ck-to-hf "$name" "$name.cks" 2>"$name.log" | ck-diff "$name" - 2>/dev/null | "$ROOT/tests/tools/unequal" >"$name.lost"
	[ "$(cat "$name.lost")" = "$lost" ] || echo "$name: came back with $(cat "$name.lost" "$name.log")"
	rm -rf "${name:?}"/ "$name".*
}

@test "each family gives the recorded keys and tensors, and goes back with equal values" {
	export -f check
	find "$FIXTURES/families" -name "${FAMILY:-*}.txt" -print0 >records
	[ -s records ]
	equal "$(xargs -0 -n1 -P2 bash -c "check \"\$0\"" <records 2>&1)" ""
}

@test "each type that --list names has a record" {
	for type in $(ck-hf --list | cut -f2); do
		grep -qE "\"model_type\": \"$type\"|^file $type " "$FIXTURES"/families/*.txt || echo "$type"
	done >lacking
	for type in $(ck-hf --mmproj --list | cut -f2); do
		grep -lE "\"model_type\": \"$type\"|^file $type " "$FIXTURES"/families/*.txt | xargs -r grep -l '^flags --mmproj' |
			grep -q . || echo "projector $type"
	done >>lacking
	equal "$(cat lacking)" ""
	[ "$(ck-hf --list | wc -l)" -ge 13 ]
}
