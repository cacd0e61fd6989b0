package fetch

import "testing"

func TestRebase(t *testing.T) {
	stackArg := Expr{Base: "%sp"}.Load(8).Load(-4)
	moved, ok := stackArg.Rebase("%sp", -16)
	if !ok || moved.String() != "-4(+24(%sp))" || stackArg.String() != "-4(+8(%sp))" {
		t.Errorf("after two pushes %v is %v, %v", stackArg, moved, ok)
	}
	if same, ok := stackArg.Rebase("%ip", 4); !ok || same.String() != stackArg.String() {
		t.Errorf("another register changed it to %v, %v", same, ok)
	}
	if _, ok := (Expr{Base: "%sp"}).Rebase("%sp", -8); ok {
		t.Error("the register's own value cannot be corrected")
	}
}
