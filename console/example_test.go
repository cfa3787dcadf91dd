package console_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"

	"github.com/weir-stream/weir/connectors/memory"
	"github.com/weir-stream/weir/console"
	"github.com/weir-stream/weir/runtime"
)

func Example() {
	words, shown := make(chan string), make(chan string)
	job := runtime.NewJob("echo", runtime.Logger(slog.New(slog.DiscardHandler)))
	runtime.Write(runtime.Read(job, "words", memory.Channel(words)), "shown", memory.ToChannel(shown))

	routes := http.NewServeMux()
	routes.Handle("/ops/", http.StripPrefix("/ops", console.New(job, "")))
	server := httptest.NewServer(routes) // a browser would open server.URL + "/ops/"
	defer server.Close()

	ended := make(chan error)
	go func() { ended <- job.Run(context.Background()) }()
	words <- "hello"
	fmt.Println(<-shown)

	client, err := console.NewClient(server.URL+"/ops", "")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(client.Stop(context.Background()), <-ended, job.Status().Phase)
	// Output:
	// hello
	// <nil> <nil> stopped
}
