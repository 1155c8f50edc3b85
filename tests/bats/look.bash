# shellcheck shell=bash
# What list.bats, dump.bats, check.bats and diff.bats share.
export LOOK=$FIXTURES/look MODEL=$FIXTURES/core/model.pt

# rounded: TSV with every number that has a fraction or an exponent cut to 12 digits, and "2.0" as "2".
rounded() {
	awk -F'\t' -v OFS='\t' '{ for (i = 1; i <= NF; i++) if ($i ~ /^-?[0-9]+[.e][-+e0-9]+$/) $i = sprintf("%.12g", $i) } 1'
}

# rows FIELDS...: each argument as a line, with tabs for its "|".
rows() {
	printf '%s\n' "$@" | tr '|' '\t'
}

# reports STATUS COMMAND...: the command exits so. Its standard output is left in $output, and its errors in $stderr.
reports() {
	run "-$1" --separate-stderr "${@:2}"
}

# on_terminal LINE: what a shell line prints on a terminal, whatever its status.
on_terminal() {
	{ TERM=dumb LC_ALL=${LOCALE:-C.UTF-8} script -qc "$1" /dev/null </dev/null || true; } | tr -d '\r'
}

needs_terminal() {
	script -qc true /dev/null </dev/null >/dev/null 2>&1 || skip "needs util-linux's script"
}

# long_model [DTYPE SHAPE]: safetensors of 2.4 MB, so that every thread has several pieces. The bytes are digits.
long_model() {
	local header="{\"w\": {\"dtype\": \"${1:-BF16}\", \"shape\": ${2:-[4700, 256]}, \"data_offsets\": [0, 2406400]}}"
	printf '%b%s' "\\x$(printf %02x ${#header})\\0\\0\\0\\0\\0\\0\\0" "$header"
	seq 500000 | tr -d '\n' | head -c 2406400
}
