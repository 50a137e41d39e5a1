# Turns the chart's values.yaml into docs/chart.md. A line "## TITLE" starts a table. A key with a value on its line
# gets a row, and must have a comment of its own above it.
BEGIN {
  print "# Chart values\n"
  print "<!-- Generated from manifests/chart/values.yaml by manifests/render.sh -->\n"
  print "A schema refuses unknown keys, rule ids and causes before anything is applied. The release `runner-gate` names its"
  print "objects `runner-gate`, and a release `staging` names them `runner-gate-staging`."
}
/^## / {
  printf "\n%s\n\n| Value | Default | Meaning |\n|---|---|---|\n", $0
  next
}
/^ *# / {
  sub(/^ *# /, "")
  comment = comment (comment == "" ? "" : " ") $0
  next
}
/^ *[A-Za-z]+:/ {
  key = value = $0
  gsub(/^ *|:.*/, "", key)
  sub(/^[^:]*: */, "", value)
  if ($0 !~ /^ /) parent = ""
  if (value == "") {
    parent = key "."
  } else if (comment == "") {
    print FILENAME ":" FNR ": " parent key " has no comment" >"/dev/stderr"
    exit 1
  } else {
    gsub(/\|/, "\\|", comment)
    printf "| `%s%s` | `%s` | %s |\n", parent, key, value, comment
  }
  comment = ""
}
