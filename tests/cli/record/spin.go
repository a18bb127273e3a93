// Goroutines that the runtime has to preempt, for half a second of CPU time.
package main

import (
	"runtime"
	"syscall"
	"time"
)

var sink uint64

//go:noinline
func crunch() {
	for x := uint64(1); ; sink = x {
		for i := 0; i < 1000000; i++ {
			x = x*6364136223846793005 + 1
		}
	}
}

func main() {
	runtime.GOMAXPROCS(2)
	for i := 0; i < 8; i++ {
		go crunch()
	}
	for usage := (syscall.Rusage{}); usage.Utime.Nano() < 5e8; time.Sleep(5 * time.Millisecond) {
		syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	}
}
