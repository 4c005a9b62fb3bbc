#!/usr/bin/env bash
# usage: dist.sh <folder> <version> <os/arch>...
# Builds a static binary for each platform, a Debian package for each Linux one, and checksums.
set -euo pipefail
cd "$(dirname "$0")/.."
folder=$1 version=$2
mkdir -p "$folder"

files=()
for platform in "${@:3}"; do
	os=${platform%/*} arch=${platform#*/}
	binary=caddy-connect-verify_${version}_${os}_$arch
	echo "building $binary"
	# The flags of Caddy's own releases.
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath -ldflags '-s -w' -tags nobadger,nomysql,nopgx -o "$folder/$binary" ./cmd/caddy
	files+=("$binary")
	if [[ $os == linux ]]; then
		package=caddy-connect-verify_${version}_$arch.deb
		ARCH=$arch VERSION=$version BINARY=$folder/$binary bin/nfpm package --config packaging/nfpm.yaml --target "$folder/$package"
		files+=("$package")
	fi
done

cd "$folder"
if command -v sha256sum >/dev/null; then
	sha256sum "${files[@]}"
else
	shasum -a 256 "${files[@]}"
fi | tee SHA256SUMS
