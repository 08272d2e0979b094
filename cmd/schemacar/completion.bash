# Completion of schemacar for bash. Load it with: eval "$(schemacar completion bash)"
_schemacar() {
    local typed=$2 kind word
    COMPREPLY=()
    {
        read -r kind
        case $kind in
        files) compopt -o default ;;
        folders) compopt -o dirnames ;;
        esac
        while read -r word _; do
            if [[ $word == "$typed"* ]]; then
                COMPREPLY+=("$word")
            fi
        done
    } <<<"$("${1/#\~\//$HOME/}" __complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)"
}
complete -F _schemacar schemacar
