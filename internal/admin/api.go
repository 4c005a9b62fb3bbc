package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"slices"
	"strings"
	"time"

	"caddy-connect-verify/internal/store"
)

// Prefix is where the API is served.
const Prefix = "/connect/"

// Endpoint is what the API needs of an endpoint.
type Endpoint struct {
	Name, Sender, Mode string
	FailureLimit       int
	Retention          time.Duration
	// Durability is set when the inbox is on.
	Durability *store.Durability
	// Stores has the current store first, then any that it still drains.
	Stores []Store
}

// The modes of an endpoint.
const (
	ModeInline  = "inline"
	ModeInbox   = "inbox"
	ModeRemoved = "removed"
)

// Store is one of an endpoint's stores.
type Store struct {
	store.Store
	Kind, Place string
	// Wake tells the inbox to look for due events.
	Wake func()
}

// API serves the routes.
type API struct {
	// Endpoints returns the running endpoints, whose stores stay open until release.
	Endpoints func() (endpoints []Endpoint, release func())
	// URL reads the address that a held request was sent to.
	URL func(request []byte) string
}

// failure is an error with its HTTP status; any other is the store's, and a 503.
type failure struct {
	status  int
	message string
}

func (f failure) Error() string { return f.message }

func fail(status int, format string, args ...any) error {
	return failure{status, fmt.Sprintf(format, args...)}
}

type handler func(r *http.Request, endpoints []Endpoint) (any, error)

func (a API) routes() map[string]handler {
	return map[string]handler{
		"GET status":     func(r *http.Request, all []Endpoint) (any, error) { return status(r.Context(), all), nil },
		"GET deliveries": deliveries,
		"GET delivery":   a.delivery,
		"GET refusals":   refusals,
		"POST replay":    act(store.Replay),
		"POST drop":      act(store.Drop),
		"POST forget":    act(store.Forget),
		"POST pause":     pause(true),
		"POST resume":    pause(false),
	}
}

func (a API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reply, err := a.serve(r)
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	if err != nil {
		f, known := errors.AsType[failure](err)
		if !known {
			f.status = http.StatusServiceUnavailable
		}
		w.WriteHeader(f.status)
		reply = map[string]string{"error": err.Error()}
	}
	_ = json.NewEncoder(w).Encode(reply) // only a caller that has left can fail this
}

func (a API) serve(r *http.Request) (any, error) {
	routes, name := a.routes(), strings.TrimPrefix(r.URL.Path, Prefix)
	handle, found := routes[r.Method+" "+name]
	if !found {
		for _, method := range []string{http.MethodGet, http.MethodPost} {
			if routes[method+" "+name] != nil {
				return nil, fail(http.StatusMethodNotAllowed, "%s%s takes %s", Prefix, name, method)
			}
		}
		return nil, fail(http.StatusNotFound, "there is no such route; start from GET %sstatus", Prefix)
	}
	endpoints, release := a.Endpoints()
	defer release()
	ctx, cancel := context.WithTimeout(r.Context(), 2*store.Timeout)
	defer cancel()
	return handle(r.WithContext(ctx), endpoints)
}

// named narrows to the endpoint of that name, if a name is given.
func named(endpoints []Endpoint, name string) ([]Endpoint, error) {
	if name == "" {
		return endpoints, nil
	}
	matching := slices.DeleteFunc(slices.Clone(endpoints), func(e Endpoint) bool { return e.Name != name })
	if len(matching) == 0 {
		return nil, fail(http.StatusNotFound, "there is no endpoint %q; the endpoints are: %s", name, namesOf(endpoints))
	}
	return matching, nil
}

// one is named, for changes: the name may be left out only if there is no choice.
func one(endpoints []Endpoint, name string) ([]Endpoint, error) {
	if name == "" && len(endpoints) != 1 {
		return nil, fail(http.StatusBadRequest, "name an endpoint; the endpoints are: %s", namesOf(endpoints))
	}
	return named(endpoints, name)
}

func namesOf(endpoints []Endpoint) string {
	if len(endpoints) == 0 {
		return "none"
	}
	names := make([]string, len(endpoints))
	for i, e := range endpoints {
		names[i] = e.Name
	}
	return strings.Join(names, ", ")
}

// readSelection insists on JSON, which a page on another site cannot send
// unasked, and on known fields, since a misspelt filter would widen a drop.
func readSelection(r *http.Request) (selection Selection, _ error) {
	if mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); mediaType != "application/json" {
		return selection, fail(http.StatusUnsupportedMediaType, "send Content-Type: application/json")
	}
	decoder := json.NewDecoder(http.MaxBytesReader(nil, r.Body, 2<<20))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&selection); err != nil {
		return selection, fail(http.StatusBadRequest, "the body is not a selection: %v", err)
	}
	return selection, nil
}
