#!/usr/bin/env bash
# Folders depend one way, as docs/architecture.md says.
set -euo pipefail
cd "$(dirname "$0")/.."
status=0

# usage: may_use FOLDER HEADER_FOLDER...
# A header in the same folder is always fine, as are those of the system, except LLVM's.
may_use() {
    local IFS='|'
    if grep -rnP --include='*.[ch]' "^#include (\"(?!(${*:2})/)\w+/|<(?!(${*:2})/)llvm)" "$1"; then
        status=1
    fi
}

may_use include tgraph
may_use runtime tgraph
may_use src/support tgraph support
may_use src/ir tgraph support ir
may_use src/passes tgraph support ir passes
may_use src/codegen tgraph support ir codegen llvm llvm-c
may_use src/api tgraph support ir passes codegen api
may_use src/formats tgraph support ir api formats onnx
may_use tools tgraph

# Nor do subfolders form a cycle, which tsort would report.
grep -roP --include='*.[ch]' '^#include "\K\w+/\w+(?=/)' src/*/*/ |
    sed -E 's|^src/(\w+/\w+)/.*:|\1 |' | tsort >/dev/null

exit "$status"
