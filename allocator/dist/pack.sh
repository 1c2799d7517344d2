#!/bin/bash
# Usage: pack.sh TARBALL FILE...
# Puts each file where its kind belongs under buddyheap-VERSION/. The same files give the same bytes.
set -euo pipefail

tarball=$1
shift
version=$(printf '%s\n' "$@" | grep '/buddyheap\.h$' | xargs sed -n 's/^#define BH_VERSION "\(.*\)"$/\1/p')
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
root=$stage/buddyheap-$version
umask 022

put_text() {
    sed "s/@VERSION@/$version/g" "$1" | install -D -m 644 /dev/stdin "$root/$2"
}

for file; do
    name=${file##*/}
    case $name in
    *.h | *.hpp) install -D -m 644 "$file" "$root/include/${file#*allocator/include/}" ;;
    *.pc) put_text "$file" "lib/pkgconfig/$name" ;;
    *.cmake) put_text "$file" "lib/cmake/buddyheap/$name" ;;
    *.a) install -D -m 644 "$file" "$root/lib/$name" ;;
    *.so.*)
        install -D -m 755 "$file" "$root/lib/$name.${version#*.}"
        ln -s "$name.${version#*.}" "$root/lib/$name"
        ln -s "$name" "$root/lib/${name%.*}"
        ;;
    *.[1-8]) put_text "$file" "share/man/man${name##*.}/$name" ;;
    *) install -D -m 755 "$file" "$root/bin/$name" ;;
    esac
done

tar --create --directory="$stage" --sort=name --mtime=2020-01-01Z --owner=0 --group=0 --numeric-owner \
    "buddyheap-$version" | gzip --no-name >"$tarball"
