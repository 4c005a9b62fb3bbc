#!/bin/sh
set -e

# A first install starts nothing, since there is no secret yet. An upgrade restarts what runs.
if [ "$1" = configure ] && [ -d /run/systemd/system ]; then
	systemctl daemon-reload
	systemctl try-restart caddy-connect-verify || echo "caddy-connect-verify did not restart; see its journal" >&2
fi
