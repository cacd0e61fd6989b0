# Builds each variant of stacks.c and unwind.cc under its own name.
cd "$(dirname "$0")"
$CC -O2 -shared -fPIC -o "$DIR/libplugin.so" plugin.c
$CC -O2 -o "$OUT" stacks.c
for variant in SWITCH JUMP IMPORT SYSCALL COMPUTED POINTER INLINE DLSYM DLOPEN GETTID; do
	$CC -O2 -D$variant -o "$DIR/$variant" stacks.c -Wl,-rpath,'$ORIGIN'
done
$CC -O2 -DWALK -fno-omit-frame-pointer -w -o "$DIR/WALK" stacks.c
$CC -O2 -DSYSCALL -fno-plt -o "$DIR/NOPLT" stacks.c
$CC -O2 -DIMPORT -static -o "$DIR/STATIC" stacks.c
$CC -O2 -o "$DIR/LINKED" stacks.c -L"$DIR" -Wl,--no-as-needed -lplugin -Wl,-rpath,'$ORIGIN'
for variant in THROW CANCEL QUIET; do
	$CXX -O2 -fnon-call-exceptions -pthread -D$variant -o "$DIR/$variant" unwind.cc
done
