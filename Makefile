PREFIX ?= /usr/local
DESTDIR ?=
ARCHES ?= amd64 arm64 arm 386 riscv64 ppc64le s390x
PKGS ?= ./...
SOAK ?= 10m
GOLANGCI_LINT ?= golangci-lint

ifndef GO
GO := $(shell scripts/find-go)
endif
ifeq ($(GO),)
$(error found no Go that can build this module; install the version in go.mod, or name it: make GO=/path/to/go)
endif
export PATH := $(dir $(shell command -v "$(GO)")):$(PATH)

# Under sudo, root must own nothing in the caller's checkout or caches.
ifeq ($(shell id -u):$(SUDO_UID),0:$(shell stat -c %u .))
ifneq ($(SUDO_UID),0)
export HOME := $(shell echo ~root)
AS_OWNER := sudo -H -u "$(SUDO_USER)" env "PATH=$(PATH)"
endif
endif

.PHONY: build demo install dist test test-vm soak bench lint cross clean

build:
	@$(AS_OWNER) packaging/build bin/uprobe
	@echo built bin/uprobe

demo: build
	scripts/demo bin/uprobe

install: build
	@$(AS_OWNER) rm -rf bin/share
	@$(AS_OWNER) env CGO_ENABLED=0 go run -trimpath ./packaging/share bin/share
	packaging/install bin "$(DESTDIR)" "$(PREFIX)"

dist:
	@$(AS_OWNER) packaging/dist $(ARCHES)

# Without cgo and paths, as in a release, the checks share most of what they compile.
test soak lint: export CGO_ENABLED ?= 0

# Tests depend on the kernel and on compilers, which go test's cache cannot see.
test:
	go run ./internal/test/testkit/summary -trimpath -vet=off -count=1 -timeout=20m $(TESTFLAGS) $(PKGS)

test-vm:
	go run ./internal/test/vmtest $(VMFLAGS) $(PKGS)

# A soak that is skipped has proved nothing, so lacking root or a tool is a failure.
soak:
	@[ "$$(id -u)" = 0 ] || { echo "the soak test traces, which needs root: sudo make soak" >&2; exit 1; }
	UPROBE_SOAK=$(SOAK) UPROBE_TEST_STRICT=1 go test -trimpath -vet=off -count=1 -timeout=0 -v -run '^TestServeSoak$$' ./internal/test/e2e

bench: build
	go test -run '^$$' -bench 'Page|Scanner' -benchmem -cpu 1 -count 5 ./events
	go test -run '^$$' -bench TwoKeysAndASum -benchmem -cpu 1 -count 5 ./internal/analyze/aggregate
	go test -run '^$$' -bench 'CountOf64CPUs|TraceOfOneCPU' -cpu 1 -count 5 ./internal/source/ring
	unshare -m go run ./internal/test/bench $(BENCHFLAGS)

# Collecting garbage is otherwise much of these tools' work.
lint cross: export GOGC := 400

# golangci-lint's shared cache replays findings at another clone's paths, and fails once that clone is gone.
lint: linter = GOFLAGS="$$(go env GOFLAGS) -trimpath" GOLANGCI_LINT_CACHE="$(CURDIR)/bin/lint-cache" $(GOLANGCI_LINT) run
lint:
	@unformatted=$$("$$(go env GOROOT)/bin/gofmt" -l .) && [ -z "$$unformatted" ] || { echo "run gofmt -w on:" $$unformatted; exit 1; }
	go vet -trimpath $(PKGS)
	$(linter) $(PKGS)
	$(linter) --build-tags small ./cmd ./internal/edition ./internal/binary/insn ./internal/text/table

cross:
	for arch in $(ARCHES); do GOARCH=$$arch packaging/build /dev/null || exit; done

clean:
	rm -rf bin dist
