FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
# By default the version comes from .git.
ARG VERSION
RUN CGO_ENABLED=0 go build -trimpath -tags grpcnotrace -ldflags "-s -w -X main.release=$VERSION" -o /chela ./cmd/chela

FROM debian:trixie-slim
# git commits under the user's comment, and refuses an empty one.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl git tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home --comment Chela chela \
    && install -d -o chela -g chela -m 700 /var/lib/chela
COPY --from=build /chela /usr/local/bin/chela
USER 10001:10001
ENV CHELA_HOME=/var/lib/chela
VOLUME /var/lib/chela
# tini passes signals on, and reaps what a stopped sandbox leaves.
ENTRYPOINT ["tini", "--", "chela"]
CMD ["serve"]
