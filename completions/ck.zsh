#compdef ck
# A program's name, and then what that program's own completion offers.
local expl
local -a names=(@programs@)

if ((CURRENT == 2)); then
	_wanted programs expl program compadd help $names
elif [[ $words[2] == help ]]; then
	_wanted programs expl program compadd $names
else
	shift words
	((CURRENT--))
	words[1]=ck-$words[1]
	_normal
fi
