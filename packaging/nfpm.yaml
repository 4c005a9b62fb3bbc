name: caddy-connect-verify
version: ${VERSION}
arch: ${ARCH}
section: web
maintainer: The connect_verify project
description: |-
  Caddy with the connect_verify webhook intake
  Stands in front of an app, and forwards only authentic, first-seen events.
depends: [ca-certificates, passwd]
# Both are /usr/bin/caddy. Renaming would not do: two Caddys share their ports without an error.
conflicts: [caddy]

contents:
  - src: ${BINARY}
    dst: /usr/bin/caddy
    expand: true
    file_info: {mode: 0755}
  - src: packaging/caddy-connect-verify.service
    dst: /lib/systemd/system/caddy-connect-verify.service
    file_info: {mode: 0644}
  - dst: /etc/caddy-connect-verify
    type: dir
    file_info: {mode: 0750, group: caddy-connect-verify}
  - src: packaging/Caddyfile
    dst: /etc/caddy-connect-verify/Caddyfile
    type: config|noreplace
    file_info: {mode: 0644}
  # Empty, so that the operator fills in a file that already has the right owner and mode.
  - src: packaging/secret
    dst: /etc/caddy-connect-verify/secret
    type: config|noreplace
    file_info: {mode: 0640, group: caddy-connect-verify}
  - dst: /var/lib/caddy-connect-verify
    type: dir
    file_info: {mode: 0700, owner: caddy-connect-verify, group: caddy-connect-verify}

scripts:
  preinstall: packaging/preinstall.sh
  postinstall: packaging/postinstall.sh
  preremove: packaging/preremove.sh
  postremove: packaging/postremove.sh
