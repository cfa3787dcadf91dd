//go:build integration

package testserver

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// quickJava trades peak speed for a quick start.
const quickJava = "JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1"

// A Broker is a running Apache Kafka broker.
type Broker struct {
	Address string // as HOST:PORT
	*process
	java string
}

// Kafka starts a broker without topics, by scripts/kafka-broker. Its data outlives
// Stop and Start. Each start takes about 10 seconds, so share one among subtests.
func Kafka(t testing.TB) *Broker {
	t.Helper()
	ports, p := reservePorts(t), newProcess(t, "kafka", "java")
	b := &Broker{Address: address(ports[0]), process: p, java: p.path}
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}").Output()
	check(t, err)
	p.path, p.args = filepath.Join(strings.TrimSpace(string(module)), "scripts", "kafka-broker"), []string{p.dir, ports[0], ports[1]}
	p.env = []string{"XDG_CACHE_HOME=" + strings.TrimSuffix(b.java, "/weir/kafka/bin/java")}
	if _, measuring := t.(*testing.B); !measuring {
		p.env = append(p.env, quickJava)
	}
	p.ready = func(ctx context.Context) error {
		client, err := kgo.NewClient(kgo.SeedBrokers(b.Address), kgo.DisableClientMetrics())
		if err != nil {
			return err
		}
		defer client.Close()
		_, err = kadm.NewClient(client).ListTopics(ctx)
		return err
	}
	p.Start()
	return b
}

// Consume returns the first n committed messages of the topics that match a
// pattern, as lines of key, tab and value, from Kafka's own console consumer.
// It returns fewer if none comes for 30 seconds.
func (b *Broker) Consume(t testing.TB, pattern string, n int) []string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), b.java, "-Xmx256m", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"org.apache.kafka.tools.consumer.ConsoleConsumer", "--bootstrap-server", b.Address, "--include", pattern, "--from-beginning",
		"--isolation-level", "read_committed", "--formatter-property", "print.key=true", "--command-property", "enable.metrics.push=false",
		"--max-messages", strconv.Itoa(n), "--timeout-ms", "30000")
	var stderr bytes.Buffer
	cmd.Env, cmd.Stderr = []string{"PATH=" + os.Getenv("PATH"), quickJava}, &stderr
	dieWithParent(cmd)
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("the console consumer failed: %v\n%s", err, &stderr)
	}
	return strings.FieldsFunc(string(out), func(r rune) bool { return r == '\n' })
}
