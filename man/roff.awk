# What the generators of man pages share.
function roff(text) {
	text = replace(replace(text, "\\", "\\e"), "-", "\\-")
	text = replace(replace(replace(text, "'", "\\(aq"), "`", "\\(ga"), "^", "\\(ha")
	return (text ~ /^\./ ? "\\&" : "") replace(text, "~", "\\(ti")
}

function begin_page(name, section, summary) {
	printf ".TH %s %d %s \"ck %s\" \"ck manual\"\n", toupper(name), section, date, version
	printf ".SH NAME\n%s \\- %s\n", roff(name), roff(summary)
}

# Prints text that is already roff, over short lines.
function fill(text,    count, word, line, i) {
	count = split(text, word, " ")
	for (i = 1; i <= count; i++) {
		line = line == "" ? (word[i] ~ /^\./ ? "\\&" : "") word[i] : line " " word[i]
		if (i == count || length(line word[i + 1]) > 76) {
			print line
			line = ""
		}
	}
}
