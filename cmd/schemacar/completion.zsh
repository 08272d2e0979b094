#compdef schemacar
# Completion of schemacar for zsh. Load it after compinit with: eval "$(schemacar completion zsh)"
# Or save it as _schemacar in a folder of $fpath.
_schemacar() {
    local -a lines described
    lines=("${(@f)$(${~words[1]} __complete "${(@Q)words[2,CURRENT]}" 2>/dev/null)}")
    compset -P 1 '--*='
    case $lines[1] in
    files) _files ;;
    folders) _files -/ ;;
    *)
        described=("${(@)lines[2,-1]/$'\t'/:}")
        _describe schemacar described
        ;;
    esac
}
if [[ $funcstack[1] == _schemacar ]]; then
    _schemacar
else
    compdef _schemacar schemacar
fi
