// Each fn_ function prints what a tracer should show for its call.
package main

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
)

type object = map[string]any

func say(name string, args object, results ...any) {
	line := object{"func": name, "args": args}
	if len(results) == 1 {
		line["ret"] = results[0]
	} else if len(results) > 1 {
		line["rets"] = results
	}
	_ = json.NewEncoder(os.Stdout).Encode(line)
}

type User struct {
	ID   int
	Name string
	Tags []string
}

type Store struct{ names map[string]string }

var generation = 12

//go:noinline
func (s *Store) fn_get(key string) (name string, err error) {
	defer func() {
		var dynamic any
		if err != nil {
			dynamic = fmt.Sprintf("%T", err)
		}
		say("fn_get", object{"s": fmt.Sprintf("%p", s), "key": key}, name, dynamic)
	}()
	if name, ok := s.names[key]; ok {
		return name, nil
	}
	return "", &fs.PathError{}
}

//go:noinline
func fn_user(_ int, u *User, numbers []int32, _ float64, data []byte) *User {
	say("fn_user", object{"u": u, "numbers": numbers, "data": []int{int(data[0]), int(data[1])}}, u)
	return u
}

//go:noinline
func fn_generic[T any](v T, n int) T {
	say("fn_generic", object{"v": v, "n": n}, v)
	return v
}

type Box[T any] struct{ held T }

//go:noinline
func (b Box[T]) fn_method(n int) T {
	say("fn_method", object{"b": object{"held": b.held}, "n": n}, b.held)
	return b.held
}

//go:noinline
func fn_escapes(n int, s string) (*int, [2]int) {
	say("fn_escapes", object{"n": n, "s": s}, fmt.Sprintf("%p", &n), [2]int{n, -n})
	return &n, [2]int{n, -n}
}

// It can be inlined, so its own copy's DWARF refers to an abstract one.
func fn_small(_ int, a int, _ string, b int) (int, bool) { return a - b, a > b }

var small = fn_small

//go:noinline
func pick(u *User, key string) {
	say("pick", object{"u.Tags[1]": u.Tags[1], "len(key)": len(key), "generation": generation, "raw": key})
}

func main() {
	s := &Store{map[string]string{"user:42": "alice"}}
	s.fn_get("user:42, not this"[:7])
	s.fn_get("")
	u := &User{7, "bob", []string{"a", "bc"}}
	fn_user(1, u, []int32{1, -2, 3}, 2.5, []byte("hi"))
	fn_generic("shape", 3)
	Box[int16]{-5}.fn_method(6)
	fn_escapes(4, "heap")
	difference, greater := small(1, 9, "x", 4)
	say("fn_small", object{"a": 9, "b": 4}, difference, greater)
	generation++
	pick(u, "key, not this"[:3])
}
