// Package console serves the web console. It has no login and can show
// personal data and replay events, so it must answer only to the operator's
// own browser, on the operator's own machine.
package console

import (
	"embed"
	"encoding/json"
	"io/fs"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"regexp"

	"caddy-connect-verify/internal/admin"
)

//go:embed web
var files embed.FS

var routeName = regexp.MustCompile(`^[a-z]+$`)

const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Handler serves the page, and passes its /connect/ calls to adminAPI.
func Handler(adminAPI http.RoundTripper) http.Handler {
	web, _ := fs.Sub(files, "web") // the name is a valid path
	proxy := proxyTo(adminAPI)
	mux := http.NewServeMux()
	mux.Handle("/", http.FileServerFS(web))
	mux.HandleFunc(admin.Prefix+"{route}", func(w http.ResponseWriter, r *http.Request) {
		if site := r.Header.Get("Sec-Fetch-Site"); site == "cross-site" || site == "same-site" {
			refuse(w, http.StatusForbidden, "only the console's own page may call this")
			return
		}
		// The rest of the admin API controls the whole server, so no spelling may reach it.
		if !routeName.MatchString(r.PathValue("route")) {
			refuse(w, http.StatusNotFound, "there is no such route")
			return
		}
		proxy.ServeHTTP(w, r)
	})
	protected := http.NewCrossOriginProtection().Handler(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff", "Referrer-Policy": "no-referrer",
			"Cross-Origin-Resource-Policy": "same-origin", "Cross-Origin-Opener-Policy": "same-origin", "Cache-Control": "no-store",
		} {
			w.Header().Set(name, value)
		}
		// Another name that resolves to this machine is a rebinding attack.
		if !IsLoopback((&url.URL{Host: r.Host}).Hostname()) {
			refuse(w, http.StatusForbidden, "open the console as localhost or 127.0.0.1")
			return
		}
		protected.ServeHTTP(w, r)
	})
}

// proxyTo passes on none of the browser's headers, which the admin endpoint would refuse.
func proxyTo(adminAPI http.RoundTripper) http.Handler {
	return &httputil.ReverseProxy{
		Transport: adminAPI,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL = &url.URL{Path: admin.Prefix + r.In.PathValue("route"), RawQuery: r.In.URL.RawQuery}
			r.Out.Header = http.Header{"Content-Type": r.In.Header["Content-Type"]}
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) { refuse(w, http.StatusBadGateway, err.Error()) },
	}
}

func refuse(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]string{"error": message}) // only a caller that has left can fail this
}

// IsLoopback reports whether host can mean only this machine.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}
