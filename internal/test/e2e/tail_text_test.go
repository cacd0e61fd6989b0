package e2e

import "testing"

func TestLiveTailShowsGoStringsAsText(t *testing.T) {
	w, program := newWorkspace(t), valuesGoProgram.Copy(t)
	w.do("add", program, "main.(*Store).fn_get", "--arg", "key").OK(t)
	runProgram(t, program)
	wantText(t, w.do("tail", "--snapshot").OK(t).Stdout, ` key_len=7 key="user:42"`, ` key_len=0 key=""`)
	wantText(t, w.do("tail", "--snapshot", "--json").OK(t).Stdout, `"key":"user:42"`, `"key":""`)
}

func TestLiveTailNamesFunctionsThatShareAnEvent(t *testing.T) {
	w, program := newWorkspace(t), callsProgram.Copy(t)
	w.do("add", program, "work", "early", "--name", "both").OK(t)
	runProgram(t, program, "loop", "1")
	wantText(t, w.do("tail", "--snapshot").OK(t).Stdout, "both: (early)\n", "both: (work)\n")
}
