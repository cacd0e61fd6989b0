#!/bin/sh
# How the recordings here were made, with a uprobe that wrote format 1. They stand for files that users
# have kept, so never make them again with a later one. Usage: record.sh UPROBE EMPTY_FOLDER
set -eu
uprobe=$1 app=$2/app walker=$2/walker file=$2/run.rec
gcc -O2 -g -fno-omit-frame-pointer -o "$app" app.c
clang -Os -g -o "$app-small" app.c # makes the direct jump a conditional one
go build -trimpath -o "$walker" ./walker

record() {
	name=$1 program=$2
	shift 2
	"$uprobe" record --overwrite -o "$file" "$program" "$@" -- "$program"
	gzip -9n <"$file" | base64 >"$name.rec.gz.base64"
}
record kernel "$app" outer leaf --return --return-method kernel
record exits "$app" around forward --return --return-method exits
record guards "$app-small" around forward --return --return-method exits
record returns "$app" forward%return --return-method exits
record stacks "$app" outer --stack
record filter "$app" forward --filter 'ret < 0' --return-method exits
record arguments "$app" outer --filter 'n >= 2' --return
record go "$walker" main.split --return

more=$2/more
gcc -O2 -g -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer -fno-optimize-sibling-calls -o "$more" more.c
record inlined "$more" twice
record strings "$more" greet
record deep "$more" bottom --stack --route perf
record pending "$more" descend bottom --stack --return --return-method kernel --route instance
export STALL=1
record lost "$more" often --no-args --buffer 8K --route instance
