#!/usr/bin/env bats
# Sharing the CPUs under make -j.
load helpers
load builds

export LARGE=$BATS_FILE_TMPDIR/large.safetensors

setup_file() {
	large_model "$LARGE" 16
}

# The target `cast` stops ck-cast midway and notes how many threads it has started. Each `busy` target is another job
# that lasts until then.
setup() {
	cd "$BATS_TEST_TMPDIR" || return
	[ -d /proc/self/task ] || skip "threads are counted in /proc"
	(($(nproc) > 1)) || skip "there is one CPU"
	cat >Makefile <<-'END'
		cast:
		>$(PLUS)sh -c 'echo $$$$ >pid; exec ck-cast -q $(FLAGS) q8_0 "$$LARGE"' | { head -c 100; sleep 0.1; \
			head -c 16000000; ls /proc/$$(cat pid)/task | wc -l >threads; $(MEANWHILE) cat; } | ck-pack-gguf -o out.gguf
		busy%:
		>{ until [ -e threads ]; do sleep 0.02; done; cat "$$FIXTURES/core/model.pt"; } | ck-list >/dev/null
	END
	sed -i 's/^>/\t/' Makefile
}

# threads ARG...: make has nothing to say, as it would of a lost or extra token.
threads() {
	rm -f threads
	make -s PLUS=+ "$@" 2>&1 || echo failed
	cat threads
}

@test "a stage takes the job slots that are free, and no more" {
	equal "$(threads -j2 cast)" 2
	equal "$(threads -j2 busy1 cast)" 1
	equal "$(threads -j2 busy1 cast FLAGS=-j3)" 3
}

@test "without a limit, ck's jobs count among themselves" {
	(($(threads -j cast) > 1))
	mapfile -t others < <(seq -f busy%g 2 "$(nproc)")
	equal "$(threads -j "${others[@]}" cast)" 1
}

@test "without -j, a stage is free; without make's descriptors, it has one thread" {
	(($(threads cast) > 1))
	rm threads
	MAKEFLAGS='-j2 --jobserver-auth=8,9' sh -c "$(make -n cast)" 8< <(echo ++) 9> >(cat)
	equal "$(cat threads)" 1
}

@test "a stage that is killed gives its slots back" {
	# shellcheck disable=SC2016
	run -2 make -sj2 cast PLUS=+ MEANWHILE='kill $$(cat pid);'
	equal "$(cat threads)" 2
	[[ $output != *jobserver* ]]
}

@test "a stage that waits for the next holds no slot" {
	mkfifo slots
	exec 8<>slots
	printf x >&8
	MAKEFLAGS="-j2 --jobserver-auth=fifo:$PWD/slots" sh -c \
		"$(make -n cast MEANWHILE='timeout 10 head -c1 slots >token; cat token >slots;')"
	equal "$(cat threads) $(cat token)" "2 x"
	printf . >&8
	read -r -d . left <&8
	equal "$left" x
}
