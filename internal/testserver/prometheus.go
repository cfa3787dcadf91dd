//go:build integration

package testserver

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
)

// A PrometheusServer scrapes one target ten times a second.
type PrometheusServer struct {
	*process
	url string
}

// Prometheus starts a server that scrapes /metrics at a host and port.
func Prometheus(t testing.TB, target string) *PrometheusServer {
	t.Helper()
	at, p := address(reservePorts(t)[0]), newProcess(t, "prometheus", "prometheus")
	config := fmt.Sprintf("scrape_configs: [{job_name: test, scrape_interval: 100ms, static_configs: [{targets: [%q]}]}]", target)
	check(t, os.WriteFile(filepath.Join(p.dir, "config.yml"), []byte(config), 0o666))
	p.args = []string{"--config.file=config.yml", "--storage.tsdb.path=data", "--web.listen-address=" + at}
	s := &PrometheusServer{p, "http://" + at}
	p.ready = func(ctx context.Context) error { return getJSON(ctx, s.url+"/api/v1/query?query=up", &struct{}{}) }
	p.Start()
	return s
}

// Query returns the values of an expression's series now.
func (s *PrometheusServer) Query(expression string) (values []float64) {
	s.t.Helper()
	var answer struct {
		Data struct {
			Result []struct{ Value [2]json.Number }
		}
	}
	check(s.t, getJSON(s.t.Context(), s.url+"/api/v1/query?query="+url.QueryEscape(expression), &answer))
	for _, series := range answer.Data.Result {
		v, err := strconv.ParseFloat(series.Value[1].String(), 64)
		check(s.t, err)
		values = append(values, v)
	}
	return values
}

// Promtool returns a command of Prometheus's checker.
func Promtool(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	return exec.CommandContext(t.Context(), newProcess(t, "prometheus", "promtool").path, args...)
}

func getJSON[T any](ctx context.Context, url string, into *T) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("GET %s: %s", url, response.Status)
	}
	return json.NewDecoder(response.Body).Decode(into)
}
