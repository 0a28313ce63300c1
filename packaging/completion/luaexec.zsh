#compdef luaexec
# Zsh completion for luaexec. The program says what fits: a kind of name, then words of its own.

_luaexec() {
    local program=${(Q)words[1]} matches=$compstate[nmatches]
    local -a answer
    answer=(${(f)"$(${program/#\~\//$HOME/} completion -- "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)"})
    compadd -- ${answer[2,-1]}
    compset -P '--*='
    case $answer[1] in
    folders) _path_files -/ ;;
    files) _files ;;
    programs) _command_names -e ;;
    policies) _path_files -/ -g '*.lua' ;;
    esac
    ((compstate[nmatches] > matches))
}

# This file is either loaded from $fpath, at the first completion, or sourced.
if [[ $funcstack[1] == _luaexec ]]; then _luaexec "$@"; else compdef _luaexec luaexec; fi
