#!/usr/bin/env bash
# usage: use.sh pkg-config BUILD | cmake BUILD | wrap REPOSITORY | debian FOLDER_OF_PACKAGES
# Builds and runs the programs of examples/starter in an empty folder, reaching tgraph in that way.
set -euo pipefail
way=$1
from=$(realpath "$2")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cp "$(dirname "$0")"/../../examples/starter/* "$folder"
cd "$folder"

expect() {
    [[ $1 == "$2" ]] || {
        echo "use.sh: expected '$2' but got '$1'" >&2
        exit 1
    }
}

# The folder of the programs, and the version that they should find.
check_programs() {
    expect "$("$1/graph")" "11 1 from tgraph $2"
    expect "$("$1/model")" "11 1 from an object file"
    expect "$(readelf --dynamic "$1/model" | grep -c 'tgraph.*\.so\|LLVM')" 0
}

check_static() {
    expect "$("$1/graph_static")" "$("$1/graph")"
    expect "$(readelf --dynamic "$1/graph_static" | grep -c 'libtgraph\.so')" 0
}

# Not where it was configured to go, which shows that an installation can be moved.
install_copy() {
    meson install -C "$from" --no-rebuild --quiet --destdir "$PWD/root"
    bin=$(dirname "$(find "$PWD/root" -name tgraph-aot)")
    lib=$(dirname "$(find "$PWD/root" -name libtgraph.a)")
}

by_pkg_config() {
    cc graph.c $(pkg-config --cflags --libs tgraph) -o graph "$@"
    cc graph.c -l:libtgraph.a -Wl,--as-needed $(pkg-config --static --cflags --libs tgraph) \
        -o graph_static
    tgraph-aot dense.tg -o dense.o --dim batch=1..8
    cc model.c dense.o $(pkg-config --cflags --libs tgraph-runtime) -o model
    check_programs . "$(pkg-config --modversion tgraph)"
    check_static .
}

by_cmake() {
    cmake -G Ninja -B out "$@"
    cmake --build out
    check_programs out "$(tgraph-aot --version | cut -d ' ' -f 2)"
    check_static out
}

by_wrap() {
    mkdir subprojects
    cat >subprojects/tgraph.wrap <<END
[wrap-git]
url = file://$from
revision = HEAD
depth = 1

[provide]
dependency_names = tgraph, tgraph-runtime
program_names = tgraph-aot
END
    meson setup out --force-fallback-for tgraph
    meson compile -C out
    check_programs out "$(out/subprojects/tgraph/tools/tgraph-aot --version | cut -d ' ' -f 2)"
}

by_debian_packages() {
    local package names=()
    for package in "$from"/*.deb; do
        names+=("$(dpkg-deb --field "$package" Package)")
    done
    if dpkg-query -W -f '${Status}\n' "${names[@]}" 2>/dev/null | grep 'ok installed'; then
        echo "use.sh: remove ${names[*]} first, since this installs and removes them" >&2
        exit 1
    fi
    apt=(apt-get --yes --quiet --no-install-recommends)
    ((EUID == 0)) || apt=(sudo "${apt[@]}")
    trap "${apt[*]} purge ${names[*]}; rm -rf '$folder'" EXIT
    "${apt[@]}" install "$from"/*.deb

    expect "$(dpkg-query -W -f '${Version}' tgraph)" "$(pkg-config --modversion tgraph)"
    expect "$(dpkg-deb --contents "$from"/tgraph_*.deb | grep -c 'man1/tgraph-')" 3
    by_pkg_config
    by_cmake
}

case $way in
pkg-config)
    install_copy
    PATH=$bin:$PATH PKG_CONFIG_PATH=$lib/pkgconfig:${PKG_CONFIG_PATH:-} \
        by_pkg_config -Wl,-rpath,"$lib"
    ;;
cmake)
    install_copy
    PATH=$bin:$PATH by_cmake -DCMAKE_PREFIX_PATH="${bin%/*}"
    ;;
wrap) by_wrap ;;
debian) by_debian_packages ;;
*) expect "$way" 'pkg-config, cmake, wrap or debian' ;;
esac
echo "tgraph works by way of $way"
