package console_test

import (
	"io"
	"log/slog"
	"net/http"
	"regexp"
	"testing"

	"github.com/weir-stream/weir/checkpoint"
	"github.com/weir-stream/weir/cli"
	"github.com/weir-stream/weir/console"
	"github.com/weir-stream/weir/runtime"
)

const longToken = "0123456789abcdef"

// A watcher passes on the first group of a pattern, from each line of a log that has it.
type watcher struct {
	pattern string
	found   chan<- string
}

func (w watcher) Write(line []byte) (int, error) {
	if found := regexp.MustCompile(w.pattern).FindSubmatch(line); found != nil {
		w.found <- string(found[1])
	}
	return len(line), nil
}

func TestListenServesTheConsoleUntilItHasAnsweredAStop(t *testing.T) {
	t.Setenv(console.TokenVariable, longToken)
	t.Setenv("OPENLINEAGE_DISABLED", "true")
	urls, ended, r := make(chan string, 1), make(chan error, 1), &rig{T: t}
	cmd := cli.Command("job", func(job *runtime.Job) error {
		job.Configure(runtime.Logger(slog.New(slog.NewTextHandler(watcher{`serving the console.* url=(\S+)`, urls}, nil))))
		r.job = job
		r.count("check")
		return nil
	})
	cmd.SetErr(io.Discard)
	cmd.SetArgs([]string{"--listen", "0", "--checkpoints", t.TempDir()})
	go func() { ended <- cmd.ExecuteContext(t.Context()) }()
	var url string
	select {
	case url = <-urls:
	case err := <-ended:
		t.Fatalf("the command ended with %v", err)
	}
	for path, want := range map[string]int{"/": http.StatusOK, "/api/job": http.StatusUnauthorized, "/metrics": http.StatusUnauthorized} {
		response, err := http.Get(url + path)
		must(t, err)
		if response.Body.Close(); response.StatusCode != want {
			t.Errorf("without the token, %s gives %s", path, response.Status)
		}
	}
	client, err := console.NewClient(url, longToken)
	must(t, err)
	if s, err := client.SnapshotAndStop(t.Context(), checkpoint.SnapshotOptions{}); err != nil || !s.Complete {
		t.Fatalf("got %+v and error %v", s, err)
	}
	must(t, <-ended)
}

// The flag is only parsed here, so nothing is bound.
func TestListeningOffLoopbackNeedsAToken(t *testing.T) {
	for _, token := range []string{"", "short", longToken} {
		t.Setenv(console.TokenVariable, token)
		for address, onlyHere := range map[string]bool{"9464": true, "[::1]:9464": true, ":9464": false, "[::]:9464": false, "192.0.2.1:9464": false} {
			err := cli.Command("job", nil).ParseFlags([]string{"--listen", address})
			if onlyHere || token == longToken {
				must(t, err)
			} else if err == nil || !regexp.MustCompile("set "+console.TokenVariable).MatchString(err.Error()) {
				t.Errorf("%s with token %q gives %v", address, token, err)
			}
		}
	}
}
