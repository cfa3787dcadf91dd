package exchange

import (
	"encoding/binary"

	"github.com/weir-stream/weir/codec"
)

// In a checkpoint, each record in flight is
//
//	its time     a signed varint
//	its key      a varint length, then bytes
//	its trace    traceparent in the same way; unless that is empty, also
//	             tracestate, and when it was sent as a signed varint
//	its value
//
// The format is frozen.

// AppendInFlight adds the unprocessed records of b to dst.
func AppendInFlight[T any](dst []byte, c *codec.Codec[T], b *Batch[T]) (_ []byte, err error) {
	traces := b.traces
	for len(traces) > 0 && traces[0].record < b.Next { // restored, with tracing now off
		traces = traces[1:]
	}
	for i := b.Next; i < len(b.Records) && err == nil; i++ {
		dst = appendField(binary.AppendVarint(dst, b.Records[i].Time), b.Key(i))
		if len(traces) > 0 && traces[0].record == i {
			dst = binary.AppendVarint(appendField(appendField(dst, traces[0].Parent), traces[0].State), traces[0].Sent)
			traces = traces[1:]
		} else {
			dst = appendField(dst, "")
		}
		dst, err = c.Append(dst, &b.Records[i].Value)
	}
	return dst, err
}

func appendField[S string | []byte](dst []byte, field S) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(field))), field...)
}

// DecodeInFlight returns those of the records in data whose key's hash is wanted.
func DecodeInFlight[T any](data []byte, decode func([]byte, *T) ([]byte, error), wanted func(hash uint64) bool) (*Batch[T], error) {
	b := new(Batch[T])
	for in := (fields{rest: data}); len(in.rest) > 0; {
		time, key := in.number(), in.bytes()
		trace := Traced{Parent: string(in.bytes()), record: len(b.Records)}
		if trace.Parent != "" {
			trace.State, trace.Sent = string(in.bytes()), in.number()
		}
		if in.short {
			return nil, codec.ErrCorrupt
		}
		r := Record[T]{Time: time, Hash: codec.Hash(key), KeyEnd: len(b.Keys) + len(key)}
		var err error
		if in.rest, err = decode(in.rest, &r.Value); err != nil {
			return nil, err
		}
		if wanted(r.Hash) {
			if b.Records, b.Keys = append(b.Records, r), append(b.Keys, key...); trace.Parent != "" {
				b.traces = append(b.traces, trace)
			}
		}
	}
	return b, nil
}

type fields struct {
	rest  []byte
	short bool
}

func (f *fields) number() int64 {
	v, n := binary.Varint(f.rest)
	f.rest, f.short = f.rest[max(n, 0):], f.short || n <= 0
	return v
}

func (f *fields) bytes() (field []byte) {
	size, n := binary.Uvarint(f.rest)
	if f.short = f.short || n <= 0 || size > uint64(len(f.rest)-n); !f.short {
		field, f.rest = f.rest[n:][:size], f.rest[n:][size:]
	}
	return field
}
