// Package usage reads what a process has cost. It gives zeros on systems other than Unix.
package usage
