#!/bin/sh
set -e

# Even a purge leaves the store, which may hold events that were acknowledged and not yet delivered.
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload
fi
