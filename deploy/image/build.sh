#!/bin/sh
# What `make image` does, from the root of the checkout. The Makefile describes the variables.
set -eu
umask 022 # the image's user must be able to read what is copied in

if [ -z "${ENGINE:-}" ]; then
  for candidate in docker podman buildah; do
    if "$candidate" info >/dev/null 2>&1; then ENGINE=$candidate && break; fi
  done
fi
: "${ENGINE:?found no working docker, podman or buildah}"
if [ -n "${PUSH:-}" ]; then : "${ARCHS:=amd64 arm64}"; else : "${ARCHS:=$(go env GOHOSTARCH)}"; fi

context=$(mktemp -d)
trap 'rm -rf "$context"' EXIT
mkdir -p "$context/root/etc/ssl/certs" "$context/cache/schemacar"
go run -trimpath ./deploy/image/roots >"$context/root/etc/ssl/certs/ca-certificates.crt"
cp LICENSE "$context/root/"
cp deploy/image/Dockerfile "$context/"
platforms=
for arch in $ARCHS; do
  GOOS=linux GOARCH=$arch go build -trimpath -ldflags "$LDFLAGS" -o "$context/$arch/schemacar" ./cmd/schemacar
  platforms=${platforms:+$platforms,}linux/$arch
done

set -- --platform "$platforms" --build-arg "VERSION=$VERSION"
if [ "$ENGINE" = docker ]; then
  if [ -n "${PUSH:-}" ]; then output=--push; else output=--load; fi
  docker buildx build "$@" --tag "$IMAGE" "$output" "$context"
else
  # --manifest adds to a list of that name, which would then still offer the last build.
  "$ENGINE" manifest rm "$IMAGE" >/dev/null 2>&1 || true
  "$ENGINE" build "$@" --manifest "$IMAGE" "$context"
  if [ -n "${PUSH:-}" ]; then "$ENGINE" manifest push --all "$IMAGE" "docker://$IMAGE"; fi
fi
