// Answers each line with a line. applyTax has 40% of its time.
package main

import (
	"bufio"
	"fmt"
	"os"
)

const items, TAX_ROUNDS = 200000, 1

var sink uint32

//go:noinline
func call(step func()) {
	step()
}

//go:noinline
func applyTax() {
	for i := uint32(0); i < 8*items*TAX_ROUNDS; i++ {
		sink = sink*33 ^ i
	}
}

//go:noinline /* inlinable */
func discount() {
	for i := uint32(0); i < 3*items; i++ {
		sink = sink*17 - i
	}
}

//go:noinline
func price() {
	applyTax()
	discount()
}

func main() {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		/* room */
		call(func() {
			for i := uint32(0); i < 5*items; i++ {
				sink = sink*31 + i
			}
		})
		price()
		call(func() {
			for i := uint32(0); i < 4*items; i++ {
				sink = sink*9 + i>>1
			}
		})
		fmt.Println(sink)
	}
}
