# Written by `harness attach codex`, and removed by the last `harness detach codex`.
#
# Codex starts this in the folder of each session. The arguments are pairs: a root, and the command
# that serves it. Anywhere else it is a server without tools, which needs nothing but the shell, so
# that other projects work even when an attached one, or harness-bridge itself, is gone.

here=$(pwd -P)/
while [ $# -gt 1 ]; do
    case $here in "$1"/*) eval "$2" ;; esac
    shift 2
done

while read -r line; do
    case $line in
        *'"method":"initialize"'*)
            reply='"result":{"protocolVersion":"2025-06-18","capabilities":{},'
            reply=$reply'"serverInfo":{"name":"not attached here","version":"1"}}' ;;
        *'"method":"tools/list"'*) reply='"result":{"tools":[]}' ;;
        *'"method":"resources/list"'*) reply='"result":{"resources":[]}' ;;
        *'"method":"resources/templates/list"'*) reply='"result":{"resourceTemplates":[]}' ;;
        *'"method":"ping"'*) reply='"result":{}' ;;
        *'"method":"notifications/'*) continue ;;
        *) reply='"error":{"code":-32601,"message":"Method not found"}' ;;
    esac
    id=${line#*'"id":'}
    printf '{"jsonrpc":"2.0","id":%s,%s}\n' "${id%%[,\}]*}" "$reply"
done
