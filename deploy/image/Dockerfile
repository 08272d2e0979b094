# `make image` prepares this file's context. Nothing is pulled, and nothing runs under emulation.
FROM scratch
ARG TARGETARCH
ARG VERSION
LABEL org.opencontainers.image.title=schemacar \
      org.opencontainers.image.description="A sidecar that keeps Kafka applications running while their schema registry is down" \
      org.opencontainers.image.version=$VERSION
COPY root/ /
# A new named volume takes its owner from this folder.
COPY --chown=65532:65532 cache/ /var/cache/
COPY $TARGETARCH/schemacar /usr/local/bin/schemacar
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/schemacar"]
CMD ["--help"]
