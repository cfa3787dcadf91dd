// Package proof_test runs whole jobs on storage that fails, and checks the
// engine's promises from outside: by what is published, stored and reported.
package proof_test

import (
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }
