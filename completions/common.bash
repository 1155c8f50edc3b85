# shellcheck shell=bash
# Completion for a ck program. Nothing from the command line or from a checkpoint is ever evaluated.

# Sets `text` to the word without its quoting, and `quote` to the quotation mark that it leaves open.
_ck_unquote() {
	local i c
	text='' quote=''
	for ((i = 0; i < ${#1}; i++)); do
		c=${1:i:1}
		if [[ $c == "$quote" ]]; then
			quote=''
		elif [[ ! $quote && $c == [\'\"] ]]; then
			quote=$c
		elif [[ $c == \\ && (! $quote || ($quote == \" && ${1:i+1:1} == [\\\$\`\"])) ]]; then
			text+=${1:(++i):1}
		else
			text+=$c
		fi
	done
}

# Sets `words`, joined again where bash broke them at = and :, and `current`. That word ends at the cursor.
_ck_split() {
	local i word rest=$COMP_LINE start
	for i in "${!COMP_WORDS[@]}"; do
		word=${COMP_WORDS[i]}
		((i == 0)) || [[ $rest == [[:blank:]]* ]] && words+=('')
		rest=${rest#*"$word"}
		if ((i == COMP_CWORD)); then
			current=$((${#words[@]} - 1)) start=$((${#COMP_LINE} - ${#rest} - ${#word}))
			typed=${words[current]}${word:0:COMP_POINT > start ? COMP_POINT - start : 0}
		fi
		words[${#words[@]} - 1]+=$word
	done
}

# Sets `offer` for the current word, and `inputs` to the arguments with which ck-list shows the tensors.
_ck_scan() {
	local i text quote option='' takes='' before=0
	for ((i = 1; i < ${#words[@]}; i++)); do
		_ck_unquote "${words[i]}"
		if [[ ! $takes && $text == --*=* ]]; then
			option=${text%%=*} text=${text#*=} takes=$("$describe" "$option")
			((i == current)) && typed=${typed#*=}
		fi
		if [[ $takes ]]; then
			((i == current)) && offer=$takes
			[[ $option == --key ]] && inputs+=(--key "$text")
			takes=''
		elif [[ $text == -* ]]; then
			((i == current)) && offer=options
			option=$text takes=$("$describe" "$text")
		elif ((i == current)); then
			if ((before)); then offer=$("$describe" later); else offer=$("$describe" first); fi
		else
			before=1
			[[ ${words[i]} == \~/* ]] && text=$HOME${text:1}
			[[ -f $text || -d $text ]] && inputs+=("$text")
		fi
	done
}

_ck_tensors() {
	ck-list -q "${inputs[@]}" </dev/null 2>/dev/null | cut -f1
}

_ck_candidates() {
	case $offer in
	tensors) _ck_tensors ;;
	globs) _ck_tensors | sed 's/[][*?\\]/\\&/g' ;;
	*) "$describe" "$offer" | tr ' ' '\n' ;;
	esac
}

# _ck_complete DESCRIBE REPLACED: bash replaces only that end of the current word.
_ck_complete() {
	local describe=$1 words=() current typed offer=files inputs=() text quote kept candidate
	COMPREPLY=()
	_ck_split
	_ck_scan
	[[ $offer == rule && $typed == *=* ]] && offer=types typed=${typed##*=}
	[[ $offer == rule ]] && offer=globs
	if [[ $offer == files ]]; then
		compopt -o default
		return
	fi
	_ck_unquote "${typed%"$2"}"
	[[ $typed == *"$2" ]] && kept=$text || kept=''
	_ck_unquote "$typed"
	while IFS= read -r candidate; do
		[[ $candidate && $candidate == "$text"* ]] || continue
		candidate=${candidate:${#kept}}
		case $quote in
		\') candidate=${candidate//\'/\'\\\'\'} ;;
		\") [[ $candidate == *[\\\$\`\"!]* ]] && candidate=$(sed 's/[\\$`"]/\\&/g; s/!/"\\!"/g' <<<"$candidate") ;;
		*) printf -v candidate %q "$candidate" ;;
		esac
		# Readline takes a quotation mark at either end for the word's own.
		[[ $quote && $candidate == *"$quote" ]] && candidate+=$quote
		[[ $quote && $candidate == "$quote"* ]] && candidate=$quote$candidate
		COMPREPLY+=("$candidate")
	done < <(_ck_candidates)
}
