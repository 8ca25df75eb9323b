package main

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"
)

// showProgress returns a function to call after each step, counting from 1. On a terminal it keeps
// one line with a bar up to date; elsewhere it prints about ten lines in all.
func showProgress(out *os.File, steps int) func(step int, loss float32) {
	const barWidth = 30
	terminal := term.IsTerminal(int(out.Fd()))
	every := max(1, steps/10)
	if terminal {
		every = max(1, steps/100)
	}
	return func(step int, loss float32) {
		if step%every != 0 && step != steps {
			return
		}
		status := fmt.Sprintf("step %d/%d  loss %.4f", step, steps, loss)
		if !terminal {
			fmt.Fprintln(out, status)
			return
		}
		fmt.Fprintf(out, "\r[%-*s] %s ", barWidth, strings.Repeat("=", barWidth*step/steps), status)
		if step == steps {
			fmt.Fprintln(out)
		}
	}
}
