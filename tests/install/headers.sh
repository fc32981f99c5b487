#!/usr/bin/env bash
# usage: headers.sh SHARED_LIBRARY STATIC_LIBRARY...
# Each public header compiles alone and cleanly, the runtime is C11, and the libraries export what
# they should.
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

# The oldest standards that the manual promises, and the newest.
flags=(-Wall -Wextra -pedantic -Werror -I "$include")
for compiler in {gcc,clang-22}\ -std=c{11,23} {g++,clang++-22}\ -xc++\ -std=c++{17,26}; do
    read -ra compile <<<"$compiler"
    "${compile[@]}" "${flags[@]}" -fsyntax-only only_*.c
    "${compile[@]}" "${flags[@]}" "$here/macros.c" calls.c -xnone "$shared" -lm -o macros
    LD_LIBRARY_PATH=${shared%/*} ./macros
done

# Objects are linked by the compilers of other machines, which may be older than tgraph's own.
for compiler in gcc clang-22 {aarch64,x86_64}-linux-gnu-gcc; do
    "$compiler" -std=c11 "${flags[@]}" -fsyntax-only only_*.c "$here/macros.c"
    "$compiler" -std=c11 "${flags[@]}" -fsyntax-only -D_GNU_SOURCE "$here"/../../runtime/*.c
done
