package main

/*
extern void backInGo(void);
static __attribute__((noipa)) void in_c(void) {
	for (volatile int turn = 0; turn < 1000000; turn++) {}
	backInGo();
	__asm__ volatile("");
}
*/
import "C"

func init() { works["cgo"] = callC }

//go:noinline
func callC() { C.in_c() }

//export backInGo
//go:noinline
func backInGo() { leaf() }
