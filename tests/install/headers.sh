#!/usr/bin/env bash
# usage: headers.sh SHARED_LIBRARY STATIC_LIBRARY...
# Each public header compiles alone and cleanly, and the libraries export what they should.
set -euo pipefail
here=$(realpath "$(dirname "$0")")
include=$here/../../include
shared=$(realpath "$1")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

symbols() {
    nm --defined-only --extern-only "$@" | awk 'NF == 3 { print $3 }' | sort
}

grep -hozP 'TG_API [^;(]*\b\Ktg_\w+(?=\()' "$include"/tgraph/*.h | tr '\0' '\n' | sort \
    >"$folder/declared"
diff "$folder/declared" <(symbols --dynamic "$shared")
diff /dev/null <(symbols "${@:2}" | grep -v '^tg_')

cd "$folder"
for header in "$include"/tgraph/*.h; do
    echo "#include <tgraph/${header##*/}>" >"only_${header##*/}.c"
done
# This links from C++ only if every call is declared as C's.
{
    echo '#include <tgraph/tgraph.h>'
    echo 'tg_c_address calls[] = {'
    sed 's/.*/(tg_c_address)&,/' declared
    echo '};'
} >calls.c

for compiler in 'gcc -std=c11' 'clang-22 -std=c11' 'g++ -std=c++17 -xc++' \
    'clang++-22 -std=c++17 -xc++'; do
    read -ra compile <<<"$compiler -Wall -Wextra -pedantic -Werror"
    "${compile[@]}" -I "$include" -fsyntax-only only_*.c
    "${compile[@]}" -I "$include" "$here/macros.c" calls.c -xnone "$shared" -lm -o macros
    LD_LIBRARY_PATH=${shared%/*} ./macros
done
