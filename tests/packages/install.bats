#!/usr/bin/env bats
# However ck is installed, it does the main job away from its sources.
load ../bats/helpers
load ../bats/builds

DEB_MAINTAINER='ck tests <tests@example.invalid>'

# Nothing of the build is on the PATH.
setup() {
	cd "$BATS_TEST_TMPDIR" || return
	PATH=${PATH#"$CK_BUILD/bin:"}
}

teardown() {
	[ -z "${installed:-}" ] || dpkg --purge cktensor
}

in_checkout() {
	make -s -C "$ROOT" BUILD="${CK_BUILD#"$ROOT/"}" "$@"
}

needs_history() {
	needs git
	[ -e "$ROOT/.git" ] || skip "this is not a git checkout"
}

# works PREFIX [LIBDIR]
works() (
	cd "$(mktemp -d "$BATS_TEST_TMPDIR/user.XXXXXX")" || return
	PATH=$1/bin:$PATH
	equal "$(command -v ck-cast)" "$1/bin/ck-cast"
	cp "$FIXTURES/core/model.pt" .
	ck-extract model.pt | ck-rename --strip model. | ck-cast q8_0 | ck-pack-gguf -o out.gguf
	equal "$(digest out.gguf)" "$(cat "$FIXTURES/core/q8_0.sha256")"
	ck | grep -q '^  convert  '
	ck convert -q model.pt q8_0
	equal "$(digest model-Q8_0.gguf)" "$(digest out.gguf)"
	grep -q 'Copyright (c) .* The ggml authors' "$1/share/doc/cktensor/NOTICES"
	cmp "$ROOT/NOTICES" "$1/share/doc/cktensor/NOTICES"
	if [ -x "$CK_BUILD/lib/ck-read-hdf5" ]; then
		ck-extract -q "$FIXTURES/hdf5/latest.h5" | ck-pack-safetensors -o h5.safetensors
		"$CK_BUILD/bin/ck-pack-safetensors" -q "$FIXTURES/hdf5/latest.h5" | cmp - h5.safetensors
	fi
	echo 'include ck.mk' >Makefile
	make -I "$1/include" -j2 model.q8_0.gguf
	equal "$(digest model.q8_0.gguf)" "$(digest out.gguf)"
	cat >count.c <<-'END'
		#include <ck/ck.h>
		#include <stdio.h>
		int main(void)
		{
			ck_error err;
			ck_model *model = ck_open("out.gguf", &err);
			return !model || printf("%zu\n", ck_model_count(model)) < 0;
		}
	END
	eval "cc -o count count.c $(PKG_CONFIG_PATH=$1/${2:-lib}/pkgconfig pkg-config --define-variable=prefix="${1// /\\ }" --cflags --libs cktensor)"
	equal "$(./count)" "$(ck-list out.gguf | wc -l)"
)

has_manual() {
	for program in "$1"/bin/ck-*; do
		program=${program##*/}
		ls "$1/share/man/man1/$program".1* "$1/share"/{bash-completion/completions/"$program",zsh/*/"_$program",fish/*/"$program.fish"}
	done
	ls "$1/share"/{bash-completion/completions/ck,zsh/*/_ck,fish/*/ck.fish}
	ls "$1"/share/man/man{5/ck-stream.5,7/ck.7}*
}

@test "make install honours PREFIX and DESTDIR, the tree can be moved, and uninstall leaves no file" {
	needs pkg-config
	in_checkout install PREFIX='/opt/my ck' DESTDIR="$PWD/stage"
	equal "$(PKG_CONFIG_PATH='stage/opt/my ck/lib/pkgconfig' pkg-config --cflags cktensor | xargs)" '-I/opt/my ck/include'
	cp -a 'stage/opt/my ck' moved
	in_checkout uninstall PREFIX='/opt/my ck' DESTDIR="$PWD/stage"
	equal "$(find stage ! -type d -o -name ck -o -name cktensor)" ""
	works "$PWD/moved"
	has_manual moved
}

@test "nothing has a name of Concurrency Kit's" {
	needs readelf
	in_checkout install DESTDIR="$PWD/stage"
	equal "$(find stage -name 'libck.*' -o -name ck.pc -o -name 'ck_*')" ""
	equal "$(readelf -d stage/usr/local/bin/ck-list | grep -o 'libck[^]]*')" libcktensor.so.0
}

make_deb() {
	needs dpkg-deb dpkg-shlibdeps pkg-config
	in_checkout deb MAINTAINER="$DEB_MAINTAINER"
	deb=$CK_BUILD/cktensor_$("$CK_BUILD/bin/ck-list" --version | cut -d' ' -f2)_$(dpkg --print-architecture).deb
	mv "$deb" ck.deb
}

@test "the Debian package, unpacked" {
	make_deb
	equal "$(dpkg-deb -f ck.deb Maintainer)" "$DEB_MAINTAINER"
	[[ $(dpkg-deb -f ck.deb Depends) == *zlib1g* && $(dpkg-deb -f ck.deb Depends) != *hdf5* ]]
	dpkg-deb -x ck.deb root
	works "$PWD/root/usr"
	has_manual root/usr
	run -2 in_checkout deb MAINTAINER=
	[[ $output == *"needs git's user.name"* ]]
}

@test "the Debian package, installed and removed" {
	((EUID == 0)) || skip "installing needs root"
	make_deb
	if dpkg -s cktensor >/dev/null 2>&1; then skip "cktensor is installed already"; fi
	installed=1
	dpkg -i ck.deb
	equal "$(dpkg --verify cktensor | grep -v '^missing.* /usr/share/\(doc\|man\)/')" ""
	works /usr
	pkg-config --exists cktensor
	cp "$FIXTURES/core/model.pt" .
	make -f <(echo 'include ck.mk') model.f16.gguf
	dpkg --remove cktensor
	equal "$(find /usr/bin /usr/lib /usr/include -maxdepth 1 \( -name ck-cast -o -name ck -o -name ck.mk \))" ""
}

@test "the tarball, built twice alike; then static, from the same objects" {
	needs_history
	needs pkg-config
	in_checkout dist
	mv "$CK_BUILD"/cktensor-*.tar.gz .
	in_checkout dist
	cmp cktensor-*.tar.gz "$CK_BUILD"/cktensor-*.tar.gz
	tar xf cktensor-*.tar.gz
	make -s -j"$(nproc)" -C cktensor-*/ CFLAGS=-O0 install PREFIX="$PWD/shared"
	make -s -j"$(nproc)" -C cktensor-*/ CFLAGS=-O0 install PREFIX="$PWD/static" STATIC=1
	rm -r cktensor-*
	works "$PWD/shared"
	has_manual shared
	works "$PWD/static"
	cp static/bin/ck-list alone
	equal "$(readelf -d alone | grep NEEDED)" ""
	./alone "$FIXTURES/core/model.pt"
}

@test "a clone of a git URL, with another libdir" {
	needs_history
	needs pkg-config
	git clone -q --depth 1 "file://$ROOT" clone
	make -s -j"$(nproc)" -C clone CFLAGS=-O0
	make -s -C clone install PREFIX="$PWD/prefix" libdir="$PWD/prefix/lib64"
	equal "$(git -C clone status --short)" ""
	rm -rf clone
	works "$PWD/prefix" lib64
}
