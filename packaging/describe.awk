# Reads what a program prints for --describe. The generators of man pages and completions start with this file.
BEGIN { FS = "\t" }

function add_word(list, word) {
	words[list] = words[list] (words[list] == "" ? "" : " ") word
}

$1 == "option" {
	options++
	long[options] = $2; letter[options] = $3; argument[options] = $4
	required[options] = $6; help[options] = $7
	# What to offer for the argument: nothing, files, dtypes, choices, tensors; or globs, or a rule of glob and type.
	offer[options] = $5 != "tensors" ? $5 : $4 == "GLOB=TYPE" ? "rule" : $4 ~ /^(GLOB|PARTS)/ ? "globs" : $5
	if ($4 != "")
		add_word("valued", "--" $2 ($3 == "" ? "" : " -" $3))
	add_word("options", "--" $2)
	next
}

$1 == "choices" || $1 == "dtypes" {
	add_word($1, $2)
	if ($1 == "dtypes" && index(" " words["choices"] " ", " " $2 " "))
		add_word("types", $2)
	next
}

{ field[$1] = lines[$1, ++count[$1]] = substr($0, length($1) + 2) }
