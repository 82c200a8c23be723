# shellcheck shell=bash
# Functions that make stand-ins for the images that docker-compose.yaml and the Dockerfile name.
# Each has the real program, and only as much of the real image around it as those files rely on.

# add_program ROOT FILE PATH copies a program to PATH under ROOT, with the libraries that it loads.
add_program() {
  local root=$1 file=$2 path=$3 library
  install -D "$file" "$root$path"
  # ldd fails on a static program, which needs nothing more.
  for library in $(ldd "$file" 2>/dev/null | grep -o '/[^ ]*'); do
    case $library in
    */ld-linux*) install -D "$library" "$root$library" ;;
    *) install -D -t "$root/usr/lib" "$library" ;;
    esac
  done
}

# lay_out_stand_ins DIR DEBIAN fills a folder under DIR for each image. DEBIAN holds unpacked packages.
lay_out_stand_ins() {
  local dir=$1 debian=$2 image
  for image in envoy golang; do
    install -D -t "$dir/$image/etc/ssl/certs" -m 644 /etc/ssl/certs/ca-certificates.crt
    install -d -m 1777 "$dir/$image/tmp"
  done

  add_program "$dir/envoy" "$TRADEWIND_ENVOY" /usr/local/bin/envoy
  add_program "$dir/envoy" "$BASH" /bin/bash

  add_program "$dir/redis" "$debian/usr/bin/redis-server" /usr/local/bin/redis-server
  add_program "$dir/redis" "$debian/usr/bin/redis-cli" /usr/local/bin/redis-cli

  add_program "$dir/prometheus" "$debian/usr/bin/prometheus" /bin/prometheus
  add_program "$dir/prometheus" "$debian/bin/busybox" /bin/wget
  install -d -o 65534 -g 65534 "$dir/prometheus/prometheus"

  add_program "$dir/golang" "$debian/bin/busybox" /bin/sh
  mkdir -p "$dir/golang/usr/local"
  cp -RL "$(go env GOROOT)" "$dir/golang/usr/local/go"
  # The engine has no network, so the image brings this module's dependencies with it.
  go mod download
  GOPROXY=file://$(go env GOMODCACHE)/cache/download GOMODCACHE=$dir/golang/go/pkg/mod go mod download
}

# import_stand_in ROOT REPOSITORY INSTRUCTION... makes ROOT the image of REPOSITORY that the files ask for.
import_stand_in() {
  local root=$1 repository=$2 name
  shift 2
  name=$(grep -ohE "(image:|^FROM) $repository:[^ ]+" docker-compose.yaml Dockerfile | cut -d ' ' -f 2)
  echo "Standing in for $name" >&2
  tar -C "$root" -c . | docker import "${@/#/--change=}" - "$name" >/dev/null
}

# import_stand_ins DIR gives the engine what lay_out_stand_ins put in DIR.
import_stand_ins() {
  import_stand_in "$1/envoy" envoyproxy/envoy
  import_stand_in "$1/redis" redis
  import_stand_in "$1/prometheus" prom/prometheus 'USER 65534' 'ENTRYPOINT ["/bin/prometheus"]' \
    'CMD ["--config.file=/etc/prometheus/prometheus.yml", "--storage.tsdb.path=/prometheus"]'
  import_stand_in "$1/golang" golang 'ENV PATH=/usr/local/go/bin:/bin GOPATH=/go GOPROXY=off GOCACHE=/tmp/go-build'
}
