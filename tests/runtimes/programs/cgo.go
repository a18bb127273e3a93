// Go calls C, which runs on the thread's own stack.
package main

/*
#include <stdlib.h>
static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }
static int sort_numbers(void) {
	int numbers[200];
	for (int i = 0; i < 200; i++)
		numbers[i] = rand() % 1000;
	qsort(numbers, 200, sizeof *numbers, compare);
	return numbers[0];
}
*/
import "C"
import "fmt"

func main() {
	sum := 0
	for round := 0; round < 100000; round++ {
		sum += int(C.sort_numbers()) + len(fmt.Sprint(round, sum))
	}
	fmt.Println(sum)
}
