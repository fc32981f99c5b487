#!/bin/sh
# usage: run.sh DEMO FOLDER
# Runs the demo, then links the object that it wrote into a program with plain cc, and runs that.
set -eu
demo=$1
folder=$2

mkdir -p "$folder"
"$demo" "$folder/net.o" "$folder/sample.bin"

printf '\n== The object file, linked with nothing else\n'
set -x
cc -I "$folder" -o "$folder/standalone" "$(dirname "$0")/standalone.c" "$folder/net.o"
"$folder/standalone" "$folder/sample.bin"
