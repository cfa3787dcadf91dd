package console_test

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/weir-stream/weir/console"
	"github.com/weir-stream/weir/runtime"
)

// These requests are made in memory, so their names and addresses are never dialled.
func TestWhoMayReadAndAct(t *testing.T) {
	for _, tc := range []struct {
		name, token, peer, host, headers string
		refusal                          int
	}{
		{name: "this machine"},
		{name: "by name", host: "LOCALHOST:9464"},
		{name: "over IPv6", peer: "[::1]:1", host: "[::1]:9464"},
		{name: "its own page", headers: "Sec-Fetch-Site: same-origin|Origin: http://127.0.0.1:9464"},
		{name: "another machine", peer: "192.0.2.1:1", refusal: 403},
		{name: "an unknown peer", peer: "@", refusal: 403},
		{name: "through a proxy", headers: "X-Forwarded-For: 192.0.2.1", refusal: 403},
		{name: "a rebound name", host: "other.example:9464", headers: "Sec-Fetch-Site: same-origin", refusal: 403},
		{name: "a name that starts like ours", host: "127.0.0.1.other.example", refusal: 403},
		{name: "another site", headers: "Sec-Fetch-Site: cross-site", refusal: 403},
		{name: "another port", headers: "Sec-Fetch-Site: same-site", refusal: 403},
		{name: "another site in an old browser", headers: "Origin: http://other.example", refusal: 403},
		{name: "a sandboxed page", headers: "Origin: null", refusal: 403},
		{name: "the token, from anywhere", token: "t", peer: "192.0.2.1:1", host: "jobs.example", headers: "Authorization: Bearer t"},
		{name: "no token, even here", token: "t", refusal: 401},
		{name: "a wrong token", token: "t", headers: "Authorization: Bearer tt", refusal: 401},
		{name: "the token from another site", token: "t", headers: "Authorization: Bearer t|Sec-Fetch-Site: cross-site", refusal: 403},
	} {
		t.Run(tc.name, func(t *testing.T) {
			c := console.New(runtime.NewJob("private"), tc.token)
			for route, passed := range map[string]int{"GET /api/job": http.StatusOK, "POST /api/stop": http.StatusConflict} {
				method, path, _ := strings.Cut(route, " ")
				r, w := httptest.NewRequest(method, path, nil), httptest.NewRecorder()
				r.RemoteAddr, r.Host = cmp.Or(tc.peer, "127.0.0.1:1"), cmp.Or(tc.host, "127.0.0.1:9464")
				for header := range strings.SplitSeq(tc.headers, "|") {
					if key, value, ok := strings.Cut(header, ": "); ok {
						r.Header.Set(key, value)
					}
				}
				c.ServeHTTP(w, r)
				if w.Code != cmp.Or(tc.refusal, passed) || strings.Contains(w.Body.String(), "private") != (tc.refusal == 0) {
					t.Errorf("%s gives %d %s", route, w.Code, w.Body)
				}
			}
		})
	}
}

func TestItCanBeMountedUnderAnyPrefix(t *testing.T) {
	for _, tc := range []struct{ stripped, path, location string }{
		{"", "/", ""},
		{"/a/b", "/a/b/", ""},
		{"/a/b/", "/a/b/", ""},
		{"/a/b/", "/a/b/api/job", ""},
		{"/a/b", "/a/b?x", "./b/"},
	} {
		r, w := httptest.NewRequest(http.MethodGet, tc.path, nil), httptest.NewRecorder()
		r.RemoteAddr, r.Host = "127.0.0.1:1", "localhost"
		http.StripPrefix(tc.stripped, console.New(runtime.NewJob("job"), "")).ServeHTTP(w, r)
		if w.Header().Get("Location") != tc.location || (w.Code == http.StatusOK) != (tc.location == "") {
			t.Errorf("%+v gives %d %v", tc, w.Code, w.Header())
		}
	}
}
