# An image that holds the program and nothing else. From the root of the repository:
#
#   docker build -f examples/train/deploy/Dockerfile -t IMAGE .

FROM golang:1.26 AS build
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /train ./examples/train

FROM scratch
COPY --from=build /train /train
USER 65534:65534
ENTRYPOINT ["/train"]
