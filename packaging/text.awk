# gsub without patterns, whose escapes differ from awk to awk.
function replace(text, old, new,    at, done) {
	for (done = ""; (at = index(text, old)); text = substr(text, at + length(old)))
		done = done substr(text, 1, at - 1) new
	return done text
}
