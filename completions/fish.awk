# The part of a program's fish completion that follows common.fish.
function quoted(text) {
	return "'" replace(replace(text, "\\", "\\\\"), "'", "\\'") "'"
}

function values(kind) {
	if (kind == "files" || kind == "nothing")
		return kind == "files" ? " -rF" : " -x"
	if (kind == "dtypes" || kind == "choices")
		return " -xa " quoted(words[kind])
	return " -xa " quoted("(__ck_" kind " " valued (kind == "rule" ? " " words["types"] : "") ")")
}

END {
	valued = "\"" words["valued"] "\""
	start = "complete -c " field["name"]
	print ""
	if (field["first"] == "choices")
		print start " -n " quoted("__ck_at_first_operand " valued) " -fa " quoted(words["choices"])
	if (field["later"] == "choices")
		print start " -n " quoted("not __ck_at_first_operand " valued) " -fa " quoted(words["choices"])
	for (i = 1; i <= options; i++)
		print start " -l " long[i] (letter[i] == "" ? "" : " -s " letter[i]) \
			(argument[i] == "" ? "" : values(offer[i])) " -d " quoted(help[i])
}
