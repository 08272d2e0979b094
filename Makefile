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
	cd test/oci && go test $(if $(RACE),-race) .

lint:
	for module in . test/oci test/usage test/clients; do (cd $$module && golangci-lint run ./...) || exit 1; done

.PHONY: test-signing
# Needs jq, openssl and cosign.
test-signing:
	go test -tags external -count=1 -run TestSigningPage ./test/release

.PHONY: test-shells
# Needs bash, zsh, fish and util-linux's script.
test-shells:
	go test -tags external -count=1 ./test/shells

.PHONY: test-buf
# Needs buf. BENCH=1 also times the two programs side by side.
test-buf:
	go test -tags external ./test/buf $(if $(BENCH),-bench . -benchtime 50x)

.PHONY: install dist image test-deploy

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
RELEASE = CGO_ENABLED=0 VERSION='$(VERSION)' LDFLAGS='$(STAMP)'
STAMP = -s -w -X main.version=$(VERSION)

# Installs into $GOBIN, by default ~/go/bin.
install:
	CGO_ENABLED=0 go install -trimpath -ldflags '$(STAMP)' ./cmd/schemacar

# Writes an archive for each of PLATFORMS, and SHA256SUMS, into DIST.
DIST ?= dist
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
dist:
	$(RELEASE) DIST='$(DIST)' PLATFORMS='$(PLATFORMS)' deploy/dist.sh

# Builds IMAGE for this machine. PUSH=1 builds amd64 and arm64, and pushes. ARCHS and ENGINE override the choices.
IMAGE ?= localhost/schemacar:dev
image:
	$(RELEASE) IMAGE='$(IMAGE)' deploy/image/build.sh

test-deploy:
	go test -tags external -count=1 ./test/deploy

.PHONY: bench
# Needs Linux, nginx, varnishd and GNU time, and a quiet machine. ONLY=hits,start runs some
# sections, CHART=docs/bench.svg draws the chart, and `bin/bench -help` lists what FLAGS takes.
bench: bin/schemacar
	go build -o bin/bench ./test/bench
	@bin/bench -only '$(ONLY)' -chart '$(CHART)' $(FLAGS)

.PHONY: fuzz
# Runs each fuzz target in turn. FUZZ=FuzzOpen runs one, and FUZZFLAGS goes to go test.
FUZZTIME ?= 30s
fuzz:
	@git grep -E '^func $(or $(FUZZ),Fuzz[A-Za-z]*)\(' -- '*_test.go' | sed -E 's|/[^/]*:func ([A-Za-z]*).*| \1|' | while read -r folder target; do \
		echo "$$target"; \
		go test ./$$folder -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 100x $(FUZZFLAGS) || exit 1; \
	done

.PHONY: test-usage
# Needs prometheus, promtool, victoria-metrics and chromium.
test-usage:
	cd test/usage && go test -tags external -count=1 .

.PHONY: test-clients
# Needs a C compiler, Node.js, a JDK, Maven, and a PYTHON (default python3) with the packages in test/clients/python/conda.txt.
# URL runs the cold starts against a scratch registry. JAVA_CLASSPATH adds Confluent's serializers. CLIENTS=java,go runs some.
test-clients: test/clients/js/node_modules test/clients/java/jars
	cd test/clients && go test -tags external -count=1 -timeout 1h . -java-classpath '$(JAVA_CLASSPATH)' -clients '$(CLIENTS)' \
		$(if $(findstring command line,$(origin URL)),-v -run '^TestColdStarts(WithFeatures|FromAMirror)?$$' -url "$${URL:?}")

.PHONY: test-azure
# Needs Node.js, a JDK, Maven, and a PYTHON (default python3) with pip.
test-azure: test/azure/js/node_modules test/azure/python/packages test/azure/java/jars
	go test -tags external -count=1 -parallel 3 ./test/azure

test/azure/python/packages: test/azure/python/requirements.txt
	rm -rf $@ && $(or $(PYTHON),python3) -m pip install -q --no-deps --no-compile --target $@ -r $<

test/%/java/jars: test/%/java/pom.xml
	cd $(@D) && rm -rf jars && mvn -B -q dependency:copy-dependencies

test/%/js/node_modules: test/%/js/package-lock.json
	cd $(@D) && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error && touch node_modules

.PHONY: test-faults
# Needs Linux. The full size is REQUESTS=1000000 FAULTS=1000. With any of the three, only the simulation runs.
simulation = $(if $(SEED),-seed $(SEED))$(if $(REQUESTS), -requests $(REQUESTS))$(if $(FAULTS), -faults $(FAULTS))
test-faults:
	go test -tags external -count=1 -timeout 3h -v ./test/faults $(if $(simulation),-run TestSimulation $(simulation))

.PHONY: test-registry
# Compares schemacar with the model of each make, or with the scratch registry at URL, which it writes to: see docs/servers.md.
# URL counts only on the command line, since a variable of that name may be meant for something else.
test-registry:
ifeq ($(origin URL),command line)
	@go test -tags external -c -o bin/test-registry ./test/registry
	@exec bin/test-registry -test.v -test.run '^Test$(if $(LIKE),Likeness,Registry$(ONLY))' -like '$(LIKE)' -url "$$URL"
else
	go test -tags external -count=1 -parallel 8 -run '^TestModel' ./test/registry
endif

.PHONY: test-restore
# The drill of docs/outage.md on real registries, which it fills: URLS=FIRST,SECOND names two empty ones, and
# LAUNCHER=PROGRAM starts them on PORT. SEED chooses where the restore is killed.
test-restore:
	@test '$(origin URLS)' = 'command line' -o '$(origin LAUNCHER)' = 'command line' || { echo 'Name two empty scratch registries: make test-restore URLS=FIRST,SECOND' >&2; exit 2; }
	@go test -tags external -count=1 -v -timeout 30m ./test/release -run TestRealRestoreDrill -urls "$$URLS" -launcher "$$LAUNCHER" -port $(or $(PORT),18081) -seed $(or $(SEED),1)
