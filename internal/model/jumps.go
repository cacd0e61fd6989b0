package model

// Jump says how to learn where the tail jump at a [RoleJump] probe goes.
type Jump struct {
	// To is the start of the function that a direct jump goes to, or 0.
	To uint64
	// Middle says that the jump lands past that function's entry.
	Middle bool
	// Pushed says that the function has put more on the stack, with a copy of its return address on top.
	Pushed bool
	// Field names the field that holds the target of an indirect jump, or is "".
	Field string
	// Abroad lists the probed functions of other files that the target may be. Where those files are loaded
	// is not known, so each is given by the offset of its start within a page.
	Abroad []uint64
	// Unbound is the target while the loader has yet to bind the name, if all that it may choose is probed; otherwise 0.
	Unbound uint64
}

// Landing is where a tail jump took its thread.
type Landing struct {
	// Body is the address of that function in the process, or 0 if the loader has yet to choose it.
	Body uint64
	// AtEntry says that the function runs from its start, so that a probe on its entry fires next.
	AtEntry bool
	// Followed says that the function's exits are probed.
	Followed bool
}
