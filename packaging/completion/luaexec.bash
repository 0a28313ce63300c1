# Bash completion for luaexec. The program says what fits: a kind of name, then words of its own.
# shellcheck shell=bash

# Adds what `compgen ARGUMENT...` finds for the word under the cursor.
_luaexec_offer() {
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@" -- "$current")
}

# Bash splits NAME=VALUE and URLs at each = and :. This joins them again, up to the cursor.
_luaexec_join_words() {
    local word
    for word in "${COMP_WORDS[@]:1:COMP_CWORD}"; do
        if ((${#words[@]})) && [[ $word =~ ^[=:]+$ || ${words[-1]} == *[=:] ]]; then
            words[-1]+=$word
        else
            words+=("$word")
        fi
    done
}

_luaexec() {
    local current=$2 words=() answer=() word
    COMPREPLY=()
    _luaexec_join_words
    mapfile -t answer < <("${1/#\~\//$HOME/}" completion -- "${words[@]}" 2>/dev/null)
    for word in "${answer[@]:1}"; do
        [[ ${word##*=} != "$current"* ]] || COMPREPLY+=("${word##*=}")
    done
    case ${answer[0]-} in
    folders) _luaexec_offer -d ;;
    files) _luaexec_offer -f ;;
    programs) _luaexec_offer -c ;;
    policies) _luaexec_offer -o plusdirs -f -X '!*.lua' ;;
    esac
}

complete -o filenames -F _luaexec luaexec
