package cli

import "testing"

func TestOnlyLoopbackAddressesAreAccepted(t *testing.T) {
	for text, want := range map[string]string{
		"9464": "127.0.0.1:9464", "localhost:9464": "127.0.0.1:9464", "127.0.0.2:1": "127.0.0.2:1", "[::1]:9464": "[::1]:9464",
		"": "", ":9464": "", "0.0.0.0:9464": "", "[::]:9464": "", "192.0.2.1:9464": "", "localhost.invalid:9464": "", "localhost": "", "65536": "",
	} {
		if got, err := loopback(text); (err == nil) != (want != "") || err == nil && got.String() != want {
			t.Errorf("%q gives %v, %v; want %q", text, got, err, want)
		}
	}
}

func TestBadRatiosAreRefused(t *testing.T) {
	for _, text := range []string{"", "1%", "-0.1", "1.5", "NaN"} {
		if r, err := ratio(text); err == nil {
			t.Errorf("%q gives %v", text, r)
		}
	}
}
