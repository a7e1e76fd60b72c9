package main

// #include <stdlib.h>
// void *volatile kept;
// static __attribute__((noipa)) void in_c(void) { free(kept = malloc(40)); }
import "C"

// Each call finds the goroutine's stack larger, so that it has often just been moved.
func descend(depth int) byte {
	var frame [512]byte
	if C.in_c(); depth > 1 {
		frame[depth] = descend(depth - 1)
	}
	return frame[depth/2]
}

func main() {
	done := make(chan byte)
	for count := 0; count < 10; count++ {
		go func() { done <- descend(50) }()
	}
	for count := 0; count < 10; count++ {
		<-done
	}
}
