-- What git runs in the sandbox in place of gpg, ssh-keygen and ssh. It has no rights of its own, and
-- a command may do by hand all that it does.
--
-- A call is a folder beside the script. Its `words` have a NUL after each, and its name goes to the
-- pipe `bell`. The pipe `answer` then gives an exit code, or "declined" for what is not the user's.
return [[
#!/bin/sh
here=${0%/*}

begin() {
  call=$(mktemp -d "$here/XXXXXXXX") && mkfifo "$call/answer" || exit 255
  exec 3<>"$call/answer"
}

ask() {
  printf '%s\0' "$@" >"$call/words"
  echo "${call##*/}" >"$here/bell"
  read -r answer <&3
}

# What git would have run, by the settings that match $1, or else $2.
usual() {
  git config --get-regexp "$1" | cut -d ' ' -f 2- | grep -vF "$0" | tail -n 1 | grep . || echo "$2"
}

# Says why the call was declined only if the program cannot do without it.
instead() {
  "$@" 3>&- && exit
  answer=$?
  cat "$call/reason" >&2
  exit "$answer"
}

conclude() {
  cat "$call/out"
  cat "$call/err" >&2
  exit "$answer"
}

as_gpg() {
  program=$(usual '^gpg\.(openpgp\.)?program$' gpg)
  if [ "$2" != -bsau ] || grep -qs '' "${GNUPGHOME:-$HOME/.gnupg}"/private-keys-v1.d/*; then
    exec "$program" "$@"
  fi
  begin
  cat >"$call/object"
  ask gpg "$3"
  [ "$answer" = declined ] && instead "$program" "$@" <"$call/object"
  conclude
}

as_ssh_keygen() {
  if [ "$1 $2 $3 $4 $5" != "-Y sign -n git -f" ] || grep -qs 'PRIVATE KEY' "${6%.pub}"; then
    exec "$(usual '^gpg\.ssh\.program$' ssh-keygen)" "$@"
  fi
  for object; do :; done
  case $6 in "$HOME"/*) key=\~${6#"$HOME"} ;; *) key=$6 ;; esac
  begin
  cat "$object" >"$call/object"
  ask ssh-keygen "$key" "$(head -n 1 "$6" 2>/dev/null)"
  [ "$answer" = declined ] && instead "$(usual '^gpg\.ssh\.program$' ssh-keygen)" "$@"
  conclude >"$object.sig"
}

as_default_key() {
  begin
  ask default-key
  [ "$answer" = declined ] && instead sh -c "$(usual '^gpg\.ssh\.defaultkeycommand$' false)"
  conclude
}

# Opening a pipe both ways never waits. The answer "started" says that the other ends are open.
as_ssh() {
  begin
  mkfifo "$call/in" "$call/out" "$call/err"
  exec 4<>"$call/in" 5<>"$call/out" 6<"$call/out" 5<>"$call/err" 7<"$call/err" 5>&- 8<&0
  ask ssh "$@"
  [ "$answer" = started ] || instead sh -c "$(usual '^core\.sshcommand$' ssh)"' "$@"' ssh "$@"
  cat <&8 >&4 2>&- &
  sender=$!
  exec 4>&-
  cat <&7 >&2 &
  cat <&6
  exec 6<&-
  read -r answer <&3
  kill "$sender" 2>/dev/null
  wait 2>/dev/null
  exit "$answer"
}

case $1 in
  --ssh) shift && as_ssh "$@" ;;
  --default-key) as_default_key ;;
  -Y) as_ssh_keygen "$@" ;;
  *) as_gpg "$@" ;;
esac
]]
