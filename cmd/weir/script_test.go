//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/weir-stream/weir/cmd/weir/internal/audit"
)

// TestMain puts the program in PATH as weir.
func TestMain(m *testing.M) {
	// The developer's own settings must not steer a test to a real collector or lineage server.
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "OTEL_") || strings.HasPrefix(name, "OPENLINEAGE_") {
			os.Unsetenv(name)
		}
	}
	testscript.Main(m, map[string]func(){"weir": main})
}

// TestScripts adds two commands:
//
//	text FILE LINES   make up a text
//	exact FILE DIR    DIR holds the word count of FILE; with !, only a part of it
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata", RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			here, err := os.Getwd()
			env.Setenv("JOBS", here+"/../../jobs")
			return err
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// last PATH BASE sets two variables to the last line of output, and to its last element.
			"last": func(ts *testscript.TestScript, _ bool, args []string) {
				lines := strings.Split(strings.TrimSpace(ts.ReadFile("stdout")), "\n")
				ts.Setenv(args[0], lines[len(lines)-1])
				ts.Setenv(args[1], filepath.Base(lines[len(lines)-1]))
			},
			"text": func(ts *testscript.TestScript, _ bool, args []string) {
				lines, err := strconv.Atoi(args[1])
				ts.Check(err)
				ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(audit.Text(1, lines)), 0o600))
			},
			"exact": func(ts *testscript.TestScript, partial bool, args []string) {
				counts := audit.Counts{}
				counts.Add(ts.ReadFile(args[0]))
				result, err := counts.Check(os.DirFS(ts.MkAbs(args[1])))
				ts.Check(err)
				if result.Found == 0 || result.Doubled+result.Invented > 0 || result.Exact() == partial {
					ts.Fatalf("%+v", result)
				}
			},
		},
	})
}
