package codec

import (
	"encoding/binary"
	"sync"
	"time"
)

const instantSize = 12

const (
	zoneUTC byte = iota
	zoneLocal
	zoneFixed
	zoneDatabase
)

func appendTime(dst []byte, t time.Time) []byte {
	dst = binary.LittleEndian.AppendUint64(dst, uint64(t.Unix()))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(t.Nanosecond()))
	loc := t.Location()
	if loc == time.UTC {
		return append(dst, zoneUTC)
	}
	tag, name := zoneLocal, ""
	abbreviation, offset := t.Zone()
	if loc != time.Local {
		tag, name = zoneDatabase, loc.String()
		if start, end := t.ZoneBounds(); start.IsZero() && end.IsZero() && abbreviation == name {
			tag = zoneFixed
		}
	}
	dst = binary.LittleEndian.AppendUint32(append(dst, tag), uint32(offset))
	return appendString(dst, name)
}

// A stamp is a time as stored.
type stamp struct {
	sec          int64
	nsec, offset int32
	tag          byte
	name         []byte
}

func (s stamp) instant() time.Time { return time.Unix(s.sec, int64(s.nsec)) }

func (r *reader) time() (s stamp) {
	b := r.take(instantSize + 1)
	if b == nil {
		return s
	}
	s.sec, s.nsec, s.tag = int64(binary.LittleEndian.Uint64(b)), int32(binary.LittleEndian.Uint32(b[8:])), b[instantSize]
	if uint32(s.nsec) >= 1e9 || s.tag > zoneDatabase {
		r.corrupt("bad time")
		return stamp{}
	}
	if s.tag != zoneUTC {
		if b = r.take(4); b != nil {
			s.offset, s.name = int32(binary.LittleEndian.Uint32(b)), r.take(r.count())
		}
	}
	return s
}

// A zoneCache spares each decoded time a read of the zone database.
type zoneCache struct {
	mu    sync.RWMutex
	zones map[zone]*time.Location
}

type zone struct {
	name   string
	offset int32
	fixed  bool
}

// restore puts s back in its zone. If this machine lacks the zone or has other
// rules for it, a fixed one keeps the wall clock as it was.
func (c *zoneCache) restore(s stamp) time.Time {
	t := s.instant()
	switch s.tag {
	case zoneUTC:
		return t.UTC()
	case zoneDatabase:
		t = t.In(c.location(s.name, 0, false))
	}
	if s.tag != zoneFixed {
		if _, offset := t.Zone(); offset == int(s.offset) {
			return t
		}
	}
	return t.In(c.location(s.name, s.offset, true))
}

func (c *zoneCache) location(name []byte, offset int32, fixed bool) *time.Location {
	const maxZones, maxName = 2048, 64
	if len(name) > maxName {
		return time.FixedZone(string(name), int(offset))
	}
	c.mu.RLock()
	loc := c.zones[zone{string(name), offset, fixed}]
	c.mu.RUnlock()
	if loc != nil {
		return loc
	}
	z := zone{string(name), offset, fixed}
	loc = time.FixedZone(z.name, int(offset))
	if !fixed {
		if found, err := time.LoadLocation(z.name); err == nil {
			loc = found
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.zones == nil || len(c.zones) == maxZones {
		c.zones = map[zone]*time.Location{}
	}
	c.zones[z] = loc
	return loc
}
