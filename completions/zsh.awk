# The part of a program's zsh completion that comes before common.zsh.
function spec(text) {
	printf "\t'%s'\n", replace(text, "'", "'\\''")
}

function action(i) {
	if (offer[i] == "files" && !index(argument[i], "="))
		return "_files"
	return offer[i] == "nothing" ? " " : offer[i] ~ /^(dtypes|choices)$/ ? "(" words[offer[i]] ")" : "->" offer[i]
}

END {
	printf "#compdef %s\nlocal -a types valued specs\n", field["name"]
	printf "types=(%s)\nvalued=(%s)\nspecs=(\n", words["types"], words["valued"]
	for (i = 1; i <= options; i++) {
		text = "[" replace(replace(replace(help[i], "\\", "\\\\"), "[", "\\["), "]", "\\]") "]"
		value = argument[i] == "" ? "" : ":" replace(argument[i], ":", "\\:") ":" action(i)
		spec("*--" long[i] (value == "" ? "" : "=") text value)
		if (letter[i] != "")
			spec("*-" letter[i] (value == "" ? "" : "+") text value)
	}
	if (field["first"] == "choices")
		spec("1:type:(" words["choices"] ")")
	if (field["later"] == "choices")
		spec("1:file:_files")
	spec(field["later"] == "choices" ? "*:type:(" words["choices"] ")" : "*:file:_files")
	print ")\n"
}
