# Run `make image` first. Put bundles in ./bundles and public keys in ./trust, readable by all.
services:
  schemacar:
    image: localhost/schemacar:dev
    command: [serve, --cache-dir=/var/cache/schemacar, --bundle=/etc/schemacar/bundles, --trust=/etc/schemacar/trust]
    environment:
      SCHEMACAR_REGISTRY: ${SCHEMACAR_REGISTRY:?set it to the name of the registry, such as prod}
      SCHEMACAR_UPSTREAM: # these two come from your shell or from .env, if they are set there
      SCHEMACAR_BASIC_AUTH:
      GOMEMLIMIT: 200MiB
    volumes:
      - ./bundles:/etc/schemacar/bundles:ro
      - ./trust:/etc/schemacar/trust:ro
      - cache:/var/cache/schemacar
    mem_limit: 256m
    read_only: true
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]
    restart: unless-stopped

  # Stands in for your application. It shares the sidecar's network, as in a pod,
  # so publish the application's ports on the schemacar service.
  app:
    image: busybox:1.37
    command: [sh, -c, 'while sleep 1; do wget -qO- http://localhost:8081/subjects && break; done']
    network_mode: service:schemacar
    depends_on: [schemacar]

volumes:
  cache:
