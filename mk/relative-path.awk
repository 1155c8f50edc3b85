# awk -f relative-path.awk FROM TO: the way from one absolute folder to another. Neither has to exist.
function steps_of(path, steps,    words, total, count, i) {
	total = split(path, words, "/")
	for (i = 1; i <= total; i++) {
		if (words[i] == "..")
			count -= (count > 0)
		else if (words[i] != "" && words[i] != ".")
			steps[++count] = words[i]
	}
	return count + 0
}
BEGIN {
	from_count = steps_of(ARGV[1], from)
	to_count = steps_of(ARGV[2], to)
	for (shared = 0; shared < from_count && shared < to_count && from[shared + 1] "" == to[shared + 1] ""; )
		shared++
	for (i = shared; i < from_count; i++)
		way = way "/.."
	for (i = shared; i < to_count; i++)
		way = way "/" to[i + 1]
	print (way == "" ? "." : substr(way, 2))
}
