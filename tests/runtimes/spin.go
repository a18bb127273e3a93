// Spins in Go, or in C on the thread's own stack, as the argument says.
package main

// #include <unistd.h>
// __attribute__((noinline)) void spin_in_c(void) {
// 	if (write(1, "\n", 1) == 1)
// 		for (volatile long i = 0; i < 1L << 34; i++) {}
// }
import "C"
import "os"

var sink int

//go:noinline
func spin_in_go() {
	os.Stdout.WriteString("\n")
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
