# For gdb: runs the program, and at each stop prints the frames as a line of JSON with the keys that uprobe has.
import json

import gdb


def describe(frame):
    place = frame.find_sal()
    return {
        "func": frame.name(),
        "path": gdb.solib_name(frame.pc()) or gdb.current_progspace().filename,
        "file": place.symtab.filename if place.symtab else None,
        "line": place.line,
        "inlined": frame.type() == gdb.INLINE_FRAME,
    }


gdb.execute("set backtrace past-main on")
gdb.execute("set backtrace past-entry on")
gdb.execute("run")
while gdb.selected_inferior().pid:
    frames, frame = [], gdb.newest_frame()
    while frame.type() == gdb.INLINE_FRAME:  # the stop after the prologue may be inside an inlined call
        frame = frame.older()
    while frame:
        # gdb infers functions that left by a tail call, which are on no stack. After Go's first frame it goes on.
        if frame.type() != gdb.TAILCALL_FRAME:
            frames.append(describe(frame))
        frame = None if frame.name() == "runtime.goexit" else frame.older()
    print(json.dumps({"frames": frames}))
    gdb.execute("continue")
