FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN go build -o /permille ./cmd/permille

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates libstdc++6 && rm -rf /var/lib/apt/lists/* \
    && useradd --system permille && install -d -o permille -m 700 /data
COPY --from=build /permille /usr/local/bin/permille
USER permille
ENV PERMILLE_DATA=/data PERMILLE_LISTEN=0.0.0.0:8420
VOLUME /data
EXPOSE 8420
ENTRYPOINT ["permille"]
CMD ["serve"]
