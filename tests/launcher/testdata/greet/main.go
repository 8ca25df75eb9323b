// Greet prints its name, rank and arguments. If the first is "stay", it then waits to be killed.
package main

import (
	"fmt"
	"os"
	"time"
)

func main() {
	name, _ := os.ReadFile("/proc/self/comm")
	fmt.Printf("rank %s %q %s", os.Getenv("TUTTI_RANK"), os.Args, name)
	if len(os.Args) > 1 && os.Args[1] == "stay" {
		time.Sleep(time.Minute)
	}
}
