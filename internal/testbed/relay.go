package testbed

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// Relay passes TCP connections on, and can lose what comes back.
type Relay struct {
	Address string
	// LoseReply, if set, is asked about each request; on true, the request is
	// passed on, and the connection is cut when its reply comes.
	LoseReply atomic.Pointer[func(request []byte) bool]
}

// StartRelay starts a relay to a server of the test's.
func StartRelay(t testing.TB, to string) *Relay {
	t.Helper()
	r := &Relay{Address: Loopback(FreePort(t))}
	listener, err := net.Listen("tcp", r.Address)
	Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go r.pass(client, to)
		}
	}()
	return r
}

func (r *Relay) pass(client net.Conn, to string) {
	server, err := net.Dial("tcp", to)
	if err != nil {
		_ = client.Close()
		return
	}
	cut := sync.OnceFunc(func() { _, _ = client.Close(), server.Close() })
	defer cut()
	var losing atomic.Bool
	go func() {
		defer cut()
		_, _ = io.Copy(writerFunc(func(p []byte) (int, error) {
			if lose := r.LoseReply.Load(); lose != nil && (*lose)(p) {
				losing.Store(true)
			}
			return server.Write(p)
		}), client)
	}()
	_, _ = io.Copy(writerFunc(func(p []byte) (int, error) {
		if losing.Load() {
			return 0, io.ErrClosedPipe
		}
		return client.Write(p)
	}), server)
}

type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(p []byte) (int, error) { return w(p) }
