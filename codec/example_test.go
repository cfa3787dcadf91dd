package codec_test

import (
	"fmt"
	"log"

	"github.com/weir-stream/weir/codec"
)

// Bytes written by one version of a type are read by the next.
func Example() {
	type Before struct {
		Owner string
		Cents int32
	}
	type After struct {
		Cents  int64
		Holder string `weir:"Owner"`
		Frozen bool
	}

	before, err := codec.For[Before]()
	if err != nil {
		log.Fatal(err)
	}
	data, err := before.Append(nil, &Before{Owner: "acme", Cents: 250})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(before.Shape())

	after, err := codec.For[After]()
	if err != nil {
		log.Fatal(err)
	}
	decode, err := after.From(before.Shape())
	if err != nil {
		log.Fatal(err)
	}
	var account After
	if _, err := decode(data, &account); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%+v\n", account)
	// Output:
	// struct{Owner string; Cents int32}
	// {Cents:250 Holder:acme Frozen:false}
}

func ExampleKeyFor() {
	keys, err := codec.KeyFor[int16]()
	if err != nil {
		log.Fatal(err)
	}
	for _, key := range []int16{-1, 0, 1} {
		data, _ := keys.Append(nil, key) // numbers and strings cannot fail
		fmt.Printf("% x\n", data)
	}
	// Output:
	// 7f ff
	// 80 00
	// 80 01
}
