#!/bin/sh
# Prints the man page, made from the command's own help.
# Usage: manual.sh KERNDIFF
set -eu

escape() { sed -e 's/\\/\\e/g' -e 's/-/\\-/g' -e "s/^[.']/\\\\\\&&/" -e 's/`\([^`]*\)`/\\fB\1\\fR/g'; }

cat <<END
.TH KERNDIFF 1 "" "$("$1" --version)"
.SH NAME
kerndiff \\- find the smallest input that breaks a neural-network kernel
.SH SYNOPSIS
.B kerndiff
.I COMMAND
.RI [ ARGUMENT ...]
.SH COMMANDS
END
for command in $("$1" --help | sed -n 's/^  \([a-z]*\) .*/\1/p'); do
  "$1" "$command" --help | escape | sed \
    -e 's/^usage: kerndiff /.SS /' -e 's/^$/.PP/' -e 's/^example: \(.*\)/Example: \\fB\1\\fR/' \
    -e '/^  /{s/^  //; s/   */\n/; s/^/.TP\n.B /;}'
done
cat <<'END'
.SH EXIT STATUS
The first that applies: 2 wrong usage or input, 3 kerndiff itself failed, 1 findings, 77 some target
could not be checked, 0 checked and clean.
.SH FILES
.TP
.I kerndiff\-corpus
Stored findings, unless \fB\-\-corpus\fR names another folder.
.TP
.I ~/.cache/kerndiff
Compiled targets; under XDG_CACHE_HOME if that is set. It may be deleted.
.SH SEE ALSO
The manual and the examples in \fIshare/doc/kerndiff\fR, under the same prefix as the command.
END
