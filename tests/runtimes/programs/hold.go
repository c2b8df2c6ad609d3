// Holds os.Args[1] blocks of 32 MiB.
package main

import (
	"bytes"
	"os"
	"strconv"
)

var blocks [][]byte

func main() {
	blockCount, _ := strconv.Atoi(os.Args[1])
	for len(blocks) < blockCount {
		blocks = append(blocks, bytes.Repeat([]byte{1}, 1<<25))
	}
}
