FROM golang:1.27-alpine AS build
WORKDIR /src
# Dependencies get a layer of their own, so that a change to the source downloads nothing.
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN CGO_ENABLED=0 go build -trimpath -ldflags="-s -w -X tradewind/internal/cli.releaseVersion=$VERSION" -o /tradewind . && mkdir /state

FROM scratch
# The collector verifies providers' certificates when it probes them.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /tradewind /usr/local/bin/
# For state_dir. A new volume takes its owner from the folder that it is mounted on.
COPY --from=build --chown=65532:65532 /state /var/lib/tradewind
# A number, because Kubernetes' runAsNonRoot can't check a name.
USER 65532:65532
ENTRYPOINT ["tradewind"]
