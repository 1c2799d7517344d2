#!/bin/bash
# Builds and runs a program in a new Bazel workspace that fetches this repository's HEAD by git URL.
# It starts a Bazel of its own, so it is run directly and not as a Bazel test.
set -euo pipefail

repository=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
work=$(mktemp -d)
trap 'chmod -R u+w "$work"; rm -rf "$work"' EXIT
mkdir -p "$work/consumer/third_party"
cd "$work/consumer"
cp "$repository/tests/install/consumer/main.c" .

# The same stand-ins as ours let it start with no network.
cp -r "$repository/third_party/offline" third_party
sed '/^workspace(/d' "$repository/WORKSPACE" >WORKSPACE
cat >>WORKSPACE <<END
load("@bazel_tools//tools/build_defs/repo:git.bzl", "git_repository")
git_repository(name = "buddyheap", remote = "file://$repository", commit = "$(git -C "$repository" rev-parse HEAD)")
END
cat >BUILD <<END
cc_binary(name = "replaced", srcs = ["main.c"], deps = ["@buddyheap"])
cc_binary(name = "as_malloc", srcs = ["main.c"], deps = ["@buddyheap//:nomalloc"], malloc = "@buddyheap")
cc_binary(name = "kept", srcs = ["main.c"], deps = ["@buddyheap//:nomalloc"])
END

bazel --batch --output_user_root="$work/output" build --noshow_progress --nosandbox_debug :all
outcomes=$(for program in replaced as_malloc kept; do "bazel-bin/$program"; done | cut -d' ' -f2 | xargs)
echo "malloc was: $outcomes"
[[ $outcomes == "replaced replaced kept" ]]
