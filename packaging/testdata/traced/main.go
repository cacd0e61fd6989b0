// Command traced waits for a line, and then prints each call of price in the form that the tracer does.
package main

import (
	"errors"
	"fmt"
	"os"
)

type order struct {
	ID   int
	Item string
}

//go:noinline
func price(o *order, count int) (int, error) {
	if count < 0 {
		panic(errors.New("a negative count"))
	}
	grow(200) // the stack moves, which a kernel return probe would not survive
	return len(o.Item)*count - 40, nil
}

//go:noinline
func grow(depth int) byte {
	var room [512]byte
	if depth > 0 {
		room[depth] = grow(depth - 1)
	}
	return room[depth/2]
}

func call(o *order, count int) {
	fmt.Printf("traced: %d %q %d ", o.ID, o.Item, count)
	defer func() {
		if recover() != nil {
			fmt.Println("failed")
		}
	}()
	total, _ := price(o, count)
	fmt.Println(total)
}

func main() {
	fmt.Println("waiting")
	_, _ = os.Stdin.Read(make([]byte, 1))
	for i, item := range []string{"tea", "", "bad", "walnut cake"} {
		count := 3 * (i + os.Getpid()%7)
		if item == "bad" {
			count = -1
		}
		call(&order{ID: 100 + i, Item: item}, count)
	}
}
