#!/bin/sh
set -e

getent passwd caddy-connect-verify >/dev/null ||
	useradd --system --user-group --home-dir /var/lib/caddy-connect-verify --shell /usr/sbin/nologin caddy-connect-verify
