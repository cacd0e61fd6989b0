#!/bin/sh
# Remakes the captures in folder $2 from $1, which is sample.c built with gcc -O0 -no-pie.
# It uses the top-level buffer and trace-cmd record, so run it in a virtual machine.
set -eu
program=$1 out=$2 t=/sys/kernel/tracing
[ -e $t/trace ] || mount -t tracefs none $t
offset() { printf '0x%x' $((0x$(nm "$program" | awk -v name="$1" '$3 == name { print $1 }') - 0x400000)); }
cat >>$t/uprobe_events <<EOF
p:sample/handle $program:$(offset handle) id=%di:s32 path=+0(%si):string
r:sample/handle_ret $program:$(offset handle) ret=\$retval:s32
p:sample/fib $program:$(offset fib) n=%di:s64
r:sample/fib_ret $program:$(offset fib) ret=\$retval:s64
EOF
echo 1 >$t/events/sample/enable
"$program"
cat $t/trace >"$out/trace.txt"
echo 1 >$t/options/fields
cat $t/trace >"$out/fields_$(uname -r | cut -d . -f 1,2).txt"
echo 1 | tee $t/options/verbose >$t/options/latency-format
cat $t/trace >"$out/fields_verbose_$(uname -r | cut -d . -f 1,2).txt"
echo 0 >$t/options/fields
cat $t/trace >"$out/verbose.txt"
echo 0 | tee $t/options/verbose >$t/options/latency-format
echo >$t/trace
echo 1 >$t/options/userstacktrace
echo 1 >$t/options/record-tgid
"$program"
timeout 1 cat $t/trace_pipe >"$out/trace_pipe_stacks.txt" || true
echo 0 >$t/options/userstacktrace
echo 0 >$t/events/sample/enable
cd /tmp
trace-cmd record -e sample "$program"
trace-cmd report >"$out/trace-cmd.txt"
perf record -e 'sample:*' "$program"
perf script >"$out/perf.txt"
perf record -g -e 'sample:*' "$program"
perf script >"$out/perf_stacks.txt"
echo '-:sample/' >>$t/uprobe_events
