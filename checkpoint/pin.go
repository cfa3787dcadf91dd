package checkpoint

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/weir-stream/weir/internal/bucket"
)

// While a location has a pin, none of its objects is deleted. A pin is a lease,
// so that a killed holder does not keep them for ever.
const (
	pinPrefix  = "pins/"
	pinLease   = 10 * time.Minute
	pinRenewal = time.Minute
)

// A Pin keeps every object of the newest checkpoint, and of later ones, at a location.
type Pin struct {
	location *Location
	key      string
	stop     context.CancelFunc
	renewing sync.WaitGroup
}

// Pin must precede reading which checkpoint is the newest. Clean-up that has
// missed the pin then only deletes what that checkpoint no longer needs.
func (l *Location) Pin(ctx context.Context) (*Pin, error) { return l.pin(ctx, "reader-"+randomHex(6)) }

var readerPin = regexp.MustCompile(`^reader-[0-9a-f]{12}$`)

func (l *Location) pin(ctx context.Context, name string) (*Pin, error) {
	p := &Pin{location: l, key: pinPrefix + name}
	if err := p.write(ctx); err != nil {
		return nil, err
	}
	ctx, p.stop = context.WithCancel(context.WithoutCancel(ctx))
	p.renewing.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(pinRenewal):
				if p.check(ctx) == nil {
					_ = p.write(ctx) // the lease allows for several failures
				}
			}
		}
	})
	return p, nil
}

func (p *Pin) write(ctx context.Context) error {
	return unavailable(p.location.bucket.Put(ctx, p.key, strings.NewReader("pinned\n")))
}

// check returns an error if someone has removed the pin.
func (p *Pin) check(ctx context.Context) error {
	_, err := p.location.readAll(ctx, p.key)
	if errors.Is(err, bucket.ErrNotFound) {
		return errors.New("it was deleted while it was being made")
	}
	return err
}

// Release removes the pin. It may be repeated.
func (p *Pin) Release() {
	p.stop()
	p.renewing.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	_ = p.location.bucket.Delete(ctx, p.key) // else its lease runs out
}

func isLive(pin bucket.Entry) bool { return time.Since(pin.Modified) < pinLease }

// pins returns the names of the pins that hold, and removes the others.
func (l *Location) pins(ctx context.Context) (map[string]bool, error) {
	entries, err := l.bucket.List(ctx, pinPrefix)
	live := map[string]bool{}
	for _, e := range entries {
		switch name := strings.TrimPrefix(e.Key, pinPrefix); {
		case !snapshotID.MatchString(name) && !readerPin.MatchString(name): // not ours
		case isLive(e):
			live[name] = true
		default:
			_ = l.bucket.Delete(ctx, e.Key) // it holds nothing meanwhile
		}
	}
	return live, unavailable(err)
}
