#!/bin/bash
# exports_test.sh SHARED_LIBRARY STATIC_LIBRARY: checks what the libraries define and need.
set -euo pipefail
export LC_ALL=C

shared=$1
static=$2
family=$(printf '%s\n' malloc free calloc realloc reallocarray aligned_alloc posix_memalign memalign \
    valloc pvalloc free_sized free_aligned_sized malloc_usable_size malloc_trim mallopt mallinfo mallinfo2 \
    malloc_stats malloc_info cfree __libc_{malloc,free,calloc,realloc,memalign,valloc,pvalloc} | sort)

# require_none DESCRIPTION LINES
require_none() {
    if [[ -n $2 ]]; then
        printf '%s:\n%s\n' "$1" "$2"
        exit 1
    fi
}

symbols() {
    nm --dynamic --format=just-symbols --without-symbol-versions "$@" "$shared" | sort
}

exported=$(symbols --defined-only)
imported=$(symbols --undefined-only)
require_none "not exported" "$(comm -13 <(echo "$exported") <(echo "$family"))"
require_none "exported, but no part of the interface" "$(comm -23 <(echo "$exported") <(echo "$family") |
    grep -Ev '^(bh_|_Z(nw|na|dl|da)|__libc_(mallinfo|mallinfo2|mallopt|reallocarray)$)')"

# Lines of "member symbol", for the family's symbols.
definitions=$(nm --print-file-name --portability --extern-only --defined-only "$static" |
    awk 'NR == FNR { wanted[$1]; next } $2 in wanted { print $1, $2 }' <(echo "$family") -)
require_none "not in the static library" "$(comm -13 <(cut -d' ' -f2 <<<"$definitions" | sort) <(echo "$family"))"
require_none "a second object file defines part of the family" "$(cut -d' ' -f1 <<<"$definitions" | sort -u | sed 1d)"

require_none "needs more than libc" "$(readelf --dynamic "$shared" | grep NEEDED | grep -Ev 'libc\.so|ld-linux')"
require_none "TLS is not initial-exec" "$(readelf --relocs --wide "$shared" | grep -E 'DTPMOD|TLSDESC')"
tls_bytes=$(readelf --segments --wide "$shared" | awk '$1 == "TLS" { print $6 }')
require_none "TLS takes more than 64 bytes" "$( ((tls_bytes <= 64)) || echo "$tls_bytes")"

require_none "does not import" "$(comm -13 <(echo "$imported") <(echo secure_getenv))"
require_none "reads the environment of a setuid program" "$(grep -Ex 'getenv|_*environ' <<<"$imported")"
