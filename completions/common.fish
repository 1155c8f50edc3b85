# Completion for a ck program. Nothing from the command line or from a checkpoint is ever evaluated.

# __ck_operands OPTIONS WORD...: the words that are neither options nor the values of OPTIONS.
function __ck_operands
    set -l valued (string split ' ' -- $argv[1])
    set -l is_value 1 # the program's name
    for word in $argv[2..-1]
        if test $is_value = 1
            set is_value 0
        else if contains -- $word $valued
            set is_value 1
        else if not string match -q -- '-*' $word
            printf '%s\n' $word
        end
    end
end

function __ck_at_first_operand -a valued
    not __ck_operands $valued (commandline -poc) | string length -q
end

function __ck_tensors -a valued
    set -l words (commandline -po)
    set -l inputs (string match -- '--key=*' $words)
    set -l key (contains -i -- --key $words); and set inputs --key=$words[(math $key + 1)]
    for word in (__ck_operands $valued $words)
        string match -q -- '~/*' $word; and set word $HOME(string sub -s 2 -- $word)
        test -f $word -o -d $word; and set -a inputs $word
    end
    ck-list -q $inputs </dev/null 2>/dev/null | cut -f1
end

function __ck_globs -a valued
    __ck_tensors $valued | sed 's/[][*?\\\\]/\\\\&/g'
end

# __ck_rule OPTIONS TYPE...
function __ck_rule
    set -l glob (commandline -ct | string replace -r -- '^--[^=]*=' '' | string unescape | string match -r -- '.*=')
    if set -q glob[1]
        printf '%s\n' $glob$argv[2..-1]
    else
        __ck_globs $argv[1]
    end
end
