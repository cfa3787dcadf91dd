package kafka_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/weir-stream/weir/connectors/kafka"
	"github.com/weir-stream/weir/connectors/memory"
	"github.com/weir-stream/weir/format"
	"github.com/weir-stream/weir/runtime"
)

type Payment struct {
	Card  string
	Cents int64
}

func Example() {
	brokers := kfake.MustCluster(kfake.SeedTopics(1, "payments")) // stands in for Kafka
	defer brokers.Close()
	cluster := kafka.Cluster{Brokers: brokers.ListenAddrs()}
	checkpoints, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(checkpoints)
	quiet := runtime.Logger(slog.New(slog.DiscardHandler))

	write := runtime.NewJob("write", runtime.Checkpoints(checkpoints, time.Second), quiet)
	runtime.Write(runtime.Read(write, "payments", memory.Slice([]Payment{{"4242", 99}, {"4242", 70_000}})), "topic",
		kafka.KeyedSink(cluster, "payments", format.JSON[Payment](), func(p Payment) string { return p.Card }))
	if err := write.Run(context.Background()); err != nil {
		log.Fatal(err)
	}

	read := runtime.NewJob("read", quiet)
	messages := runtime.Read(read, "topic", kafka.MessageSource(cluster, "payments", format.JSON[Payment](), kafka.Bounded()))
	for m, err := range memory.ToSeq(context.Background(), messages, "print") {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("offset %d, key %s: %+v\n", m.Offset, m.Key, m.Value)
	}
	// Output:
	// offset 0, key 4242: {Card:4242 Cents:99}
	// offset 1, key 4242: {Card:4242 Cents:70000}
}
