#!/usr/bin/env bats
# The rules of docs/architecture.md that a compiler does not hold.
load helpers

# trespasses FOLDER ALLOWED...: its includes of other layers.
trespasses() {
	local folder=$1 allowed
	allowed=$(IFS='|' && echo "ck|${1##*/}|${*:2}")
	grep -rnE "^#include \"(\.\./)*(lib|$(basename -a "$ROOT"/lib/*/ | paste -sd'|'))/" "$ROOT/$folder" |
		grep -vE "#include \"($allowed)/" || true
}

@test "each folder includes only those that the architecture guide gives it" {
	folders=()
	while IFS='|' read -r _ folder _ allowed _; do
		folder=${folder//[\` ]/} folder=${folder%/}
		read -ra allowed <<<"$allowed"
		equal "$(trespasses "$folder" "${allowed[@]}")" ""
		folders+=("$folder")
	done < <(grep -E '^\| .(lib/[a-z]+|bin|bin/read-hdf5)/. \|' "$ROOT/docs/architecture.md")
	equal "$(printf '%s\n' "${folders[@]}" | grep ^lib | sort)" "$(cd "$ROOT" && printf '%s\n' lib/*)"
	[ -n "$(trespasses lib/op base)" ]
}

@test "only the codecs use zlib and jsmn" {
	equal "$(cd "$ROOT" && grep -rlE '^#include <(zlib|jsmn)\.h>' bin lib | cut -d/ -f1,2 | sort -u)" lib/codec
}

@test "libck cannot print, exit, handle signals or map files" {
	nm -D --undefined-only "$CK_BUILD/lib/libck.so" | awk '{ sub(/@.*/, "", $NF); print $NF }' >imports
	grep -qE '^(__)?pread' imports
	equal "$(grep -xE '(__)?v?f?printf(_chk)?|f?puts|perror|stdout|stderr|exit|signal|sigaction' imports)" ""
	equal "$(cd "$ROOT" && grep -rhE '\bmmap\(' lib | grep -v MAP_ANONYMOUS)" ""
}
