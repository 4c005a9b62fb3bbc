package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/spf13/cobra"

	"caddy-connect-verify/internal/admin"
)

// client calls the admin API, at an address found as `caddy reload` finds it.
type client struct {
	address, config, adapter string
	json                     bool

	transport http.RoundTripper
}

// command returns cmd with the client's flags, set to connect before it runs.
func (c *client) command(cmd *cobra.Command, run func(cmd *cobra.Command, args []string) error) *cobra.Command {
	flags := cmd.Flags()
	flags.StringVar(&c.address, "address", "", "The admin address, if it is not the default")
	flags.StringVarP(&c.config, "config", "c", "", "A config file to take the admin address from")
	flags.StringVarP(&c.adapter, "adapter", "a", "", "The adapter for that file")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := c.connect(); err != nil {
			return err
		}
		return run(cmd, args)
	}
	return cmd
}

// reporting is command, with --json.
func (c *client) reporting(cmd *cobra.Command, run func(cmd *cobra.Command, args []string) error) *cobra.Command {
	cmd.Flags().BoolVar(&c.json, "json", false, "Print JSON, for scripts")
	return c.command(cmd, run)
}

func (c *client) connect() (err error) {
	if c.address, err = caddycmd.DetermineAdminAPIAddress(c.address, nil, c.config, c.adapter); err != nil {
		return err
	}
	address, err := caddy.ParseNetworkAddress(c.address)
	if err != nil || !address.IsUnixNetwork() && !strings.HasPrefix(address.Network, "tcp") {
		return fmt.Errorf("--address %q is not an admin address: write localhost:2019 or unix//path/to/socket", c.address)
	}
	dial, host := address.JoinHostPort(0), address.JoinHostPort(0)
	if address.IsUnixNetwork() {
		dial, _, _ = strings.Cut(dial, "|") // the socket's permissions may follow
		host = "127.0.0.1"
	}
	c.transport = toAdmin{host, &http.Transport{
		ResponseHeaderTimeout: time.Minute,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, address.Network, dial)
			if err != nil {
				return nil, fmt.Errorf("no admin API answers at %s; check that Caddy is running with one, or pass --address (%w)", c.address, err)
			}
			return conn, nil
		},
	}}
	return nil
}

// toAdmin sends any request to the admin endpoint, with the Host and Origin that it accepts.
type toAdmin struct {
	host string
	next http.RoundTripper
}

func (t toAdmin) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.URL.Scheme, r.URL.Host, r.Host = "http", t.host, t.host
	r.Header.Set("Origin", "http://"+t.host)
	return t.next.RoundTrip(r)
}

func (c *client) get(cmd *cobra.Command, route string, query url.Values, reply any) error {
	for name := range query {
		if query.Get(name) == "" {
			query.Del(name)
		}
	}
	return c.call(cmd, http.MethodGet, route+"?"+query.Encode(), nil, reply)
}

func (c *client) post(cmd *cobra.Command, route string, selection admin.Selection, reply any) error {
	body, err := json.Marshal(selection)
	if err != nil {
		return err
	}
	return c.call(cmd, http.MethodPost, route, body, reply)
}

func (c *client) call(cmd *cobra.Command, method, route string, body []byte, reply any) error {
	request, err := http.NewRequestWithContext(cmd.Context(), method, admin.Prefix+route, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close() //nolint:errcheck // it has been read
	if response.StatusCode == http.StatusOK && json.NewDecoder(response.Body).Decode(reply) == nil {
		return nil
	}
	var failure struct{ Error string }
	if json.NewDecoder(response.Body).Decode(&failure) != nil || failure.Error == "" {
		return fmt.Errorf("%s answered %d, and is not the admin API of a Caddy with connect_verify", c.address, response.StatusCode)
	}
	return errors.New(plain(failure.Error))
}

func printJSON(cmd *cobra.Command, value any) error {
	encoder := json.NewEncoder(cmd.OutOrStdout())
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
