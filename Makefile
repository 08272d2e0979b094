# `make run` and `make test` need only Go. docs/contributing.md lists what the other targets need.

.PHONY: build run test lint FORCE

build: bin/schemacar

bin/schemacar: FORCE
	CGO_ENABLED=0 go build -trimpath -o $@ ./cmd/schemacar

# Serves the example; with UPSTREAM=URL, fronts that registry instead. PORT and ADMIN_PORT choose the ports.
run: bin/schemacar
	@deploy/example/run.sh

# RACE=1 turns the race detector on, which needs a C compiler.
test:
	go test $(if $(RACE),-race) ./...

lint:
	golangci-lint run ./...

.PHONY: test-buf
# Needs buf. BENCH=1 also times the two programs side by side.
test-buf:
	go test -tags external ./test/buf $(if $(BENCH),-bench . -benchtime 50x)
