# Completion for ck: a program's name, and then what that program's own completion offers.

function __ck_delegate
    set -l names @programs@
    set -l words (commandline -poc)
    if not set -q words[2]
        printf '%s\n' help $names
    else if test "$words[2]" = help
        printf '%s\n' $names
    else if contains -- $words[2] $names
        set -l current (commandline -ct)
        complete -C (string join ' ' -- (string escape -- ck-$words[2] $words[3..-1]) "$current")
    end
end

complete -c ck -fa '(__ck_delegate)'
