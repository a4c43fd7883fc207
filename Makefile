# docs/testing.md describes the targets and their settings.

# A tag such as v1.2.3 gives 1.2.3. Any other commit gives a pre-release of the chart's version.
CHART_VERSION := $(shell sed -n 's/^appVersion: //p' deploy/chart/Chart.yaml)
VERSION ?= $(or $(patsubst v%,%,$(shell git describe --tags --match 'v[0-9]*' --exact-match 2>/dev/null)),$(CHART_VERSION)-dev$(shell git log -1 --format=.g%h 2>/dev/null))
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
PACKAGES ?= ./...
TESTFLAGS ?=
FUZZTIME ?= 30s
BENCHFLAGS ?=

BUILD = CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)'
FETCH = go run ./test/tools/fetch
SHA256 = $(if $(shell command -v sha256sum),sha256sum,shasum -a 256)

.PHONY: build test tools lint fuzz bench generate dist clean

build:
	$(BUILD) -o bin/violation-exporter ./cmd/violation-exporter

# Go's test cache cannot see that the built binary or a server changed, hence -count=1.
test: tools
	go test -count=1 -timeout=45m $(TESTFLAGS) $(PACKAGES)

# Chromium is a system package, so it is installed unasked only by root, as in a container.
tools:
	@if [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; then test/tools/install-chromium; fi
	@$(FETCH) >/dev/null

lint:
	go vet $(PACKAGES)
	lint=$$($(FETCH) golangci-lint) && "$$lint" run $(PACKAGES)

fuzz:
	@set -e; dirs=$$(go list -f '{{.Dir}}' $(PACKAGES)); for dir in $$dirs; do \
		for target in $$(sed -n 's/^func \(Fuzz[A-Za-z0-9_]*\)(.*/\1/p' "$$dir"/*.go); do \
			echo "$$target in $$dir"; \
			go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) "$$dir"; \
		done; \
	done

bench:
	@$(FETCH) kube-apiserver etcd >/dev/null
	CGO_ENABLED=0 go run ./test/bench $(BENCHFLAGS)

generate:
	@$(FETCH) helm >/dev/null
	go generate ./...
	go test -count=1 ./config ./exporter/internal/lifecycle -update

dist:
	rm -rf dist
	@set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*}; arch=$${platform#*/}; name=violation-exporter_$(VERSION)_$${os}_$$arch; \
		echo "dist/$$name.tar.gz"; \
		GOOS=$$os GOARCH=$$arch $(BUILD) -o "dist/$$name/violation-exporter" ./cmd/violation-exporter; \
		cp -R LICENSE README.md docs deploy/examples config/config.schema.json "dist/$$name"; \
		tar -C dist -czf "dist/$$name.tar.gz" "$$name"; \
		rm -r "dist/$$name"; \
	done
	helm=$$($(FETCH) helm) && "$$helm" package deploy/chart --version $(VERSION) --app-version $(VERSION) --destination dist
	cd dist && $(SHA256) *.tar.gz *.tgz >SHA256SUMS

clean:
	rm -rf bin dist .cache
