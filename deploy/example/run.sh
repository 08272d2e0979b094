#!/bin/sh
# What `make run` does, from the root of the checkout. All that it writes is in .run/.
set -eu

# A registry on this machine usually has 8081, so fronting one starts a port higher.
port=8081
case ${UPSTREAM:-} in
  '') ;;
  *:8082 | *:8082[/,]* | *:9082 | *:9082[/,]*) port=8083 ;;
  *) port=8082 ;;
esac
port=${PORT:-$port}
admin_port=${ADMIN_PORT:-$((port + 1000))}
api=http://127.0.0.1:$port
admin=http://127.0.0.1:$admin_port
mkdir -p .run

if [ -n "${UPSTREAM:-}" ]; then
  export SCHEMACAR_UPSTREAM="$UPSTREAM" # not a flag, since the URL may hold a password
  set --
  cat <<TRY

Fronting your registry. Try these, stop the registry, and try them again:

  curl -i $api/subjects
  curl -i $api/schemas/ids/1
TRY
else
  rm -f .run/example.key .run/example.pub
  bin/schemacar keygen --out .run/example
  bin/schemacar bundle build deploy/example --key .run/example.key --out .run/example.tar.gz
  set -- --bundle .run/example.tar.gz --trust .run/example.pub
  cat <<TRY

Serving the example. Try:

  curl $api/subjects
  curl -i $api/subjects/orders-value/versions/2
  curl -i $api/schemas/ids/1
  curl -i $api/subjects/orders-value/versions/4    # refused, never "the latest instead"
TRY
fi
printf '  curl -s %s/metrics | grep schemacar_schema_in_use\n\n' "$admin"
exec bin/schemacar serve --listen "127.0.0.1:$port" --admin-listen "127.0.0.1:$admin_port" --cache-dir .run/cache "$@"
