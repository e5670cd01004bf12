# From the repository's root: docker build -f deploy/Dockerfile -t waybill .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /waybill ./cmd/waybill

# Node is here for stdio servers that run with npx. Add whatever yours need.
FROM node:22-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /waybill /usr/local/bin/
RUN install -d -o node -g node -m 700 /data /config
USER node
ENV WAYBILL_DATA=/data WAYBILL_CONFIG=/config/config.json WAYBILL_LOG_FORMAT=json
VOLUME /data
EXPOSE 7465
ENTRYPOINT ["waybill"]
CMD ["serve", "--listen", "0.0.0.0:7465"]
