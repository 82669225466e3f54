# Reads `objdump -r` of unoptimised objects. Whatever uses the CPU backend must have its namespace in its symbol.
# A function without it has one name in files built with different flags, and the linker keeps only one of its bodies.

# An inline function or a vtable has a section named after it. Under each heading are the symbols that it refers to.
/^RELOCATION RECORDS FOR/ {
  user = match($4, /\._Z[A-Za-z0-9_]+/) ? substr($4, RSTART + 1, RLENGTH - 1) : ""
  next
}

user != "" && $3 ~ /[0-9]isa_/ {
  if (user !~ /[0-9]isa_/) {
    print user " uses " $3 ", so it belongs in `inline namespace MASKATTN_ISA`"
    ++mistakes
  }
  ++users
  user = ""
}

END {
  print users + 0 " inline symbols use the CPU backend, and " mistakes + 0 " of them do not say so"
  exit users == 0 || mistakes > 0
}
