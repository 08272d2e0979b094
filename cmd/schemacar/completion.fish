# Completion of schemacar for fish. Load it with: schemacar completion fish | source
function __schemacar_complete
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l typed (commandline --current-token --cut-at-cursor)
    set -l program (string replace --regex -- '^~/' "$HOME/" $words[1])
    set -e words[1]
    set -l lines ($program __complete $words "$typed" 2>/dev/null)
    set -l flag (string match --regex -- '^--[^=]+=' "$typed")
    set -l value (string replace --regex -- '^--[^=]+=' '' "$typed")
    switch "$lines[1]"
        case files
            set lines (__fish_complete_path "$value")
        case folders
            set lines (__fish_complete_directories "$value")
        case '*'
            set -e lines[1]
    end
    for line in $lines
        printf '%s%s\n' "$flag" $line
    end
end
complete --command schemacar --erase
complete --command schemacar --no-files --arguments '(__schemacar_complete)'
