# Bash completion for luaexec. The options and the policies come from the program's own --help.
# shellcheck shell=bash

# Adds what `compgen ARGUMENT...` finds for the word under the cursor.
_luaexec_offer() {
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@" -- "$current")
}

_luaexec_offer_policies() {
    _luaexec_offer -W "$(sed -n 's/.*or one of: \(.*\)\.$/\1/p' <<<"$help" | tr -d ,)"
    [[ $subcommand == init ]] || _luaexec_offer -o plusdirs -f -X '!*.lua'
}

# Counts the words before the cursor that are neither options nor their values.
_luaexec_count_operands() {
    local word value_next=
    for word in "${COMP_WORDS[@]:first:COMP_CWORD-first}"; do
        if [[ $word == [=:] ]]; then
            value_next=yes # Bash splits NAME=VALUE into three words, and a URL too.
        elif [[ $value_next ]]; then
            value_next=
        elif [[ $word == @(-C|--cwd|--env|--set|--timeout|--kind|--grant|--ask-by) && $operands == 0 ]]; then
            value_next=yes
        elif [[ $word != -* ]]; then
            operands=$((operands + 1))
        fi
    done
}

_luaexec_before_policy() {
    [[ ${COMP_WORDS[COMP_CWORD]} != [=:] ]] || return 0
    case $previous:$current in
    -C:* | --cwd:*) _luaexec_offer -d ;;
    --kind:*) _luaexec_offer -W 'exec seed' ;;
    --timeout:* | --env:* | --set:* | --grant:* | --ask-by:* | =:*) ;;
    *:-*) _luaexec_offer -W "$(sed -n '/^options:/,/^$/p' <<<"$help" | grep -oE ' --?[a-zC-]+')" ;;
    *)
        ((COMP_CWORD > 1)) || _luaexec_offer -W "$subcommands"
        [[ $subcommand != grants ]] || _luaexec_offer -W 'list lua remove'
        [[ $subcommand == @(approve|doctor|grants) ]] || _luaexec_offer_policies
        ;;
    esac
}

# Adds the ids of the latest requests in this folder's history.
_luaexec_offer_ids() {
    _luaexec_offer -W "$("$program" log -n 50 2>/dev/null | grep -oE '^[0-9a-f]{8}')"
}

_luaexec_history() {
    local -A own=([log]=-n [diff]='' [undo]='--since --dry-run')
    case $subcommand:$previous:$current in
    *:-C:*) _luaexec_offer -d ;;
    *:=:* | *:--color:) _luaexec_offer -W 'always never auto' ;;
    *:-n:*) ;;
    *:*:-*) _luaexec_offer -W "-C --json --color --no-pager --help ${own[$subcommand]}" ;;
    log:*) _luaexec_offer -f ;;
    *) _luaexec_offer_ids ;;
    esac
}

_luaexec() {
    local current=$2 previous=$3 subcommands='check test serve mcp setup hook log diff undo approve grants init doctor'
    local program=${1/#\~\//$HOME/} help subcommand='' first=1 operands=0
    help=$("$program" --help 2>/dev/null)
    COMPREPLY=()
    if ((COMP_CWORD > 1)) && [[ " $subcommands " == *" ${COMP_WORDS[1]} "* ]]; then
        subcommand=${COMP_WORDS[1]} first=2
    fi
    if [[ $subcommand == @(log|diff|undo) ]]; then
        _luaexec_history
        return
    fi
    if [[ $subcommand == @(hook|setup) ]] && ((COMP_CWORD == first++)); then
        _luaexec_offer -W 'claude codex gemini opencode'
        return
    fi
    _luaexec_count_operands
    case $operands:$subcommand in
    0:*) _luaexec_before_policy ;;
    1: | 1:check) _luaexec_offer -c ;;
    *) _luaexec_offer -f ;;
    esac
}

complete -o filenames -F _luaexec luaexec
