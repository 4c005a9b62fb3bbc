#!/usr/bin/env bash
# Gets what a make target lacks. All but the system's packages go into bin/.
set -euo pipefail
cd "$(dirname "$0")/.."
bin=$PWD/bin
PATH=$bin:$PATH:/usr/sbin
mkdir -p "$bin"

have() { command -v "$1" >/dev/null; }

fail() {
	echo "$*" >&2
	exit 1
}

apt_get() {
	local root=(env DEBIAN_FRONTEND=noninteractive)
	((EUID == 0)) || root=(sudo "${root[@]}")
	"${root[@]}" apt-get -q "$@"
}

# Each argument is a package, or program=package if any copy of the program will do.
from_system() {
	local wanted missing=()
	for wanted; do
		if ! have "${wanted%=*}" && [[ $(dpkg-query -Wf '${db:Status-Status}' "${wanted#*=}" 2>/dev/null) != installed ]]; then
			missing+=("${wanted#*=}")
		fi
	done
	((${#missing[@]})) || return 0
	have apt-get || fail "Install these, then try again: ${missing[*]}"
	apt_get update
	apt_get install -y --no-install-recommends "${missing[@]}"
}

# Takes prometheus or promtool out of its package, since installing that would start the server.
unpack_prometheus() {
	have apt-get || fail "Install $1, then try again."
	apt_get update
	local package=prometheus folder
	apt-cache show "$1" 2>/dev/null | grep '^Package:' >/dev/null && package=$1
	folder=$(mktemp -d)
	(cd "$folder" && apt-get -q download "$package" && dpkg-deb --extract ./*.deb .)
	mv "$folder/usr/bin/$1" "$bin"
	rm -r "$folder"
}

from_go() {
	[[ -x $bin/$(basename "${1%@*}") ]] || GOBIN=$bin CGO_ENABLED=0 go install "$1"
}

# Installs package $2 and links its program $1 into bin/, as $3 if that is given.
from_conda_forge() {
	local link=$bin/${3:-$1} prefix=$bin/.conda/${2%=*}
	if ! have micromamba; then
		have "$1" || fail "Install $1, or micromamba to have it fetched, then try again."
	elif [[ ! -x $link ]]; then
		micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$2"
		ln -sf "$prefix/bin/$1" "$link"
	fi
}

from_npm() {
	if [[ ! -f $1/package-lock.json ]]; then
		npm install --prefix "$1" --no-audit --no-fund --no-package-lock
	elif [[ $1/package-lock.json -nt $1/node_modules/.package-lock.json ]]; then
		npm ci --prefix "$1" --no-audit --no-fund
	fi
}

nfpm=github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.47.0

case ${1-} in
test)
	from_system gcc git python3 redis-server php-fpm chromium node=nodejs npm
	[[ $OSTYPE != linux* ]] || from_system dpkg-deb=dpkg systemd-analyze=systemd libfaketime
	from_go github.com/caddyserver/xcaddy/cmd/xcaddy@v0.4.5
	from_go "$nfpm"
	from_npm e2e/testdata/octokit
	from_npm examples/express
	have firefox || from_system firefox-esr
	have prometheus || unpack_prometheus prometheus
	if have micromamba; then
		from_conda_forge redis-server redis-server newer-redis-server
		from_conda_forge valkey-server valkey-server
		from_conda_forge django-admin django=6.0
	else
		from_system django-admin=python3-django
	fi
	;;
sdks)
	from_system node=nodejs npm
	npm install --prefix internal/sender/testdata/sdks --no-audit --no-fund --no-package-lock --ignore-scripts --legacy-peer-deps --omit=optional
	;;
lint)
	from_system git shellcheck php=php-cli phpcs=php-codesniffer luacheck=lua-check node=nodejs npm
	from_conda_forge golangci-lint golangci-lint=2.12
	from_conda_forge ruff ruff=0.16
	from_conda_forge mypy mypy=2.3
	have promtool || unpack_prometheus promtool
	from_conda_forge docker-compose docker-compose
	from_npm scripts/lint
	from_npm e2e/testdata/octokit
	from_npm examples/express
	from_npm bench/node
	;;
bench)
	from_system nginx-light libnginx-mod-http-lua lua-nginx-redis lua-cjson redis-server chromium node=nodejs npm
	from_npm bench/node
	;;
dist)
	from_go "$nfpm"
	;;
*)
	fail "usage: $0 test|sdks|lint|bench|dist"
	;;
esac
