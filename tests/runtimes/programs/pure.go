// Goroutines that compute, allocate, grow their stacks, make system calls and wake each other.
package main

import (
	"fmt"
	"os"
	"sort"
	"time"
)

func fibonacci(n int) int {
	if n < 2 {
		return n
	}
	return fibonacci(n-1) + fibonacci(n-2)
}

func collections(count int) int {
	seen := map[string]int{}
	for i := 0; i < count; i++ {
		seen[fmt.Sprint("key", i*7919%5003)]++
	}
	var keys []string
	for key := range seen {
		keys = append(keys, key)
		os.Getppid()
		time.Now()
	}
	sort.Strings(keys)
	return len(keys)
}

func main() {
	results := make(chan int)
	sum := 0
	for round := 0; round < 120; round++ {
		go func() { results <- fibonacci(29) }()
		go func() { results <- collections(30000) }()
		sum += <-results + <-results
	}
	fmt.Println(sum)
}
