# The builder needs Go, a shell and CA roots.
ARG BUILDER=golang:1.26

# Go cross-compiles, so the builder runs natively for every target.
FROM --platform=$BUILDPLATFORM $BUILDER AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS
ARG TARGETARCH
ARG VERSION=dev
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath \
    -ldflags "-s -w -X main.version=$VERSION" -o /out/violation-exporter ./cmd/violation-exporter

# The time zones are in the binary.
FROM scratch
ARG VERSION=dev
LABEL org.opencontainers.image.title="violation-exporter" \
      org.opencontainers.image.description="Routes Kubernetes policy violations to the teams that own them" \
      org.opencontainers.image.licenses="Apache-2.0" \
      org.opencontainers.image.version="$VERSION"
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /src/LICENSE /LICENSE
COPY --from=build /out/violation-exporter /usr/local/bin/violation-exporter
ENV PATH=/usr/local/bin
# Numeric, so that the kubelet can check runAsNonRoot.
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/violation-exporter"]
CMD ["run"]
