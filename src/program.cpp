// A part of maskattn::compiled: the subcommands.
#include "maskattn/program/entry_impl.hpp"
