# Turns architecture files into the C table that lib/llama/language/library.h declares.
BEGIN {
	print "#include \"llama/language/library.h\"\n\nconst char *const arch_built_in[][2] = {"
}
FNR == 1 {
	name = FILENAME
	sub(/.*\//, "", name)
	printf "%s\t{ \"%s\", \"\"\n", (NR > 1 ? "\t},\n" : ""), name
}
{
	text = ""
	for (i = 1; i <= length($0); i++) {
		letter = substr($0, i, 1)
		text = text (index("\\\"?", letter) ? "\\" : "") letter
	}
	print "\t  \"" text "\\n\""
}
END {
	print "\t},\n\t{ 0 },\n};"
}
