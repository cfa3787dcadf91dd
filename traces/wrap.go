package traces

import (
	"context"
	"regexp"
	"slices"
	"strings"
)

// Include gives r only the root spans whose name matches one of the patterns,
// each with all its children. In a pattern, * stands for any text.
func Include(r Reporter, patterns ...string) Reporter {
	matches := matcher(patterns)
	return wrapper{r, func(s Span) (Span, bool) { return s, matches(s.Name) }}
}

// Exclude gives r the root spans that [Include] would not.
func Exclude(r Reporter, patterns ...string) Reporter {
	matches := matcher(patterns)
	return wrapper{r, func(s Span) (Span, bool) { return s, !matches(s.Name) }}
}

// WithAttributes adds attributes to every span that r receives, children too.
// A span that has the key already keeps its own value.
func WithAttributes(r Reporter, extra ...Attribute) Reporter {
	extra = slices.Clone(extra)
	add := func(s *Span) {
		own := s.Attributes
		for _, a := range extra {
			if !slices.ContainsFunc(own, func(o Attribute) bool { return o.Key == a.Key }) {
				s.Attributes = append(s.Attributes, a)
			}
		}
	}
	return wrapper{r, func(s Span) (Span, bool) { return s.edited(add), true }}
}

func matcher(patterns []string) func(name string) bool {
	var compiled []*regexp.Regexp
	for _, p := range patterns {
		literal := regexp.QuoteMeta(strings.ToValidUTF8(p, "\uFFFD"))
		compiled = append(compiled, regexp.MustCompile(`(?s)^`+strings.ReplaceAll(literal, `\*`, `.*`)+`$`))
	}
	return func(name string) bool {
		return slices.ContainsFunc(compiled, func(re *regexp.Regexp) bool { return re.MatchString(name) })
	}
}

// A wrapper changes or withholds spans on their way to another reporter.
type wrapper struct {
	inner Reporter
	pass  func(Span) (Span, bool)
}

func (w wrapper) Open(ctx context.Context, job Job) (Session, error) {
	session, err := open(ctx, job, w.inner)
	if err != nil {
		return nil, err
	}
	return wrappedSession{session, w.pass}, nil
}

type wrappedSession struct {
	Session
	pass func(Span) (Span, bool)
}

func (w wrappedSession) Report(ctx context.Context, spans []Span) (int, error) {
	var passed []Span
	for _, s := range spans {
		if s, ok := w.pass(s); ok {
			passed = append(passed, s)
		}
	}
	withheld := len(spans) - len(passed)
	n, err := report(ctx, w.Session, passed)
	return withheld + n, err
}
