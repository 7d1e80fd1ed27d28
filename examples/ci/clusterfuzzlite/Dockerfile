# Copy this folder to .clusterfuzzlite/ in your repository. For OSS-Fuzz it goes in projects/NAME/,
# which is then the build's context. There a `git clone` of your repository takes the place of the
# first COPY, and the second becomes `COPY build.sh $SRC/`.
FROM gcr.io/oss-fuzz-base/base-builder:ubuntu-24-04
RUN apt-get update && apt-get install -y make zlib1g-dev

# Put the git URL of kerndiff after the `=`.
ARG KERNDIFF_REPOSITORY=
RUN git clone --depth 1 "$KERNDIFF_REPOSITORY" $SRC/kerndiff

COPY . $SRC/project
WORKDIR $SRC/project
COPY .clusterfuzzlite/build.sh $SRC/
