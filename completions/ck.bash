# shellcheck shell=bash
# Completion for ck: a program's name, and then what that program's own completion offers.

_ck() {
	local names='@programs@' name=${COMP_WORDS[1]}
	COMPREPLY=()
	if ((COMP_CWORD == 1)); then
		mapfile -t COMPREPLY < <(compgen -W "help $names" -- "$2")
	elif [[ $name == help ]]; then
		mapfile -t COMPREPLY < <(compgen -W "$names" -- "$2")
	elif [[ " $names " == *" $name "* ]]; then
		# shellcheck disable=SC1090
		declare -F "_ck_${name//-/_}" >/dev/null || . "$_ck_folder/ck-$name" || return
		local rest=${COMP_LINE#*"${COMP_WORDS[0]}"*"$name"}
		COMP_POINT=$((COMP_POINT - ${#COMP_LINE} + ${#name} + ${#rest})) COMP_LINE=$name$rest
		COMP_WORDS=("${COMP_WORDS[@]:1}") COMP_CWORD=$((COMP_CWORD - 1))
		"_ck_${name//-/_}" "ck-$name" "$2"
	fi
}

_ck_folder=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
complete -F _ck ck
