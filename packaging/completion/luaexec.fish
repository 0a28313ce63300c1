# Fish completion for luaexec. The program says what fits: a kind of name, then words of its own.

function __luaexec_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l program (string replace -r '^~/' "$HOME/" -- $words[1])
    set -l answer ($program completion -- $words[2..] "$current" 2>/dev/null)
    string join \n -- $answer[2..]
    switch "$answer[1]"
        case folders
            __fish_complete_directories "$current" ''
        case files
            __fish_complete_path "$current"
        case programs
            complete -C "$current"
        case policies
            __fish_complete_path "$current" | string match -er '(?:\.lua|/)(?:\t.*)?$'
    end
end

complete -c luaexec -f -a '(__luaexec_complete)'
