#!/bin/sh
# What `make dist` does, from the root of the checkout. The Makefile describes the variables.
set -eu
umask 022

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p "$DIST"
set --
for platform in $PLATFORMS; do
  os=${platform%/*} arch=${platform#*/}
  name=schemacar_${VERSION}_${os}_$arch
  mkdir -p "$stage/$name/deploy"
  GOOS=$os GOARCH=$arch go build -trimpath -ldflags "$LDFLAGS" -o "$stage/$name/schemacar" ./cmd/schemacar
  cp -R LICENSE README.md CHANGELOG.md docs "$stage/$name/"
  for folder in deploy/*/; do
    [ "$folder" = deploy/image/ ] || cp -R "${folder%/}" "$stage/$name/deploy/"
  done
  # The variable keeps macOS from adding a ._ file for each extended attribute.
  COPYFILE_DISABLE=1 tar -czf "$DIST/$name.tar.gz" -C "$stage" "$name"
  set -- "$@" "$name.tar.gz"
done

cd "$DIST"
if command -v sha256sum >/dev/null; then sha256sum "$@"; else shasum -a 256 "$@"; fi >SHA256SUMS
cat SHA256SUMS
