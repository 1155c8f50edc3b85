# A program's man page.
function usage(i) {
	return "\\fB\\-\\-" roff(long[i]) "\\fR" (argument[i] == "" ? "" : " \\fI" roff(argument[i]) "\\fR")
}

# Paragraphs are a blank line apart, and a line that starts with a space is kept as it is.
function describe(    i, line, verbatim) {
	for (i = 1; i <= count["description"]; i++) {
		line = lines["description", i]
		if (verbatim != (line ~ /^ /))
			print (verbatim = !verbatim) ? ".EX" : ".EE"
		if (verbatim || line == "")
			print verbatim ? roff(line) : ".PP"
		else
			fill(roff(line))
	}
	if (verbatim)
		print ".EE"
}

END {
	begin_page(field["name"], 1, field["summary"])
	print ".SH SYNOPSIS\n.B " roff(field["name"])
	for (i = 1; i <= options; i++)
		if (required[i] != "")
			print usage(i)
	print "[\\fIOPTION\\fR...]\n\\fI" roff(field["operands"]) "\\fR"
	if (count["description"]) {
		print ".SH DESCRIPTION"
		describe()
	}
	print ".SH OPTIONS"
	for (i = 1; i <= options; i++) {
		print ".TP\n" (letter[i] == "" ? "" : "\\fB\\-" letter[i] "\\fR, ") usage(i)
		fill(roff(help[i]))
	}
	print ".SH EXIT STATUS"
	if (field["failure"] == 2)
		print "0 if there is no difference, 1 if there is one, and 2 on failure."
	else
		print "0 on success, 1 on failure, and 2 for a mistake in the command line."
	print ".SH EXAMPLES\n.EX"
	for (i = 1; i <= count["example"]; i++)
		print roff(lines["example", i])
	print ".EE\n.SH SEE ALSO\n.BR ck\\-stream (5),\n.BR ck (7)"
}
