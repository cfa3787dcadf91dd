package format_test

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/netip"
	"strings"
	"time"

	"github.com/weir-stream/weir/format"
)

func ExampleJSON() {
	type Payment struct {
		Card  string `json:"card"`
		Cents int64  `json:"cents"`
	}
	payments := format.JSON[Payment]()

	fmt.Println(payments.Decode([]byte(`{"card":"A","cents":250}`)))
	_, err := payments.Decode([]byte(`{"card":"A","cnets":250}`))
	fmt.Println(err)
	// Output:
	// {A 250} <nil>
	// the record lacks the key "cents" but has the unknown keys ["cnets"] (if it is optional, make the field a pointer or tag it omitempty)
}

func ExampleFormat_Open() {
	type Order struct {
		OrderID int64
		Day     time.Time
		Amount  float64
	}
	const saved = "Orders in February\r\n\r\nOrder ID;Day;Amount\r\n1;01/02/2024;1.234,50\r\n2;soon;3\r\n3;02/02/2024;9,90\r\n"

	orders := format.CSV[Order](format.Numbers(',', '.'), format.DayFirst())
	r, err := orders.Open(format.File{
		Name: "orders.csv",
		Open: func(offset int64) (io.ReadCloser, error) {
			return io.NopCloser(strings.NewReader(saved[offset:])), nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer r.Close()
	for {
		order, err := r.Next()
		var bad *format.BadRecord
		switch {
		case errors.Is(err, io.EOF):
			return
		case errors.As(err, &bad):
			fmt.Printf("bad line %d: %s\n", bad.Line, bad.Raw)
		case err != nil:
			log.Fatal(err)
		default:
			fmt.Println(order.OrderID, order.Day.Format("2 Jan"), order.Amount)
		}
	}
	// Output:
	// 1 1 Feb 1234.5
	// bad line 5: 2;soon;3
	// 3 2 Feb 9.9
}

func ExampleForSpreadsheets() {
	type Review struct {
		Stars int
		Text  string
	}
	for _, audience := range []format.CSVOption{format.ForPrograms(), format.ForSpreadsheets()} {
		row, err := format.CSV[Review](audience).Append(nil, Review{5, "=1+1"})
		fmt.Println(string(row), err)
	}
	// Output:
	// 5,=1+1 <nil>
	// 5,'=1+1 <nil>
}

func ExampleNew() {
	addresses := format.New(".txt",
		func(line []byte) (netip.Addr, error) { return netip.ParseAddr(string(line)) },
		func(dst []byte, a netip.Addr) ([]byte, error) { return a.AppendText(dst) })

	fmt.Println(addresses.Decode([]byte("192.0.2.1")))
	// Output: 192.0.2.1 <nil>
}
