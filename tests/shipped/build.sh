#!/bin/sh
# Builds deploy/Dockerfile with buildah, which needs no daemon, into the OCI folder $1.
# Where no image registry can be reached, BASE_ROOTFS names a root file system to use as the base image.
set -eu

store=$(mktemp -d)
trap 'rm -rf "$store"' EXIT
buildah() { command buildah --root "$store/root" --runroot "$store/run" --storage-driver vfs "$@"; }

pull=--pull
if [ -n "${BASE_ROOTFS:-}" ]; then
    base=$(buildah from scratch)
    buildah add --quiet "$base" "$BASE_ROOTFS" /
    buildah config --env PATH=/usr/sbin:/usr/bin "$base"
    buildah commit --quiet --rm "$base" "$(awk '$1 == "FROM" {print $2; exit}' deploy/Dockerfile)"
    pull=--pull-never
fi
buildah build --isolation chroot "$pull" --file deploy/Dockerfile --ignorefile deploy/Dockerfile.dockerignore --tag everynode .
rm -rf "$1"
mkdir -p "$(dirname "$1")"
buildah push --quiet everynode "oci:$1"
