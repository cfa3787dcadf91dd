package kafka_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-stream/weir/connectors/kafka"
	"github.com/weir-stream/weir/connectors/memory"
	"github.com/weir-stream/weir/format"
	"github.com/weir-stream/weir/runtime"
)

// deadline only ends a test that would hang.
const deadline = 2 * time.Minute

var (
	numbers = format.JSON[int]()
	quiet   = runtime.Logger(slog.New(slog.DiscardHandler))
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err, cause error, parts ...string) {
	t.Helper()
	if err == nil || cause != nil && !errors.Is(err, cause) {
		t.Fatalf("error is %v, want one caused by %v that says %q", err, cause, parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("error %q does not say %q", err, part)
		}
	}
}

func eventually(t testing.TB, what string, ok func() bool) {
	t.Helper()
	for start := time.Now(); !ok(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > deadline {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// span returns from to to-1.
func span(from, to int) (values []int) {
	for i := from; i < to; i++ {
		values = append(values, i)
	}
	return values
}

// wantOnce ignores order.
func wantOnce(t testing.TB, got, want []int) {
	t.Helper()
	count := map[int]int{}
	for _, v := range got {
		count[v]++
	}
	for _, v := range want {
		if count[v] != 1 {
			t.Fatalf("got %d values, with %d %d times; want %d values, each once", len(got), v, count[v], len(want))
		}
	}
	if len(got) != len(want) {
		t.Fatalf("got %d values, want %d", len(got), len(want))
	}
}

// An outsider uses a cluster as other programs would, without the connector.
type outsider struct {
	kafka.Cluster
	t        testing.TB
	producer *kgo.Client
	admin    *kadm.Client
}

func newOutsider(t testing.TB, cluster kafka.Cluster) *outsider {
	o := &outsider{Cluster: cluster, t: t}
	o.producer = o.connect()
	o.admin = kadm.NewClient(o.producer)
	return o
}

func (o *outsider) connect(options ...kgo.Opt) *kgo.Client {
	o.t.Helper()
	client, err := kgo.NewClient(slices.Concat(o.Options, []kgo.Opt{
		kgo.SeedBrokers(o.Brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(10 * time.Millisecond), kgo.FetchMaxWait(50 * time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }), kgo.RequestRetries(3000), kgo.UnknownTopicRetries(-1),
	}, options)...)
	check(o.t, err)
	o.t.Cleanup(client.Close)
	return client
}

// create takes settings as NAME=value.
func (o *outsider) create(topic string, partitions int, settings ...string) {
	o.t.Helper()
	configs := map[string]*string{}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		configs[name] = &value
	}
	_, err := o.admin.CreateTopic(o.t.Context(), int32(partitions), 1, configs, topic)
	check(o.t, err)
	o.awaitPartitions(topic, partitions)
}

func (o *outsider) grow(topic string, partitions int) {
	o.t.Helper()
	responses, err := o.admin.UpdatePartitions(o.t.Context(), partitions, topic)
	check(o.t, errors.Join(err, responses.Error()))
	o.awaitPartitions(topic, partitions)
}

func (o *outsider) delete(topic string) {
	o.t.Helper()
	_, err := o.admin.DeleteTopic(o.t.Context(), topic)
	check(o.t, err)
	o.awaitPartitions(topic, 0)
}

// awaitPartitions also replaces the producer, which knows the topic as it was.
func (o *outsider) awaitPartitions(topic string, n int) {
	o.t.Helper()
	eventually(o.t, "the topic has changed", func() bool {
		ends, err := o.admin.ListEndOffsets(o.t.Context(), topic)
		if _, missing := ends.Lookup(topic, -1); missing {
			return n == 0
		}
		return err == nil && ends.Error() == nil && len(ends[topic]) == n
	})
	o.producer = o.connect()
}

// expire deletes a partition's messages before an offset, as retention does.
func (o *outsider) expire(topic string, partition int32, before int64) {
	o.t.Helper()
	responses, err := o.admin.DeleteRecords(o.t.Context(), kadm.Offsets{topic: {partition: {At: before}}})
	check(o.t, errors.Join(err, responses.Error()))
}

func (o *outsider) send(records ...*kgo.Record) {
	o.t.Helper()
	check(o.t, o.producer.ProduceSync(o.t.Context(), records...).FirstErr())
}

// spread makes a record of each value, in the partition that its remainder names.
func spread(topic string, partitions int, values []int) (records []*kgo.Record) {
	for _, v := range values {
		records = append(records, &kgo.Record{Topic: topic, Partition: int32(v % partitions), Value: []byte(strconv.Itoa(v))})
	}
	return records
}

func (o *outsider) fill(topic string, partitions int, values []int) {
	o.t.Helper()
	o.send(spread(topic, partitions, values)...)
}

// begin sends records in a transaction, and returns the function that ends it.
func (o *outsider) begin(id string, records ...*kgo.Record) func(kgo.TransactionEndTry) {
	o.t.Helper()
	client := o.connect(kgo.TransactionalID(id), kgo.TransactionTimeout(2*deadline))
	check(o.t, client.BeginTransaction())
	check(o.t, client.ProduceSync(o.t.Context(), records...).FirstErr())
	return func(how kgo.TransactionEndTry) {
		o.t.Helper()
		check(o.t, client.EndTransaction(o.t.Context(), how))
		// This returns only once the transaction's control records are written.
		_, _, err := o.connect(kgo.TransactionalID(id)).ProducerID(o.t.Context())
		check(o.t, err)
	}
}

// records returns all that is committed in a topic, once its transactions have ended.
func (o *outsider) records(topic string) (records []*kgo.Record) {
	o.t.Helper()
	ctx, cancel := context.WithTimeout(o.t.Context(), deadline)
	defer cancel()
	ends, err := o.admin.ListEndOffsets(ctx, topic)
	check(o.t, errors.Join(err, ends.Error()))
	left := map[int32]int64{}
	ends.Each(func(end kadm.ListedOffset) {
		if end.Offset > 0 {
			left[end.Partition] = end.Offset
		}
	})
	client := o.connect(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	defer client.Close()
	for len(left) > 0 {
		fetches := client.PollFetches(ctx)
		check(o.t, fetches.Err())
		for r := range fetches.RecordsAll() {
			if r.Offset+1 >= left[r.Partition] {
				delete(left, r.Partition)
			}
			if !r.Attrs.IsControl() {
				records = append(records, r)
			}
		}
	}
	return records
}

func (o *outsider) numbers(topic string) (values []int) {
	o.t.Helper()
	for _, r := range o.records(topic) {
		v, err := strconv.Atoi(strings.TrimSpace(string(r.Value)))
		check(o.t, err)
		values = append(values, v)
	}
	return values
}

// A fake is a cluster inside the test's process.
type fake struct {
	*outsider
	brokers *kfake.Cluster
}

func newFake(t *testing.T, options ...kfake.Opt) fake {
	t.Helper()
	brokers, err := kfake.NewCluster(options...)
	check(t, err)
	t.Cleanup(brokers.Close)
	return fake{newOutsider(t, kafka.Cluster{Brokers: brokers.ListenAddrs()}), brokers}
}

// newJob checkpoints only when it is asked to, stops or ends.
func newJob(location string, options ...runtime.Option) *runtime.Job {
	job := runtime.NewJob("test", quiet, runtime.Parallelism(2), runtime.Memory(16<<20),
		runtime.Checkpoints(location, time.Hour), runtime.NoRestarts())
	job.Configure(options...)
	return job
}

// A running job is stopped when its test ends.
type running struct {
	*runtime.Job
	t      testing.TB
	cancel context.CancelFunc
	wait   func() error
}

func start(t testing.TB, job *runtime.Job) *running {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), deadline)
	ended := make(chan error, 1)
	go func() { ended <- job.Run(ctx) }()
	r := &running{job, t, cancel, sync.OnceValue(func() error { return <-ended })}
	t.Cleanup(func() {
		cancel()
		_ = r.wait()
	})
	eventually(t, "the job has started", func() bool { return job.Status().Phase > runtime.Starting })
	return r
}

// await waits until the job's first step has emitted n records.
func (r *running) await(n int) *running {
	r.t.Helper()
	eventually(r.t, fmt.Sprint(n, " records are read"), func() bool {
		s := r.Status()
		if s.Phase == runtime.Failed {
			r.t.Fatal(s.LastError)
		}
		return s.Steps[0].Out >= int64(n)
	})
	return r
}

func (r *running) stop() {
	r.t.Helper()
	r.cancel()
	check(r.t, r.wait())
}

// reading returns a job that appends what a source gives to *out.
func reading[T any](location string, source runtime.Source[T, kafka.Position], out *[]T, options ...runtime.Option) *runtime.Job {
	job := newJob(location, options...)
	runtime.Write(runtime.Read(job, "in", source), "out", memory.ToSlice(out))
	return job
}

// writing returns a job that gives values to a sink, and ends.
func writing[T any](location string, values []T, sink runtime.Sink[T], options ...runtime.Option) *runtime.Job {
	job := newJob(location, options...)
	runtime.Write(runtime.Read(job, "in", memory.Slice(values)), "out", sink)
	return job
}

// copying returns a job that copies topic "in" to a sink.
func (o *outsider) copying(location string, sink runtime.Sink[int], options ...runtime.Option) *runtime.Job {
	job := newJob(location, options...)
	runtime.Write(runtime.Read(job, "in", kafka.Source(o.Cluster, "in", numbers)), "out", sink)
	return job
}

// A stall holds requests back until it is released.
type stall struct {
	reached chan struct{}
	release func()
}

// stall holds the requests of a kind that match. The brokers then handle them as usual.
func (f fake) stall(key kmsg.Key, matches func(kmsg.Request) bool) stall {
	released := make(chan struct{})
	s := stall{make(chan struct{}), sync.OnceFunc(func() { close(released) })}
	reach := sync.OnceFunc(func() { close(s.reached) })
	f.t.Cleanup(s.release)
	f.brokers.ControlKey(int16(key), func(req kmsg.Request) (kmsg.Response, error, bool) {
		select {
		case <-released:
		default:
			if matches == nil || matches(req) {
				reach()
				f.brokers.SleepControl(func() { <-released })
			}
		}
		return nil, nil, false
	})
	return s
}
