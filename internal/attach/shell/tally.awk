function say(text) { print text | sorted }
function forget(  call, parts) {
  for (call in started) { split(call, parts, SUBSEP); unfinished[parts[1]]++ }
  split("", started)
}
function number(word) { return substr(word, index(word, "=") + 1) }
/^# uprobe: / && !begun {
  name = $0; sub(/^# uprobe: [^ ]+ [^ ]+ /, "", name)
  if ($4 ~ /^return/) name = name "%return"
  if ($4 ~ /^return,tail/) name = name " (tail calls)"
  if ($4 ~ /,approximate/) name = name " (approximate)"
  role[$3] = $4; row[$3] = name
  next
}
/^# shift: / && !begun { shift[$3] = $4; next }
# No call is paired across a loss.
/^CPU:[0-9]+ \[LOST / { atLeast = ">="; forget(); next }
match($0, /-[0-9]+ +(\([-0-9 ]+\) )?\[[0-9]+\] [^:]*[0-9]\.[0-9]+: /) {
  begun = 1
  words = split(substr($0, RSTART + 1, RLENGTH - 3), column, " ")
  rest = substr($0, RSTART + RLENGTH)
  key = event = substr(rest, 1, index(rest, ":") - 1)
  split(substr(rest, index(rest, ")") + 1), arg, " ")
  first = 1
  if (!(key in role)) { key = event "/" number(arg[1]); first = 2 }
  if (!(key in role)) next
  name = row[key]; ends = role[key] ~ /^exit/
  if (!ends) calls[name]++
  if (view == "count") next
  if (role[key] !~ /^(entry|exit)/) { untimed[name]++; next }

  # A call is known by its thread or goroutine, and its place on the stack.
  who = column[1]; place = number(arg[first]) + shift[event]
  if (arg[first + 1] ~ /^probed_g=/) { who = arg[first + 1]; place -= number(arg[first + 2]) }
  call = name SUBSEP who SUBSEP sprintf("%.0f", place)
  split(column[words], time, ".")
  # The awk of busybox takes a leading 0 for octal, so a 1 goes in front.
  microseconds = ("1" time[2]) - 1000000
  now = time[1] * 1000000 + microseconds
  if (!ends) {
    if (call in started) unfinished[name]++
    started[call] = now
    next
  }
  if (!(call in started)) next
  took = now - started[call]; delete started[call]
  if (role[key] ~ /,tail/) { untimed[name]++; next }
  if (!timed[name]++ || took < least[name]) least[name] = took
  if (took > most[name]) most[name] = took
  total[name] += took
}
END {
  forget()
  sorted = "sort -rn | cut -f 2-"
  format = "%8s %7s %10s %8s %9s %8s %10s  %s"
  if (view == "count") say(sprintf("99999999999999999999\t%10s  FUNCTION", "COUNT"))
  else say(sprintf("99999999999999999999\t" format, "COUNT", "UNTIMED", "UNFINISHED", "MIN(us)", "MEAN(us)", "MAX(us)", "TOTAL(us)", "FUNCTION"))
  for (name in calls) {
    if (view == "count") { say(sprintf("%.0f\t%10s  %s", calls[name], atLeast whole(calls[name]), name)); continue }
    n = timed[name]
    say(sprintf("%.0f\t" format, total[name], atLeast whole(n), atLeast whole(untimed[name]), whole(unfinished[name]),
      n ? whole(least[name]) : "-", n ? sprintf("%.1f", total[name] / n) : "-", n ? whole(most[name]) : "-",
      n ? atLeast whole(total[name]) : "-", name))
  }
  close(sorted)
  if (atLeast) print "Events were lost; prepare the script with a larger --buffer." | "cat >&2"
}
function whole(n) { return sprintf("%.0f", n) }
