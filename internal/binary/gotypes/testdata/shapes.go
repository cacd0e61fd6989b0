// Shapes prints what reflect says of some types, and of all that they are made of.
package main

import (
	"fmt"
	"io/fs"
	"reflect"
	"time"
)

type Header map[string][]string

func (Header) Len() int { return 0 }

type Handler func(int) error

type Queue chan int

type Digest [3]uint16

type Node struct {
	Flag bool
	Next *Node
	time.Time
	Header  Header
	Handler Handler
	Queue   Queue
	Digest  Digest
	Weights []float32
	Held    interface{}
	Cause   *fs.PathError
	Z       complex64
	small   int8
}

func describe(t reflect.Type, seen map[reflect.Type]bool) {
	if seen[t] {
		return
	}
	seen[t] = true
	if t.Name() != "" && t.PkgPath() != "" {
		fmt.Printf("%s.%s %s %d", t.PkgPath(), t.Name(), t.Kind(), t.Size())
		for i := 0; t.Kind() == reflect.Struct && i < t.NumField(); i++ {
			fmt.Printf(" %s:%d:%s", t.Field(i).Name, t.Field(i).Offset, t.Field(i).Type.Kind())
		}
		fmt.Println()
	}
	switch t.Kind() {
	case reflect.Ptr, reflect.Slice, reflect.Array:
		describe(t.Elem(), seen)
	case reflect.Struct:
		for i := 0; i < t.NumField(); i++ {
			describe(t.Field(i).Type, seen)
		}
	}
}

func main() { describe(reflect.TypeOf(Node{}), map[reflect.Type]bool{}) }
