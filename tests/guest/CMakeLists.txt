# How the library behaves inside other programs.
