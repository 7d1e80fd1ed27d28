#!/bin/sh
# Installs a finished build under $DESTDIR$PREFIX. The command finds the rest by its own place, so
# the tree may be moved.
# Usage: install.sh BUILD | --remove
set -eu
umask 022
root=${DESTDIR:-}$PREFIX
home=$root/lib/kerndiff

rm -rf "$home" "$root/share/doc/kerndiff"
for file in bin/kerndiff include/kerndiff.h include/kerndiff_cuda.h lib/pkgconfig/kerndiff.pc \
  share/man/man1/kerndiff.1 share/bash-completion/completions/kerndiff \
  share/zsh/site-functions/_kerndiff; do
  rm -f "$root/$file"
  [ "$1" = --remove ] || mkdir -p "$(dirname "$root/$file")"
done
[ "$1" != --remove ] || exit 0
build=$1

mkdir -p "$home" "$root/share/doc/kerndiff"
install -m 755 "$build/kerndiff" "$root/bin"
cp -RL "$build/targets" "$build/include" "$build/harness.o" "$build"/libkerndiff*.a "$home"
cp -R docs examples LICENSE "$root/share/doc/kerndiff"
[ ! -f README.md ] || cp README.md "$root/share/doc/kerndiff"
find "$home" "$root/share/doc/kerndiff" -name __pycache__ -prune -exec rm -r {} +
chmod -R a+rX "$home" "$root/share/doc/kerndiff"
install -m 644 include/kerndiff.h include/kerndiff_cuda.h "$root/include"
install -m 644 packaging/completion.bash "$root/share/bash-completion/completions/kerndiff"
install -m 644 packaging/completion.zsh "$root/share/zsh/site-functions/_kerndiff"
sh packaging/manual.sh "$build/kerndiff" >"$root/share/man/man1/kerndiff.1"

cat >"$root/lib/pkgconfig/kerndiff.pc" <<END
prefix=\${pcfiledir}/../..

Name: kerndiff
Description: The interface of a kernel that kerndiff checks; there is nothing to link
Version: $("$build/kerndiff" --version | cut -d ' ' -f 2)
Cflags: -I\${prefix}/include
END
