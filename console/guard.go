package console

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// TokenVariable is the environment variable from which the command line takes the token.
const TokenVariable = "WEIR_TOKEN"

var (
	errNoToken   = errors.New("the token is missing or wrong (send the job's token as Authorization: Bearer TOKEN; the command line reads " + TokenVariable + ")")
	errNotLocal  = errors.New("without a token, only this machine is served, at localhost or a loopback address (give the job a token to reach it another way)")
	errCrossSite = errors.New("the request comes from another site's page")
)

// Guard lets a request through to next only if no other site's page made it, and
// it has the header "Authorization: Bearer" with the token.
//
// With an empty token, it must instead come straight from this machine, and name
// it as localhost or a loopback address, which a rebound DNS name cannot.
func Guard(token string, next http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asWrite := *r // the check passes every read
		asWrite.Method = http.MethodPost
		switch {
		case origins.Check(&asWrite) != nil:
			refuse(w, http.StatusForbidden, errCrossSite)
		case token == "" && !isLocal(r):
			refuse(w, http.StatusForbidden, errNotLocal)
		case token != "" && !bears(r, token):
			w.Header().Set("WWW-Authenticate", "Bearer")
			refuse(w, http.StatusUnauthorized, errNoToken)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func bears(r *http.Request, token string) bool {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	got, want := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(token))
	return strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

func isLocal(r *http.Request) bool {
	// A proxy on this machine makes everyone look local.
	for _, header := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-Ip"} {
		if r.Header.Get(header) != "" {
			return false
		}
	}
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	name := (&url.URL{Host: r.Host}).Hostname()
	named, _ := netip.ParseAddr(name)
	return peer.Addr().IsLoopback() && (named.IsLoopback() || strings.EqualFold(name, "localhost"))
}
