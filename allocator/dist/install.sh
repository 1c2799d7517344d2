#!/bin/bash
# Unpacks the tarball, which Bazel gives as the first argument, under a prefix.
set -euo pipefail

usage="usage: bazel run //:install -- --prefix DIR
Installs under DIR, or under \$DESTDIR/DIR if DESTDIR is set."

refuse() {
    printf 'install: %s\n%s\n' "$1" "$usage" >&2
    exit 2
}

tarball=$(realpath "$1")
shift
prefix=
while (($#)); do
    case $1 in
    --prefix=*) prefix=${1#*=} ;;
    --prefix)
        (($# > 1)) || refuse "--prefix needs a directory"
        prefix=$2
        shift
        ;;
    -h | --help)
        echo "$usage"
        exit
        ;;
    *) refuse "unknown argument '$1'" ;;
    esac
    shift
done
[[ $prefix ]] || refuse "--prefix needs a directory"

# The shell leaves the tilde of --prefix=~/x alone, and Bazel starts us in a directory of its own.
[[ $prefix != \~/* ]] || prefix=~/${prefix#*/}
cd "${BUILD_WORKING_DIRECTORY:-.}"
target=$(realpath --canonicalize-missing -- "${DESTDIR:+$DESTDIR/}$prefix")

mkdir -p "$target"
# tar replaces files and does not write into them, so programs that have the old library loaded run on.
tar --extract --file="$tarball" --directory="$target" --strip-components=1 --touch --no-same-owner \
    --keep-directory-symlink --no-overwrite-dir
echo "Installed buddyheap under $target"
