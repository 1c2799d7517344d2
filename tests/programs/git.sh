#!/bin/bash
# git.sh COMMIT_COUNT: repacks a generated history, and prints a digest of every object in it.
set -euo pipefail

export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 GIT_DIR=$SCRATCH/repository

# Each commit changes one line in one of 20 files, so that there are deltas to find.
history() {
    awk -v commit_count="$1" 'BEGIN {
        for (commit = 1; commit <= commit_count; commit++) {
            file = commit % 20
            line_count = 20 + 50 * file
            edited[file, commit * 7919 % line_count] = commit
            print "commit refs/heads/main"
            print "committer Test <test@example.invalid> " 1000000000 + commit " +0000"
            print "data <<END\nEdit " commit "\nEND"
            print "M 644 inline folder" file % 4 "/file" file "\ndata <<END"
            for (line = 0; line < line_count; line++)
                print "line " line " of file " file ", revision " edited[file, line]
            print "END"
        }
    }'
}

git init --quiet --bare --initial-branch=main
history "$1" | git fast-import --quiet
git -c pack.threads=4 gc --quiet --aggressive
git fsck --full --strict --no-progress
git count-objects -v | grep -E '^(count|in-pack|packs):'
git cat-file --batch-all-objects --batch | sha256sum
