// Package codec turns state values and keys into bytes and back.
//
// [For] builds a type's encoder once, by reflection, and refuses a type that
// would not come back as it went in. A [Shape] records what the bytes mean, so
// that they can be read after the type has changed ([Codec.From]) or without
// it ([Shape.AppendJSON]). [KeyFor] gives keys a canonical, sortable encoding.
// Everything here is safe for concurrent use.
//
// Numbers, bools, strings, [time.Time], arrays, slices, maps, pointers and
// structs with exported fields are supported, and so are types that marshal
// themselves through [encoding.BinaryMarshaler], [encoding.BinaryAppender] or
// GobEncode. A struct that embeds such a type is stored field by field. Two
// pointers to one value come back as two values. A value may nest 10,000
// pointers, slices and maps deep. A map's key may hold no pointer, which rules
// out [time.Time].
//
// # Struct tags
//
//	`weir:"Name"`  store the field under this name, to keep its data across a rename
//	`weir:",new"`  the field is new, not a removed field under another name
//	`weir:"-"`     leave the field out: it decodes as zero and is no part of a key
//
// # Byte format
//
// Both formats are frozen. Counts are unsigned varints. A value whose shape
// has a string anywhere within it starts with the total length of its strings.
//
//	             value                       key
//	integer      fixed width, little-endian  big-endian, sign bit flipped
//	float        IEEE 754, little-endian     big-endian, bits flipped to sort; NaN is all zero
//	bool         0 or 1                      0 or 1
//	string       length, bytes               bytes with 00 as 00 FF, then 00 01
//	time         int64 Unix seconds,         the same two numbers as keys
//	             uint32 nanoseconds, zone
//	slice        0 if nil, else length+1,    []byte as a string; else 1 before
//	             elements                    each element and 0 after the last
//	map          as a slice of key, value    refused
//	pointer      0 if nil, else 1, value     the same
//	marshalled   length, bytes               as a string
//
// int and uint take 8 bytes, and a complex number is two floats. Arrays and
// structs are their parts in order, or one zero byte if they have none, so no
// encoding is empty. Map entries come in any order. A zone is one byte (0 UTC,
// 1 local, 2 fixed, 3 from the zone database), then, except for UTC, an int32
// offset in seconds and a name as length and bytes.
package codec
