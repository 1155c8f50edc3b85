# Nothing from the command line or from a checkpoint is ever evaluated.
local curcontext=$curcontext state state_descr line expl word i
local -a inputs names
local -A opt_args

_arguments -C -s -S $specs && return
if [[ $state == rule ]] && compset -P '*='; then
	_wanted types expl type compadd -a types
elif [[ $state == files ]]; then
	compset -P 1 '*='
	_files
elif [[ -n $state ]]; then
	for ((i = 2; i <= $#words; i++)); do
		word=${(Q)words[i]}
		[[ $words[i] == \~/* ]] && word=$HOME${word:1}
		if (($valued[(Ie)$word])); then
			((i++))
			[[ $word == --key ]] && inputs+=(--key=${(Q)words[i]})
		elif [[ $word == --key=* || -f $word || -d $word ]] && ((i != CURRENT)); then
			inputs+=($word)
		fi
	done
	names=(${(f)"$(ck-list -q $inputs </dev/null 2>/dev/null | cut -f1)"})
	[[ $state == tensors ]] || names=(${(f)"$(print -rl -- $names | sed 's/[][*?\\]/\\&/g')"})
	_wanted tensors expl tensor compadd -a names
fi
