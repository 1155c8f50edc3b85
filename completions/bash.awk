# The part of a program's bash completion that follows common.bash.
END {
	id = "_" replace(field["name"], "-", "_")
	printf "\n%s_describe() {\n\tcase $1 in\n", id
	for (i = 1; i <= options; i++)
		if (argument[i] != "")
			printf "\t--%s%s) echo %s ;;\n", long[i], (letter[i] == "" ? "" : " | -" letter[i]), offer[i]
	words["first"] = field["first"]
	words["later"] = field["later"]
	for (i = split("first later options choices dtypes types", lists, " "); i; i--)
		printf "\t%s) echo '%s' ;;\n", lists[i], words[lists[i]]
	printf "\tesac\n}\n\n%s() {\n\t_ck_complete %s_describe \"$2\"\n}\n\n", id, id
	printf "complete -F %s %s\n", id, field["name"]
}
