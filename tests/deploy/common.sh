# What the checks of this folder share. $dir is theirs, and is removed at the end.
set -eu
dir=$(mktemp -d)
chmod 755 "$dir"
trap 'rm -rf --one-file-system "$dir"' EXIT

# check WHAT COMMAND...: shows the command's output only if it fails.
check() {
    what=$1
    shift
    if "$@" >"$dir/check.log" 2>&1; then
        echo "ok    $what"
    else
        echo "FAIL  $what"
        tail -n 60 "$dir/check.log"
        exit 1
    fi
}

# new_debian TARGET OPTION...: of this machine's release, from this machine's sources.
new_debian() {
    target=$1
    shift
    mmdebstrap --quiet --variant=apt "$@" "$(. /etc/os-release && echo "$VERSION_CODENAME")" "$target" \
        $(find /etc/apt -maxdepth 2 -name '*.sources' -o -name sources.list -size +0)
}
