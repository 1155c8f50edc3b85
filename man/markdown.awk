# A man page from a page of Markdown: headings, paragraphs, lists, tables, code, emphasis and links.
function alternate(text, mark, font,    piece, count, done, i) {
	count = split(text, piece, mark)
	if (count % 2 == 0)
		return text
	for (i = 1; i <= count; i++)
		done = done (i % 2 ? piece[i] : font piece[i] "\\fR")
	return done
}

function inline(text,    piece, count, done, i) {
	gsub(/\]\([^)]*\)/, "\001", text)
	while (match(text, /\[[^[\001]*\001/))
		text = substr(text, 1, RSTART - 1) substr(text, RSTART + 1, RLENGTH - 2) substr(text, RSTART + RLENGTH)
	count = split(text, piece, "`")
	for (i = 1; i <= count; i++)
		done = done (i % 2 ? alternate(alternate(roff(piece[i]), "[*][*]", "\\fB"), "[*]", "\\fI") : "\\fB" roff(piece[i]) "\\fR")
	return done
}

function end_paragraph() {
	if (paragraph != "")
		fill(inline(paragraph))
	paragraph = ""
}

function begin_block() {
	if (!after_heading)
		print ".PP"
	after_heading = 0
}

# The last column wraps.
function table_row(    cell, count, row, i) {
	count = split($0, cell, / *[|] */)
	if (!in_table) {
		begin_block()
		for (i = 2; i < count; i++)
			row = row (i < count - 1 ? "l " : "lx")
		print ".TS\n" replace(row, "l", "lb") "\n" row "."
		row = ""
	}
	in_table = 1
	for (i = 2; i < count - 1; i++)
		row = row inline(cell[i]) "\t"
	print row "T{"
	fill(inline(cell[count - 1]))
	print "T}"
}

BEGIN {
	print "'\\\" t"
	begin_page(name, section, summary)
}

/^```/ {
	if (!in_code)
		begin_block()
	print (in_code = !in_code) ? ".EX" : ".EE"
	next
}
in_code { print roff($0); next }
/^[|]-/ { next }
/^[|]/ { table_row(); next }
in_table { print ".TE"; in_table = 0 }
/^(#|- |$)/ { end_paragraph() }
/^$/ { next }
/^#/ {
	print /^# / ? ".SH DESCRIPTION" : /^## / ? ".SH " roff(toupper(substr($0, 4))) : ".SS " roff(substr($0, 5))
	after_heading = 1
	next
}
/^- / { print ".IP \\(bu 2"; paragraph = substr($0, 3); after_heading = 0; next }
paragraph == "" { begin_block() }
{ paragraph = paragraph " " $0 }

END {
	end_paragraph()
	if (in_table)
		print ".TE"
	print ".SH SEE ALSO\n.BR " (section == 7 ? "ck\\-stream (5)" : "ck (7)")
}
