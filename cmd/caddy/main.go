// Command caddy is Caddy with its standard modules and connect_verify.
package main

import (
	_ "time/tzdata"

	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	_ "github.com/caddyserver/caddy/v2/modules/standard"

	_ "caddy-connect-verify"
)

func main() { caddycmd.Main() }
