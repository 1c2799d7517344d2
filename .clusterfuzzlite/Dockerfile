FROM gcr.io/oss-fuzz-base/base-builder:v1
# The image's bazel is Bazelisk, which fetches this version.
ENV USE_BAZEL_VERSION=4.2.3
COPY . $SRC/buddyheap
COPY .clusterfuzzlite/build.sh $SRC/
WORKDIR $SRC/buddyheap
