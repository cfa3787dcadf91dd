// Package audit checks the output of word count against a plain count of its
// input. It shares no code with the engine or the job.
package audit

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"
)

// Counts holds how often each word occurs in the input.
type Counts map[string]int

// Add counts the words of a text.
func (c Counts) Add(text string) {
	for word := range strings.FieldsSeq(text) {
		c[word]++
	}
}

// A Result compares committed lines with the wanted ones, which for a word that
// occurs n times are the word with each count from 1 to n.
type Result struct {
	Files, Wanted, Found    int
	Lost, Doubled, Invented int
}

// Exact reports whether every wanted line was found once, and no other.
func (r Result) Exact() bool { return r.Lost == 0 && r.Doubled == 0 && r.Invented == 0 }

// Check reads the committed files of an output folder, which need not exist yet.
func (c Counts) Check(output fs.FS) (Result, error) {
	a := audit{seen: make(map[string][]bool, len(c))}
	for word, n := range c {
		a.seen[word] = make([]bool, n)
		a.Wanted += n
	}
	a.Lost = a.Wanted
	entries, err := fs.ReadDir(output, ".")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Result{}, err
	}
	for _, entry := range entries {
		if name := entry.Name(); name[0] != '.' && name[0] != '_' {
			if err := a.file(output, name); err != nil {
				return Result{}, fmt.Errorf("check %s: %w", name, err)
			}
		}
	}
	return a.Result, nil
}

type audit struct {
	Result
	seen map[string][]bool // by word, then count
}

func (a *audit) file(output fs.FS, name string) error {
	f, err := output.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	a.Files++
	for r := bufio.NewReader(f); ; {
		switch line, err := r.ReadBytes('\n'); {
		case err == nil:
			a.line(line[:len(line)-1])
		case !errors.Is(err, io.EOF):
			return err
		case len(line) > 0:
			return errors.New("its last line is cut off")
		default:
			return nil
		}
	}
}

func (a *audit) line(line []byte) {
	a.Found++
	word, number, _ := bytes.Cut(line, []byte{'\t'})
	seen := a.seen[string(word)]
	switch n, err := strconv.Atoi(string(number)); {
	case err != nil || n < 1 || n > len(seen):
		a.Invented++
	case seen[n-1]:
		a.Doubled++
	default:
		seen[n-1] = true
		a.Lost--
	}
}
