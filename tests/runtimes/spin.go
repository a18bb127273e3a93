// Spins in Go, or in C on the thread's own stack, as the argument says.
package main

// #include <unistd.h>
// __attribute__((noinline)) void spin_in_c(void) {
// 	if (write(1, "\n", 1) == 1)
// 		for (volatile long i = 0; i < 1L << 34; i++) {}
// }
import "C"
import (
	"os"
	"syscall"
	"unsafe"
)

var sink int
var newline = byte('\n')

//go:noinline
func spin_in_go() {
	// After any other kind of write, the scheduler may take the goroutine off its thread.
	syscall.RawSyscall(syscall.SYS_WRITE, 1, uintptr(unsafe.Pointer(&newline)), 1)
	for i := 0; i < 1<<34; i++ {
		sink += i
	}
}

//go:noinline
func inner(inC bool) {
	if inC {
		C.spin_in_c()
	} else {
		spin_in_go()
	}
}

//go:noinline
func outer(inC bool) { inner(inC) }

func main() { outer(os.Args[1] == "c") }
