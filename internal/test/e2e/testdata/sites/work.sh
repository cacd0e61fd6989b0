# Exercises the shell's parser, expansions and error recovery, without starting another program.
fib() { if (($1 < 2)); then r=$1; else local a; fib $(($1 - 1)); a=$r; fib $(($1 - 2)); r=$((a + r)); fi; }
fib 4
declare -A seen
for word in {a..c}{1,2} "two words"; do
	case $word in
	a*) seen[${word^^}]=${#word} ;;
	*' '*) printf '%q %5.2f\n' "${word// /_}" 3.14159 ;;
	*) [[ $word =~ ^([bc])2$ ]] && seen[$word]=${BASH_REMATCH[1]} ;;
	esac
done
eval 'if then' 2>/dev/null || echo "recovered $?"
echo "$r ${#seen[@]} ${seen[b2]}"
exit 3
