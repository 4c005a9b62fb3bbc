package connectverify

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"caddy-connect-verify/internal/inbox"
	"caddy-connect-verify/internal/scheme"
	"caddy-connect-verify/internal/store"
)

// heldRequest is what the inbox stores beside a body, to make the same request later.
type heldRequest struct {
	URI        string          `cbor:"1,keyasint"`
	Host       string          `cbor:"2,keyasint"`
	RemoteAddr string          `cbor:"3,keyasint"`
	LocalAddr  string          `cbor:"4,keyasint,omitempty"`
	Proto      string          `cbor:"5,keyasint"`
	TLS        bool            `cbor:"6,keyasint,omitempty"`
	ServerName string          `cbor:"7,keyasint,omitempty"`
	Header     http.Header     `cbor:"8,keyasint"`
	Verified   scheme.Verified `cbor:"9,keyasint"`
	// Listen tells which of the endpoint's servers took it.
	Listen []string `cbor:"10,keyasint"`
	// AsksAhead says that a handler before ours, such as forward_auth, called a backend.
	AsksAhead bool `cbor:"11,keyasint,omitempty"`
}

func (d *delivery) heldRequest() []byte {
	r, ctx := d.r, d.r.Context()
	dropVerifiedHeaders(r)
	held := heldRequest{
		URI: ctx.Value(caddyhttp.OriginalRequestCtxKey).(http.Request).URL.RequestURI(), Host: r.Host, RemoteAddr: r.RemoteAddr,
		Proto: r.Proto, Header: r.Header, Verified: d.event.Verified, Listen: ctx.Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server).Listen,
	}
	if local, ok := ctx.Value(http.LocalAddrContextKey).(net.Addr); ok {
		held.LocalAddr = local.String()
	}
	if r.TLS != nil {
		held.TLS, held.ServerName = true, r.TLS.ServerName
	}
	_, held.AsksAhead = ctx.Value(caddy.ReplacerCtxKey).(*caddy.Replacer).Get("http.reverse_proxy.upstream.hostport")
	return store.Encode(held)
}

func (h heldRequest) url() string {
	if h.TLS {
		return "https://" + h.Host + h.URI
	}
	return "http://" + h.Host + h.URI
}

// redeliveryKey holds the redelivery that a request from the inbox carries.
type redeliveryKey struct{}

// redelivery is one attempt on its way through the server's routes. The
// handlers that follow ours exist only during a request, so the inbox makes
// one. It has no body and no signature until it reaches its own endpoint.
type redelivery struct {
	*endpoint
	job     store.Job
	request heldRequest
	report  func(inbox.Result)
	arrived bool
}

// redeliver is the inbox's deliver function.
func (e *endpoint) redeliver(job store.Job, report func(inbox.Result)) {
	d := &redelivery{endpoint: e, job: job, report: report}
	err := store.Decode(job.Payload.Request, &d.request)
	// The server that took the event comes first; after a change of ports, any other will do.
	servers := slices.Clone(e.servers)
	if i := slices.IndexFunc(servers, func(s *caddyhttp.Server) bool { return slices.Equal(s.Listen, d.request.Listen) }); i > 0 {
		servers[0], servers[i] = servers[i], servers[0]
	}
	for _, server := range servers {
		if err == nil && !d.arrived {
			err = d.enter(server)
		}
	}
	if !d.arrived {
		e.monitor.Stranded()
		e.logSparingly("a waiting event no longer routes to its endpoint; restore its host and path in the config, or drop it",
			zap.String("id", job.Event.ID), zap.String("host", d.request.Host), zap.String("path", pathOf(d.request.URI)), zap.Error(err))
		report(inbox.Result{})
	}
}

func pathOf(uri string) string {
	path, _, _ := strings.Cut(uri, "?")
	return path
}

func (d *redelivery) enter(server *caddyhttp.Server) error {
	target, err := url.ParseRequestURI(d.request.URI)
	if err != nil {
		return fmt.Errorf("its URI is unreadable: %w", err)
	}
	ctx := context.WithValue(context.Background(), redeliveryKey{}, d)
	if local, err := netip.ParseAddrPort(d.request.LocalAddr); err == nil {
		ctx = context.WithValue(ctx, http.LocalAddrContextKey, net.TCPAddrFromAddrPort(local))
	}
	ctx, cancel := context.WithTimeout(ctx, store.Timeout)
	defer cancel()
	// No proxy sends a cancelled request, so if the route has changed, nothing
	// at all reaches another app. Our own handler lifts the cancellation.
	if !d.request.AsksAhead {
		cancel()
	}
	r := (&http.Request{
		Method: http.MethodPost, URL: target, RequestURI: d.request.URI, Host: d.request.Host, RemoteAddr: d.request.RemoteAddr,
		Proto: d.request.Proto, Header: d.request.Header.Clone(), Body: http.NoBody,
	}).WithContext(ctx)
	major, minor, _ := http.ParseHTTPVersion(r.Proto)
	r.ProtoMajor, r.ProtoMinor = cmp.Or(major, 1), minor
	delete(r.Header, "Content-Length")
	for _, name := range d.codec.Header {
		// A matcher may look for the header, so it stays, with nothing of use in it.
		if r.Header[name] != nil {
			r.Header[name] = []string{"withheld"}
		}
	}
	if d.request.TLS {
		r.TLS = &tls.ConnectionState{Version: tls.VersionTLS13, HandshakeComplete: true, ServerName: d.request.ServerName}
	}
	return d.serve(caddyhttp.HandlerFunc(func(w http.ResponseWriter, r *http.Request) error {
		server.ServeHTTP(w, r)
		return nil
	}), &recorder{header: make(http.Header)}, r)
}

// arriveAt is the handler's part. Only the event's own endpoint attaches it.
func (d *redelivery) arriveAt(e *endpoint, w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	switch covered := e.guard.covers(r); {
	case e != d.endpoint && !covered:
		return next.ServeHTTP(w, r)
	case e != d.endpoint || !covered || d.arrived:
		return nil
	}
	d.arrived = true
	// The access log has had this request once already.
	caddyhttp.SetVar(r.Context(), caddyhttp.LogSkipVar, true)
	// The stored headers have been through the handlers before ours once already, too.
	r.Header = d.request.Header
	body, number := d.job.Payload.Body, d.job.Attempts+1
	d.codec.Sign(r.Header, body, d.signingKey(), time.Now())
	d.callApp(r, next, body, d.request.Verified, number, func(reply *reply) {
		d.monitor.Attempted(reply.Outcome)
		if line := d.logger.Check(levelOf(reply.Outcome), "attempt"); line != nil {
			fields := []zap.Field{
				zap.String("outcome", string(reply.Outcome)), zap.Int("status", reply.Status), zap.String("id", d.job.Event.ID),
				zap.String("type", d.job.Event.Type), zap.Int("attempt", number), zap.Duration("duration", reply.Duration),
			}
			line.Write(withCause(fields, reply.Error)...)
		}
		d.report(inbox.Result{Attempt: &reply.Attempt, RetryAfter: inbox.RetryAfter(reply.header.Get("Retry-After"), time.Now())})
	})
	return nil
}

// signingKey is the one that verified the event if it is still configured, else the first.
func (d *redelivery) signingKey() []byte {
	if len(d.keys) == 1 {
		return d.keys[0]
	}
	signature, _ := d.codec.Verify(d.request.Header, d.job.Payload.Body, d.keys)
	return d.keys[signature.Secret]
}
